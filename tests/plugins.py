"""Installs descriptors as another package would, for the length of a test."""

import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from PIL import Image

import esmm
from esmm.descriptors import registry, toolkit
from esmm.descriptors.base import Part


class Puppet(esmm.Descriptor):
    """Does what the file says.

    Its vector holds the process's id and the file's length, and each reading leaves a line in `FILE.log`.
    """

    modality = "puppet"
    endings = (".Puppet",)

    def read(self, path):
        order = path.read_text()
        with Path(f"{path}.log").open("a") as log:
            print(os.getpid(), file=log)
        match order.split():
            case ["crash"]:
                os.abort()
            case ["exit"]:
                os._exit(1)
            case ["spin"]:
                sum(range(10**15))  # never gives up the interpreter lock
            case ["sleep", seconds]:
                time.sleep(float(seconds))
            case ["raise"]:
                raise ValueError("a bad\nheader")
            case ["stop"]:
                raise esmm.Error("the model is gone")
            case ["chatter"]:
                print("chatter")
                os.write(1, b"chatter")
                os.write(2, b"chatter")
            case ["nothing"]:
                return []
            case ["parts"]:
                return [Part(order, start) for start in (0.0, 10.0, 20.0)]
            case ["title", *title]:
                return [Part(order, title=" ".join(title))]
        return [Part(order)]

    def describe(self, content):
        odd = {
            "nan": [float("nan")],
            "square": [[1, 2], [3, 4]],
            "threads": [os.environ.get("OMP_NUM_THREADS", 0)],
        }
        return odd.get(content, [os.getpid(), len(content)])

    def preview(self, content, size):
        return Image.new("RGB", (size, size), "blue")

    def views(self, content):
        return [Image.new("RGB", (64, 64), "green")] * 5


class Heavy(Puppet):
    threaded = True


class Batching(Heavy):
    """Its vector is the size of the batch."""

    def describe_many(self, contents):
        if "nan" in contents:
            raise ValueError("a bad batch")
        return [[len(contents)] for _ in contents]


class Unready(Puppet):
    def prepare(self):
        raise OSError("cannot fetch the weights")


class Sized(Puppet):
    def __init__(self, size="1"):
        self.size = int(size)


class Joint(Puppet):
    joint = "one"


class JointImage(esmm.Descriptor):
    modality = "image"
    joint = "one"


ENTRIES = """[esmm.descriptors]
a-puppet = tests.plugins:Puppet
batching = tests.plugins:Batching
heavy = tests.plugins:Heavy
unready = tests.plugins:Unready
sized = tests.plugins:Sized
joint = tests.plugins:Joint
joint-image = tests.plugins:JointImage
broken = tests.no_such_module:Nothing
not-a-class = tests.plugins:ENTRIES
"""


@contextmanager
def installed(folder):
    def forget():
        for cached in (*vars(registry).values(), *vars(toolkit).values()):
            getattr(cached, "cache_clear", lambda: None)()

    sys.path.append(str(folder))
    forget()
    try:
        yield folder
    finally:
        sys.path.remove(str(folder))
        forget()


@pytest.fixture
def puppets(tmp_path):
    """`puppets("crash", "fine")` is a document for each order, with one file."""
    info = tmp_path / "site" / "puppets-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: puppets\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(ENTRIES)
    made = []

    def documents(*orders):
        for order in orders:
            path = tmp_path / f"{len(made)}.puppet"
            path.write_text(order)
            made.append(esmm.Document(len(made), puppet=path))
        return made[-len(orders) :]

    with installed(info.parent):
        yield documents


def readers(document):
    """The process that read the document's file, each time."""
    log = Path(f"{document.items[0].path}.log")
    return [int(line) for line in log.read_text().split()] if log.exists() else []


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result
