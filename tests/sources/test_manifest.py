import gzip
import io
import json

import pytest

from esmm.errors import InputError
from esmm.sources import open_sources
from tests.sources.helpers import clean, contents, paths, read, tree

ROWS = [
    {"id": "007", "image": ["a/1.jpg", "s3://b/2.jpg"], "text": "a dog", "year": 2020, "tags": {"a": [1]}},
    {"id": 8, "audio": "../bark.wav", "mesh": None, "vectors": {"clip": [1, 2.5]}},
]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def manifest(folder, content, name="m.jsonl"):
    return tree(folder, {name: lines(content) if isinstance(content, list) else content}) / name


def test_roles_and_metadata(tmp_path):
    source, documents, _ = read(manifest(tmp_path / "set", ROWS))
    first, second = documents["007"], documents["8"]
    assert paths(first) == [str(tmp_path / "set/a/1.jpg"), "s3://b/2.jpg"]
    assert (first.text, first.meta) == ("a dog", {"year": 2020, "tags": {"a": [1]}})
    assert paths(second) == [str(tmp_path / "bark.wav")]
    assert second.items[1].vector.tolist() == [1, 2.5]
    assert (first.source, first.loose, source.whole) == ("set/m.jsonl", False, True)
    assert not any(item.implied for item in first.items)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.jsonl", "\ufeff" + lines(ROWS).replace("\n", "\r\n\r\n")),
        ("m.jsonl", lines(ROWS).replace("\n", "\r")),
        ("m.jsonl", lines(ROWS).replace('"image"', '"Image "').replace('"id"', '"ID"')),
        ("m.jsonl", lines(ROWS).replace("a/1", "a\\\\1").replace("null", "NaN").replace(": 8", ": 8.0")),
        ("m.jsonl", "".join(json.dumps(row, indent=2) for row in ROWS)),
        ("m.jsonl", lines(ROWS).encode("utf-16")),
        ("m.json", ("\ufeff" + json.dumps(ROWS)).encode("utf-16-be")),
        ("m.JSON", json.dumps(ROWS, indent=2)),
        ("m.jsonl.gz", gzip.compress(lines(ROWS).encode(), mtime=0)),
    ],
)
def test_as_people_save_it(tmp_path, name, content):
    expected = list(map(contents, clean(manifest(tmp_path, ROWS, "clean.jsonl")).values()))
    assert list(map(contents, clean(manifest(tmp_path, content, name)).values())) == expected


@pytest.mark.parametrize(
    ("line", "reason", "id"),
    [
        (b'{"id": "x", "image": ', "not valid JSON", None),
        (b'{"text": "caf\xe9"}', "not UTF-8", None),
        (b'{"text": "\\ud800"}', "not valid JSON", None),
        (b"7", "must be an object", None),
        (b'{"id": 1.5, "text": "a"}', "exact whole number", None),
        (b'{"id": "x", "photo": "a.jpg"}', "in this row; it has no text", "x"),
        (b'{"image": 3, "id": "x"}', "must be a path", "x"),
        (b'{"id": "x", "vectors": {"v": [1, NaN]}}', "NaN or infinity", "x"),
        (b'{"id": "x", "vectors": {"v": [1e300]}}', "NaN or infinity", "x"),
        (b'{"id": "x", "vectors": [1, 2]}', '{"modality": [numbers]}', "x"),
        (b'{"id": "%s", "text": "a"}' % ("é" * 257).encode(), "514 bytes", "é" * 257),
    ],
)
def test_a_bad_row_fails_alone(tmp_path, line, reason, id):
    path = manifest(tmp_path, b'{"text": "a"}\n\n' + line + b'\n{"text": "b"}\n')
    source, documents, (error,) = read(path)
    assert (len(documents), error.source, error.document) == (2, f"{path}:3", id)
    assert reason in error.reason
    assert source.whole == (id is not None)


def test_files_cut_short_are_never_whole(tmp_path):
    with pytest.raises(InputError, match="not valid JSON: EOF while parsing a list at line 2"):
        read(manifest(tmp_path, json.dumps(ROWS)[:-1]))
    with pytest.raises(InputError, match="cut short"):
        read(manifest(tmp_path, gzip.compress(lines(ROWS).encode())[:-12], "m.jsonl.gz"))


def test_made_ids_are_stable_and_distinct(tmp_path):
    def ids(folder, rows):
        return list(clean(manifest(tmp_path / folder, rows)))

    rows = [{"image": "a.jpg", "text": "one"}, {"image": "a.jpg", "text": "two"}, *[{"text": "same"}] * 3]
    before = ids("set", rows)
    assert len(before) == 5
    assert (
        ids("set", [{"image": "new.jpg"}, rows[0] | {"text": "edited", "year": 1}, *rows[1:]])[1:] == before
    )
    assert ids("moved/set", rows) == before
    assert not set(ids("other", rows)) & set(before)


def test_fields_choose_columns(tmp_path):
    row = {"id": 1, "SKU": "k", "media": [{"url": "a.jpg"}], "title": "dog", "body": "barks", "e": [1, 2]}
    fields = {"id": "sku", "image": "media.url", "text": "title,body", "clip": "e"}
    document = clean(manifest(tmp_path, [row]), fields=fields)["k"]
    assert (document.text, paths(document)) == ("dog\nbarks", [str(tmp_path / "a.jpg")])
    assert document.modalities == ["clip", "image", "text"]
    assert document.meta == {"id": 1, "media": [{"url": "a.jpg"}]}


def test_a_path_can_also_be_the_id(tmp_path):
    documents = clean(manifest(tmp_path, [{"file": "a.jpg"}]), fields={"id": "file", "image": "file"})
    assert paths(documents["a.jpg"]) == [str(tmp_path / "a.jpg")]


def test_wrong_fields_are_reported(tmp_path):
    assert "--field image=COLUMN" in read(manifest(tmp_path, [{"photo": "a.jpg"}]))[2][0].reason
    path = manifest(tmp_path, [{"text": "a", "photo": "a.jpg"}])
    assert "no row has the field 'foto'" in read(path, fields={"image": "foto"})[2][0].reason
    assert "'imgae' is not a modality" in read(path, fields={"imgae": "photo"})[2][0].reason


def test_a_mapped_column_stays_in_the_metadata(tmp_path):
    path = manifest(tmp_path, "id,title,body,size\n1,a lamp,bright,1.10", "m.csv")
    mapping = {"properties": {"title": {"type": "text"}, "size": {"type": "keyword"}}}
    document = clean(path, fields={"text": "title,body"}, mapping=mapping)["1"]
    assert (document.text, document.meta) == ("a lamp\nbright", {"title": "a lamp", "size": "1.10"})


def test_large_integers_stay_exact(tmp_path):
    document = clean(manifest(tmp_path, [{"id": 2**70 + 1, "text": "a", "owner": 2**63 - 1}]))[str(2**70 + 1)]
    assert document.meta == {"owner": 2**63 - 1}


def test_a_signature_is_in_no_id_or_message(tmp_path):
    def signed(day):
        return f"https://me:hush@host/a.jpg?size=2&X-Amz-Signature=hush{day}"

    for fields in ({"image": "url"}, {"image": "url", "id": "url"}):
        first, second = (
            list(clean(manifest(tmp_path, [{"url": signed(day)}]), fields=fields)) for day in (1, 2)
        )
        assert first == second
        assert "hush" not in first[0]
    (error,) = read(manifest(tmp_path, [{"image": {"u": "http://h/a?token=hush"}}]))[2]
    with pytest.raises(InputError, match="its columns are") as caught:
        read(manifest(tmp_path, signed(1), "m.csv"))
    assert "hush" not in f"{error} {caught.value}"


def test_standard_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(lines(ROWS).encode())))
    source, documents, _ = read("-")
    assert (source.name, paths(documents["007"])[0]) == ("stdin", str(tmp_path / "a/1.jpg"))


def test_an_index_is_read_like_a_manifest():
    hits = {"shop": [("a", {"id": 5, "Title": "a lamp", "price": 3})]}
    document = clean("es:shop", scan=hits.get, fields={"text": "title"})["a"]
    assert (document.text, document.meta, document.source) == ("a lamp", hits["shop"][0][1], "es:shop")
    assert list(clean("es:shop", scan=hits.get, fields={"text": "title", "id": "id"})) == ["5"]


def test_a_remote_manifest_names_only_remote_files(tmp_path, server):
    manifest(tmp_path / "set", 'id,image\n1,"a b.jpg;/c.jpg"\n2,file:///d.jpg\n', "m.csv")
    source, documents, (error,) = read(server.replace("//", "//me:hush@") + "/set/m.csv?token=hush")
    assert paths(documents["1"]) == [f"{server}/set/a%20b.jpg", f"{server}/c.jpg"]
    assert (source.name, source.origin) == ("set/m.csv", f"{server}/set/m.csv")
    assert "may not name the local file" in error.reason
    assert len(open_sources([f"{server}/set/m.csv?sheet={number}" for number in (1, 2)])) == 2
    with pytest.raises(InputError, match=r"/none\.csv: .*(404|no such file)"):
        open_sources([f"{server}/none.csv?token=hush"])
