import random

import pytest

import esmm
from esmm.media import texts

WESTERN = ["café", "Müller", "größe", "ação", "œuvre", "€", "“q”", "½", "°C", "ÉTÉ", "™", "dog", ";", "\n"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_reads_as_editors_save_it(encoding):
    chance = random.Random(0)
    words = WESTERN if encoding == "cp1252" else [*WESTERN, "犬", "😀", "Привет", "\u200b"]
    for _ in range(200):
        text = " ".join(chance.choices(words, k=chance.choice([1, 3, 50])))
        assert texts.decode(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_at_the_end_of_a_long_file(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes(("a dog\r\n" * 100_000 + "crème\r\n").encode(encoding))
    assert texts.read_text(tmp_path / "a.txt").endswith("a dog\ncrème")


@pytest.mark.parametrize("text", ["%PDF-1 is a café", "\x1b[1mcafé\x1b[0m", "café\0\0\0", "ID3 é"])
def test_utf8_that_looks_like_binary_data(text):
    assert texts.decode(text.encode()) == text


@pytest.mark.parametrize(
    ("content", "reason"), [(b"\0\0", "not text"), (b" \n", "only blanks"), (b"x" * 11, "limit")]
)
def test_bad_text_files_say_why(tmp_path, monkeypatch, content, reason):
    monkeypatch.setattr(texts, "MAX_BYTES", 10)
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(esmm.InputError, match=reason):
        texts.read_text(tmp_path / "a.txt")
