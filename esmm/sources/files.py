"""A folder, an archive, or some files of a folder, as documents."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any

from esmm.documents import Document, Item, is_url
from esmm.errors import InputError
from esmm.media import endings, remote
from esmm.sources import listing, locations, sidecars
from esmm.sources.assets import Asset, assets_of
from esmm.sources.listing import File, Folder
from esmm.sources.names import descriptive_words
from esmm.sources.source import UNKNOWN_KIND, Entries, Reading, Source, checked

_MAX_NAME_WORDS = 64
_WHY_LEFT_OUT = {
    **dict.fromkeys([".csv", ".tsv", ".xlsx", ".jsonl", ".npz", ".html"], "to read it, give it as a source"),
    **dict.fromkeys(endings.SUBTITLES, "there is no video of its name beside it"),
    ".xmp": "there is no file of its name beside it",
    ".mtl": "no model uses it",
}


def read(source: Source, given: str | Sequence[str], reading: Reading) -> Entries:
    """Reads all that is below a folder or archive, or else some files of one folder."""
    excluded = locations.excluder(reading.exclude, source.origin)
    folders = []
    for listed in listing.folders(given, excluded) if isinstance(given, str) else [_loose(given, excluded)]:
        if isinstance(listed, InputError):
            yield listed
        else:
            folders.append(listed)
    folders.sort(key=lambda folder: folder.below)

    unused = {file for folder in folders for file in folder.files if not file.modality}
    if not isinstance(given, str):
        unused &= {listing.file_at(location) for location in given}
    for asset in assets_of(folders, reading.group):
        unused.difference_update(asset.subtitles, asset.companions)
        yield from _document(source, asset, unused)
    for file in sorted(unused):
        location = locations.printable(remote.public(file.location))
        source.left_out[location] = _WHY_LEFT_OUT.get(file.ending, UNKNOWN_KIND)


def facts(paths: Iterable[str]) -> dict[str, Any]:
    """The metadata that a document's files give without being read."""
    return _facts([listing.file_at(path) for path in paths])


def _facts(files: list[File]) -> dict[str, Any]:
    names, formats = sorted({file.name for file in files}), sorted({file.ending[1:] for file in files})
    found: dict[str, Any] = {"name": names[0] if len(names) == 1 else names}
    found["format"] = formats[0] if len(formats) == 1 else formats
    for file in files:
        if is_url(file.location):  # Asking would cost a request for each file, on every run.
            continue
        try:
            size, _, modified = remote.status(file.location)
        except InputError:
            continue  # Describing the file will report it.
        found["size"] = found.get("size", 0) + size
        if modified:
            found["modified"] = max(found.get("modified", ""), modified)
    return found


def _loose(given: Sequence[str], excluded: Callable[[str], object]) -> Folder:
    """The files, and the sidecars and subtitles beside them, so that they read as they do in their folder."""
    wanted = (*sidecars.ENDINGS, *endings.SUBTITLES)
    beside = [file for file in listing.files_in(locations.parent(given[0])) if file.ending in wanted]
    files = sorted({*map(listing.file_at, given), *beside})
    return Folder("", "", [file for file in files if not excluded(file.name)])


def _document(source: Source, asset: Asset, unused: set[File]) -> Entries:
    """The asset's document, after the errors in its files. The sidecars that it reads leave `unused`."""
    id = locations.composed(f"{source.name}/{asset.folder.below}{asset.name}".removesuffix("/"))
    files = []
    for file in asset.files:
        if locations.is_unicode(file.name):
            files.append(file)
        else:
            yield InputError(
                locations.printable(file.location), locations.NOT_UNICODE, locations.printable(id)
            )
    if not files:
        return
    items = [Item(file.modality, file.location) for file in files]
    meta = {"folder": locations.composed(asset.folder.below.removesuffix("/") or source.name)} | _facts(files)

    phrases = []
    for file in asset.sidecars:
        try:
            if (sidecar := sidecars.read(file)) is None:
                continue
            phrases += sidecar.phrases
            if sidecar.taken:
                meta.setdefault("taken", sidecar.taken)
        except InputError as error:
            yield InputError(error.source, error.reason, id)
        unused.discard(file)
    if phrases:
        items.append(Item("text", text=", ".join(dict.fromkeys(phrases))))
    for file in dict.fromkeys(asset.subtitles + asset.companions):
        if file.ending in endings.SUBTITLES:
            items.append(Item("video", file.location))
        elif file.modality == "image":
            items.append(Item("image", file.location, implied=True))

    words = list(_folder_words(asset.folder.plain))
    for stem in dict.fromkeys([file.stem for file in files]):
        words += descriptive_words(stem)
    if words:
        items.append(Item("text", text=" ".join(list(dict.fromkeys(words))[:_MAX_NAME_WORDS]), implied=True))
    document = Document(id, items=items)
    document.meta, document.loose = meta, True
    yield checked(document, remote.public(files[0].location))


@lru_cache(1)
def _folder_words(path: str) -> tuple[str, ...]:
    return tuple(word for name in path.split("/") for word in descriptive_words(name))
