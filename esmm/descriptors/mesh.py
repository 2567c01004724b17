"""What all descriptors of 3-D models share."""

from collections.abc import Iterable
from pathlib import Path

from PIL.Image import Image

from esmm.descriptors.base import Descriptor, Part
from esmm.media.endings import MESH
from esmm.media.meshes import Mesh, read_mesh
from esmm.media.render import render, renders

VIEWS = ((35, 20), (125, 20), (260, 35))
VIEW_SIZE = 128


class MeshDescriptor(Descriptor):
    """Subclass this, and write `describe` for a `Mesh`."""

    modality = "mesh"
    endings = MESH

    def read(self, path: Path) -> Iterable[Part]:
        mesh = read_mesh(path)
        return [Part(mesh, title=" ".join(mesh.names), facts={"triangles": len(mesh.faces)})]

    def preview(self, content: Mesh, size: int) -> Image:
        return render(content, size=size)

    def views(self, content: Mesh) -> list[Image]:
        return renders(content, VIEWS, VIEW_SIZE)
