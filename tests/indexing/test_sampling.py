"""A fit that sees only a sample of the collection."""

from esmm.indexing import learning
from tests.samples import clustered, vector


def test_a_sample_keeps_a_rare_modality_and_serves_the_documents_left_out(new_collection, monkeypatch):
    documents = clustered(600) + clustered(10, {"a": 16, "rare": 9}, seed=1, prefix="r")
    fit, samples = learning.fitting.fit, []

    def watched_fit(batch, **options):
        samples.append(batch)
        return fit(batch, **options)

    monkeypatch.setattr(learning, "SAMPLE", 100)
    monkeypatch.setattr(learning.fitting, "fit", watched_fit)
    collection = new_collection()
    collection.add(documents)
    new_collection().add(reversed(documents))

    forwards, backwards = samples
    assert (forwards.size, len(forwards.items["rare"].vectors)) == (100, 10)
    assert (forwards.items["a"].vectors == backwards.items["a"].vectors).all()
    assert collection.status()["documents"] == 610
    for document in documents[:600:20]:
        hits = collection.search(vectors={"b": vector(document, "b") + 0.01})
        assert hits[0].id == document.id
        assert {hit.meta["label"] for hit in hits} == {document.meta["label"]}
    hits = collection.search(vectors={"rare": vector(documents[600], "rare")}, returns="b")
    assert [hit.meta["label"] for hit in hits] == ["c0"] * 10
