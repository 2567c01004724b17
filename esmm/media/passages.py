"""A long text -> passages that are short enough to be about one thing."""

import re
from collections.abc import Iterator

CHARACTERS = 400
"""A few sentences, and about what a joint model reads at once."""
MAX_PASSAGES = 2000
"""A text that would have more is cut into longer ones."""

# Each finds the last break of its kind: between paragraphs, sentences, lines or words.
_BREAKS = [re.compile(f"(?s).*(?:{end})") for end in (r"\n\s*\n", r"[.!?]\s|[。！？]", r"\n", r"\s")]


def is_long(text: str) -> bool:
    return len(text) > 2 * CHARACTERS


def passages(text: str, most: int = MAX_PASSAGES) -> Iterator[str]:
    """At most `most` pieces that together hold all of the text. Each ends at the best break in its second half."""
    longest = max(CHARACTERS, 2 * len(text) // most + 2)
    start = 0
    while start < len(text):
        end = start + longest
        if len(text) <= end + longest // 4:  # a few last words would mean nothing alone
            end = len(text)
        else:
            breaks = (pattern.match(text, start + longest // 2, end) for pattern in _BREAKS)
            end = next((found.end() for found in breaks if found), end)
        if passage := text[start:end].strip():
            yield passage
        start = end
