"""Float32 arrays as short base64 strings, bit for bit.

The bytes are a header (value type, sparse flag, rows, columns), the positions of the non-zero values if the
array is sparse, and the values as uint8, float16 or float32: the narrowest that loses nothing.

The top bytes of a vector's floats, their signs and exponents, seldom take more than 16 values. Then the header is
followed by a palette of those, each of the three lower bytes of all floats, and half a byte for each float.
"""

import binascii
import struct
from typing import Any

import numpy as np
import pybase64
from numpy.typing import NDArray

from esmm.documents import Floats

_HEADER = struct.Struct("<B?iI")
_TYPES = (np.dtype("u1"), np.dtype("<f2"), np.dtype("<f4"))
_UINT8, _FLOAT16, _FLOAT32, _PALETTE = range(4)
_DIGITS, _EVERY_BYTE = b"0123456789abcdef", bytes(range(256))
_SHORT, _BITS = np.dtype("<u2"), np.dtype("<u4")
_ONE_DIMENSIONAL = -1


def pack(array: Floats) -> str:
    """A 1-D or 2-D array as a string."""
    values = np.asarray(array, _TYPES[_FLOAT32])
    shape = (_ONE_DIMENSIONAL if values.ndim == 1 else len(values), values.shape[-1])
    raw = values.tobytes()
    kind, sparse, body = _with_palette(raw) or _plain(values.ravel(), raw)
    return pybase64.b64encode_as_string(_HEADER.pack(kind, sparse, *shape) + body)


def unpack(packed: str, *, limit: int = 1 << 26) -> Floats:
    """The array that was packed. Raises ValueError for any other string, or for over `limit` values."""
    raw = pybase64.b64decode(packed, validate=True)
    try:
        kind, sparse, rows, width = _HEADER.unpack_from(raw)
        size = width if rows == _ONE_DIMENSIONAL else rows * width
        if not 0 <= size <= limit:
            raise ValueError(f"a packed array may hold {limit:,} values, not {size:,}")
        if kind == _PALETTE:
            values = _from_palette(raw[_HEADER.size :], size)
        elif sparse:
            index = _index_type(size)
            count = (len(raw) - _HEADER.size) // (index.itemsize + _TYPES[kind].itemsize)
            positions = np.frombuffer(raw, index, count, _HEADER.size)
            values = np.zeros(size, np.float32)
            values[positions] = np.frombuffer(raw, _TYPES[kind], -1, _HEADER.size + positions.nbytes)
        else:
            values = np.frombuffer(raw, _TYPES[kind], -1, _HEADER.size).astype(np.float32)
    except (struct.error, IndexError):
        raise ValueError("not a packed array") from None
    return values.reshape(width if rows == _ONE_DIMENSIONAL else (rows, width))


def _plain(values: NDArray[Any], raw: bytes) -> tuple[int, bool, bytes]:
    kind = _FLOAT32
    if _may_be_narrow(raw):
        kind, values = _narrowest(values, raw)
    bits, index = np.frombuffer(raw, _BITS), _index_type(values.size)  # As bits, -0.0 is not zero.
    if np.count_nonzero(bits) * (values.itemsize + index.itemsize) >= values.nbytes:
        return kind, False, values.tobytes()
    positions = bits.astype(bool).nonzero()[0]
    return kind, True, positions.astype(index).tobytes() + values[positions].tobytes()


def _with_palette(raw: bytes) -> tuple[int, bool, bytes] | None:
    """None where the plain form is shorter. Methods of bytes are several times quicker here than NumPy."""
    tops = raw[3::4]
    if len(tops) <= max(32, 3 * tops.count(0)) or _may_be_narrow(raw):
        return None
    palette = _EVERY_BYTE.translate(None, _EVERY_BYTE.translate(None, tops))
    if len(palette) > len(_DIGITS):
        return None
    digits = tops.translate(bytes.maketrans(palette, _DIGITS[: len(palette)])) + b"0" * (len(tops) % 2)
    planes = (palette.ljust(len(_DIGITS), b"\0"), raw[::4], raw[1::4], raw[2::4], binascii.a2b_hex(digits))
    return _PALETTE, False, b"".join(planes)


def _from_palette(body: bytes, size: int) -> Floats:
    palette, planes = body[: len(_DIGITS)], body[len(_DIGITS) :]
    if len(planes) != 3 * size + (size + 1) // 2:
        raise ValueError("not a packed array")
    raw = bytearray(4 * size)
    raw[::4], raw[1::4], raw[2::4] = planes[:size], planes[size : 2 * size], planes[2 * size : 3 * size]
    raw[3::4] = binascii.b2a_hex(planes[3 * size :])[:size].translate(bytes.maketrans(_DIGITS, palette))
    return np.frombuffer(raw, _TYPES[_FLOAT32])


def _may_be_narrow(raw: bytes) -> bool:
    """Both narrow types leave a float's low byte empty."""
    return not any(raw[:64:4]) and raw[::4] == bytes(len(raw) // 4)


def _index_type(size: int) -> np.dtype[Any]:
    return _SHORT if size <= 1 << 16 else _BITS


@np.errstate(all="ignore")
def _narrowest(values: Floats, raw: bytes) -> tuple[int, NDArray[Any]]:
    for kind in (_UINT8, _FLOAT16):
        narrow = values.astype(_TYPES[kind])
        if narrow.astype(values.dtype).tobytes() == raw:
            return kind, narrow
    return _FLOAT32, values
