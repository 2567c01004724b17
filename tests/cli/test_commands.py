"""The command line's contract: its output, its exit statuses and its one-line errors."""

import json
import os
import re
import socket
import subprocess
import sys

import numpy as np
import pytest

from tests.samples import picture


@pytest.fixture(scope="module")
def name(run, new_collection, demo_files):
    name = new_collection().name
    report = json.loads(run("index", name, demo_files / "things/manifest.csv", "--json").stdout)
    assert report["added"] == 48
    return name


def test_the_demo_ends_with_meshes_of_bells(run, client):
    if client.indices.resolve_index(name="esmm-demo*")["indices"]:
        pytest.skip("this cluster has a demo collection of its own")
    try:
        lines = run("demo").stdout.splitlines()
    finally:
        run("drop", "demo", "--yes")
    assert len(lines) == 8
    assert all(".obj" in line and "kind=bell" in line for line in lines)


def test_bad_files_are_named_and_the_rest_indexed(run, collection, tmp_path):
    picture(tmp_path / "good.png", 0)
    (tmp_path / "bad.jpg").write_bytes(b"nonsense")
    (tmp_path / "other.docx").touch()
    result = run("index", collection.name, tmp_path, "--json", status=3)
    report = json.loads(result.stdout)
    assert (report["added"], report["skipped"]) == (1, {".docx": 1})
    assert [failure["source"] for failure in report["failed"]] == [str(tmp_path / "bad.jpg")]
    assert "bad.jpg" in result.stderr


def test_search_prints_the_ranking_of_its_dsl(run, name, demo_files, client):
    query = ["search", name, demo_files / "ding.wav", "--text", "brass", "--returns", "image", "-k", 5]
    result = json.loads(run(*query, "--json").stdout)
    assert (result["query"], result["notes"]) == (None, [])
    assert result["hits"][0]["items"][0].keys() == {"modality", "path", "start", "page"}
    plain = client.search(**json.loads(run(*query, "--dsl").stdout))
    assert [hit["_id"] for hit in plain["hits"]["hits"]] == [hit["id"] for hit in result["hits"]]
    assert "space" in run(*query, "--explain").stdout


def test_queries_give_a_line_each(run, name):
    rows = '{"id": "q1", "text": "ring"}\n{"id": "q2", "image": "absent.png"}\n{"id": "q3", "text": "ball"}\n'
    result = run("search", name, "--queries", "-", "--json", "-k", 1, input=rows, status=3)
    found = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(each["query"], each["hits"][0]["meta"]["kind"]) for each in found] == [
        ("q1", "ring"),
        ("q3", "ball"),
    ]
    assert "absent.png" in result.stderr


def test_status_and_list(run, name):
    status = json.loads(run("status", name, "--json").stdout)
    assert (status["documents"], status["generation"]) == (48, 1)
    assert status["items"] == {"audio": 28, "image": 32, "mesh": 32, "text": 20}
    assert re.search(r"audio and mesh +find each other", run("status", name).stdout)
    assert name in [each["name"] for each in json.loads(run("list", "--json").stdout)]
    assert name in run("list").stdout


def test_described_vectors_index_like_their_files(run, collection, tmp_path):
    files = [picture(tmp_path / f"photos/{n}.png", n) for n in range(4)]
    run("describe", tmp_path / "photos", "--out", tmp_path / "photos.npz")
    assert len(np.load(tmp_path / "photos.npz")["image"]) == 4
    run("index", collection.name, tmp_path / "photos.npz")
    assert collection.search(files[2])[0].id == "photos/2"


def test_delete_export_and_drop(run, collection, tmp_path):
    rows = "".join(json.dumps({"id": f"\x1b[2J{n}", "text": f"word{n}"}) + "\n" for n in range(3))
    run("index", collection.name, "-", input=rows)
    assert "\x1b" not in run("search", collection.name, "--text", "word1").stdout
    assert "nobody" in run("delete", collection.name, "\x1b[2J0", "nobody", status=3).stderr
    assert "2 documents" in run("export", collection.name, tmp_path / "all.jsonl").stdout
    run("drop", collection.name, input="n\n", status=1)
    run("drop", collection.name, input="y\n")
    run("status", collection.name, status=1)


@pytest.mark.parametrize(
    ("arguments", "status", "advice"),
    [
        (["status", "no-such-thing"], 1, "esmm list"),
        (["drop", "*", "--yes"], 2, "cannot name a collection"),
        (["index", "NAME", "nowhere/"], 1, "no such file or folder"),
        (["index", "NAME", "-", "--descriptor", "image=best"], 2, "choose from"),
        (["index", "NAME", "-", "--descriptor", "image"], 2, "MODALITY=NAME"),
        (["index", "NAME", "-", "--option", "speed=11"], 2, "speed"),
        (["search", "NAME"], 2, "Give a file"),
        (["search", "NAME", "dog"], 1, "--text"),
        (["search", "NAME", "--text", "a", "--mode", "best"], 2, "footrule"),
        (["search", "NAME", "--txet", "a"], 2, "--text"),
        (["search", "NAME", "--text", "a", "--filter", "a:1", "--filter", "b:2"], 2, "--filter once"),
        (["search", "NAME", "--text", "a", "--returns", "mesh", "--returns", "image"], 2, "--returns once"),
        (["serve", "no-such-thing", "--filter", "a:1", "--filter", "b:2"], 2, "--filter once"),
        (["--uri", "http://localhost:9200", "list"], 2, "--url"),
        (["--url", "localhost:9200", "list"], 2, "https://host:9200"),
    ],
)
def test_mistakes_get_one_line(run, name, arguments, status, advice):
    result = run(*[name if each == "NAME" else each for each in arguments], status=status)
    (line,) = [line for line in result.stderr.splitlines() if not line.startswith("Indexing")]
    assert advice in line


def test_a_wrong_password_is_not_shown(spawn):
    result = spawn("list", env=os.environ | {"ELASTIC_PASSWORD": "hunter2", "ELASTIC_API_KEY": ""})
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1
    assert "ELASTIC_PASSWORD" in result.stderr
    assert "hunter2" not in result.stderr


def test_an_unreachable_cluster_is_an_error_and_starts_no_node(spawn, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://me:hunter2@127.0.0.1:{unused.getsockname()[1]}"
        result = spawn("--url", url, "list", env=os.environ | {"ESMM_HOME": str(tmp_path)})
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "cannot reach" in result.stderr
    assert "hunter2" not in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "elasticsearch"}),
        (["search", "NAME", "PHOTO"], {"scipy", "sklearn", "trimesh", "librosa", "torch", "av"}),
    ],
)
def test_start_up_imports_little(name, demo_files, arguments, unwanted):
    given = {"NAME": name, "PHOTO": str(demo_files / "things/box-01.png")}
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "esmm",
        *(given.get(each, each) for each in arguments),
    ]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & unwanted
