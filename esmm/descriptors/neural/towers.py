"""The two halves of a pretrained model, whichever library runs them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np
from PIL.Image import Image

from esmm.documents import Floats

MAX_WINDOWS = 8
MAX_CHARACTERS = 20_000


class PictureTower(ABC):
    view_side: int
    """The size in pixels at which to render a mesh."""

    @abstractmethod
    def embed(self, pictures: Sequence[Image]) -> Iterable[Floats]:
        """A row for each RGB picture of any size."""

    @abstractmethod
    def embed_views(self, views: Sequence[Image]) -> Iterable[Floats]:
        """A row for each RGB picture that is `view_side` pixels square."""


class TextTower(ABC):
    window: int
    """How many tokens of a text the model takes at once."""

    @abstractmethod
    def tokens(self, text: str) -> list[int]: ...

    @abstractmethod
    def embed(self, windows: Sequence[list[int]]) -> Iterable[Floats]:
        """A row for each list of tokens."""

    def windows(self, text: str) -> list[list[int]]:
        """The start of a text, as one to MAX_WINDOWS lists of tokens of equal length."""
        text = " ".join(text[:MAX_CHARACTERS].encode(errors="replace").decode().split())
        tokens = self.tokens(text)[: self.window * MAX_WINDOWS]
        return [part.tolist() for part in np.array_split(tokens, -(-len(tokens) // self.window) or 1)]


def siglip_view_side(side: int, patch: int) -> int:
    """SigLIP knows a render as well from half the patches, which take half the time."""
    return round(side / patch * 0.7) * patch


def mean_direction(rows: Sequence[Floats]) -> Floats:
    total: Floats = np.sum(rows / np.linalg.norm(rows, axis=1, keepdims=True), axis=0)
    return total / np.linalg.norm(total)
