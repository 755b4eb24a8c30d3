import numpy as np
import pandas as pd
import pytest

from tightfit import InputError
from tightfit.features import table as tables
from tightfit.features.table import encode

RNG = np.random.default_rng(0)
NOISE = RNG.normal(50, 5, 40).round(2)


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "area": [10, 20, np.nan, 70],
            "day": pd.to_datetime(["1970-01-02", "1970-01-04", "1970-01-11", None]),
            "city": ["Zürich", "Bern", "ZU\u0308RICH ", "Lyon"],
            "zip": ["007", "120", "007", "120"],
        }
    )


def test_the_matrix_has_numbers_days_and_levels(frame):
    table = encode(frame)
    assert table.names == ["area", "day", "city=Bern", "city=Lyon", "city=Zürich", "zip=120"]
    expected = [[10, 1, 0, 0, 1, 0], [20, 3, 1, 0, 0, 1], [20, 10, 0, 0, 1, 0], [70, 3, 0, 1, 0, 1]]
    assert table.matrix().tolist() == expected
    assert table.matrix(np.array([0, 2, 3]))[2, 0] == 40
    assert encode(frame, drop_first=True).names[2:] == ["city=Lyon", "city=Zürich", "zip=120"]


@pytest.mark.parametrize("drop_first", [False, True])
def test_new_rows_are_matched_by_name_and_encoded_alike(frame, drop_first):
    table = encode(frame, drop_first)
    new = frame.iloc[::-1, ::-1].assign(other="x", zip=[120, 7, 120, 7]).rename(columns=str.upper)
    kept = new.copy()
    assert table.encoding.transform(new).tolist() == table.matrix()[::-1].tolist()
    pd.testing.assert_frame_equal(new, kept)


def test_an_unseen_level_is_named_and_averaged(frame):
    with pytest.warns(UserWarning, match="'city' has 'Rome', which the fit never saw, in 1 row"):
        row = encode(frame).encoding.transform(frame[:1].assign(city="Rome"))
    assert row[0, 2:5].tolist() == [0.25, 0.25, 0.5]


def test_the_codes_for_missing_apply_to_new_rows(frame):
    frame.attrs["na"] = ("-999",)
    assert encode(frame).encoding.transform(frame.assign(area=-999))[0, 0] == 20


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda new: new.rename(columns={"area": "areas"}), "column 'area'.*Is 'areas' meant"),
        (lambda new: new.assign(area=["1", "2", "big", "4"]), "data row 3 has 'big'"),
        (lambda new: new.assign(area=np.inf), "infinite in data row 1"),
        (lambda new: new.assign(day=5), "holds dates in the fit"),
        (lambda new: new.assign(day="01/02/2024"), "--dates"),
    ],
)
def test_new_rows_that_do_not_fit_are_refused(frame, change, message):
    with pytest.raises(InputError, match=message):
        encode(frame).encoding.transform(change(frame))


@pytest.mark.parametrize(
    ("cells", "stray"),
    [
        ([*NOISE, "big"], "big"),
        ([*NOISE, *["unknown"] * 60], "unknown"),
        ([*NOISE, "5%"], "5%"),
        ([*NOISE, "5,25"], "5,25"),
        ([*NOISE, *(f"{i}.5-" for i in range(60))], "0.5-"),
        ([1, 2, "3x", 2], "3x"),
        (["2024-01-01", "2024-01-02", "2024-02-30"], "2024-02-30"),
    ],
)
def test_a_stray_cell_is_named(cells, stray):
    with pytest.raises(InputError, match=f"data row {cells.index(stray) + 1} has '{stray}'"):
        encode(pd.DataFrame({"x": list(map(str, cells))}))


def test_numbers_are_numbers_once_the_stray_row_is_gone():
    frame = pd.DataFrame({"year": ["2020", "2021", "2021", "Total"]})
    assert encode(frame[:3]).matrix().ravel().tolist() == [2020, 2021, 2021]


@pytest.mark.parametrize(("code", "columns"), [(-200, 2), (-999, 1), (9999, 1), (-99.9, 1)])
def test_a_code_for_missing_stops_the_fit(code, columns):
    frame = pd.DataFrame({f"x{j}": [*NOISE + j, code, code] for j in range(columns)})
    with pytest.raises(InputError, match=f"--na {code} if"):
        encode(frame)
    frame.attrs["keep_codes"] = True
    assert encode(frame).matrix()[-1, 0] == code


@pytest.mark.parametrize(
    "values",
    [
        [*NOISE, 0, 0],
        [*NOISE / 100, -1, -1],
        [*NOISE, 99, 99],
        [*np.linspace(-190, 100, 40), -200, -200],
        [*np.linspace(0, 40_000, 40), 99_999, 99_999],
        [0, -100] * 20,
    ],
)
def test_plausible_extremes_are_no_codes(values):
    assert encode(pd.DataFrame({"a": values, "b": values})).names == ["a", "b"]


def test_ids_are_left_out_but_years_are_not():
    count = np.arange(40)
    frame = pd.DataFrame({"Customer ID": count * 7, "year": 1980 + count, "acid": count})
    table = encode(frame.assign(name=[f"n{i}" for i in count], one=1, blank=np.nan))
    assert table.names == ["year", "acid"]
    assert table.notes == [
        "Left out 1 column as empty: blank.",
        "Left out 1 column as constant: one.",
        "Left out 2 columns as identifiers: Customer ID, name.",
    ]


def test_categories_have_a_limit(monkeypatch):
    monkeypatch.setattr(tables, "MOST_LEVELS", 2)
    with pytest.raises(InputError, match="3 categories, and the limit is 2"):
        encode(pd.DataFrame({"x": list("abcabc")}))


@pytest.mark.parametrize("form", ["%H:%M", "%H:%M:%S", "%I:%M %p", "%H.%M.%S"])
def test_times_of_day_count_hours_from_midnight(form):
    times = pd.Series(pd.date_range("2024-01-01", periods=48, freq="30min").strftime(form))
    table = encode(pd.DataFrame({"time": times}))
    assert table.matrix()[:, 0].tolist() == [k / 2 for k in range(48)]
    new = pd.DataFrame({"time": ["6:45 pm", "0:00:36", None]})
    assert table.encoding.transform(new)[:, 0].tolist() == [18.75, 0.01, 11.75]
    with pytest.raises(InputError, match="data row 2 has 'noon'"):
        table.encoding.transform(pd.DataFrame({"time": ["1:00", "noon"]}))
    with pytest.raises(InputError, match="times of day, but data row 4 has 'noon'"):
        encode(pd.DataFrame({"time": times.mask(times.index == 3, "noon")}))


def test_a_few_times_that_repeat_stay_categories():
    table = encode(pd.DataFrame({"shift": ["06:00", "14:00", "22:00"] * 4}))
    assert table.names == ["shift=06:00", "shift=14:00", "shift=22:00"]
