"""`esmm evaluate`, against rankings that are scored here."""

import json

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import esmm
from esmm.evaluation import labels
from esmm.evaluation.known_items import made_up_questions
from tests.samples import clustered, ids, vector


def muddled(count, **options):
    """Documents of which every fifth has the wrong label, and every third lacks its `a`."""
    documents = clustered(count, classes=4, **options)
    for document in documents[::5]:
        document.meta["label"] = "c0"
    for document in documents[::3]:
        del document.items[0]
    return documents


@pytest.fixture(scope="module")
def things(new_collection):
    things = new_collection()
    things.add(muddled(60))
    return things


def by_pair(evaluation):
    return {(row.query, row.result): row for row in evaluation.rows}


@pytest.mark.parametrize("stored", [True, False])
def test_the_figures_are_those_of_plain_searches(things, stored):
    queries = muddled(60) if stored else muddled(12, seed=1)
    rows = by_pair(things.evaluate("label", None if stored else queries))
    assert {("all", "any"), ("a", "b"), ("b", "a"), ("a", "others")} <= rows.keys()
    precisions, tops = [], []
    for query in queries:
        hits = things.search(vectors={"b": query.items[-1].vector}, returns="a", k=60)
        relevant = [
            hit.meta["label"] == query.meta["label"] for hit in hits if hit.id != query.id or not stored
        ]
        precisions.append(average_precision_score(relevant, -np.arange(len(relevant))))
        tops.append(np.mean(relevant[:10]))
    row = rows["b", "a"]
    assert row.queries == len(queries)
    assert (row.map, row.precision) == pytest.approx((np.mean(precisions), np.mean(tops)), abs=1e-4)
    assert 0.5 < row.map < 0.95


def test_past_the_window_each_result_modality_is_searched_by_itself(things, monkeypatch):
    whole = by_pair(things.evaluate("label", mode="space"))["a", "others"]
    monkeypatch.setattr(labels, "WIDEST_WINDOW", 25)
    assert by_pair(things.evaluate("label", mode="space"))["a", "others"] == whole


def test_a_label_that_fed_the_model_scores_only_new_queries(collection):
    collection.add(muddled(30), learn_from="label")
    with pytest.raises(esmm.UsageError, match="--queries"):
        collection.evaluate("label")
    with pytest.raises(esmm.UsageError, match="not in the collection"):
        collection.evaluate("label", muddled(30))
    assert collection.evaluate("label", muddled(5, seed=1, prefix="q")).rows[0].queries == 5


def test_a_stored_file_under_another_id_does_not_find_itself(collection, demo_files):
    def documents(prefix):
        files = [demo_files / "things" / f"{kind}-0{n}.png" for kind in ("ball", "box") for n in (1, 2)]
        return [
            esmm.Document(f"{prefix}{n}", image=file, meta={"label": n % 2}) for n, file in enumerate(files)
        ]

    collection.add(documents("d"))
    assert collection.evaluate("label", documents("q")).rows[0].nearest_neighbour == 0


def test_the_command(run, things, tmp_path):
    result = run(
        "evaluate", things.name, "--label", "label", "--json", "--limit", 9, "--plot", tmp_path / "pr.png"
    )
    assert json.loads(result.stdout)["rows"][0]["queries"] == 9
    assert (tmp_path / "pr.png").read_bytes().startswith(b"\x89PNG")
    assert "first tier" in run("evaluate", things.name, "--label", "label", "--limit", 3).stdout
    assert "'lable'" in run("evaluate", things.name, "--label", "lable", status=2).stderr


def test_the_very_document_is_scored_without_a_label(run, things):
    found = json.loads(run("evaluate", things.name, "--json", "--limit", 30).stdout)
    rows = {row["query"]: row for row in found["known_items"]}
    assert (list(rows), found["rows"]) == (["altered a", "altered b", "together"], [])
    assert rows["altered b"]["queries"] == 29
    assert all(0 < row["first"] <= row["reciprocal_rank"] <= row["in_first_k"] <= 1 for row in rows.values())
    assert "its document is first" in run("evaluate", things.name, "--limit", 3).stdout
    assert "--label" in run("evaluate", things.name, "--plot", "pr.png", status=2).stderr


def test_a_made_up_query_holds_no_stored_item_and_not_all_the_words():
    documents = clustered(20)
    for document in documents:
        document.items.append(esmm.Item("text", text=f"the oak table with drawers, model{document.id}"))
    stored = {item.vector.tobytes() for document in documents for item in document.items[:2]}
    questions = list(made_up_questions(documents))
    assert {each.kind for each in questions} == {"some words", "altered a", "altered b", "together"}
    for item in (item for each in questions for item in each.items):
        assert len(item.text.split()) <= 3 if item.text else item.vector.tobytes() not in stored


def test_given_queries_should_find_the_documents_that_have_their_ids(things):
    stored, rng = muddled(60)[:20], np.random.default_rng(0)
    queries = [
        esmm.Document(each.id, vectors={"b": vector(each, "b") + 1.5 * rng.normal(size=12)})
        for each in stored
    ]
    evaluation = things.evaluate(queries=[*queries, *clustered(1, prefix="absent")], k=5)
    rankings = [(query.id, ids(things.search(query, k=5))) for query in queries]
    (row,) = evaluation.known_items
    assert (row.query, row.queries) == ("b", 20)
    assert 0 < row.first == pytest.approx(np.mean([id == ranked[0] for id, ranked in rankings]))
    assert row.first < row.in_first_k == pytest.approx(np.mean([id in ranked for id, ranked in rankings]))
    assert [failure.document for failure in evaluation.failed] == ["absent0"]
