import tracemalloc
from contextlib import closing

import pytest

import esmm
from esmm import records
from esmm.descriptors.toolkit import Toolkit
from esmm.indexing import learning, spool
from tests.samples import clustered, ids


@pytest.fixture
def small(monkeypatch, tmp_path):
    monkeypatch.setattr(spool, "_MEMORY_BYTES", 20_000)
    monkeypatch.setattr(spool, "scratch_folder", lambda: tmp_path)
    with closing(spool.Spool()) as made:
        yield made


def whole(documents):
    return [(each.id, each.meta, records.encode(each)) for each in documents]


def test_what_spills_to_disk_comes_back_whole_and_in_order(small):
    documents = clustered(100)
    documents[3].meta["long"] = "x" * 30_000
    for document in documents:
        small.add(document)
    assert whole(small) == whole(small) == whole(documents)
    held = [back is given for back, given in zip(small, documents, strict=True)]
    assert held[:5] == [True, True, True, False, True]
    assert sum(held) < 20
    sample = small.sample(30)
    assert whole(sample) == whole(
        sorted((each for each in documents if each.id in ids(sample)), key=lambda d: d.id)
    )
    assert len(sample) == 30


def test_short_texts_do_not_wait_as_dense_vectors(small, monkeypatch):
    monkeypatch.setattr(spool, "_MEMORY_BYTES", 1 << 30)
    toolkit = Toolkit()
    toolkit.describe(esmm.Item("text", text="warm up"))
    tracemalloc.start()
    for n in range(500):
        small.add(esmm.Document(n, items=toolkit.describe(esmm.Item("text", text="a brass lamp"))))
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert size < 500 * 2000


def test_a_fit_that_spills_and_samples_stores_every_document(collection, small, monkeypatch):
    monkeypatch.setattr(learning, "SAMPLE", 60)
    documents = clustered(200) + clustered(3, {"a": 16, "rare": 4}, prefix="r")
    collection.add(documents)
    assert collection.status()["items"] == {"a": 203, "b": 200, "rare": 3}
    assert [collection.search(documents[n])[0].id for n in (0, 199, 202)] == ["d0", "d199", "r2"]
