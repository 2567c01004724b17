import io
import json
import wave

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from threadpoolctl import threadpool_limits

import esmm
from esmm.web.schemas import Search
from tests.web.answers import answer, attached, error, ids


def test_a_mixed_search_ranks_as_python_does(api, things, demo_files):
    sound, picture, box = (
        demo_files / "ding.wav",
        demo_files / "things/ring-01.png",
        demo_files / "things/box-01.obj",
    )
    fields = {"text": "brass", "like": ["bell-09"], "returns": "mesh", "k": 8, "explain": True}
    with threadpool_limits(1):  # As in the server's workers, so that the last digits agree.
        expected = things.search(sound, picture, unlike=[box, "ball-01"], weights={"audio": 2}, **fields)
    files = attached(sound, picture) + attached(box, field="unlike_file")
    form = fields | {"unlike": "ball-01", "weights": '{"audio": 2}'}
    hits = answer(api.post("search", data=form, files=files))["hits"]
    assert [(hit["id"], hit["score"], hit["why"]) for hit in hits] == [
        (h.id, h.score, h.why) for h in expected
    ]
    assert all(hit["items"][0]["modality"] == "mesh" and hit["thumbnail"].startswith("data:") for hit in hits)
    assert str(demo_files) not in json.dumps(hits)


def test_a_url_json_and_a_form_ask_the_same(api):
    fields = {"text": "bell", "filter": "NOT kind:box", "k": 6}
    found = ids(api.get("search", params=fields))
    assert found == ids(api.post("search", json=fields)) == ids(api.post("search", data=fields))
    assert len(found) == 6
    assert ids(api.get("search", params=fields | {"k": 3, "offset": 3})) == found[3:]


def test_an_upload_serves_many_searches(api, demo_files):
    files = attached(demo_files / "ding.wav")
    upload = answer(api.post("uploads", files=files), 201)
    assert (upload["name"], upload["modality"]) == ("ding.wav", "audio")
    assert answer(api.get(f"uploads/{upload['id']}")) == upload
    assert ids(api.get("search", params={"upload": upload["id"]})) == ids(api.post("search", files=files))
    assert "send the file again" in error(api.get("search?upload=forgotten"), 404)


def test_an_upload_named_blob_is_known_by_its_content(api, demo_files):
    for path in (demo_files / "ding.wav", demo_files / "things/ring-01.png"):
        blob = {"file": ("blob", path.read_bytes())}
        assert ids(api.post("search", files=blob)) == ids(api.post("search", files=attached(path)))
    assert error(api.post("search", files={"file": ("blob", bytes(range(64)))}), 422).startswith("blob: ")


@pytest.mark.parametrize(
    "fields",
    [
        {"text": "bell", "without": "brass"},
        {"text": "belll", "min_confidence": 0.3},
        {"text": "bell", "query": {"multi_match": {"query": "wooden", "fields": ["text^3"]}}},
        {"text": "bell", "collapse": "kind", "facets": ["kind", "modalities"]},
        {"filter": "kind:(box OR ring)", "sort": "-kind", "facets": "kind"},
    ],
)
def test_the_keywords_mean_what_they_do_in_python(api, things, fields):
    expected, found = things.search(**fields), answer(api.post("search", json=fields))
    assert [(hit["id"], hit["confidence"]) for hit in found["hits"]] == [
        (h.id, h.confidence) for h in expected
    ]
    assert [found[name] for name in ("facets", "total", "corrections")] == [
        expected.facets,
        expected.total,
        expected.corrections,
    ]
    assert found["hits"] != answer(api.get("search?text=bell"))["hits"]


def test_notes_come_with_the_hits(api):
    found = answer(api.get("search?text=zebra"))
    assert found["hits"] == []
    assert 'no document has "zebra"' in found["notes"][0]


@pytest.mark.parametrize(
    ("query", "status", "words"),
    [
        ("", 400, "query is empty"),
        ("text=bell&k=0", 400, "k: "),
        ("text=bell&k=1&k=2", 400, "k: "),
        ("text=bell&mode=best", 400, "no mode 'best'"),
        ("text=bell&filter=colour:red", 400, "no field 'colour'"),
        ("text=bell&filter=kind:(", 400, "a condition is missing"),
        ("text=bell&filter=", 400, "filter is empty"),
        ("text=bell&weights=2", 400, "weights: "),
        ("text=bell&offset=100", 400, "window"),
        ("txet=bell", 400, "no field 'txet'"),
        ("like=nobody", 404, "no document 'nobody'"),
    ],
)
def test_mistakes_get_one_line(api, query, status, words):
    assert words in error(api.get(f"search?{query}"), status)


def test_a_file_that_cannot_be_read_is_named(api):
    assert error(api.post("search", files={"file": ("cat.png", b"text")}), 422).startswith(
        "cat.png: not a picture"
    )
    assert error(api.post("search", files={"file": ("../a.xls", b"text")}), 422).startswith(
        "a.xls: no descriptor"
    )
    assert error(api.post("search", files={"file": ("é" * 300 + ".wav", b"")}), 422).endswith("is empty")


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["bool", "terms", "term", "must", "kind", "text", "audio"]), inner, max_size=2
        )
    ),
    max_leaves=5,
)


@settings(max_examples=150)
@given(st.dictionaries(st.sampled_from(list(Search.model_fields)), JSON, min_size=1, max_size=2))
def test_no_json_makes_the_server_fail(api, fields):
    assert api.post("search", json={"text": "bell"} | fields).status_code in (200, 400, 404)


def test_the_overview_counts_documents_and_values(api, things):
    assert answer(api.get(f"{api.root}api/collections")) == {"collections": [things.name], "restricted": True}
    overview = answer(api.get(api.home))
    assert (overview["documents"], overview["modalities"]["mesh"]) == (48, 32)
    [kind] = overview["facets"]
    assert kind["values"] == [{"value": name, "count": 12} for name in ("ball", "bell", "box", "ring")]
    error(api.get(f"{api.root}api/collections/other"), 404)


def test_the_sample_is_varied_and_pages_without_repeats(api):
    def sample(**fields):
        return [each["id"] for each in answer(api.get("sample", params=fields))["documents"]]

    assert len({id.partition("-")[0] for id in sample(k=12)}) >= 3
    assert len(set(sample(k=24) + sample(k=24, offset=24))) == 48
    assert sample(seed=1) == sample(seed=1) != sample(seed=2)
    assert answer(api.get("sample?filter=kind:bell&returns=mesh"))["total"] == 8


def test_files_and_previews(api, demo_files):
    files = {item["modality"]: item["file"] for item in answer(api.get("document?id=bell-01"))["items"]}

    def get(endpoint, modality, headers=None, **more):
        return api.get(endpoint, params={"id": "bell-01", "file": files[modality]} | more, headers=headers)

    original = (demo_files / "things/bell-01.wav").read_bytes()
    assert get("media", "audio").content == original
    assert get("media", "audio", {"range": "bytes=4-11"}).content == original[4:12]
    with wave.open(io.BytesIO(get("preview", "audio", start=0.5).content)) as clip:
        assert clip.getnframes() / clip.getframerate() == pytest.approx(1.5, abs=0.05)
    strip = Image.open(io.BytesIO(get("preview", "mesh", size="large").content))
    assert strip.width == 24 * strip.height
    picture = get("preview", "image")
    assert Image.open(io.BytesIO(picture.content)).size == (256, 256)
    assert get("preview", "image", {"if-none-match": picture.headers["etag"]}).status_code == 304
    assert error(get("preview", "audio", start=60), 422).startswith("bell-01.wav: ")
    error(api.get("media?id=bell-01&file=9"), 404)


def test_the_openapi_description_covers_the_endpoints(api):
    paths = answer(api.get(f"{api.root}api/openapi.json"))["paths"]
    operations = [operation["operationId"] for path in paths.values() for operation in path.values()]
    assert len(operations) == len(set(operations)) == 21
    bodies = paths["/api/collections/{name}/search"]["post"]["requestBody"]["content"]
    assert "file" in bodies["multipart/form-data"]["schema"]["properties"]
    assert "text" in bodies["application/json"]["schema"]["properties"]


def test_vectors_and_typed_facets_outlive_a_refit(serve, collection):
    vectors = np.random.default_rng(0).normal(size=(30, 8))
    meta = [{"n": n, "even": n % 2 == 0, "day": f"2020-01-{n + 1:02}"} for n in range(30)]
    collection.add(esmm.Document(f"a/../{n}", vectors={"v": vectors[n]}, meta=meta[n]) for n in range(30))
    api = serve(collection, writes=True)
    query = {"vectors": {"v": vectors[7].tolist()}, "k": 1}
    assert ids(api.post("search", json=query)) == ["a/../7"]
    collection.fit()
    assert ids(api.post("search", json=query)) == ["a/../7"]
    facets = {facet["field"]: facet for facet in answer(api.get(api.home))["facets"]}
    assert (facets["n"]["max"], facets["day"]["min"][:10]) == (29, "2020-01-01")
    assert {value["value"] for value in facets["even"]["values"]} == {"true", "false"}
    error(api.put("document?id=short", json={"vectors": {"v": [1, 2]}}), 400)
    collection.drop()
    error(api.post("search", json=query), 404)
    error(api.get("sample"), 404)
