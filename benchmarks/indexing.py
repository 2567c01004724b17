"""Times a first build, a run with nothing changed, an export, and updates beside searches.

python -m benchmarks.indexing [DOCUMENTS]
"""

import secrets
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import esmm

WIDTHS = {"a": 448, "b": 384, "c": 320}
UPDATES, UPDATES_A_CALL = 5000, 100


def write_arrays(path: Path, count: int) -> None:
    """Three views of 100 groups. Half of the documents lack one."""
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(100, 32))[np.arange(count) % 100] + rng.normal(size=(count, 32)) / 2
    lacking = rng.integers(2 * len(WIDTHS), size=count)
    arrays = {}
    for number, (name, width) in enumerate(WIDTHS.items()):
        arrays[name] = hidden.astype(np.float32) @ rng.normal(size=(32, width)).astype(np.float32)
        arrays[name][lacking == number] = np.nan
    np.savez(path, allow_pickle=False, stock=np.zeros(count, int), **arrays)


@contextmanager
def timed(name: str) -> Iterator[None]:
    started, spent = time.perf_counter(), time.process_time()
    yield
    print(
        f"{name:<40}{time.perf_counter() - started:7.2f} s{time.process_time() - spent:7.2f} s of Python's CPU"
    )


def update_beside_searches(collection: esmm.Collection, count: int) -> None:
    query, done, searches = collection.get("0"), threading.Event(), []

    def search() -> None:
        while not done.wait(0.02):
            searches.append(collection.search(query))

    searching = threading.Thread(target=search)
    searching.start()
    with timed(f"{UPDATES:,} updates, {UPDATES_A_CALL} a call"):
        for ids in np.random.default_rng(0).integers(count, size=(UPDATES // UPDATES_A_CALL, UPDATES_A_CALL)):
            assert not collection.update_many({str(id): {"stock": int(ids[0]) + 1} for id in ids}).failed
    done.set()
    searching.join()
    print(f"  beside {len(searches):,} searches")


def main(count: int) -> None:
    collection = esmm.Collection(f"benchmark-{secrets.token_hex(4)}")
    with tempfile.TemporaryDirectory() as folder:
        write_arrays(source := Path(folder, "vectors.npz"), count)
        with timed(f"first build of {count:,} documents"):
            collection.add(source)
        try:
            for prune in (False, True):
                with timed("nothing changed" + ", with prune" * prune):
                    assert collection.add(source, prune=prune).unchanged == count
            with timed("export"):
                collection.export(Path(folder, "all.jsonl"))
            update_beside_searches(collection, count)
        finally:
            collection.drop()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
