import bz2
import datetime
import gzip
import io
import lzma
import sys
import tempfile
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from reference import data_file
from tightfit import InputError, read_table
from tightfit.features.table import encode
from tightfit.files import excerpt, limits

CLEAN = "city,area,price\nZürich,80.5,1250.25\nLyon,,990\nBern,61.25,-3.5\n"
ROWS = CLEAN.partition("\n")[2]
EXPECTED = pd.DataFrame(
    {"city": ["Zürich", "Lyon", "Bern"], "area": [80.5, None, 61.25], "price": [1250.25, 990, -3.5]}
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def zipped(members):
    held = io.BytesIO()
    with zipfile.ZipFile(held, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return held.getvalue()


def workbook(**sheets):
    book, held = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(held)
    return held.getvalue()


GRID = [list(EXPECTED), *EXPECTED.astype(object).where(EXPECTED.notna(), None).values.tolist()]
VARIANTS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bars": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1250", "1.250"),
    "no-break thousands": GERMAN.replace("1250", "1\u00a0250"),
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands": CLEAN.replace("1250.25", '"1,250.25"'),
    "swiss thousands": CLEAN.replace("1250", "1'250"),
    "currency": CLEAN.replace("1250.25", '"$1,250.25"').replace("-3.5", "($3.50)"),
    "units in cells": CLEAN.replace("80.5", "80.5 m²").replace("61.25", "61.25 m²"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "title": "House prices, 2026\n\n" + CLEAN,
    "padded title": "House prices,,\n,,\n" + CLEAN,
    "export details": "Exported,2026-01-05\nRows,3\n\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "group names": ",measured,measured\n" + CLEAN,
    "units row": "city,area,price\n,m2,EUR\n" + ROWS,
    "comments": "# made in 2026, by hand, twice\n#\n" + CLEAN,
    "footnotes": CLEAN + ',,\nSource: a survey,,\n"Rounded, mostly"\n',
    "code fence": "```csv\n" + CLEAN + "```\n",
    "empty rows": CLEAN.replace("990\n", "990\n\n,,\n  \n") + ",,\n,,\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "rows end in a separator": "city,area,price\n" + ROWS.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "single spaces": CLEAN.replace(",,", ",NA,").replace(",", " "),
    "aligned": EXPECTED.to_string(index=False),
    "aligned with a blank": (
        "city     area    price\nZürich  80.50  1250.25\n"
        "Lyon            990.00\nBern    61.25    -3.50\n"
    ),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped({"t.csv": CLEAN, "__MACOSX/._t.csv": "x"}),
    "workbook": workbook(Notes=[["Read me"]], Data=[["Title"], [], *[[None, *r] for r in GRID]]),
    **{gap: CLEAN.replace(",,", f",{gap},") for gap in ("N/A", "NULL", "?", "#N/A", "-", "None")},
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table"

    def reader(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return reader


def columns(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, variant):
    pd.testing.assert_frame_equal(read(VARIANTS[variant]), EXPECTED)


def test_standard_input_may_be_packed(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(VARIANTS["gzip"])))
    pd.testing.assert_frame_equal(read_table("-"), EXPECTED)


def test_parquet_keeps_its_index_and_takes_the_options(read):
    pytest.importorskip("pyarrow")
    frame = read(EXPECTED.set_index("city").to_parquet(), na=[990], text=["area"])
    assert columns(frame) == {
        "area": ["80.5", None, "61.25"],
        "price": [1250.25, None, -3.5],
        "city": ["Zürich", "Lyon", "Bern"],
    }


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("id,y\n007,1\n12,2\n", {"id": ["007", "12"], "y": [1, 2]}),
        ("code,y\nFR,1\nNA,NA\n", {"code": ["FR", "NA"], "y": [1, None]}),
        ("sex,y\nF,1\nNA,2\nM,3\n", {"sex": ["F", None, "M"], "y": [1, 2, 3]}),
        ("a,b\nNone,TRUE\nsome,false\n", {"a": ["None", "some"], "b": [True, False]}),
        ("a,b\n12.5%,1\n-3%,2\n", {"a": [0.125, -0.03], "b": [1, 2]}),
        ("a;b\n1.234;0,5\n2.500;2\n", {"a": [1234, 2500], "b": [0.5, 2]}),
        ('a,b\n"1,234",x\n"2,500",y\n', {"a": [1234, 2500], "b": ["x", "y"]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("name\nNew York\nSan Jose\n", {"name": ["New York", "San Jose"]}),
        ('a,b\n5" pipe,1\n"x\n\ny",2\n', {"a": ['5" pipe', "x\n\ny"], "b": [1, 2]}),
        ("id;tags\n1;a,b,c\n2;d,e,f\n", {"id": [1, 2], "tags": ["a,b,c", "d,e,f"]}),
        ("a,a,a.1\n1,2,3\n", {"a": [1], "a.2": [2], "a.1": [3]}),
        ("w, kg;h, m\n1,5;2,5\n3,5;4\n", {"w, kg": [1.5, 3.5], "h, m": [2.5, 4]}),
        ("Pets, 2024\n\nname,kind\nx,a\ny,b\n", {"name": ["x", "y"], "kind": ["a", "b"]}),
        ("    x   y\n0 1.5   2\n1 2.5   3\n", {"Unnamed: 0": [0, 1], "x": [1.5, 2.5], "y": [2, 3]}),
        ("#,y\n1,2\n", {"#": [1], "y": [2]}),
        ("# x y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        (
            "land,2020,2021\nFR,5,6\nDE,7,8\n",
            {"land": ["FR", "DE"], "2020": [5, 7], "2021": [6, 8]},
        ),
        (",0\n0,5\n1,6\n", {"Unnamed: 0": [0, 1], "0": [5, 6]}),
        (
            '"x" "y"\n"r 1" 5 6\n"r 2" 7 8\n',
            {"Unnamed: 0": ["r 1", "r 2"], "x": [5, 7], "y": [6, 8]},
        ),
        (
            "big city  n\nNew York  5\nRome      7\n",
            {"big city": ["New York", "Rome"], "n": [5, 7]},
        ),
        ("5.5,1\n2,3\n", {"column1": [5.5, 2], "column2": [1, 3]}),
        ("1,a\n2,a\n3,a\n", {"column1": [1, 2, 3], "column2": ["a", "a", "a"]}),
        ("n,x,y\nA,1,2\nNew Land,,\n", {"n": ["A", "New Land"], "x": [1, None], "y": [2, None]}),
        ("id,y\n12345678901234567,1\n,2\n", {"id": ["12345678901234567", None], "y": [1, 2]}),
    ],
)
def test_cells_keep_their_meaning(read, content, expected):
    assert columns(read(content)) == expected


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%y", "%B %d, %Y"]
    + [f"%m/%d/%Y {time}" for time in ("%H:%M", "%I:%M:%S %p")]
    + ["%Y-%m-%dT%H:%M:%SZ"],
)
def test_dates_are_read_in_their_usual_spellings(read, form):
    dates = pd.Series(pd.to_datetime(["2024-01-02 00:05", None, "1999-12-31 17:30"]))
    frame = read(pd.DataFrame({"day": dates.dt.strftime(form), "y": 1}).to_csv(index=False))
    expected = dates if "%M" in form else dates.dt.normalize()
    pd.testing.assert_series_equal(frame.day, expected.dt.as_unit("us"), check_names=False)


def test_day_and_month_are_never_guessed(read):
    content = "day,y\n01/02/2024,1\n03/04/2024,2\n"
    with pytest.raises(InputError, match=r"row 1 has '01/02/2024'\. Give --dates dmy"):
        encode(read(content))
    assert read(content, dates="dmy").day.dt.month.tolist() == [2, 4]
    assert read(content, dates="mdy").day.dt.month.tolist() == [1, 3]


def test_what_is_far_below_the_first_rows_counts_too(read):
    rows = "".join(f"{i};{i},5;{i};{i}\n" for i in range(100, 3000))
    frame = read(f"code;x;y;z\n{rows}007;1.000,5;n/a;oops\n")
    assert frame.iloc[-1].tolist()[:2] == ["007", 1000.5]
    assert (frame.code[0], frame.x[0], frame.y.isna().sum(), frame.z[0]) == ("100", 100.5, 1, "100")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n", "needs a header and at least one row"),
        (bytes(range(256)), "is not text"),
        (b"a,b\n1,\0\n", "line 2 has a NUL"),
        (b"1,2\n3,4\n5,6\n", "begins with numbers.*--header-row 0"),
        (b",9,4\n1,5,\n2,3,1\n", "begins with numbers"),
        (b'[{"a": 1}]', "is JSON"),
        (b"ann,5\nbob,4\n", "begins with numbers"),
        (b"a,b\n1,2\n3,4\n5,6,7\n8,9\n1,2\n", "line 4 has 3 cells"),
        (b"a b c\n1 2 3\n4 5 6\n7 8\n1 2 3\n4 5 6\n", "line 4 has 2 cells"),
        (b'a,b\n1,2\n3,4\n"5,6\n', "never closed"),
        (b"a;b\n1,234;2\n5,678;3\n", "decimals or thousands. Give --decimal"),
        (b"a;b\n1.234;2\n5.678;3\n", "decimals or thousands. Give --decimal"),
        (b"1 1:5\n-1 2:x\n", "line 2 is not a label"),
        (VARIANTS["gzip"][:-12], "Cannot read"),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "archive of 2 files"),
        (zipped({"[Content_Types].xml": ""}), "as a workbook"),
        (workbook(A=GRID, B=GRID), "several sheets: A, B. Choose one with --sheet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_gets_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    "options",
    [{"sep": '"'}, {"decimal": ";"}, {"header_row": -1}, {"header_row": 9}, {"sheet": 1}],
    ids=str,
)
def test_an_option_that_cannot_apply_is_refused(read, options):
    with pytest.raises(InputError, match=next(iter(options)).replace("_", "-")):
        read(CLEAN, **options)


def test_options_settle_the_layout(read):
    frame = read("7~~1,500~~-9,0\n8~~2~~3\n", sep="~~", decimal=",", na=-9, header_row=0, text=[0])
    assert columns(frame) == {"column1": ["7", "8"], "column2": [1.5, 2], "column3": [None, 3]}
    assert columns(read("title\n 1  2\n 3  4\n", sep=" ", header_row=2)) == {"1": [3], "2": [4]}
    assert read("1::2::3\n4::5::6\n", header_row="detect").shape == (2, 3)
    book = workbook(A=[["a"], [1]], B=[["b"], [0.1 + 0.2]])
    assert columns(read(book, sheet="a")) == {"a": [1]}
    assert list(read(book, sheet=3)) == ["b"]


@pytest.mark.parametrize(
    ("empty", "shape"), [("drop", (2, 2)), ("inner", (4, 2)), ("keep", (5, 3))]
)
def test_empty_rows_can_be_kept(read, empty, shape):
    assert read("a,b,\n1,2,\n,,\n3,4,\nNA,NA,\n,,\n", empty=empty).shape == shape


def test_whatever_is_skipped_is_noted(read):
    notes = []
    read("Title\ncity,area,price\n,m2,EUR\n" + ROWS + "\nSource: us\n", on_note=notes.append)
    assert sorted(notes) == [
        "Skipped 1 line under the table: 'Source: us'.",
        "Skipped line 3, which holds units.",
        "Skipped what is above line 2.",
    ]


@pytest.mark.parametrize(
    ("limit", "content", "message"),
    [
        ("MOST_BYTES", b"a,b\n" * 600, "2,000 bytes"),
        ("MOST_BYTES", gzip.compress(b"a,b\n" * 600), "2,000 unpacked bytes"),
        ("MOST_BYTES", zipped({"t": b"a,b\n" * 600}), "2,000 unpacked bytes"),
        ("MOST_COLUMNS", (b"a," * 3000 + b"\n") * 2, "2,000 columns"),
        ("MOST_CELLS", (b"a," * 1500 + b"\n") * 3, "2,000 cells"),
        ("MOST_SHEET_CELLS", workbook(A=[[1] * 50] + [[]] * 50 + [[1]]), "reaches AX52"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits_are_stated(read, monkeypatch, limit, content, message):
    monkeypatch.setattr(limits, limit, 2000)
    with pytest.raises(InputError, match=message):
        read(content)


def test_svmlight_stays_sparse(read):
    X = sparse.random(40, 30, 0.3, "csr", random_state=0)
    held = io.BytesIO()
    dump_svmlight_file(X, np.arange(40) % 2, held, zero_based=False, comment="made up")
    frame = read(held.getvalue())
    table = encode(frame.drop(columns="target"))
    assert (frame.target.tolist(), table.names[:2]) == ([0, 1] * 20, ["x1", "x2"])
    np.testing.assert_allclose(table.matrix().toarray(), X.toarray(), rtol=1e-15)
    np.testing.assert_allclose(table.deviations(), X.toarray().std(axis=0))
    new = table.encoding.transform(read("1 2:5 99:7\n0\n"))
    assert new.toarray().tolist() == [[0, 5] + [0] * 28, [0] * 30]


@pytest.mark.parametrize("name", ["hitters", "prostate", "gasoline_nir", "riboflavin"])
def test_clean_public_tables_read_as_pandas_reads_them(name):
    path = data_file(f"regression/{name}.csv.gz")
    pd.testing.assert_frame_equal(read_table(path), pd.read_csv(path))


@pytest.mark.parametrize(
    ("name", "na", "shape", "place", "value"),
    [
        ("AirQualityUCI.csv", [-200], (9357, 15), (0, "AH"), 0.7578),
        ("AirQualityUCI_resaved_bom.csv", [-200], (9357, 15), (0, "Date"), "2004-03-10 00:00:00"),
        ("SeoulBikeData.csv", [], (8760, 14), (0, "Temperature(°C)"), -5.2),
        ("gistemp_global.csv", [], (138, 19), (0, "Jan"), -0.31),
        ("co2_mm_mlo.txt", [-1, -9.99, -0.99], (752, 8), (0, "monthly average"), 315.7),
        ("uk_milk.csv", [], (370, 23), (369, "Unnamed: 1"), "(p)"),
        ("airedale_spend.csv", [], (53, 8), (0, "Amount"), 43774.58),
        ("penguins_raw.csv", [], (344, 17), (3, "Sex"), "nan"),
        ("worldbank_life_expectancy.csv", [], (264, 61), (0, "1966"), 67.699),
        ("ENB2012_data.xlsx", [], (768, 10), (0, "X1"), 0.98),
    ],
)
def test_awkward_public_tables_are_read_and_encoded(name, na, shape, place, value):
    frame = read_table(path := data_file(f"awkward/{name}"), na=na)
    assert (frame.shape, str(frame.loc[place])) == (shape, str(value))
    assert not frame.isin(na).any(axis=None)
    assert np.isfinite(encode(frame).matrix()).all()
    if na:
        with pytest.raises(InputError, match=f"--na {na[-1]}"):
            encode(read_table(path))


SEEDS = [v.encode() if isinstance(v, str) else v for v in VARIANTS.values()]
SEEDS += [b"1 1:5 3:2\n-1 2:1\n", b"d,y\n01/02/2024 10:00,1\n31 Jan 2024,2\n", b"# x y\n1 2\n3 4\n"]
INSERTS = st.binary(max_size=3) | st.text('",;\t\r\n #:.-09e', max_size=4).map(str.encode)


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(
    st.sampled_from(SEEDS),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 40), INSERTS), min_size=1, max_size=3),
    st.sampled_from([{}, {}, {"header_row": 0}, {"header_row": 2}, {"sep": " "}, {"text": True}]),
)
def test_a_damaged_file_gives_a_table_or_a_message(read, content, edits, options):
    for where, cut, insert in edits:
        place = int(where * len(content))
        content = content[:place] + insert + content[place + cut :]
    try:
        table = encode(frame := read(content, **options))
    except InputError:
        return
    assert frame.columns.is_unique
    assert table.matrix().shape == (len(frame), len(table.names))


WORDS = st.text("abcé ,;\t|\"'#", max_size=6).map(lambda middle: f"w{middle}z")
NUMBERS = st.integers(-(10**8), 10**8).map(lambda n: n / 16)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(
    st.lists(st.tuples(WORDS, NUMBERS, st.integers(-99, 99)), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), ("|", ".")]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_what_pandas_writes_is_read_back(read, rows, marks, encoding):
    frame = pd.DataFrame(rows, columns=["word", "x", "n"])
    text = frame.to_csv(index=False, sep=marks[0], decimal=marks[1], float_format="%.4f")
    pd.testing.assert_frame_equal(read(text.encode(encoding)), frame)


@pytest.mark.parametrize(
    ("top", "bottom", "encoding"),
    [
        ("", "", "utf-8"),
        ('Title\n\n# a "remark"\n', "", "utf-8-sig"),
        ("", "\nSource: us\n", "utf-8"),
        ("", "\r\nQuelle: Zürich\r\n\r\n", "utf-8"),
        ("", "\nQuelle: Zürich\n", "cp1252"),
        ("", "1;n/a;Zürich;2024-01-01;x\n", "cp1252"),
    ],
)
def test_a_large_file_is_read_in_place_with_the_same_result(
    read, monkeypatch, top, bottom, encoding
):
    days = pd.date_range("1900-01-01", periods=3000).astype(str)
    rows = [f"{i:04};{i},5;{'ab'[i % 2]} ;{day};n{i}\r\n" for i, day in enumerate(days)]
    rows[2000] = "2000;NULL;N/A;;-\r\n"
    content = (top + "id;x;kind;day;name\r\n" + "".join(rows) + bottom).encode(encoding)
    expected_notes, notes = [], []
    expected = read(content, on_note=expected_notes.append)
    for name in ("LARGE", "PIECE", "_HEAD"):
        monkeypatch.setattr(excerpt, name, 500)
    pd.testing.assert_frame_equal(read(content, on_note=notes.append), expected)
    assert notes == expected_notes
    pd.testing.assert_frame_equal(read(gzip.compress(content)), expected)
    monkeypatch.setattr(tempfile, "tempdir", "/no/such/folder")  # As if there were no room.
    pd.testing.assert_frame_equal(read(gzip.compress(content)), expected)
    pd.testing.assert_frame_equal(read(content), expected)
    assert expected.iloc[1].tolist() == ["0001", 1.5, "b", pd.Timestamp("1900-01-02"), "n1"]
    assert expected.iloc[2000].isna().sum() == 4


@pytest.mark.parametrize("gap", [1.5, np.nan])
def test_a_wide_table_reads_like_a_narrow_one(read, gap):
    values = np.random.default_rng(0).integers(-99, 99, (4, 1200))
    frame = pd.DataFrame(values / 8).add_prefix("x").assign(x7=values[:, 7])
    frame.iloc[3, 5] = gap
    pd.testing.assert_frame_equal(read(frame.to_csv(index=False, lineterminator="\r\n")), frame)


def old_workbook(rows):
    book, held = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Data")
    formats = {datetime.date: "DD/MM/YYYY", datetime.time: "hh:mm"}
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell, xlwt.easyxf(num_format_str=formats.get(type(cell), "General")))
    book.save(held)
    return held.getvalue()


@pytest.mark.parametrize("write", [old_workbook, lambda rows: workbook(Data=rows)])
def test_workbooks_old_and_new_keep_their_dates_times_and_codes(read, write):
    typed = [[datetime.date(2024, 2, k), datetime.time(18, k), f"00{k}", k > 1] for k in (1, 2, 3)]
    more = [["day", "time", "code", "sold"], *typed]
    content = write([["Flats"], [], *(a + b for a, b in zip(GRID, more, strict=True))])
    frame = read(content)
    pd.testing.assert_frame_equal(frame.iloc[:, :3], EXPECTED)
    assert frame.iloc[1, 3:].tolist() == [pd.Timestamp("2024-02-02"), "18:02:00", "002", True]
    with pytest.raises(InputError, match="Cannot read"):
        read(content[:600])


def test_an_open_document_sheet_is_read(read):
    EXPECTED.to_excel(held := io.BytesIO(), engine="odf", index=False)
    pd.testing.assert_frame_equal(read(held.getvalue()), EXPECTED)
