"""`--mode footrule`: Lucene adds up the weights of the references that two surrogate texts share.

With lists of k references, the Spearman footrule between two items is k(k+1) - 2 * score.
A document scores by its best item, and a query's items are summed.
"""

from esmm.model import surrogate
from esmm.search.clauses import codes_of, name_of, own_items
from esmm.search.probe import Plan, Probe

_MOST_ITEMS = 24
"""Each takes 15 clauses, of the 1,024 that the smallest cluster allows."""


def plan(probe: Probe) -> Plan:
    probe.check_options()
    found = Plan()
    for items in own_items(probe, max(1, _MOST_ITEMS // max(1, len(probe.known)))):
        modality = items[0].modality
        for at, ranks in enumerate(codes_of(probe, items).ranks.tolist()):
            shared = [
                {"terms": {"items.surrogate": tokens, "boost": weight}}
                for tokens, weight in surrogate.scoring_tokens(ranks, probe.generation.prefixes[modality])
            ]
            best = {
                "path": "items",
                "query": {"bool": {"should": shared}},
                "score_mode": "max",
                "boost": probe.weight(modality),
            }
            found.should.append(
                {"nested": best | ({"_name": name_of(items, at)} if probe.ranking.explain else {})}
            )
    return found
