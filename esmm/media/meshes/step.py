"""STEP, whose exact surfaces OpenCASCADE cuts into triangles. It needs the `cad` extra."""

import re
from pathlib import Path

from esmm.media.meshes.gltf import parse_gltf
from esmm.media.meshes.mesh import Mesh, RefusalError
from esmm.media.meshes.opening import open_utf8, require

# OpenCASCADE would open whichever files an assembly names.
OTHER_FILES = re.compile(
    rb"DOCUMENT_FILE|EXTERNAL_IDENTIFICATION_ASSIGNMENT|WITH_ASSOCIATED_DOCUMENTS", re.IGNORECASE
)


def read_step(path: Path, kind: str) -> Mesh:
    cascadio = require("cascadio", "STEP")
    with open_utf8(path) as file:
        text = file.read()
    if b"END-ISO-10303-21" not in text:
        raise RefusalError("the model is cut short")
    if OTHER_FILES.search(text.translate(None, b"\r\n")):
        raise RefusalError("the assembly names other files; export it as one STEP file")
    # The tolerance is a share of each edge's size, so a ship gets no more triangles than its model.
    glb = cascadio.load(text, tol_linear=0.01, tol_relative=True, tol_angular=0.3, use_parallel=False)
    if not glb:
        raise RefusalError("the model is damaged, or has no surfaces")
    return parse_gltf(glb, path)
