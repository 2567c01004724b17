"""Groups of copies. People delete by this list, so a doubtful pair is left out.

One scan lists the stored files. Those with the same digest are identical. Among the rest, candidates.py proposes
pairs, and comparing.py checks each against the files themselves.
"""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from esmm.documents import Document, Item
from esmm.errors import UsageError
from esmm.folders import scratch_folder
from esmm.search.duplicates.grouping import Copy, Group, Grouper, grouper_for
from esmm.store import reading
from esmm.store.generations import Generation

__all__ = ["Copy", "Group", "duplicates"]

log = logging.getLogger(__name__)


def duplicates(
    generation: Generation, tolerance: float | None = None, jobs: int | None = None
) -> list[Group]:
    """Largest groups first. With a `tolerance`, only vectors are compared."""
    if tolerance is not None and not 0 <= tolerance < 1:
        raise UsageError("the tolerance must be from 0 to below 1")
    namespace = generation.namespace
    groupers: dict[tuple[str, str, bool], Grouper] = {}
    with ExitStack() as stack:
        for document, _ in reading.scan_documents(namespace.cluster, namespace.of("search", generation.id)):
            for item in _whole_files(document):
                name = item.listed_as, item.modality, bool(item.descriptor and (item.path or item.text))
                if name not in groupers:
                    file = stack.enter_context(tempfile.TemporaryFile(dir=scratch_folder()))
                    groupers[name] = grouper_for(item, generation, tolerance, file, jobs)
                groupers[name].add(document, item)
        groups = [group for grouper in groupers.values() for group in grouper.groups()]
    if problems := [problem for grouper in groupers.values() for problem in grouper.problems]:
        more = f" (and {len(problems) - 1:,} more)" if problems[1:] else ""
        log.warning("Some copies may be missing from the list: %s%s", problems[0], more)
    return sorted(
        groups, key=lambda group: (-len(group.copies), min(copy.id for copy in group.copies), group.modality)
    )


def _whole_files(document: Document) -> Iterator[Item]:
    """An item for each file, with the mean vector of its parts. Documents that share just a caption are no copies."""
    files: dict[str, list[Item]] = {}
    texts = []
    for item in document.items:
        if item.implied:
            continue
        if item.path:
            files.setdefault(item.path, []).append(item)
        elif item.text:
            texts.append(item)
        elif np.count_nonzero(np.asarray(item.vector)):
            yield item
    if texts and document.modalities == ["text"]:
        yield _joined(texts)
    for parts in files.values():
        yield _joined([part for part in parts if part.modality == "image"] or parts)


def _joined(parts: list[Item]) -> Item:
    parts = [part for part in parts if part.modality == parts[0].modality]
    if len(parts) == 1:
        return parts[0]
    text = "\n".join(part.text for part in parts if part.text) or None
    return replace(parts[0], vector=np.mean([np.asarray(part.vector) for part in parts], axis=0), text=text)
