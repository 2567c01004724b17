"""Which files of a folder tree belong together. One asset becomes one document."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from esmm.media import endings, remote
from esmm.sources import locations, sidecars
from esmm.sources.listing import File, Folder

_PHOTOS = (".jpg", ".jpeg", ".png", ".heic", ".heif", ".avif", ".webp", ".gif", ".bmp", ".tif", ".tiff")
"""Two of these with one stem may be unrelated. A RAW, SVG or PSD file is taken for its neighbour's original."""
_LICENCE = re.compile(r"(?i)(.*[-_ ])?(licen[cs]e|copying)")


@dataclass(slots=True)
class Asset:
    folder: Folder
    name: str
    """The last part of its id."""
    files: list[File]
    """Those that are listed as its items. The others are attached to these."""
    subtitles: tuple[File, ...] = ()
    sidecars: tuple[File, ...] = ()
    companions: tuple[File, ...] = ()
    """The textures, materials and buffers that its meshes name, and a model's licence."""

    def is_only(self, modality: str) -> bool:
        return all(file.modality == modality for file in self.files)


def assets_of(folders: list[Folder], group: str) -> list[Asset]:
    """`group` is "stem", "folder" or "file"."""
    companions = _companions([file for folder in folders for file in folder.files])
    named = {file for files in companions.values() for file in files}
    assets = []
    for folder in folders:
        own = _grouped(folder, (file for file in folder.files if file.modality and file not in named), group)
        _attach_sidecars(own, folder)
        assets += own
    if not companions:
        return assets
    for asset in assets:
        asset.companions = tuple(other for file in asset.files for other in companions.get(file, ()))
    return _joined_to_models(assets) if group == "stem" else assets


def _companions(files: list[File]) -> dict[File, list[File]]:
    """For each mesh, the files that it names. They may lie anywhere in the tree."""
    meshes = [file for file in files if file.modality == "mesh"]
    listed = {file.location: file for file in files} if meshes else {}
    by_lower_case = {location.lower(): location for location in listed}
    return {
        mesh: [listed[one] for one in remote.companions(mesh.location, by_lower_case) if one in listed]
        for mesh in meshes
    }


def _grouped(folder: Folder, files: Iterable[File], group: str) -> list[Asset]:
    groups: dict[str, list[File]] = {}
    for file in files:
        name = file.stem if group == "stem" else file.name if group == "file" else ""
        if group == "stem" and name in groups and _is_another_photo(file, groups[name]):
            name = file.name
        groups.setdefault(name, []).append(file)
    return [Asset(folder, name, members) for name, members in groups.items()]


def _is_another_photo(file: File, namesakes: list[File]) -> bool:
    photos = [other for other in namesakes if other.ending in _PHOTOS]
    if not photos or file.ending not in _PHOTOS:
        return False
    from esmm.sources.likeness import are_one_picture

    return not are_one_picture(photos[0].location, file.location)


def _attach_sidecars(assets: list[Asset], folder: Folder) -> None:
    endings_wanted = (*sidecars.ENDINGS, *endings.SUBTITLES)
    beside = {file.name.lower(): file for file in folder.files if file.ending in endings_wanted}
    if not beside:
        return
    subtitles = sidecars.subtitles(folder.files)
    for asset in assets:
        names = (name for file in asset.files for name in sidecars.names_for(file.name))
        asset.sidecars = tuple(beside[name] for name in dict.fromkeys(names) if name in beside)
        asset.subtitles = tuple(other for file in asset.files for other in subtitles.get(file, ()))


def _joined_to_models(assets: list[Asset]) -> list[Asset]:
    """The only model of a folder takes its licence, and its preview: `chair.png` beside `chair/a.obj`."""
    models: dict[str, Asset | None] = {}
    for asset in assets:
        if any(file.modality == "mesh" for file in asset.files):
            path = locations.composed(asset.folder.plain)
            models[path] = None if path in models else asset
    kept = []
    for asset in assets:
        path = locations.composed(asset.folder.plain)
        if asset.is_only("image") and (model := models.get(f"{path}{asset.name}/")):
            model.files += asset.files
            model.sidecars += asset.sidecars
        elif asset.is_only("text") and _LICENCE.fullmatch(asset.name) and (model := models.get(path)):
            model.companions += tuple(asset.files)
        else:
            kept.append(asset)
    return kept
