"""How long `esmm serve` takes to answer: alone, beside a heavy mesh, with 32 clients, and with updates.

It serves the demo's files as a collection of its own, on the cluster that the environment names.
"""

import secrets
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import repeat
from pathlib import Path

import httpx2
import trimesh

import esmm
from esmm.demo import generate

CLIENTS = 32


@contextmanager
def served(folder: Path) -> Iterator[httpx2.Client]:
    collection = esmm.Collection(f"benchmark-{secrets.token_hex(4)}")
    collection.add(folder / "things" / "manifest.csv")
    command = [sys.executable, "-m", "esmm", "serve", collection.name, "--port", "0", "--allow-writes"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stderr or () if line.startswith("Serving at")).split()[2]
            threading.Thread(target=deque, args=(server.stderr, 0), daemon=True).start()  # the access log
            with httpx2.Client(base_url=f"{url}api/collections/{collection.name}", timeout=120) as api:
                yield api
        finally:
            server.terminate()
            collection.drop()


def milliseconds(ask: Callable[[], httpx2.Response]) -> float:
    start = time.perf_counter()
    ask().raise_for_status()
    return 1000 * (time.perf_counter() - start)


def median(ask: Callable[[], httpx2.Response]) -> float:
    return statistics.median(map(milliseconds, repeat(ask, 60)))


def updates_a_second(
    api: httpx2.Client, clients: ThreadPoolExecutor, search: Callable[[], httpx2.Response]
) -> None:
    ids = [f"note-{n}" for n in range(2000)]
    puts = [{"action": "put", "id": id, "text": f"note {n % 50}"} for n, id in enumerate(ids)]
    api.post("bulk", json={"operations": puts}).raise_for_status()
    time.sleep(20)  # for the refit that these cause

    def patch(some: list[str]) -> None:
        api.patch(
            "document", params={"id": some[0]}, json={"meta": {"stock": time.time()}}
        ).raise_for_status()

    def bulk(some: list[str]) -> None:
        updates = [{"action": "update", "id": id, "meta": {"stock": time.time()}} for id in some]
        assert not api.post("bulk", json={"operations": updates}).json()["failed"]

    for name, send, size, run in (
        (f"PATCH, {CLIENTS} clients", patch, 1, clients.map),
        ("bulk of 200", bulk, 200, map),
    ):
        with repeating(search):
            start = time.perf_counter()
            list(run(send, [ids[at : at + size] for at in range(0, len(ids), size)]))
            print(f"{name}, beside searches: {len(ids) / (time.perf_counter() - start):.0f} updates a second")


@contextmanager
def repeating(ask: Callable[[], httpx2.Response]) -> Iterator[None]:
    """Another client asks again and again, for as long as the block runs."""
    done = threading.Event()

    def repeat_until_done() -> None:
        while not done.is_set():
            ask().raise_for_status()

    with ThreadPoolExecutor(1) as client:
        asking = client.submit(repeat_until_done)
        try:
            yield
        finally:
            done.set()
        asking.result()


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        generate(folder)
        photo = (folder / "things" / "bell-01.png").read_bytes()
        mesh = trimesh.creation.icosphere(8).export(file_type="ply")
        with served(folder) as api:
            asks = {
                "words": partial(api.get, "search?text=brass+bell"),
                "picture": partial(api.post, "search", files={"file": ("a.png", photo)}),
            }
            for ask in asks.values():
                median(ask)  # warms the workers and the JVM
            for kind, ask in asks.items():
                print(f"{kind:8} alone: {median(ask):.0f} ms")

            with repeating(partial(api.post, "search", files={"file": ("a.ply", mesh)})):
                for kind, ask in asks.items():
                    print(f"{kind:8} beside {len(mesh) / 2**20:.0f} MB meshes: {median(ask):.0f} ms")

            with ThreadPoolExecutor(CLIENTS) as clients:
                for kind, ask in asks.items():
                    start = time.perf_counter()
                    count = len(list(clients.map(milliseconds, repeat(ask, 20 * CLIENTS))))
                    print(f"{kind:8} {CLIENTS} clients: {count / (time.perf_counter() - start):.0f} a second")
                updates_a_second(api, clients, asks["words"])


if __name__ == "__main__":
    main()
