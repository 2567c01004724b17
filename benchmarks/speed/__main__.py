"""Usage: python -m benchmarks.speed [three] [products] [one] [start] [scale]. Without arguments, all but `scale`."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.data import DATA
from benchmarks.speed.sides import Esmm, Peer, index_alone
from benchmarks.speed.workloads import Vectors, Workload, bands, photos, sift
from esmm.store.connection import connect

Search = Callable[[Vectors], list[int]]
CANDIDATES = (10, 20, 30, 50, 100, 200)


def three() -> None:
    """50,000 documents of three vectors, and queries of three."""
    compare(bands(), "auto")


def products() -> None:
    """The descriptors of 41,020 photos."""
    compare(photos(), "auto")


def one() -> None:
    """100,000 SIFT vectors."""
    compare(sift(), "similar", enough=0.95)


def compare(workload: Workload, mode: str, enough: float = 1.0) -> None:
    """The peer takes the fewest candidates that come within .01 of its best on every measure, or reach `enough`."""

    def scores(search_many: Callable[[list[Vectors]], list[list[int]]]) -> np.ndarray:
        return np.array([measure(search_many(queries)) for queries, measure in workload.measures.values()])

    with loaded(workload) as (peer, ours):
        tried = {n: scores(partial(peer.search_many, candidates=n)) for n in CANDIDATES}
        bar = np.minimum(np.max(list(tried.values()), axis=0) - 0.01, enough)
        fewest = min(tried, key=lambda n: (round(np.maximum(bar - tried[n], 0).sum(), 6), n))
        name = f"peer, {fewest} candidates"
        contenders = {
            name: partial(peer.search, candidates=fewest),
            f"esmm {mode}": partial(ours.search, mode=mode),
        }
        batches = [partial(peer.search_many, candidates=fewest), partial(ours.search_many, mode=mode)]
        in_batches = [len(workload.queries) / best_of(5, partial(each, workload.queries)) for each in batches]
        speeds = [
            rates(contenders, workload),
            rates(contenders, workload, 4),
            dict(zip(contenders, in_batches, strict=True)),
        ]
        print(f"{'':22} one client    four clients  in batches   ", *workload.measures)
        for contender, search_many in zip(contenders, batches, strict=True):
            cells = [f"{rate[contender]:5.0f}/s {rate[contender] / rate[name]:.2f}x" for rate in speeds]
            print(f"{contender:22}", *cells, *(f"{each:.3f}" for each in scores(search_many)), flush=True)


def start() -> None:
    """Whole processes, on the photos of corel5k."""
    folder = DATA / "corel5k" / "images"
    program = [sys.executable, "-m", "esmm"]
    commands = {
        "import numpy, Pillow, client": [sys.executable, "-c", "import numpy, PIL.Image, elasticsearch"],
        "esmm search PHOTO": [*program, "search", "benchmark", str(folder / "1000.jpg")],
        "esmm --help": [*program, "--help"],
        "esmm status": [*program, "status", "benchmark"],
        "esmm index, nothing changed": [*program, "index", "benchmark", str(folder), "--preset", "classic"],
    }
    run = partial(subprocess.run, check=True, capture_output=True)
    try:
        print(
            f"{'esmm index, 4,999 photos':30}{best_of(1, partial(run, commands['esmm index, nothing changed'])):6.2f} s"
        )
        for name, command in commands.items():
            print(f"{name:30}{best_of(5, partial(run, command)):6.2f} s")
    finally:
        Esmm(connect()).drop()


def scale() -> None:
    """100,000 and 1,000,000 documents of three narrower vectors, each indexed by a process of its own."""
    ours = Esmm(connect())
    for count in (100_000, 1_000_000):
        workload = bands(count, {"top": 128, "middle": 96, "bottom": 64})
        ours.drop()
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            np.savez(Path(folder, "vectors.npz"), **workload.documents)
            seconds, peak = fresh.submit(index_alone, Path(folder, "vectors.npz")).result()
        disk = ours.disk()
        modes = {"auto": ours.search}
        singles = Workload({}, [{"top": query["top"]} for query in workload.queries[:100]])
        timings = {f"three-item {name}": rate for name, rate in rates(modes, workload).items()}
        modes["similar"] = partial(ours.search, mode="similar")
        timings |= {f"one-item {name}": rate for name, rate in rates(modes, singles).items()}
        speeds = ", ".join(f"{mode} {1000 / rate:.2f} ms" for mode, rate in timings.items())
        print(
            f"{count:9,} documents: {seconds:.1f} s, peak {peak / 1e9:.2f} GB, {disk / 1e9:.2f} GB on disk; {speeds}"
        )
    ours.drop()


@contextmanager
def loaded(workload: Workload):
    client = connect()
    sides = Peer(client), Esmm(client)
    few = Workload({name: rows[:5000] for name, rows in workload.documents.items()})
    try:
        for side in sides:  # The server compiles its code as it runs.
            side.drop()
            side.load(few)
        rounds = [[afresh(side, workload) for side in sides] for _ in range(2)]
        (theirs, their_disk), (ours, our_disk) = np.min(rounds, axis=0)
        print(f"to searchable: peer {theirs:.1f} s, esmm {ours:.1f} s, {theirs / ours:.2f}x the speed")
        print(
            f"on disk: peer {their_disk / 1e6:.0f} MB, esmm {our_disk / 1e6:.0f} MB, {our_disk / their_disk:.3f}"
        )
        yield sides
    finally:
        for side in sides:
            side.drop()


def afresh(side: Peer | Esmm, workload: Workload) -> tuple[float, int]:
    """Seconds to load, and bytes on disk."""
    side.drop()
    return side.load(workload), side.disk()


def rates(contenders: dict[str, Search], workload: Workload, clients: int = 1) -> dict[str, float]:
    """Queries a second. The contenders take turns, and each keeps its best round."""
    best = dict.fromkeys(contenders, 0.0)
    with ThreadPoolExecutor(clients) as threads:
        for _ in range(12):  # The server compiles a request's code only after thousands of them.
            for name, search in contenders.items():

                def ask(client: int, search: Search = search) -> None:
                    for query in workload.queries[client::clients]:
                        search(query)

                seconds = best_of(1, lambda ask=ask: list(threads.map(ask, range(clients))))
                best[name] = max(best[name], len(workload.queries) / seconds)
    return best


def best_of(rounds: int, work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(rounds):
        begun = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - begun)
    return min(seconds)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (three, products, one, start, scale)}
    for name in sys.argv[1:] or ["three", "products", "one", "start"]:
        print(f"\n== {name}: {parts[name].__doc__}", flush=True)
        parts[name]()
