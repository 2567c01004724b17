import json

import numpy as np
import pytest

from esmm.model import storage
from tests.formats.contract import FILE, contract


@pytest.mark.parametrize("section", ["keys", "constants", "rules"])
def test_what_stored_data_relies_on_changes_only_with_the_format(section):
    promised = json.loads(FILE.read_bytes())[section]
    assert contract()[section] == promised, "raise FORMAT, then run `python -m tests.formats.contract`"


def test_a_stored_object_outlives_new_names_and_new_fields(monkeypatch):
    monkeypatch.setattr(storage, "CLASSES", {})

    @storage.stored_as("thing")
    class Before:
        old: dict = storage.key("values")

    arrays = storage.to_arrays(Before({"class": np.arange(3)}))
    storage.CLASSES.clear()

    @storage.stored_as("thing")
    class After:
        new: dict = storage.key("values")
        added: int = storage.key("added", default=7)

    loaded = storage.from_arrays(After, arrays)
    assert (loaded.new["class"].tolist(), loaded.added) == ([0, 1, 2], 7)
