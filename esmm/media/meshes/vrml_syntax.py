"""The syntax that VRML 1.0 and VRML 97 share: text -> a tree of nodes.

It needs no table of field types. A run of numbers is one token, which NumPy converts.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from esmm.media.texts import decode

TOKEN = re.compile(
    rb"""(?:[\s,]++|\#[^\r\n]*+)*+
    (?: (?P<numbers>[-+.0-9](?:[-+.0-9a-fA-FxX]*+(?:[\s,]++|\#[^\r\n]*+)*+(?=[-+.0-9]))*+[-+.0-9a-fA-FxX]*+)
      | (?P<text>"(?:[^"\\]++|\\.)*+")
      | (?P<mark>[][{}]|\([^()]*+\))
      | (?P<word>[^][{}\s,"\#]++)
      | (?P<end>\Z) )""",
    re.VERBOSE | re.DOTALL,
)
NAME = re.compile(rb"\s*+([^][{}\s,\"#]++)")
MAX_DEPTH = 120


@dataclass(slots=True, eq=False)
class Node:
    kind: str
    fields: dict[str, Any] = field(default_factory=dict)
    """Arrays, strings, booleans, nodes and lists. VRML 1.0's nested nodes are under `children`, as in VRML 97."""
    prototype: "Node | None" = None
    """Of a PROTO's instance: the defaults as its fields, and the body's first node under the empty name."""


@dataclass(frozen=True, slots=True)
class Is:
    """A field that takes its value from the PROTO around it."""

    name: str


class Parser:
    def __init__(self, text: bytes) -> None:
        self.text, self.position, self.depth = text, 0, 0
        self.defined: dict[str, Node | None] = {}
        self.prototypes: dict[str, Node] = {}

    def scene(self) -> Node:
        return self.body(Node("Group"), until="")

    def peek(self) -> re.Match[bytes]:
        match = TOKEN.match(self.text, self.position)
        if match is None:
            raise self.error("a string is never closed")
        return match

    def next_is(self, mark: str) -> bool:
        """Takes the token only if it is this one. The end of the file is the empty mark."""
        match = self.peek()
        if (match["mark"] if mark else match["end"]) != mark.encode():
            return False
        self.position = match.end()
        return True

    def name(self) -> str:
        """Real files have names that begin with a digit, which the standard forbids."""
        match = self.peek()
        match = NAME.match(self.text, match.start(match.lastindex or 0))  # type: ignore[assignment]
        if match is None:
            raise self.error("a name or a closing brace is missing")
        self.position = match.end()
        return decode(match[1])

    def error(self, problem: str) -> ValueError:
        line = self.text.count(b"\n", 0, self.position) + 1
        return ValueError(f"line {line}: {problem}")

    def body(self, node: Node, until: str) -> Node:
        children = []
        while not self.next_is(until):
            word = self.name()
            if self.declaration(word, node):
                continue
            if word in ("DEF", "USE") or self.peek()["mark"] == b"{":
                children.append(self.node(word))
            else:
                node.fields[word] = self.value()
        if children:
            node.fields["children"] = children
        return node

    def declaration(self, word: str, node: Node) -> bool:
        if word == "ROUTE":
            self.name(), self.name(), self.name()
        elif word in ("eventIn", "eventOut"):
            self.name(), self.name()
        elif word in ("field", "exposedField"):
            _, name = self.name(), self.name()
            node.fields[name] = self.value()
        elif word == "IS":  # after an event
            self.name()
        elif word == "EXTERNPROTO":  # defined at a URL, so its instances stay empty
            self.name(), self.value(), self.value()
        elif word == "PROTO":
            name, prototype = self.name(), Node("Group")
            for opening, closing in [("[", "]"), ("{", "}")]:
                if not self.next_is(opening):
                    raise self.error(f"PROTO lacks {opening}")
                part = self.nested(Node(""), closing).fields
                prototype.fields |= part if opening == "[" else {"": part.get("children", [None])[0]}
            self.prototypes[name] = prototype
        else:
            return False
        return True

    def nested(self, node: Node, until: str) -> Node:
        self.descend(1)
        self.body(node, until)
        self.descend(-1)
        return node

    def descend(self, levels: int) -> None:
        self.depth += levels
        if self.depth > MAX_DEPTH:
            raise self.error(f"nodes are nested more than {MAX_DEPTH} deep")

    def node(self, word: str) -> Node | None:
        if word == "USE":
            return self.defined.get(self.name())
        name, word = (self.name(), self.name()) if word == "DEF" else ("", word)
        if not self.next_is("{"):
            raise self.error(f"{word[:40]} lacks {{")
        # Named only once it is complete, so that no node can hold itself.
        self.defined[name] = node = self.nested(Node(word, prototype=self.prototypes.get(word)), "}")
        return node

    def value(self) -> Any:
        match = self.peek()
        if match.lastgroup == "end" or match["mark"] in (b"]", b"{", b"}"):
            raise self.error("a value or a closing bracket is missing")
        self.position = match.end()
        if match["numbers"]:
            return self.numbers(match["numbers"])
        token = decode(match[match.lastindex or 0])
        if match["text"]:
            return re.sub(r'\\(["\\])', r"\1", token[1:-1])
        if token == "[":
            return self.listed()
        if token == "IS":
            return Is(self.name())
        if token in ("DEF", "USE") or self.peek()["mark"] == b"{":
            return self.node(token)
        if token in ("ROUTE", "PROTO", "EXTERNPROTO"):
            self.declaration(token, Node(""))
            return None
        return {"TRUE": True, "FALSE": False, "NULL": None}.get(token, token)

    def listed(self) -> Any:
        self.descend(1)
        values = []
        while not self.next_is("]"):
            values.append(self.value())
        self.descend(-1)
        return values[0] if len(values) == 1 and isinstance(values[0], np.ndarray) else values

    def numbers(self, run: bytes) -> Any:
        run = re.sub(rb"#[^\r\n]*", b"", run).replace(b",", b" ")
        run = re.sub(rb"0[xX][0-9a-fA-F]{1,16}", lambda match: b"%d" % int(match[0], 16), run)
        try:
            return np.fromstring(run, sep=" ")
        except ValueError:
            raise self.error("a number is malformed") from None
