"""The plugin interface. A descriptor turns an item into a vector, to be compared by Euclidean distance."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from numpy.typing import ArrayLike

from esmm.documents import Part

if TYPE_CHECKING:
    from PIL.Image import Image


__all__ = ["Descriptor", "Part"]


class Descriptor:
    """Subclass this, and name the class under the entry point group `esmm.descriptors`.

    Only `modality` and `describe` are required. A descriptor learns nothing: the same item always gives the
    same vector. If the user writes `NAME:ARGUMENT`, the class is called with that one string.
    An exception from `read` or `describe` fails that file alone, and its message is given as the reason.
    """

    modality: ClassVar[str]
    endings: ClassVar[tuple[str, ...]] = ()
    """File endings that belong to the modality, such as ".csv"."""
    version: str = "1"
    """Change it whenever the vectors change, so that old and new ones are never mixed."""
    scaling: Literal["none", "standard", "idf"] = "none"
    """What the model does first: nothing, standardise each column, or weigh counts by rarity."""
    joint: str | None = None
    """Descriptors of different modalities that name the same joint model can be compared by dot product."""
    tolerance: float = 0.02
    """Two items are near-copies if their vectors differ by less than this share of their length."""
    threaded: bool = False
    """It uses all cores, or a GPU, by itself, so one worker process is enough."""

    @property
    def loads_model(self) -> bool:
        """It has something to prepare, so even a short text is worth sending to a worker."""
        return type(self).prepare is not Descriptor.prepare

    def prepare(self) -> None:
        """Load what is slow to load, such as weights. Called before each use, outside any time limit."""

    def read(self, path: Path) -> Iterable[Part]:
        """Decode a file. By default the content is the path itself."""
        return [Part(path)]

    def describe(self, content: Any) -> ArrayLike:
        """One vector, always of the same length."""
        raise NotImplementedError

    def describe_many(self, contents: Sequence[Any]) -> Sequence[ArrayLike]:
        """The same vectors as `describe` gives. A threaded descriptor gets several at once, as suits a GPU."""
        return [self.describe(content) for content in contents]

    def preview(self, content: Any, size: int) -> "Image | None":
        """An RGB picture of the content, at most `size` pixels on a side."""
        return None

    def views(self, content: Any) -> "list[Image]":
        """Pictures that show the content as a camera would. They link its modality to `image`."""
        return []
