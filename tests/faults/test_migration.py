"""kill -9 while a collection of format 1 migrates."""

from itertools import count

import pytest

from tests.faults.states import assert_tidy
from tests.faults.test_kills import killed_after
from tests.formats.restoring import restore
from tests.formats.test_format_1 import assert_whole

pytestmark = pytest.mark.slow


def test_a_migration_killed_after_each_of_its_changes(new_collection, proxy):
    for changes in count(1):
        collection = new_collection()
        records = restore(collection, "default")
        if not killed_after(proxy, changes, "fit", collection.name):
            break
        assert_whole(collection, records)
        collection.fit()
        assert_whole(collection, records)
        assert_tidy(collection)
        assert collection.search(text="XK-4471")[0].id == "sku-1"
        collection.drop()
    assert changes > 10
