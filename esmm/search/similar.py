"""`--mode similar`: descriptor distance within the query's own modalities."""

from esmm.search.clauses import codes_of, item_clauses, own_items
from esmm.search.probe import Plan, Probe

_MOST_ITEMS = 16


def plan(probe: Probe) -> Plan:
    probe.check_options()
    found = Plan()
    for items in own_items(probe, _MOST_ITEMS):
        weight, codes = probe.weight(items[0].modality), codes_of(probe, items)
        # The documents that a filter keeps may share no reference with the query.
        found.knn += item_clauses(probe, items, codes, strength=weight, exhaustive=probe.is_narrowed)
    return found
