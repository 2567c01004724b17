"""Applying a run's changes to the settings that the collection remembers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from esmm.descriptors.toolkit import Toolkit
from esmm.errors import UsageError
from esmm.model.model import check_options
from esmm.store import sis
from esmm.store.generations import Generation
from esmm.store.settings import Kinds, Settings


def choose(current: Generation | None, changes: Mapping[str, Any]) -> tuple[Settings, Kinds]:
    """The settings from now on, and the kinds of the modalities that keep their descriptors."""
    former = current.settings if current else Settings()
    settings = replace(former, **changes)
    new_preset = settings.preset != former.preset
    chosen = dict(changes.get("descriptors", {}))
    options = {key: str(value) for key, value in changes.get("options", {}).items()}
    settings = replace(
        settings,
        descriptors=chosen if new_preset else former.descriptors | chosen,
        options=options if settings.method != former.method else former.options | options,
        learn_from=settings.learn_from or None,
    )
    check_options(settings.method, sis.other_options(settings))
    sis.check_options(settings, options)
    if (settings.shards is not None and settings.shards < 1) or (settings.replicas or 0) < 0:
        raise UsageError("shards must be 1 or more, and replicas 0 or more")
    Toolkit(settings.preset, chosen).check()

    fresh = Toolkit(settings.preset, settings.descriptors)
    kinds = Kinds()
    for modality, kind in (current.kinds if current else {}).items():
        reconsidered = kind.descriptor and (new_preset or modality in chosen)
        if not reconsidered or kind.descriptor == fresh.identity(modality):
            kinds[modality] = kind
    return settings, kinds
