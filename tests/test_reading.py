import gzip

import numpy as np
import pandas as pd
import pytest

from reference import data_file
from tightfit import InputError, read_table

CLEAN = "city,area,price\nZürich,80.5,1250.25\nLyon,,990\nBern,61.25,-3.5\n"
EXPECTED = {
    "city": ["Zürich", "Lyon", "Bern"],
    "area": [80.5, np.nan, 61.25],
    "price": [1250.25, 990, -3.5],
}
VARIANTS = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "thousands": CLEAN.replace("1250.25", '"1,250.25"').encode(),
    "spaced thousands": CLEAN.replace("1250.25", "1 250.25").encode(),
    "title": ("House prices\n\n" + CLEAN).encode(),
    "padded title": ("House prices,,\n,,\n" + CLEAN).encode(),
    "comments": ("# made in 2026, by hand, twice\n" + CLEAN).encode(),
    "empty rows": CLEAN.replace("990\n", "990\n\n,,\n").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "n/a": CLEAN.replace(",,", ",N/A,").encode(),
}


def read(tmp_path, content, name="table.csv"):
    (tmp_path / name).write_bytes(content)
    return read_table(tmp_path / name)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, variant):
    frame = read(tmp_path, VARIANTS[variant])
    pd.testing.assert_frame_equal(frame, pd.DataFrame(EXPECTED), check_dtype=False)


def test_a_compressed_file_is_unpacked(tmp_path):
    assert (
        read(tmp_path, gzip.compress(CLEAN.encode()), "t.CSV.GZ").price.tolist()
        == EXPECTED["price"]
    )


def test_na_stays_text_among_country_codes(tmp_path):
    assert read(tmp_path, b"code,y\nFR,1\nNA,2\nDE,3\n").code.tolist() == ["FR", "NA", "DE"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "needs a header"),
        (b"a,b\n", "needs a header"),
        (bytes(range(256)), "is not text"),
        (b"1,2\n3,4\n5,6\n", "begins with numbers"),
        (b"a,a\n1,2\n", "two columns named 'a'"),
        (b"a,b\n1,2\n3,4\n5,6,7\n8,9\n1,2\n", "line 4 has 3 cells"),
        (b'a,b\n1,2\n3,4\n"5,6\n', "never closed"),
        (b"a;b\n1,234;2\n5,678;3\n", "decimals or thousands"),
    ],
)
def test_an_unreadable_file_gets_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_damaged_archive_gets_its_cause(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        read(tmp_path, gzip.compress(CLEAN.encode())[:-12], "table.csv.gz")


@pytest.mark.parametrize("name", ["hitters", "prostate", "gasoline_nir", "riboflavin"])
def test_clean_public_tables_read_as_pandas_reads_them(name):
    path = data_file(f"regression/{name}.csv.gz")
    pd.testing.assert_frame_equal(read_table(path), pd.read_csv(path), check_dtype=False)


def test_options_settle_the_layout(tmp_path):
    (tmp_path / "t").write_text("007::1,5::-9\n08::2::3\n")
    frame = read_table(tmp_path / "t", sep="::", decimal=",", na=["-9"], header_row=0, text=[0])
    expected = {"column1": ["007", "08"], "column2": [1.5, 2], "column3": [np.nan, 3]}
    pd.testing.assert_frame_equal(frame, pd.DataFrame(expected), check_dtype=False)
    (tmp_path / "t").write_text("title\n 1  2\n 3  4\n")
    assert read_table(tmp_path / "t", sep=" ", header_row=2).to_dict("list") == {"1": [3], "2": [4]}
