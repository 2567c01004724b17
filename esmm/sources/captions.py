"""Works out from a page's structure which words belong to which picture.

The page becomes a row of pieces (pictures, headings, captions and paragraphs) in reading order, each inside
nested boxes. A picture's *own box* is the largest that holds no other picture. Words in that box belong to
the picture alone.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from selectolax.lexbor import LexborHTMLParser, LexborNode

_MAX_CHARACTERS = 1000
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_INLINE = frozenset(
    "a abbr b bdi bdo big cite code data del dfn em font i ins kbd mark nobr picture q ruby s samp "  # noqa: SIM905
    "small span strong sub sup time tt u var wbr".split()
)
_UNSEEN = frozenset({"script", "style", "template", "svg", "select", "textarea", "iframe"})
_CONTROLS = frozenset({"button", "label"})
_SECTIONS = frozenset({"article", "section", "aside", "figure", "main"})
_MENU_ROLES = frozenset({"navigation", "menu", "menubar", "banner", "contentinfo", "search", "complementary"})
_MENU_CLASS = re.compile(
    r"(?i)(?:^|\s)(?:(?:site|main|top|page)[-_]?)?(?:nav|navbar|navigation|menu|breadcrumbs?|sidebar|footer"
    r"|pagination|cookie[-\w]*|mw-editsection)(?:$|\s)"
)
_CAPTION_CLASS = re.compile(r"(?i)caption(?:-text)?(?:$|\s)|gallerytext")
_ADDRESSES = ("data-src", "data-lazy-src", "data-original", "src")


@dataclass(eq=False, slots=True)
class _Box:
    tag: str
    parent: "_Box | None" = None
    depth: int = 0
    in_section: bool = False
    menu: bool = False
    caption: bool = False
    heading: int = 0
    pictures: int = 0
    own_box: "_Box | None" = None
    captions: list["_Piece"] = field(default_factory=list)
    children: list["_Box"] = field(default_factory=list)
    position: int = 0
    """Its number among its parent's children."""
    pieces: slice = field(default_factory=lambda: slice(0))


@dataclass(eq=False, slots=True)
class _Piece:
    kind: Literal["picture", "heading", "caption", "paragraph"]
    box: _Box
    text: str = ""
    node: LexborNode | None = None


def pictures_with_words(tree: LexborHTMLParser) -> Iterator[tuple[list[str], list[str]]]:
    """For each picture, the addresses that it may be found at, best first, and its words."""
    if tree.body is None:
        return
    page = _Page(tree.body)
    for node in page.in_menus:
        yield _addresses(node), _own_words(node)
    for piece, around in page.surroundings():
        assert piece.node is not None
        yield _addresses(piece.node), _own_words(piece.node) + [text[:_MAX_CHARACTERS] for text in around]


def _addresses(image: LexborNode) -> list[str]:
    nodes = [image, *(image.parent.css("source") if image.parent and image.parent.tag == "picture" else ())]
    sets = [node.attributes.get(name) or "" for node in nodes for name in ("srcset", "data-srcset")]
    sizes = [
        found[1] for choices in sets for found in re.finditer(r"[\s,]*(\S*[^\s,])(?:\s+[\d.]+[wx])?", choices)
    ]
    return [image.attributes.get(name) or "" for name in _ADDRESSES] + sizes


def _own_words(image: LexborNode) -> list[str]:
    texts = [image.attributes.get(name) for name in ("alt", "title", "aria-label")]
    if image.parent and image.parent.tag == "a":
        texts.append(image.parent.attributes.get("title"))
    return [" ".join(text.split())[:_MAX_CHARACTERS] for text in texts if text and text.strip()]


def _shared_box(one: _Box, other: _Box) -> _Box:
    while one is not other:
        one, other = (one, other) if one.depth >= other.depth else (other, one)
        assert one.parent is not None
        one = one.parent
    return one


class _Page:
    def __init__(self, body: LexborNode) -> None:
        self.pieces: list[_Piece] = []
        self.in_menus: list[LexborNode] = []
        self._boxes = [_Box("body")]
        self._words: list[str] = []
        self._linked = True
        self._walk(body)
        for box in reversed(self._boxes[1:]):
            assert box.parent is not None
            box.parent.pictures += box.pictures
        for box in self._boxes:
            box.own_box = (box.parent and box.parent.own_box) or (box if box.pictures == 1 else None)
        self._attach_captions()

    def _walk(self, body: LexborNode) -> None:
        """Without recursion, since unclosed tags can nest thousands deep."""
        stack = [(body.iter(include_text=True), self._boxes[0], False, True)]
        while stack:
            children, box, in_link, opened = stack[-1]
            node = next(children, None)
            if node is None:
                stack.pop()
                if opened:
                    self._flush(box)
                    box.pieces = slice(box.pieces.start, len(self.pieces))
            elif node.is_text_node:
                self._words.append(text := node.text_content or "")
                self._linked = self._linked and (in_link or not any(map(str.isalnum, text)))
            elif node.tag == "br":
                self._words.append(" ")
            elif node.tag == "img":
                self._add_picture(node, box)
            elif node.is_element_node and not _is_unseen(node):
                inner = self._open(node, box)
                stack.append(
                    (node.iter(include_text=True), inner, in_link or node.tag == "a", inner is not box)
                )

    def _open(self, node: LexborNode, parent: _Box) -> _Box:
        """A box for the element, unless it only styles some words."""
        tag, attributes = node.tag or "", node.attributes
        names = f"{attributes.get('class') or ''} {attributes.get('id') or ''}"
        menu = (
            tag in ("nav", "menu")
            or (tag in ("footer", "aside") and not parent.in_section)
            or attributes.get("role") in _MENU_ROLES
            or "hidden" in attributes
            or "display:none" in (attributes.get("style") or "").replace(" ", "")
            or bool(_MENU_CLASS.search(names) and not node.css_first("main, article, h1, figure"))
        )
        caption = tag == "figcaption" or bool(_CAPTION_CLASS.search(names)) or self._is_italic_caption(node)
        if tag in _INLINE and not menu and not caption and not _wraps_picture_and_words(node):
            return parent
        self._flush(parent)
        box = _Box(tag, parent, parent.depth + 1, parent.in_section or tag in _SECTIONS, parent.menu or menu)
        box.caption = caption or parent.caption
        box.heading = int(tag[1]) if tag in _HEADINGS else parent.heading
        box.position, box.pieces = len(parent.children), slice(len(self.pieces), None)
        parent.children.append(box)
        self._boxes.append(box)
        return box

    def _is_italic_caption(self, node: LexborNode) -> bool:
        """Markdown has no captions, so people write a line in italics below the picture."""
        if node.tag != "p" or not self.pieces or self.pieces[-1].kind != "picture":
            return False
        return [child.tag for child in node.iter()] in (["em"], ["i"]) and not node.text(deep=False).strip()

    def _add_picture(self, node: LexborNode, box: _Box) -> None:
        sides = [
            int(side)
            for name in ("width", "height")
            if re.fullmatch(r"\d{1,6}", side := node.attributes.get(name) or "")
        ]
        if sides and max(sides) <= 1:  # a spacer, or a counter of visits
            return
        if box.menu or (len(sides) == 2 and max(sides) <= 24):  # an icon takes no words from its neighbours
            self.in_menus.append(node)
            return
        self._flush(box)
        box.pictures += 1
        self.pieces.append(_Piece("picture", box, node=node))

    def _flush(self, box: _Box) -> None:
        text = " ".join("".join(self._words).split())
        # Nothing but links is a menu, whatever it is called, unless it labels a picture.
        labels = (
            box.heading
            or box.caption
            or box.pictures
            or box.tag == "a"
            or (box.parent and box.parent.pictures == 1 and box.parent.depth)
        )
        if text and not box.menu and (labels or not self._linked):
            self.pieces.append(
                _Piece("caption" if box.caption else "heading" if box.heading else "paragraph", box, text)
            )
        self._words, self._linked = [], True

    def _attach_captions(self) -> None:
        """A caption belongs to the figure around it, or else to the picture before it."""
        last = None
        self._after: dict[_Piece, list[_Piece]] = {}
        for piece in self.pieces:
            if piece.kind == "caption":
                box = piece.box
                while box.parent and not box.pictures and box.tag != "figure":
                    box = box.parent
                if box.tag == "figure" or (box.pictures == 1 and box.depth):
                    box.captions.append(piece)
                elif last:
                    self._after.setdefault(last, []).append(piece)
            else:
                last = piece if piece.kind == "picture" else None

    def surroundings(self) -> Iterator[tuple[_Piece, list[str]]]:
        """Each picture with its captions, heading and paragraph."""
        row = [piece for piece in self.pieces if piece.kind != "caption"]
        words_first = _words_first(row)
        headings: list[_Piece] = []
        for at, piece in enumerate(row):
            if piece.kind == "heading":
                # Keep what may still head something: the outline above, and the boxes that are still open.
                while (
                    headings
                    and headings[-1].box.heading >= piece.box.heading
                    and _scope(headings[-1]).depth >= _scope(piece).depth
                ):
                    headings.pop()
                headings.append(piece)
            if piece.kind != "picture":
                continue
            while headings and not _is_over(headings[-1], piece):
                headings.pop()
            heading = headings[-1] if headings else None
            if below := self._cell_below(piece):
                near = below
            elif _is_title_below(row, at, heading):
                heading = row[at + 1]
                near = [
                    one
                    for one in row[at + 2 : at + 3]
                    if one.kind == "paragraph" and one.box.own_box is piece.box.own_box
                ]
            else:
                near = _paragraphs(row, at, words_first[at])
            captions = self._after.get(piece, []).copy()
            box: _Box | None = piece.box
            while box:
                captions, box = captions + box.captions, box.parent
            yield piece, [one.text for one in (*captions, heading, *near) if one]

    def _cell_below(self, picture: _Piece) -> list[_Piece]:
        """In a table with a row of pictures over a row of words, the words in the picture's column."""
        cell = picture.box.own_box
        if not cell or cell.tag != "td" or len(self.pieces[cell.pieces]) > 1:
            return []
        line = cell.parent
        assert line is not None and line.parent is not None
        for below in line.parent.children[line.position + 1 : line.position + 2]:
            if not below.pictures and len(below.children) == len(line.children):
                return self.pieces[below.children[cell.position].pieces]
        return []


def _is_unseen(node: LexborNode) -> bool:
    """A control counts only if it holds a picture, as in galleries that enlarge one on a click."""
    return node.tag in _UNSEEN or (node.tag in _CONTROLS and node.css_first("img") is None)


def _wraps_picture_and_words(node: LexborNode) -> bool:
    return any(child.tag in ("img", "picture") for child in node.iter()) and bool(node.text(strip=True))


def _scope(heading: _Piece) -> _Box:
    """The box that a heading speaks for: the nearest around it that is a section or holds a picture."""
    box = heading.box
    while box.parent and not box.pictures and box.tag not in _SECTIONS:
        box = box.parent
    return box


def _is_over(heading: _Piece, picture: _Piece) -> bool:
    scope = _scope(heading)
    return _shared_box(scope, picture.box) is scope


def _is_title_below(row: list[_Piece], at: int, above: _Piece | None) -> bool:
    """Whether the picture opens its own box, and the box's heading comes after it."""
    picture = row[at]
    if at + 1 == len(row) or row[at + 1].kind != "heading" or not _is_over(row[at + 1], picture):
        return False
    scope = _scope(row[at + 1])
    return scope.pictures == 1 and (above is None or _scope(above).depth < scope.depth)


def _words_first(row: list[_Piece]) -> list[bool]:
    """For each piece, whether its stretch between two headings opens with words and closes with a picture."""
    answers: list[bool] = []
    for at in range(len(row) + 1):
        if at == len(row) or row[at].kind == "heading":
            stretch = row[len(answers) : at]
            answers += [bool(stretch) and (stretch[0].kind, stretch[-1].kind) == ("paragraph", "picture")] * (
                len(stretch) + 1
            )
    return answers


def _paragraphs(row: list[_Piece], at: int, words_first: bool) -> list[_Piece]:
    """The paragraphs beside a picture that are its own. One between two pictures goes to only one of them."""
    picture = row[at]
    claims = []
    for step in (-1, 1):
        if not 0 <= at + step < len(row) or (words := row[at + step]).kind != "paragraph":
            continue
        if words.box.own_box not in (None, picture.box.own_box) or not _is_over(words, picture):
            continue
        closeness = _shared_box(words.box, picture.box).depth
        rival = row[at + 2 * step] if 0 <= at + 2 * step < len(row) else None
        contested = rival is not None and rival.kind == "picture"
        if rival and contested:
            theirs = _shared_box(words.box, rival.box).depth
            if theirs > closeness or (theirs == closeness and words_first == (step == 1)):
                continue
        # Words on both sides of a picture within its own paragraph are one claim.
        claims.append(((closeness, contested and words.box.own_box is None), words))
    best = max((claim for claim, _ in claims), default=None)
    return [words for claim, words in claims if claim == best]
