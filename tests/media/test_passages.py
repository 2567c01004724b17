from hypothesis import given, settings
from hypothesis import strategies as st

import esmm
from esmm.descriptors.toolkit import Toolkit
from esmm.media.passages import CHARACTERS, passages


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(["a", "word ", ". ", "\n", "\n\n", "語。", "x" * 300])), st.integers(1, 50))
def test_passages_hold_all_of_the_text_within_their_number(pieces, most):
    text = "".join(pieces) * 9
    found = list(passages(text, most))
    assert "".join("".join(found).split()) == "".join(text.split())
    assert len(found) <= most


def test_passages_end_with_sentences():
    found = list(passages("The tide came in over the flats. " * 100))
    assert all(passage.endswith("flats.") and len(passage) <= CHARACTERS * 1.25 for passage in found)


def test_a_long_text_stays_whole_and_is_followed_by_its_passages(tmp_path):
    text = " ".join(f"Sentence number {number} is here." for number in range(60))
    (tmp_path / "a.txt").write_text(text)
    for given_item in (esmm.Item("text", text=text), esmm.Item("text", str(tmp_path / "a.txt"))):
        document = esmm.Document("a", items=Toolkit().describe(given_item))
        assert (document.text, document.modalities) == (text, ["text"])
        assert " ".join(item.text for item in document.items if item.is_passage) == text
