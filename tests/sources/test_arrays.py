import numpy as np
import pytest

from esmm.errors import InputError
from tests.data import DATA, needs_data
from tests.sources.helpers import clean, read

X = np.arange(6.0).reshape(3, 2)


def saved(folder, save=np.savez, **arrays):
    save(folder / "a.npz", **arrays)
    return folder / "a.npz"


def vectors(documents):
    return {id: [item.vector.tolist() for item in one.items] for id, one in documents.items()}


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(("dtype", "order"), [("f2", "C"), (">f8", "F"), ("u1", "C")])
def test_rows_are_documents_across_blocks(tmp_path, save, dtype, order):
    matrix = np.asarray(np.random.default_rng(0).integers(0, 200, (5000, 3)), dtype, order)
    documents = clean(saved(tmp_path, save, v=matrix, n=np.arange(5000)))
    assert vectors(documents) == {str(row): [vector] for row, vector in enumerate(matrix.tolist())}
    assert (documents["4999"].meta, documents["0"].items[0].vector.dtype) == ({"n": 4999}, np.float32)


def test_metadata_is_json(tmp_path):
    columns = {
        "id": np.array([b"007", b"b", b"c"]),
        "word": np.array(["é", "", "x"]),
        "size": np.array([0.1, np.nan, 1], "f4"),
        "day": np.array(["2024-01-31", "NaT", "NaT"], "M8[D]"),
        "time": np.array(["2024-01-31T10:00", "NaT", "NaT"], "M8[ns]"),
        "ok": np.array([True, False, True]),
        "seed": np.array(3),
        "classes": np.array(["only"]),
    }
    source, documents, _ = read(saved(tmp_path, v=X, **columns))
    first = {"word": "é", "size": 0.1, "day": "2024-01-31", "time": "2024-01-31T10:00:00", "ok": True}
    assert (documents["007"].meta, documents["b"].meta) == (first, {"ok": False})
    assert list(source.left_out) == [f"{source.origin}/classes.npy"]


def test_nan_rows_are_absent_and_infinity_fails_its_row(tmp_path):
    odd = np.array([[np.nan, np.nan], [1e300, 0], [np.nan, 0]])
    source, documents, errors = read(saved(tmp_path, v=X, odd=odd))
    assert (documents["0"].modalities, source.whole) == (["v"], True)
    assert [(error.document, error.reason) for error in errors] == [
        (id, "its odd vector holds NaN or infinity") for id in "12"
    ]


@pytest.mark.parametrize(
    ("ids", "owners"),
    [(["a", "b"], [1, 0, 1]), (["a", "b"], ["b", "a", "b"]), ([7, 9], [9, 7, 9]), (None, [1, 0, 1])],
)
def test_several_items_a_document(tmp_path, ids, owners):
    documents = clean(saved(tmp_path, v=X, v_document=owners, **({"id": ids} if ids else {})))
    assert list(vectors(documents).values()) == [[[2, 3]], [[0, 1], [4, 5]]]


def test_fields_and_exclude(tmp_path):
    path = saved(tmp_path, X=X, query=X[:1], sku=[5, 6, 7], caption=["a", "b", "c"])
    document = clean(path, exclude=("query",), fields={"id": "sku", "clip": "X", "text": "caption"})["6"]
    assert (document.modalities, document.text, document.meta) == (["clip", "text"], "b", {})


@pytest.mark.parametrize(
    ("arrays", "said"),
    [
        ({"v": X, "label": np.array([{}, 1, 2], object)}, "'label' holds Python objects"),
        ({"v": X, "w": X[:1]}, "'w' has 1 rows for 3 documents"),
        ({"v": X, "label": [1, 2]}, "'label' has 2 rows for 3 documents"),
        ({"v": np.zeros((2, 2, 2))}, "reshape"),
        ({"label": [1]}, "no 2-D array"),
        ({"v": X, "v_document": [0, 1]}, "v has 3 rows and v_document 2"),
        ({"v": X, "v_document": [0, 1, 10**12]}, r"v_document\[2\] names no document"),
    ],
)
def test_files_that_cannot_be_read(tmp_path, arrays, said):
    with pytest.raises(InputError, match=said):
        read(saved(tmp_path, **arrays))


@needs_data
def test_the_wikipedia_features():
    documents = clean(DATA / "wikipedia/features.npz")
    assert (len(documents), documents["0"].modalities) == (2866, ["image", "text"])
    assert sum(document.meta["is_test"] for document in documents.values()) == 693
