"""When a collection has outgrown its model."""

from esmm.store.generations import Header
from esmm.store.reading import Counts

_GROWTH = 1.5
_ENOUGH_ITEMS = 1000


def refit_reason(header: Header, counts: Counts) -> str | None:
    """Why the collection should be fitted again, or None."""
    if header.is_outdated:
        return "an earlier version of esmm stored it"
    for modality in sorted(counts.items.keys() | counts.implied.keys()):
        now, then = (
            counts.items.get(modality, 0) + counts.implied.get(modality, 0),
            header.items.get(modality),
        )
        if not then:
            return f"it has gained {modality} items"
        # A refit rewrites every document, which a few more items of a rare modality are not worth.
        if now > _GROWTH * then and now - then >= min(counts.documents / 100, _ENOUGH_ITEMS):
            return f"its {modality} items have grown from {then:,} to {now:,}"
    if counts.late > header.documents:
        return "more documents have been written since the fit than it saw"
    return None
