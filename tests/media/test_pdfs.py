import random
from concurrent.futures import ThreadPoolExecutor

import pypdfium2
import pytest

import esmm
from esmm.media import pdfs
from esmm.media.pdfs import page_count, read_page, read_pages, read_pdf
from tests.videos import seed_of, still, write_pdf


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    pages = [
        ("Tides of the estuary", still(1)),
        ("", None),
        ("Café sales", [1, 3, 2]),
        ("Appendix", still(1)),
    ]
    return write_pdf(tmp_path_factory.mktemp("pdf") / "a.pdf", pages, Title="Harbour report")


def test_each_page_gives_its_look_its_figures_and_its_words(report):
    parts = list(read_pdf(report, 256))
    assert (parts[0].title, parts[0].facts) == ("Harbour report", {"pages": 4})
    pictures = [(part.page, part.content.size) for part in parts if part.modality == "image"]
    page, figure = (192, 256), (256, pytest.approx(171, abs=5))
    assert pictures == [(1, page), (1, figure), (3, page), (3, figure), (4, page)]
    assert seed_of(parts[1].content) == 1
    words = {part.page: part.content for part in parts if part.modality == "text"}
    assert (words[1], "Café sales" in words[3], words[4]) == ("Tides of the estuary", True, "Appendix")


def test_a_figure_is_found_on_a_turned_page_inside_a_form(report, tmp_path):
    source, imposed = pypdfium2.PdfDocument(report), pypdfium2.PdfDocument.new()
    form = source.page_as_xobject(0, imposed).as_pageobject()
    form.transform(pypdfium2.PdfMatrix().scale(0.8, 0.8).translate(200, 50))
    page = imposed.new_page(600, 600)
    page.insert_obj(form)
    page.gen_content()
    page.set_rotation(90)
    imposed.save(tmp_path / "a.pdf")
    pictures = [part.content for part in read_pdf(tmp_path / "a.pdf", 256) if part.modality == "image"]
    assert 1 in [seed_of(picture.rotate(90, expand=True)) for picture in pictures]


def test_pages_as_pictures_from_many_threads(report):
    with ThreadPoolExecutor(4) as threads:
        pages = list(threads.map(lambda page: read_page(report, page, 64), [1, 2, 3, 4] * 5))
    assert pages == list(read_pages(report, 64)) * 5
    assert page_count(report) == 4


def test_bad_files_say_why(report, tmp_path, monkeypatch):
    lock = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O (%s) /U (%s) >> /Root" % (b"o" * 32, b"u" * 32)
    cases = {report.read_bytes().replace(b"/Root", lock): "encrypted", report.read_bytes()[:900]: "damaged"}
    for content, reason in cases.items():
        (tmp_path / "bad.pdf").write_bytes(content)
        with pytest.raises(esmm.InputError, match=rf"bad\.pdf: .*{reason}"):
            list(read_pdf(tmp_path / "bad.pdf", 64))
    with pytest.raises(esmm.InputError, match="page 5 is damaged or missing"):
        read_page(report, 5, 64)
    monkeypatch.setattr(pdfs, "MAX_PAGES", 3)
    with pytest.raises(esmm.InputError, match="4 pages, and the limit is 3"):
        next(read_pdf(report, 64))


def test_a_damaged_file_gives_parts_or_a_reason(report, tmp_path):
    chance = random.Random(0)
    for _ in range(10):
        content = bytearray(report.read_bytes())
        for _ in range(60):
            content[chance.randrange(len(content))] = chance.randrange(256)
        (tmp_path / "bad.pdf").write_bytes(content)
        try:
            assert all(1 <= part.page <= 4 for part in read_pdf(tmp_path / "bad.pdf", 64))
        except esmm.InputError as error:
            assert error.source == str(tmp_path / "bad.pdf")
