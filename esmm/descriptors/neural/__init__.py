"""The neural preset: pictures, views of 3-D models and words, as unit vectors of one pretrained model.

A model has a tower for pictures, a tower for words, or both. `with_onnx` runs those of the default model on
the processor. `with_torch`, in the neural extra, runs any other model, and uses GPUs.
"""

import functools
import os
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from PIL.Image import Image

from esmm.descriptors.base import Descriptor, Part
from esmm.descriptors.mesh import MeshDescriptor
from esmm.descriptors.neural import hub
from esmm.descriptors.neural.hub import DEFAULT_MODEL
from esmm.descriptors.neural.towers import PictureTower, TextTower, mean_direction
from esmm.descriptors.picture import PictureDescriptor
from esmm.documents import Floats
from esmm.errors import Error
from esmm.extras import missing_extra
from esmm.media.endings import TEXT
from esmm.media.meshes import Mesh
from esmm.media.render import renders
from esmm.media.texts import read_text

VIEWS = ((35, 20), (125, 20), (215, 35), (305, -20))
"""Azimuth and elevation, in degrees."""


class Neural(Descriptor):
    """`model` is a name on the Hugging Face hub, or a folder. It is loaded when first needed."""

    tolerance = 0.1  # 8-bit arithmetic alone moves a copy's vector by up to about 0.05

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self.model = model

    @functools.cached_property
    def joint(self) -> str | None:  # type: ignore[override]
        return self.model if hub.is_joint(self.model) else None

    @functools.cached_property
    def threaded(self) -> bool:  # type: ignore[override]
        """ONNX Runtime does most with a process for each core, and torch with one process for all."""
        return _needs_torch(self.model)

    def describe(self, content: Any) -> Floats:
        return self.describe_many([content])[0]

    def describe_many(self, contents: Sequence[Any]) -> list[Floats]:
        raise NotImplementedError


class NeuralImage(Neural, PictureDescriptor):
    """What a picture shows, by a pretrained model (SigLIP 2 unless another is named)."""

    side = 768

    def prepare(self) -> None:
        picture_tower(self.model)

    def describe_many(self, contents: Sequence[Image]) -> list[Floats]:
        return _means(picture_tower(self.model).embed(contents), [1] * len(contents))


class NeuralMesh(Neural, MeshDescriptor):
    """What a 3-D model looks like from four sides, comparable with pictures and words."""

    def prepare(self) -> None:
        picture_tower(self.model)

    def describe_many(self, contents: Sequence[Mesh]) -> list[Floats]:
        tower = picture_tower(self.model)
        views = [view for mesh in contents for view in renders(mesh, VIEWS, tower.view_side)]
        return _means(tower.embed_views(views), [len(VIEWS)] * len(contents))


class NeuralText(Neural):
    """What words mean, comparable with pictures and 3-D models."""

    modality = "text"
    endings = TEXT

    def prepare(self) -> None:
        text_tower(self.model)

    def read(self, path: Path) -> Iterable[Part]:
        return [Part(read_text(path))]

    def describe_many(self, contents: Sequence[str]) -> list[Floats]:
        tower = text_tower(self.model)
        texts = [tower.windows(text) for text in contents]
        return _means(tower.embed([window for windows in texts for window in windows]), map(len, texts))


@functools.cache
def picture_tower(model: str) -> PictureTower:
    tower: PictureTower = _runtime(model).load_picture_tower(model)
    return tower


@functools.cache
def text_tower(model: str) -> TextTower:
    tower: TextTower = _runtime(model).load_text_tower(model)
    return tower


def _needs_torch(model: str) -> bool:
    return bool(os.environ.get("ESMM_DEVICE")) or not hub.is_like_default(model)


def _runtime(model: str) -> Any:
    if not _needs_torch(model):
        from esmm.descriptors.neural import with_onnx

        return with_onnx
    if not (find_spec("torch") and find_spec("transformers")):
        raise Error(f"other models than the default, and ESMM_DEVICE, need torch: {missing_extra('neural')}")
    from esmm.descriptors.neural import with_torch

    return with_torch


def _means(rows: Iterable[Floats], counts: Iterable[int]) -> list[Floats]:
    """The mean direction of each run of `count` rows."""
    stream = iter(rows)
    return [mean_direction([next(stream) for _ in range(count)]) for count in counts]
