"""A folder, an archive, or some files of a folder, as documents."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from esmm.descriptors import registry
from esmm.documents import Document, Item, is_url
from esmm.errors import InputError
from esmm.media import remote
from esmm.sources import listing, locations, sidecars
from esmm.sources.listing import Folder
from esmm.sources.names import descriptive_words
from esmm.sources.source import UNKNOWN_KIND, Entries, Reading, Source, checked

_MAX_NAME_WORDS = 64
_PHOTOS = (".jpg", ".jpeg", ".png", ".heic", ".heif", ".avif", ".webp", ".gif", ".bmp", ".tif", ".tiff")
"""Two of these with one stem may be unrelated. A RAW, SVG or PSD file is taken for its neighbour's original."""
_WHY_UNUSED = {
    **dict.fromkeys([".csv", ".tsv", ".xlsx", ".jsonl", ".npz", ".html"], "to read it, give it as a source"),
    **dict.fromkeys(sidecars.SUBTITLES, "there is no video of its name beside it"),
    ".xmp": "there is no file of its name beside it",
    ".mtl": "no model uses it",
}


class _File(NamedTuple):
    location: str
    name: str
    stem: str
    ending: str
    modality: str | None


@dataclass(slots=True)
class _Asset:
    """The files that become one document."""

    id: str
    folder: Folder
    files: list[_File]
    subtitles: list[str] = field(default_factory=list)
    sidecars: list[str] = field(default_factory=list)

    @property
    def modalities(self) -> set[str | None]:
        return {file.modality for file in self.files}


def read(source: Source, given: str | Sequence[str], reading: Reading) -> Entries:
    """Reads all that is below a folder or archive, or else some files of one folder."""
    excluded = locations.excluder(reading.exclude, source.origin)
    folders = []
    for listed in listing.folders(given, excluded) if isinstance(given, str) else [_loose(given, reading)]:
        if isinstance(listed, InputError):
            yield listed
        else:
            folders.append(listed)
    folders.sort(key=lambda folder: folder.below)
    files = [[_file(name, location) for name, location in folder.files.items()] for folder in folders]

    # A texture may lie anywhere in the tree, so no document is known until all of it is listed.
    companions = _companions([file for some in files for file in some])
    used = {location for named in companions.values() for location, _ in named}
    assets = []
    for folder, own in zip(folders, files, strict=True):
        media = [file for file in own if file.modality and file.location not in used]
        assets += _with_sidecars(_assets(source, folder, media, reading), own)
    for asset in _with_previews(assets) if reading.group == "stem" else assets:
        used.update(asset.subtitles)
        yield from _document(source, asset, companions, used)

    for file in (file for some in files for file in some if not file.modality and file.location not in used):
        location = locations.printable(remote.public(file.location))
        source.left_out[location] = _WHY_UNUSED.get(file.ending, UNKNOWN_KIND)


def facts(files: Iterable[str]) -> dict[str, Any]:
    """The metadata that a document's files give without being read. A URL is not asked for its size."""
    names, statuses = [], []
    for location in files:
        names.append(locations.composed(locations.file_name(location)))
        with suppress(InputError):  # Describing the file will report it.
            statuses += [] if is_url(location) else [remote.status(location)]
    found = {
        "name": _one_or_all(names),
        "format": _one_or_all(locations.split_ending(n)[1][1:] for n in names),
    }
    if statuses:
        found["size"] = sum(status.size or 0 for status in statuses)
    if changes := [locations.iso(status.modified) for status in statuses if status.modified]:
        found["modified"] = max(changes)
    return found


def _one_or_all(values: Iterable[str]) -> Any:
    distinct = sorted(set(values))
    return distinct[0] if len(distinct) == 1 else distinct


def _file(name: str, location: str) -> _File:
    name = locations.composed(name)
    stem, ending = locations.split_ending(name)
    return _File(location, name, stem, ending, registry.modality_of(ending))


def _loose(given: Sequence[str], reading: Reading) -> Folder:
    excluded = locations.excluder(reading.exclude, locations.parent(given[0]))
    files = sorted((locations.file_name(location), location) for location in given)
    return Folder("", "", {name: location for name, location in files if not excluded(name)})


def _companions(files: list[_File]) -> dict[str, list[tuple[str, bool]]]:
    """For each mesh, the listed files that it names, and whether each is a texture."""
    meshes = [file.location for file in files if file.modality == "mesh"]
    is_picture = {file.location: file.modality == "image" for file in files} if meshes else {}
    by_lower_case = {location.lower(): location for location in is_picture}
    named = {mesh: remote.companions(mesh, by_lower_case) for mesh in meshes}
    return {mesh: [(one, is_picture[one]) for one in named[mesh] if one in is_picture] for mesh in meshes}


def _assets(source: Source, folder: Folder, files: list[_File], reading: Reading) -> list[_Asset]:
    """Groups the files of one folder."""
    start = locations.composed(f"{source.name}/{folder.below}")
    groups: dict[str, list[_File]] = {}
    for file in files:
        own = file.stem if reading.group == "stem" else file.name if reading.group == "file" else ""
        if reading.group == "stem" and _is_another_photo(file, groups.get(own, ())):
            own = file.name
        groups.setdefault(own, []).append(file)
    return [_Asset((start + own).removesuffix("/"), folder, group) for own, group in groups.items()]


def _is_another_photo(file: _File, group: Iterable[_File]) -> bool:
    first = next((other for other in group if other.ending in _PHOTOS), None) if group else None
    if first is None or file.ending not in _PHOTOS:
        return False
    from esmm.sources.likeness import are_one_picture

    return not are_one_picture(first.location, file.location)


def _with_sidecars(assets: list[_Asset], files: list[_File]) -> list[_Asset]:
    """Gives the assets of one folder their subtitles and sidecars."""
    others = {file.name.lower(): file.location for file in files if not file.modality}
    if not any(name.endswith((*sidecars.ENDINGS, *sidecars.SUBTITLES)) for name in others):
        return assets
    subtitles = sidecars.subtitles(others, {file.stem.lower() for file in files if file.modality == "video"})
    for asset in assets:
        for file in asset.files:
            asset.sidecars += [others[name] for name in sidecars.names_for(file.name) if name in others]
            if file.modality == "video":
                asset.subtitles += [others[name] for name in subtitles.get(file.stem.lower(), ())]
    return assets


def _with_previews(assets: list[_Asset]) -> Iterator[_Asset]:
    """A picture joins the one model in the folder or archive of its name: `chair.png` and `chair/a.obj`."""
    models: dict[str, list[_Asset]] = {}
    for asset in assets:
        if "mesh" in asset.modalities:
            models.setdefault(locations.composed(asset.folder.plain), []).append(asset)
    kept = []
    for asset in assets:
        shown = models.get(locations.composed(f"{asset.folder.plain}{asset.files[0].stem}/"), [])
        if len(shown) == 1 and asset.modalities == {"image"}:
            shown[0].files += asset.files
            shown[0].sidecars += asset.sidecars
        else:
            kept.append(asset)
    return iter(kept)


def _document(
    source: Source, asset: _Asset, companions: dict[str, list[tuple[str, bool]]], used: set[str]
) -> Entries:
    """Yields the asset's document, after any errors in its files. Adds the sidecars that it read to `used`."""
    files = [file for file in asset.files if locations.is_unicode(file.location)]
    for file in asset.files:
        if file not in files:
            id = locations.printable(asset.id)
            yield InputError(locations.printable(file.location), locations.NOT_UNICODE, id)
    if not files:
        return
    document = Document(asset.id, items=[Item(str(file.modality), file.location) for file in files])
    document.loose = True
    document.items += [Item("video", location) for location in dict.fromkeys(asset.subtitles)]
    folder = locations.composed(asset.folder.below.removesuffix("/") or source.name)
    document.meta = {"folder": folder} | facts(file.location for file in files)

    phrases = []
    for location in dict.fromkeys(asset.sidecars):
        try:
            if (sidecar := sidecars.read(location)) is None:
                continue
            phrases += sidecar.phrases
            if sidecar.taken:
                document.meta.setdefault("taken", sidecar.taken)
        except InputError as error:
            yield InputError(error.source, error.reason, asset.id)
        used.add(location)
    if phrases:
        document.items.append(Item("text", text=", ".join(dict.fromkeys(phrases))))

    textures = (one for file in files for one, is_texture in companions.get(file.location, ()) if is_texture)
    document.items += [Item("image", texture, implied=True) for texture in dict.fromkeys(textures)]
    names = [*asset.folder.plain.split("/")[:-1], *dict.fromkeys(file.stem for file in files)]
    if words := list(dict.fromkeys(word for name in names for word in descriptive_words(name))):
        document.items.append(Item("text", text=" ".join(words[:_MAX_NAME_WORDS]), implied=True))
    yield checked(document, remote.public(files[0].location))
