import csv
import math

import pytest
from format_samples import refused
from hypothesis import example, given
from hypothesis import strategies as st

from shapevote.io.table import read_table, write_table


def values(path):
    return [(row["image"], row.number("x")) for row in read_table(path, ["image", "x"])]


@pytest.mark.parametrize(
    "text",
    [
        "image,x\na,1234.5\nb,-0.25\n",
        "image;x\na;1 234,500\nb;-0,250\n",
        "image;x\na;1\u202f234,500\nb;-0,250\n",
        "image;x\na;1'234.500\nb;-0.250\n",
        "\ufeffImage;X\r\na;1234,5\r\nb;-0,25",
        "sep=;\nimage;x\na;1.234,5\nb;\u22120,25\n",
        "My labels,,\n,,\n IMAGE , x ,\n\na, 1234.5 ,\n,,\nb,-2.5E-01,\n",
        'x\timage\r"1,234.5"\ta\r-.25\tb\r',
        'image,x\na,"1234,5"\nimage,x\nb,"-0,25"\n',
    ],
)
def test_a_table_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert values(tmp_path / "a.csv") == [("a", 1234.5), ("b", -0.25)]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("image;x\na;1,234\n", 1.234),
        ("image;x\na;0,125\n", 0.125),
        ("image;x\na;0,125\nb;1.234\n", 0.125),
        ("image;x\na;1.234\nb;0,5\n", 1234),
        ("image;x\na;1.234\nb;0.5\n", 1.234),
        ('image,x\na,"1,234"\nb,0.5\n', 1234),
        ("image\tx\na\t1,234\nb\t0,5\n", 1.234),
    ],
)
def test_other_numbers_settle_a_mark_that_has_two_meanings(tmp_path, text, first):
    (tmp_path / "a.csv").write_text(text)
    assert values(tmp_path / "a.csv")[0][1] == first


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"a,b\n1,2\n", "no header row with the columns image, x"),
        (b"image,x,x\n", "two columns"),
        (b"image,x\na,1,5\n", "line 2: has 3 cells"),
        (b"image,x\na,1\n\nb,one\n", "line 4: x is 'one'"),
        (b"image;x\na;1 234,567.5\n", "not a number"),
        (b"image,x\na,inf\n", "not a number"),
        (b"image,x\na,1_0\n", "not a number"),
        (b'image,x\na,"1,234"\n', "decimals or thousands"),
        (b'image,x\n"a,1\nb,2\n', "line 3"),
        ("image,x\né,1\n".encode("cp1252"), "UTF-8"),
        (b"x" * 1_000_001, "over the limit"),
    ],
    ids=range(12),
)
def test_bad_tables(tmp_path, content, cause):
    (tmp_path / "a.csv").write_bytes(content)
    refused(values, tmp_path / "a.csv", cause)


@given(st.text(), st.floats(-1e6, 1e6))
@example("=cmd()", 0)
@example("'=cmd()", -1)
@example("-2+3", 100)
@example(" a\r\nb ", 1)
def test_text_stays_text_and_comes_back(tmp_path_factory, name, x):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    write_table(path, ["image", "x"], [[name, x]])
    assert values(path) == [(name, pytest.approx(x, abs=1e-6))]
    with path.open(encoding="utf-8", newline="") as file:
        cell = list(csv.reader(file))[1][0]
    assert not cell.startswith(("=", "+", "@", "\t", "\r")) and cell != "-2+3"


@pytest.mark.parametrize("grouped", [False, True])
def test_decimal_commas_at_every_size_and_precision(tmp_path, grouped):
    numbers = [sign * 0.1234 * 10**power for sign in (1, -1) for power in range(-2, 8)]
    cells = [f"{x:{',' * grouped}.{decimals}f}" for x in numbers for decimals in range(6)]
    rows = "".join(f"a;{cell.translate(str.maketrans('.,', ',.'))}\n" for cell in cells)
    (tmp_path / "a.csv").write_text("image;x\n" + rows)
    assert [x for _, x in values(tmp_path / "a.csv")] == [float(cell.replace(",", "")) for cell in cells]


def test_missing_values(tmp_path):
    write_table(tmp_path / "a.csv", ["image", "x", "flag"], [["a", math.nan, True], ["b", None, False]])
    assert (tmp_path / "a.csv").read_text().split() == ["image,x,flag", "a,,true", "b,,false"]
    assert all(math.isnan(x) for _, x in values(tmp_path / "a.csv"))
