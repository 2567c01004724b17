"""Runs the examples in the docs as they are written, but for the collection's name and the server's port."""

import ast
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.web.programs import program

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def api(serve, things):
    return serve(things, writes=True)


@pytest.fixture
def example(api, things, demo_files, tmp_path, monkeypatch, capsys):
    """Runs one block of a page, and returns what it printed."""
    shutil.copy(demo_files / "ding.wav", tmp_path)
    monkeypatch.chdir(tmp_path)

    def example(page, language, number):
        code = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)[number]
        code = re.sub(r"\bdemo\b", things.name, code).replace("http://localhost:7700/", api.root)
        if language == "python":
            exec(code, {})
            return [ast.literal_eval(line) for line in capsys.readouterr().out.splitlines()]
        program("curl"), program("jq")
        shell = [program("bash"), "-e", "-o", "pipefail", "-c", code]
        return subprocess.run(shell, stdout=subprocess.PIPE, text=True, check=True, timeout=120).stdout

    return example


def hits_of(reply):
    return [hit["_id"] for hit in reply["hits"]["hits"]]


def test_an_application_sends_the_request_with_its_aggregations(example, things):
    ranking, kinds = example("applications.md", "python", -2)
    expected = things.search("ding.wav", filter="NOT kind:ball", returns="mesh", k=5, window=12)
    assert ranking == [hit.id for hit in expected]
    assert kinds["bell"] == 8
    assert "ball" not in kinds

    reply = json.loads(example("applications.md", "sh", 0))
    assert hits_of(reply) == ranking
    assert {each["key"]: each["doc_count"] for each in reply["aggregations"]["kinds"]["buckets"]} == kinds


def test_more_like_this_needs_no_esmm(example, things, client):
    [ranking] = example("applications.md", "python", -1)
    stored = client.search(index=f"esmm-{things.name}", fields=["embedding"], size=100)["hits"]["hits"]
    vectors = {hit["_id"]: np.array(hit["fields"]["embedding"]) for hit in stored}
    own = vectors.pop("bell-01")
    products = {id: each @ own for id, each in vectors.items()}
    assert [products[id] for id in ranking] == sorted(products.values())[::-1][:5]
    assert ranking[0].startswith("bell")


def test_the_api_examples(example):
    *searches, added, bulk = json.loads(f"[{example('web.md', 'sh', 1).replace('}{', '},{')}]")
    assert [each["hits"][0]["meta"]["kind"] for each in searches] == ["bell", "bell", "box"]
    assert [each["result"] for each in (added, *bulk["results"])] == ["added", "updated", "added", "deleted"]
