"""A user's own names for visual words, given as `--option sis.KEY=VALUE`."""

from collections.abc import Mapping
from typing import Self

from esmm.descriptors.words import words
from esmm.documents import Document
from esmm.errors import UsageError
from esmm.model.storage import key, stored_as

PREFIX = "sis."


@stored_as("sis-naming")
class Naming:
    """All words are held as terms."""

    examples: dict[str, list[str]] = key("examples", factory=dict)
    """The words that a document's pictures show, by its id."""
    renamed: dict[str, str] = key("renamed", factory=dict)
    abstract: list[str] = key("abstract", factory=list)
    spellings: dict[str, str] = key("spellings", factory=dict)
    """How the user wrote each name."""

    @classmethod
    def parse(cls, options: Mapping[str, str]) -> Self:
        """An empty value withdraws the option."""
        naming = cls()
        for option, value in options.items():
            if not option.startswith(PREFIX):
                continue
            verb, _, word = option.removeprefix(PREFIX).partition(".")
            if (verb, bool(word)) not in (("name", True), ("rename", True), ("abstract", False)):
                raise UsageError(
                    f"there is no option {option!r}; choose from sis.name.WORD=ID,ID, sis.rename.WORD=WORD "
                    "and sis.abstract=WORD,WORD"
                )
            values = [each.strip() for each in value.split(",") if each.strip()]
            if verb == "abstract":
                naming.abstract.extend(_one_word(option, each)[0] for each in values)
            elif values:
                term, spelling = _one_word(option, word if verb == "name" else value)
                naming.spellings[term] = spelling
                if verb == "rename":
                    naming.renamed[_one_word(option, word)[0]] = term
                else:
                    for id in values:
                        naming.examples.setdefault(id, []).append(term)
        return naming

    def term(self, term: str) -> str:
        return self.renamed.get(term, term)

    def synonyms(self, term: str) -> list[str]:
        """The terms of a text that count as this one."""
        return [term, *(old for old, new in self.renamed.items() if new == term != old)]

    def shown_by(self, id: str) -> list[str]:
        return [self.term(term) for term in self.examples.get(id, ())]

    def text(self, document: Document) -> dict[str, str]:
        """A document's terms and their spellings, as the user would have them."""
        found = (pair for item in document.items if item.text for pair in words(item.text))
        text = {self.term(term): spelling for term, spelling in found}
        text |= dict.fromkeys(self.shown_by(document.id), "")
        return {term: self.spellings.get(term, spelling) for term, spelling in text.items()}


def _one_word(option: str, text: str) -> tuple[str, str]:
    found = words(text)
    if len(found) != 1 or any(map(str.isdigit, text)):
        raise UsageError(f"{option}: {text!r} cannot name a visual word; give one word, with no digits")
    return found[0]
