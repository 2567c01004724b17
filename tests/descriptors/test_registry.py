import re
import subprocess
import sys

import numpy as np
import pytest

import esmm
from esmm.describing import describe
from esmm.descriptors import registry
from esmm.descriptors.toolkit import Toolkit
from tests import plugins
from tests.data import ROOT

puppets = plugins.puppets


def test_endings_match_in_any_case(puppets):
    found = [
        registry.modality_of(ending) for ending in (".JPG", ".Obj", ".m4a", ".md", ".puppet", ".pdf", "")
    ]
    assert found == ["image", "mesh", "audio", "text", "puppet", "pdf", None]
    assert registry.modalities() == {"image", "mesh", "audio", "text", "video", "pdf", "puppet"}


def test_looking_up_an_ending_imports_no_reader():
    code = "import sys, esmm.descriptors.registry as r; r.modality_of('.pdf'); r.modalities(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"av", "PIL", "scipy", "trimesh", "torch", "regex"} & set(modules)


def test_broken_plugins_are_listed_with_the_reason(puppets):
    rows = {row["name"]: row for row in registry.available()}
    assert rows["a-puppet"] == {
        "name": "a-puppet",
        "modality": "puppet",
        "version": "1",
        "endings": [".Puppet"],
        "summary": "Does what the file says.",
        "package": "puppets",
        "problem": None,
    }
    assert "No module named 'tests.no_such_module'" in rows["broken"]["problem"]
    assert "not an esmm.Descriptor" in rows["not-a-class"]["problem"]
    assert (rows["words"]["package"], rows["words"]["problem"]) == ("esmm", None)


def test_an_argument_reaches_the_class(puppets):
    assert registry.load("sized:7").size == 7
    assert registry.load("sized:7") is registry.load("sized:7")
    with pytest.raises(esmm.Error, match="sized:big cannot start"):
        registry.load("sized:big")
    with pytest.raises(esmm.UsageError, match="words takes no argument"):
        registry.load("words:french")


def test_the_example_in_the_docs_installs_and_works(tmp_path):
    files = re.findall(
        r"^`([\w.]+)`:\n\n```\w+\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.M | re.S
    )
    (tmp_path / "package").mkdir()
    for name, text in files:
        (tmp_path / "package" / name).write_text(text)
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", "site", "./package"]
    subprocess.run(install, cwd=tmp_path, check=True)
    (tmp_path / "gene.FA").write_text(">one\nAAAA\naaaa\n>two\nACGT\n")

    with plugins.installed(tmp_path / "site"):
        assert registry.modality_of(".FA") == "dna"
        [document] = describe([esmm.Document("gene", dna=tmp_path / "gene.FA")], Toolkit())
        asked = Toolkit().describe(esmm.Item("dna", str(tmp_path / "gene.FA")))
    assert [item.descriptor for item in document.items] == ["triplets@1"] * 2
    assert document.items[0].vector[0] == 6 / 8
    np.testing.assert_array_equal([item.vector for item in document.items], [item.vector for item in asked])
    assert registry.modality_of(".fa") is None
