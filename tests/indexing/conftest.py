from pathlib import Path

import pytest

from esmm import describing
from tests.samples import picture


@pytest.fixture
def photos(tmp_path):
    for n in range(8):
        picture(tmp_path / f"photos/{n}.png", n)
    return tmp_path / "photos"


@pytest.fixture
def described(monkeypatch):
    """The names of the files that are sent to be described."""
    names, describe = [], describing.describe

    def watched(documents):
        for document in documents:
            names.extend(Path(item.path).name for item in document.items if item.path and item.vector is None)
            yield document

    monkeypatch.setattr(
        describing, "describe", lambda documents, *a, **k: describe(watched(documents), *a, **k)
    )
    return names
