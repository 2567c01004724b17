"""A PDF -> its parts: the look of each page and of the figures on it, and the page's words in passages."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pypdfium2 as pdfium
import xxhash
from PIL import Image
from pypdfium2 import raw

from esmm.documents import Part
from esmm.errors import InputError
from esmm.media.passages import passages
from esmm.media.picture_titles import joined_phrases
from esmm.media.pictures import fitted

MAX_PAGES = 3000
"""Figures and passages have as many places each, which the pages share evenly."""
MAX_FIGURES = 8
"""Of one page: the largest."""

_PAGE_PIXELS = 1600
"""A page that has figures is drawn this large, and they are cut out of it."""
_SMALLEST, _LARGEST = 0.06, 0.9
"""A figure's shorter side as a share of the page's longer one, and its area as a share of the page's."""
_MOST_OBJECTS = 20_000
_GRID = 100
_LOCK = threading.RLock()  # PDFium cannot be used by two threads at once, even for different files

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as shares of the page's width and height."""


def read_pdf(path: Path, size: int) -> Iterator[Part]:
    """Pictures are at most `size` pixels on a side. A figure that recurs, as a logo does, is given once."""
    with _opened(path) as pdf:
        with _LOCK:
            count, tags = len(pdf), [pdf.get_metadata_value(key) for key in ("Title", "Subject", "Keywords")]
        if count > MAX_PAGES:
            raise InputError(path, f"it has {count:,} pages, and the limit is {MAX_PAGES:,}")
        whole = Part(None, title=joined_phrases(tags), facts={"pages": count}, container="pdf")
        seen: set[int] = set()
        for number in range(1, count + 1):
            with _page(pdf, path, number) as page:
                boxes = _figures(page)[: min(MAX_FIGURES, MAX_PAGES // count)]
                look, text = _drawn(page, _PAGE_PIXELS if boxes else size), _words(page)
            if not _is_blank(look):
                yield replace(whole, content=_cut(look, (0, 0, 1, 1), size), page=number, modality="image")
            for figure in (_cut(look, box, size) for box in boxes):
                if (digest := xxhash.xxh3_64_intdigest(figure.tobytes())) not in seen and not _is_blank(
                    figure
                ):
                    seen.add(digest)
                    yield replace(whole, content=figure, page=number, modality="image")
            for passage in passages(text, MAX_PAGES // count):
                yield replace(whole, content=passage, page=number, modality="text")


def read_page(path: Path, page: int, size: int) -> Image.Image:
    """A page, counted from 1, as an RGB picture of `size` pixels on its longer side."""
    with _opened(path) as pdf, _page(pdf, path, page) as found:
        return _drawn(found, size)


def read_pages(path: Path, size: int) -> Iterator[Image.Image]:
    with _opened(path) as pdf:
        for number in range(1, page_count(path) + 1):
            with _page(pdf, path, number) as page:
                look = _drawn(page, size)
            yield look


def page_count(path: Path) -> int:
    with _opened(path) as pdf, _LOCK:
        return len(pdf)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with _LOCK:
            pdf = pdfium.PdfDocument(path)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError(path, "it is encrypted; save a copy that needs no password") from error
        raise InputError(path, "it is not a PDF, or it is damaged") from error
    try:
        yield pdf
    finally:
        with _LOCK:
            pdf.close()


@contextmanager
def _page(pdf: Any, path: Path, number: int) -> Iterator[Any]:
    try:
        with _LOCK, closing(pdf[number - 1]) as page:
            yield page
    except pdfium.PdfiumError as error:
        raise InputError(path, f"its page {number} is damaged or missing") from error


def _drawn(page: Any, size: int) -> Image.Image:
    with closing(page.render(scale=(size - 0.01) / max(page.get_size()))) as bitmap:
        picture: Image.Image = bitmap.to_pil().convert("RGB")
        return picture


def _is_blank(picture: Image.Image) -> bool:
    return bool(np.asarray(picture).min() > 250)


def _words(page: Any) -> str:
    with closing(page.get_textpage()) as text:
        words: str = text.get_text_bounded()
    # PDFium marks a hyphen that only breaks a word at the end of a line.
    return words.replace("\r\n", "\n").translate({0: None, 2: None, 0xFFFE: None})


def _cut(look: Image.Image, box: Box, size: int) -> Image.Image:
    left, top, right, bottom = (np.array(box) * (look.size * 2)).round().astype(int).tolist()
    figure = look.crop((left, top, right, bottom))
    return figure.resize(fitted(figure.size, size), Image.Resampling.BICUBIC, reducing_gap=2)


def _figures(page: Any) -> list[Box]:
    """Each embedded picture, and each group of lines and shapes that touch. The largest come first."""
    smallest = _SMALLEST * max(page.get_size()) / np.array(page.get_size())

    def is_large(box: Box) -> bool:
        return bool(box[2] - box[0] >= smallest[0] and box[3] - box[1] >= smallest[1])

    pictures: list[Box] = []
    shapes: list[Box] = []
    for is_picture, box in _graphics(page):
        if _area(box) < _LARGEST:  # a larger one is a background, or a scan, for which the page stands
            (pictures if is_picture and is_large(box) else shapes).append(box)
    return sorted([*pictures, *filter(is_large, _grouped(shapes))], key=_area, reverse=True)


def _graphics(page: Any) -> Iterator[tuple[bool, Box]]:
    """Where the page's objects other than text are shown, and whether each is a picture."""
    scale = 10**5
    to_page = pdfium.PdfPosConv(page, (0, 0, scale, scale, 0)).to_bitmap
    kinds = (raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_SHADING)
    for graphic in islice(page.get_objects(filter=kinds), _MOST_OBJECTS):
        bounds, form = graphic.get_bounds(), graphic.container
        while form:
            bounds, form = form.get_matrix().on_rect(*bounds), form.container
        xs, ys = (
            sorted(min(max(value / scale, 0), 1) for value in pair)
            for pair in zip(to_page(*bounds[:2]), to_page(*bounds[2:]), strict=True)
        )
        yield graphic.type == raw.FPDF_PAGEOBJ_IMAGE, (xs[0], ys[0], xs[1], ys[1])


def _grouped(boxes: list[Box]) -> Iterator[Box]:
    """The box around each group of boxes that are within a cell of a coarse grid of each other."""
    if not boxes:
        return
    from scipy import ndimage

    corners = np.array(boxes)
    cells, grid = (corners * _GRID).astype(int), np.zeros((_GRID + 2, _GRID + 2), bool)
    for left, top, right, bottom in cells:
        grid[top : bottom + 2, left : right + 2] = True
    groups = ndimage.label(grid)[0][cells[:, 1], cells[:, 0]]
    for group in np.unique(groups):
        members = corners[groups == group]
        yield (*members[:, :2].min(axis=0), *members[:, 2:].max(axis=0))


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])
