"""Which of the names inside a model's file say what it is."""

import re
from collections.abc import Iterable

MOST = 3
"""More names than this are those of parts, such as legs and handles."""
STOCK = frozenset(
    """
    ascii assembly assimp autocad binary blender body box cascade circle component compound cone copy
    created cube curve cylinder dae default defaultobject exported extrude fbx file from generated geo geom
    geometry glb gltf group high icosphere instance layer lib line lod low mat material mesh meshes model
    name new node none null obj object off open openscad part patch plane ply poly polygon primitive
    processor product root rootnode scad scene shape shell sketch sketchup solid sphere step stl surface
    texture the toolkit torus transform translator unnamed untitled vcg visualization world
    """.split()  # noqa: SIM905 - a list would take a line a word
)
"""What modelling programs call things that nobody named."""


def descriptive(names: Iterable[str]) -> tuple[str, ...]:
    phrases: dict[str, None] = {}
    for name in names:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.split(r"[/\\]", name)[-1][:200])
        spaced = re.sub(r"\b[0-9a-fA-F-]{12,}\b", " ", spaced)
        words = re.findall(r"[^\W\d_]+", spaced.lower())
        if words := [word for word in words if word not in STOCK and (len(word) > 2 or not word.isascii())]:
            phrases[" ".join(words)] = None
        if len(phrases) > MOST:
            return ()
    return tuple(phrases)
