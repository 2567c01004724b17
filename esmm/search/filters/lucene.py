"""Lucene query strings: their tree, and the forms that Lucene would silently misread."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, TypeAlias

from esmm.errors import UsageError

Occur: TypeAlias = Literal["must", "should", "must_not"]

_CHARACTER = r"""(?:\\.|[^\s\\:()\[\]{}"/^~!])"""
_PHRASE = r'"(?:\\.|[^"\\])*"'
_TOKEN = re.compile(
    rf"""
    (?P<sign>[-+!]?) (?:(?P<name>{_CHARACTER}++)\s*:\s*)?
    (?P<value> (?:[<>]=?)?{_PHRASE} | /(?:\\.|[^/\\])*/ | [\[{{][^\[{{\]}}]*[\]}}] | [()] | {_CHARACTER}+ )
    (?P<suffix>(?:[~^][\d.]*)*) \s*
    """,  # A value is a phrase, a regular expression, a range, a parenthesis or a word.
    re.VERBOSE | re.DOTALL,
)
_RANGE = re.compile(rf"([\[{{])\s*({_PHRASE}|\S+)\s+TO\s+({_PHRASE}|\S+)\s*([\]}}])")
_SIDES = {">": "gt", ">=": "gte", "<": "lt", "<=": "lte", "[": "gte", "{": "gt", "]": "lte", "}": "lt"}
_COMPARISON = re.compile(r"(\w[\w.]*)\s*(?:(!=)|==?|([<>]=?))\s*([^\s)]+)")
_OPERATORS = {"AND": "AND", "&&": "AND", "OR": "OR", "||": "OR", "NOT": "NOT"}
_DEEPEST = 20


@dataclass(frozen=True)
class Clause:
    """A value to look for, or a group of clauses in parentheses."""

    name: str | None
    """The field's, as it was written here or before an enclosing group."""
    value: str
    """As it was written."""
    suffix: str = ""
    """A boost or a fuzziness."""
    group: tuple[tuple[Occur, "Clause"], ...] = ()

    def __str__(self) -> str:
        return f"{self.name}:{self.value}{self.suffix}" if self.name else self.value + self.suffix

    @property
    def field(self) -> str | None:
        return self.name and unquoted(self.value if self.name == "_exists_" else self.name)

    def leaves(self) -> Iterator["Clause"]:
        if not self.group:
            yield self
        for _, clause in self.group:
            yield from clause.leaves()

    def bounds(self) -> dict[str, str] | None:
        """Those of `>5` or `[1 TO *]`, as a range query has them. None if the value is no range."""
        if sign := re.match(r"[<>]=?(?=.)", self.value):
            return {_SIDES[sign[0]]: unquoted(self.value[sign.end() :])}
        if self.value[0] not in "[{":
            return None
        if not (match := _RANGE.fullmatch(self.value)):
            raise UsageError(f"in the filter, write the range {self.value} as in [1 TO 5]")
        ends = {_SIDES[match[1]]: match[2], _SIDES[match[4]]: match[3]}
        return {side: unquoted(text) for side, text in ends.items() if text != "*"}

    @property
    def is_loose_words(self) -> bool:
        """Like `(Big Dog)`, which Elasticsearch takes for two words of a text, but for one keyword."""
        words = self.value[1:-1].split()
        return len(words) == len(self.group) > 1 and all(
            word[0].isalnum() and ":" not in word for word in words
        )

    @property
    def is_wildcard(self) -> bool:
        return self.value[0] not in '"/' and bool(re.search(r"[*?]", re.sub(r"\\.", "", self.value)))


def unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1] if re.fullmatch(_PHRASE, text) else text, flags=re.DOTALL)


@lru_cache(maxsize=256)
def parse(text: str, default_operator: str = "OR") -> Clause:
    """The whole query as one group, with the meaning that Lucene's classic parser gives it."""
    tokens = _tokens(f"({text})")
    whole = _group(next(tokens), None, tokens, default_operator, _DEEPEST)
    if next(tokens, None):
        raise UsageError("the filter's parentheses do not pair up")
    return whole


def _tokens(text: str) -> Iterator[re.Match[str]]:
    at = len(text) - len(text.lstrip())
    while at < len(text):
        if not (token := _TOKEN.match(text, at)):
            raise UsageError(
                f"the filter cannot be read from {text[at : at + 20].rstrip(')')!r} on; "
                'quote a value that has spaces or punctuation, as in folder:"a/b"'
            )
        yield token
        at = token.end()


def _group(
    opening: re.Match[str], name: str | None, tokens: Iterator[re.Match[str]], default: str, depth: int
) -> Clause:
    if not depth:
        raise UsageError(f"the filter's parentheses may be only {_DEEPEST} deep")
    clauses: list[tuple[Occur, Clause]] = []
    joint, negated = None, False
    for token in tokens:
        operator = _OPERATORS.get(token[0].rstrip())
        closes = token[0][0] == ")"
        if closes and clauses and not (joint or negated):
            return Clause(
                name, token.string[opening.start("value") : token.end("value")], token["suffix"], (*clauses,)
            )
        if operator == "NOT" and not negated:
            negated = True
        elif operator and clauses and not (joint or negated):
            joint = operator
        elif operator or token["value"] == ")":
            raise UsageError(f"in the filter, a condition is missing before {operator or 'a ) or the end'}")
        else:
            occur: Occur = "must" if (joint or default) == "AND" else "should"
            # AND makes the clause before it required too, and OR optional where AND is the default.
            if joint and "AND" in (joint, default) and clauses[-1][0] != "must_not":
                clauses[-1] = occur, clauses[-1][1]
            if negated or token["sign"]:
                occur = "must" if token["sign"] == "+" and not negated else "must_not"
            if negated and token["sign"]:
                raise UsageError(f"in the filter, NOT cannot come before {token['sign']}")
            field = token["name"] or name
            if token["value"] == "(":
                clauses.append((occur, _group(token, field, tokens, default, depth - 1)))
            else:
                clauses.append((occur, Clause(field, token["value"], token["suffix"])))
            joint, negated = None, False
    raise UsageError("the filter's parentheses do not pair up")


@lru_cache(maxsize=256)
def check(text: str) -> None:
    """Lucene has no precedence, takes a space for OR, and searches whatever it does not know as words."""
    operators: list[set[str]] = [set()]  # those met within each open parenthesis
    before = None
    for token in _tokens(text):
        if operator := _OPERATORS.get(token[0].rstrip()):
            operators[-1].add(operator)
        elif token["value"] != ")":
            _check_clause(token, before)
            operators[-1].update(token["sign"])
        if "OR" in operators[-1] and len(operators[-1]) > 1:
            raise UsageError(
                "in the filter, OR beside AND or NOT needs parentheses, as in (a:1 AND b:2) OR (NOT c:3)"
            )
        if token["value"] == "(":
            operators.append(set())
        elif token["value"] == ")" and operators[1:]:
            operators.pop()
        before = None if operator or token["value"] == "(" else token


def _check_clause(token: re.Match[str], before: re.Match[str] | None) -> None:
    if not token["name"] and (comparison := _COMPARISON.match(token.string, token.start("value"))):
        field, negated, sign, value = comparison.groups("")
        meant = f"{'NOT ' if negated else ''}{field}:{sign}{value}"
        raise UsageError(f"in the filter, {comparison[0]} would be searched as words; write {meant}")
    if (word := token[0].rstrip().upper()) in _OPERATORS:
        raise UsageError(f"in the filter, write {word} in capitals, or quote it if it is a word")
    if (
        before
        and not token["sign"]
        and any(each["name"] or each["value"] in "()" for each in (before, token))
    ):
        raise UsageError(
            f"in the filter, nothing joins {before[0].rstrip()} and {token[0].rstrip()}; "
            "put AND or OR between them, or quote a value that has spaces or punctuation"
        )
