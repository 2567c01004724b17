"""A web page's local pictures as documents. Nothing is fetched."""

import os
import re
import tempfile
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from selectolax.lexbor import LexborHTMLParser

from esmm.descriptors import registry
from esmm.documents import Document
from esmm.errors import InputError
from esmm.sources import locations
from esmm.sources.captions import pictures_with_words
from esmm.sources.source import UNKNOWN_KIND, Entries, Reading, Source, checked

MAX_PAGE_BYTES = 50_000_000
_SITE_WITHIN_LEVELS = 4
_NOT_LOCAL = re.compile(r"(?i)//|(?!file:)[a-z][a-z0-9+.-]+:")


def read(source: Source, location: str, reading: Reading) -> Entries:
    page = Path(location)
    with page.open("rb") as file:
        html = file.read(MAX_PAGE_BYTES + 1)
    if len(html) > MAX_PAGE_BYTES:
        raise InputError(page, f"a page may have at most {MAX_PAGE_BYTES // 1_000_000} MB")
    tree = LexborHTMLParser(html, encoding=True)
    site = site_folder(page)
    base = next((tag.attributes["href"] or "" for tag in tree.css("base[href]")), "")
    excluded = locations.excluder(reading.exclude, str(page.parent))

    words: dict[str, list[str]] = {}
    for addresses, texts in pictures_with_words(tree):
        paths = [path for address in addresses if (path := _path(address, base, page, site))]
        usable = [path for path in paths if registry.modality_of(locations.ending(path)) == "image"]
        if usable:
            # Of a picture's sizes and stand-ins, a saved page often keeps only one.
            words.setdefault(next(filter(os.path.isfile, usable), usable[0]), []).extend(texts)
        elif paths:
            source.left_out[paths[0]] = UNKNOWN_KIND

    title = " ".join(tag.text().split()) if (tag := tree.css_first("head > title")) else ""
    real_site = site.resolve()
    for path, texts in words.items():
        relative = Path(os.path.relpath(path, page.parent)).as_posix()
        if excluded(relative):
            continue
        id = f"{source.name}/{relative}"
        if not Path(os.path.realpath(path)).is_relative_to(real_site):
            yield InputError(page, f"the picture {relative} is outside the site's folder, {site}", id)
            continue
        meta = {"page": page.name, "format": locations.ending(path)[1:]} | ({"title": title} if title else {})
        yield checked(Document(id, image=path, text="\n".join(dict.fromkeys(texts)), meta=meta), str(page))


def site_folder(page: Path) -> Path:
    """The page's folder, or the highest one shortly above with an index.html, short of the home folder."""
    shared = (Path.home(), Path.home() / "Downloads", Path.home() / "Desktop", Path(tempfile.gettempdir()))
    site = page.parent
    for above in page.parents[1 : 1 + _SITE_WITHIN_LEVELS]:
        if any(folder.is_relative_to(above) for folder in shared):
            break
        if any(os.path.isfile(above / name) for name in ("index.html", "index.htm")):  # noqa: PTH113 - never raises
            site = above
    return site


def _path(address: str, base: str, page: Path, site: Path) -> str | None:
    """The file that an address means, if it is not on the network or inside the page."""
    address = address.strip().replace("\\", "/")
    if not address or _NOT_LOCAL.match(address):
        return None
    try:
        # A saved page may keep its remote base, though its pictures now lie beside it.
        joined = urljoin(base, address) if base.startswith("/") and not _NOT_LOCAL.match(base) else address
        url = urlsplit(joined)
    except ValueError:
        return None
    path = unquote(url.path)
    if not path or "\0" in path:
        return None
    if path.startswith("/"):
        return os.path.normpath(path if url.scheme else site / path.lstrip("/"))
    below = "" if _NOT_LOCAL.match(base) or "\0" in unquote(base) else unquote(base.rpartition("/")[0])
    return os.path.normpath(page.parent / below / path)
