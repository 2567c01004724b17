"""What the readers need in order to start: a file's bytes, a scratch folder, or an optional library."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from esmm.extras import missing_extra
from esmm.media.meshes.mesh import RefusalError
from esmm.media.texts import decode


def open_utf8(path: Path) -> BinaryIO:
    """A model in a text format, with no byte-order mark. It is streamed, unless it must be converted first."""
    with path.open("rb") as file:
        plain = file.read(1).isascii()
    return path.open("rb") if plain else io.BytesIO(decode(path.read_bytes()).encode())


def open_text(path: Path) -> io.TextIOWrapper:
    return io.TextIOWrapper(open_utf8(path), "utf-8", errors="replace")


@contextmanager
def scratch(kind: str) -> Iterator[Path]:
    """A name for a copy, for libraries that go by a file's ending and open whatever the file names."""
    with TemporaryDirectory(prefix="esmm-") as folder:
        yield Path(folder, f"model.{kind}")


def require(module: str, format_name: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise RefusalError(f"it is in {format_name} format, and {missing_extra('cad')}") from None
