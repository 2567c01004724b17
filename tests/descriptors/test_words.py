import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import esmm
from esmm.descriptors.words import MAX_TERM, Words, buckets, terms, words
from esmm.media import texts


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The dogs", "DOG"),
        ("the dog’s boxes", "dog box"),
        ("knives, mice and buses", "knife mouse bus"),
        ("Café Straße Łódź", "cafe STRASSE lodz"),
        (unicodedata.normalize("NFD", "tiếng Việt 한국 が"), "tieng viet 한국 が"),
        ("ＤＯＧ ﬁsh hy\u00adphen", "dog fish hyphen"),
        ("ΣΚΎΛΟΣ ёж", "σκυλος еж"),
        ("كَلْب", "كلب"),
        ("l'avion", "avion"),
        ("sea_waves well-known", "sea wave well known"),
    ],
)
def test_spellings_of_one_word_meet(one, other):
    assert terms(one) == terms(other) != []


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("犬", "小さな犬が吠えています"),
        ("東京", "東京タワーの夜景"),
        ("สุนัข", "สุนัขเห่าเสียงดัง"),
        ("개", "개가 짖는다"),
        ("कुत्ता", "छोटा कुत्ता भौंकता है"),
        ("xk-4471/b", "Order the XK-4471/B."),
        ("XK4471B", "Order the XK-4471/B."),
        ("4471", "Order the XK-4471/B."),
        ("can", "a tin can"),
        ("🐶", "my🐶"),
    ],
)
def test_a_word_is_found_in_its_text(query, text):
    assert set() < set(terms(query)) <= set(terms(text))


@pytest.mark.parametrize(
    ("one", "other"), [("XK-4471/B", "XK-4471/C"), ("1.5", "15"), ("कम", "काम"), ("か", "が"), ("C++", "C")]
)
def test_different_words_stay_apart(one, other):
    assert terms(one)[0] not in terms(other)


def test_terms_come_with_their_words():
    assert words("The Horses of XK-1") == [("hors", "horses"), ("xk1", "xk-1"), ("xk", "xk"), ("1", "1")]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text(st.characters(), max_size=80) | st.text("aé1-./'+ 犬ั", max_size=300))
def test_any_text_gives_bounded_terms_without_blanks(text):
    for term in terms(text):
        assert 0 < len(term) <= MAX_TERM
        assert term.split() == [term]
    assert (Words().describe(text) >= 0).all()


def test_counts_are_sublinear_and_in_two_buckets():
    vector = Words().describe("dog dog the dogs")
    assert tuple(np.flatnonzero(vector)) == buckets("dog")
    assert vector.max() == pytest.approx(1 + np.log(3))


def test_few_words_share_both_buckets():
    assert len({buckets(f"word{number}") for number in range(10_000)}) > 9_970


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_files_read_as_editors_save_them(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes("café\r\n犬\r\n".encode(encoding))
    assert texts.read_text(tmp_path / "a.txt") == "café\n犬"


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"\0\0", "not text"), (b" \n", "only blanks"), (b"x" * 11, "limit")],
)
def test_bad_text_files_say_why(tmp_path, monkeypatch, content, reason):
    monkeypatch.setattr(texts, "MAX_BYTES", 10)
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(esmm.InputError, match=reason):
        texts.read_text(tmp_path / "a.txt")


def test_symbols():
    assert terms("Lego™ Nike® ©") == terms("Lego Nike")
    assert terms("❤️ ✈️ 🇫🇷 👍🏽 # *") == ["❤", "✈", "🇫🇷", "👍"]
