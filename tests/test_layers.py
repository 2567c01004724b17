"""Imports run one way."""

import ast

import esmm
from tests.data import ROOT

LAYERS = """errors metrics extras plain documents folders credentials blas chunks packing records media descriptors
sources describing model node store indexing search evaluation status collection aio demo kibana web cli __main__
__init__""".split()  # noqa: SIM905


def imported_parts(source):
    """`from esmm import name` counts as the module of that name, or else as the one that defines it."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            modules = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module == "esmm":
            names = [alias.name for alias in node.names]
            modules = [f"esmm.{name}" if name in LAYERS else getattr(esmm, name).__module__ for name in names]
        else:
            modules = [node.module] if isinstance(node, ast.ImportFrom) else []
        yield from (module.split(".")[1] for module in modules if module.startswith("esmm."))


def test_every_form_of_import_is_seen():
    source = "import esmm.web.app\nfrom esmm.store import bulk\nfrom esmm import Collection, cli"
    assert list(imported_parts(source)) == ["web", "store", "collection", "cli"]


def test_a_part_imports_only_from_those_before_it():
    for path in (ROOT / "esmm").rglob("*.py"):
        part = path.relative_to(ROOT / "esmm").parts[0].removesuffix(".py")
        for imported in imported_parts(path.read_text("utf-8")):
            assert LAYERS.index(imported) <= LAYERS.index(part), f"{path} imports esmm.{imported}"
