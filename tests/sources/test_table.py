import random
from datetime import datetime

import openpyxl
import pytest

from esmm.errors import InputError
from tests.sources.helpers import clean, contents, paths, read, tree

TABLE = 'id,image,text,price\n007,a/1.jpg,"big, brown",1.5\n008,a/2.jpg,NA,20\n'


def table(folder, content):
    return tree(folder, {"m.csv": content}) / "m.csv"


def column(folder, cells, delimiter=","):
    rows = "".join(f'a{delimiter}"{cell}"\n' for cell in cells)
    _, documents, errors = read(table(folder, f"text{delimiter}x\n{rows}"))
    return [document.meta.get("x") for document in documents.values()], errors


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        "sep=;\nID;Image ;TEXT;price;\n007;a\\1.jpg;big, brown;1,5;\n;;;;\n008;a\\2.jpg;NA;20;\n",
        'Image\n\nid\timage\ttext\tprice\n007\ta/1.jpg\t"big, brown"\t1.5\n\n008\ta/2.jpg\tNA\t20',
        TABLE.replace(",", ", ").replace(",  ", ", ").replace("008", "id,image,text,price\n008"),
    ],
)
def test_as_people_save_it(tmp_path, content):
    expected = clean(table(tmp_path, TABLE))
    assert (expected["007"].meta, expected["008"].text) == ({"price": 1.5}, "NA")
    assert list(map(contents, clean(table(tmp_path, content)).values())) == list(
        map(contents, expected.values())
    )


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-20", "", "NaN", "n/a", "#DIV/0!"], [1, -20, None, None, "n/a", None]),
        (["1.5", "2", "1e-3", ".5", "3.5-", "１２"], [1.5, 2, 0.001, 0.5, -3.5, 12]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1,234.50", "(2,000)", "1,23,456"], [1234.5, -2000, 123456]),
        (["1.234,5", "12\xa0000"], [1234.5, 12000]),
        (["$5", "-$1,200.50"], [5, -1200.5]),
        (["12%", "7.5 %"], [0.12, 0.075]),
        (["TRUE", "false", ""], [True, False, None]),
        (
            ["2024-01-31", "2024/2/1", "3 Feb 2024", "March 4, 2024"],
            ["2024-01-31", "2024-02-01", "2024-02-03", "2024-03-04"],
        ),
        (["01/02/2024", "31/01/24"], ["2024-02-01", "2024-01-31"]),
        (["01/02/2024", "1/31/2024 1:05 PM"], ["2024-01-02", "2024-01-31T13:05:00"]),
        (["01.02.2024"], ["2024-02-01"]),
        (
            ["2024-01-31 10:00:00+0100", "2024-01-31T10:00Z"],
            ["2024-01-31T10:00:00+01:00", "2024-01-31T10:00:00Z"],
        ),
        (["[1, 2]", "[]"], [[1, 2], []]),
        (["on request", "9", "9", "100", "-"], ["on request", 9, 9, 100, "-"]),
    ],
)
def test_cells_are_typed(tmp_path, cells, values):
    assert repr(column(tmp_path, cells)) == repr((values, []))


@pytest.mark.parametrize(
    "cells",
    [
        ["01234"],
        ["12E3"],
        ["4111111111111111"],
        ["+491511234567"],
        ["1.2.24", "1.3.10"],
        ["NA", "DE"],
        ["None", "none"],
        ["12 EUR", "tbd", "4a", "yes"],
        ["2024-02-30"],
    ],
)
def test_codes_and_words_stay_text(tmp_path, cells):
    assert column(tmp_path, cells) == (cells, [])


def test_a_cell_means_the_same_among_any_others(tmp_path):
    alone = {
        "5": 5,
        "9.90": 9.9,
        "$7": 7,
        "€7": 7,
        "12 EUR": "12 EUR",
        "tbd": "tbd",
        "TRUE": True,
        "NA": "NA",
    }
    alone |= {
        "007": "007",
        "9007199254740993": "9007199254740993",
        "31.01.2024": "2024-01-31",
        "1.2.3": "1.2.3",
    }
    chance = random.Random(0)
    for _ in range(50):
        cells = chance.choices(list(alone), k=chance.randint(1, 9))
        assert repr(column(tmp_path, cells)) == repr(([alone[cell] for cell in cells], []))


@pytest.mark.parametrize("name", ["version", "App Version", "osVersion", "version_no", "release"])
def test_versions_are_not_numbers(tmp_path, caplog, name):
    documents = clean(table(tmp_path, f"text,{name},conversion\na,1.10,1.10\nb,1.1,1.1"))
    assert [list(one.meta.values()) for one in documents.values()] == [["1.10", 1.1], ["1.1", 1.1]]
    assert "m.csv:3: in column 'conversion', 1.10 and 1.1 are one number" in caplog.text


@pytest.mark.parametrize(
    ("cells", "delimiter", "said"),
    [
        (["tbd", "01/02/2024"], ",", "'01/02/2024' could be 2024-02-01 or 2024-01-02"),
        (["tbd", "1,234", "2,345"], ",", "'1,234' could be 1234 or 1.234"),
        (["tbd", "1.234"], ";", "'1.234' could be 1.234 or 1234"),
    ],
)
def test_ambiguous_values_are_reported_and_kept(tmp_path, cells, delimiter, said):
    values, (error,) = column(tmp_path, cells, delimiter)
    assert (values, error.source) == (cells, f"{tmp_path}/m.csv:3")
    assert said in error.reason
    assert read(tmp_path / "m.csv")[0].whole


def test_a_stray_decimal_comma_turns_no_number_into_another(tmp_path):
    values, (error,) = column(tmp_path, ["1.234", "1,5"])
    assert (values, error.source) == (["1.234", 1.5], f"{tmp_path}/m.csv:2")


def test_a_column_of_lists_settles_no_other(tmp_path):
    _, documents, (error,) = read(table(tmp_path, 'id,text,price,sizes\n1,a,"1,234","1,5"\n2,b,7,"1,5,7"'))
    assert (documents["1"].meta["price"], error.source) == ("1,234", f"{tmp_path}/m.csv:2")


def test_one_column_settles_another(tmp_path):
    (document,) = clean(table(tmp_path, "text;a;b;c;d\nx;1.234;0,5;01/02/2024;13/02/2024")).values()
    assert document.meta == {"a": 1234, "b": 0.5, "c": "2024-02-01", "d": "2024-02-13"}


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ('[""a.jpg"", ""b.jpg""]', ["a.jpg", "b.jpg"]),
        ("['a.jpg', 'b.jpg']", ["a.jpg", "b.jpg"]),
        ("a.jpg | b.jpg", ["a.jpg", "b.jpg"]),
        ("Paris, France.jpg", ["Paris, France.jpg"]),
        ("[draft] a.jpg", ["[draft] a.jpg"]),
        ("N/A", []),
    ],
)
def test_lists_of_paths(tmp_path, cell, names):
    document = clean(table(tmp_path, f'id,image,image\n1,"{cell}",z.jpg'))["1"]
    assert paths(document) == [str(tmp_path / name) for name in [*names, "z.jpg"]]


def test_vectors_in_a_cell(tmp_path):
    document = clean(table(tmp_path, 'id,vectors,e\n1,"{""v"": [1, 2]}","[3, 4]"'), fields={"w": "e"})["1"]
    assert [(item.modality, item.vector.tolist()) for item in document.items] == [
        ("v", [1, 2]),
        ("w", [3, 4]),
    ]


def test_bad_rows_name_their_lines(tmp_path):
    source, documents, errors = read(table(tmp_path, 'id,text\n1,"two\nlines"\n2,a,b\n3,c\n4,"open\n5,d\n'))
    assert (list(documents), source.whole) == (["1", "3"], False)
    assert [error.source.rpartition(":")[2] for error in errors] == ["4", "6"]
    assert "3 cells, not 2" in errors[0].reason
    assert "lines 6 to 7 were not read" in errors[1].reason


@pytest.mark.parametrize(
    ("content", "fields", "said"),
    [
        ("", {}, "the file is empty"),
        ("sku;photo\n1;a.jpg", {}, "its columns are sku, photo; .*--field image=COLUMN"),
        ("path,kind\na.jpg,image\nb.txt,text", {}, "its columns are path, kind"),
        ("sku;photo\n1;a.jpg", {"image": "foto"}, "no column 'foto'"),
    ],
)
def test_tables_that_cannot_be_read(tmp_path, content, fields, said):
    with pytest.raises(InputError, match=said):
        read(table(tmp_path, content), fields=fields)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_names_the_encoding(tmp_path, encoding):
    content = '"id"\ttext\tyear\r\na\t"café\r\n鳥"\t2020\r\n'
    plain, marked = (
        [(each.id, each.text, each.meta) for each in read(table(tmp_path, data))[0]]
        for data in (content.encode(), f"\ufeff{content}".encode(encoding))
    )
    assert marked == plain == [("a", "café\n鳥", {"year": 2020})]


def test_excels_western_csv(tmp_path):
    content = (
        "id;text;Größe\r\n" + "".join(f"{row};a dog;1,5\r\n" for row in range(999)) + "x;“crème” €;2\r\n"
    )
    last = clean(table(tmp_path, content.encode("cp1252")))["x"]
    assert (last.text, last.meta) == ("“crème” €", {"Größe": 2})


def test_a_workbook_reads_like_a_clean_manifest(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Stock")
    for row in (
        ["Spring catalogue"],
        [],
        ["ID", "Image", "Text", "price", "day", "sold", "code"],
        [7, "a.jpg;b.jpg", 1984, 9.9, datetime(2024, 2, 1), True, "1.10"],
        [],
        [8.0, None, " a lamp ", "#DIV/0!", datetime(2024, 2, 1, 10, 30), None, None, "extra"],
        [9],
    ):
        sheet.append(row)
    book.save(tmp_path / "m.xlsx")
    source, documents, (error,) = read(tmp_path / "m.xlsx")
    assert (paths(documents["7"]), documents["7"].text) == (
        [str(tmp_path / f"{n}.jpg") for n in "ab"],
        "1984",
    )
    assert documents["7"].meta == {"price": 9.9, "day": "2024-02-01", "sold": True, "code": "1.10"}
    assert documents["8"].meta == {"day": "2024-02-01T10:30:00", "column_8": "extra"}
    assert (error.source, error.document) == (f"{tmp_path}/m.xlsx:7", "9")
    assert list(source.left_out.values()) == ["only 'Stock' is read"]
    with pytest.raises(InputError, match="not a readable Excel workbook"):
        read(tree(tmp_path, {"n.xlsx": "id,text"}) / "n.xlsx")
