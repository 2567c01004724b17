"""What the switch relies on in Elasticsearch. test_versions.py runs these on the oldest server too."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from esmm.store import bulk
from esmm.store.connection import Refusal
from tests.samples import clustered

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def namespace(new_collection):
    collection = new_collection()
    collection.add(clustered(3))
    return collection.namespace


def test_of_several_changes_that_need_one_alias_exactly_one_is_applied(namespace):
    live = namespace.survey().live
    index = namespace.of("data", live)

    def take(rival):
        actions = [
            {"add": {"index": index, "alias": namespace.of("frozen", str(rival))}},
            {"remove": {"index": index, "alias": namespace.of("write", live), "must_exist": True}},
        ]
        try:
            return namespace.cluster.call("POST", "/_aliases", {"actions": actions})["acknowledged"]
        except Refusal as refusal:
            return refusal.status

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(take, range(8))) == [True] + [404] * 7
    assert sum(".frozen-" in alias for alias in namespace.survey().aliases[live]) == 1


@pytest.mark.parametrize("verb", ["index", "create", "delete"])
def test_a_write_to_an_alias_that_has_gone_creates_no_index(namespace, client, verb):
    gone = namespace.of("write", "0-0")
    with pytest.raises(Refusal) as caught:
        bulk.send(namespace.cluster, gone, [bulk.operation(verb, "id", None if verb == "delete" else {})])
    assert caught.value.kind == "index_not_found_exception"
    assert not client.indices.exists(index=gone)
