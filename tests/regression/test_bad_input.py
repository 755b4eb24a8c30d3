import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from reference import simulate
from tightfit import ElasticNet, InfeasibleError, InputError, Lasso, LassoCV, fit_path

X, y = simulate(20, 4)
every_fit = pytest.mark.parametrize(
    "fit",
    [
        lambda X, y, weights=None: Lasso().fit(X, y, weights),
        lambda X, y, weights=None: LassoCV().fit(X, y, weights),
        lambda X, y, weights=None: fit_path(X, y, sample_weight=weights),
    ],
    ids=["Lasso", "LassoCV", "fit_path"],
)


def spoiled(values, place, value):
    values = values.copy()
    values[place] = value
    return values


@every_fit
@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((spoiled(X, (3, 2), np.nan), y), "X contains NaN at row 3, column 2"),
        ((spoiled(X, (0, 1), np.inf), y), "X contains infinity at row 0, column 1"),
        ((spoiled(X, (slice(None), 1), np.nan), y), "X contains NaN at row 0, column 1"),
        ((spoiled(X.repeat(9, 1), (3, 2), np.nan), y), "X contains NaN at row 3, column 2"),
        ((sparse.csr_array(spoiled(X, (3, 2), np.nan)), y), "NaN at row 3, column 2"),
        ((spoiled(X, (3, 2), np.nan), y, np.arange(20) != 3), "NaN at row 3, column 2"),
        ((pd.DataFrame(spoiled(X, (3, 2), np.nan), columns=[*"abcd"]), y), "column 'c'"),
        ((pd.DataFrame(X).assign(city="Lyon"), y), "Column 'city' of X holds"),
        ((np.ma.masked_greater(X, 2), y), "masked"),
        ((X * [1, 1e200, 1, 1], y), "Column 1 of X varies by more than"),
        ((X * [1, 1e-200, 1, 1], y), "Column 1 of X varies by less than"),
        ((X, y * 1e200), "y varies by more than"),
        ((X, spoiled(y, 5, np.nan)), "y contains NaN at row 5"),
        ((X, ["a"] * 20), "y must hold numbers"),
        ((X, y[:-1]), "X has 20 rows but y has 19"),
        ((X, y, np.ones(3)), "X has 20 rows but sample_weight has 3"),
        ((X, y, spoiled(np.ones(20), 4, -1)), "sample_weight is negative at row 4"),
        ((X, y, np.zeros(20)), "sample_weight is zero for every row"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_is_named(fit, data, message):
    with pytest.raises(InputError, match=message):
        fit(*data)


@pytest.mark.parametrize(
    "option",
    [
        {"alpha": -1},
        {"alpha": np.nan},
        {"l1_ratio": 2},
        {"tol": "small"},
        {"max_iter": 0},
        {"time_limit": -1},
        {"n_jobs": 0},
        {"standardize": "no"},
        {"penalty_factor": [1, 2]},
        {"penalty_factor": [1, 1, -1, 1]},
        {"bounds": 3},
    ],
    ids=str,
)
def test_a_bad_option_is_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        ElasticNet(**option).fit(X, y)


@pytest.mark.parametrize(
    "option",
    [{"alphas": 0}, {"alphas": [1, -1]}, {"alphas": 10**9}, {"eps": 0}, {"family": "normal"}],
    ids=str,
)
def test_a_bad_path_option_is_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        fit_path(X, y, **option)


def test_crossed_bounds_are_infeasible():
    with pytest.raises(InfeasibleError, match="Column 2 of X") as caught:
        Lasso(bounds=(None, [1, 1, -1, 1]), positive=True).fit(X, y)
    assert caught.value.proof == {"column": 2, "lower": 0, "upper": -1}


def test_a_failed_fit_leaves_the_last_model_whole():
    model = Lasso(0.1).fit(X, y)
    before = model.predict(X)
    with pytest.raises(InputError):
        model.fit(spoiled(X, (0, 0), np.nan)[:, :2], y)
    np.testing.assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
def test_prediction_refuses_nan_even_in_an_unused_column(form):
    for model in (Lasso(1e9).fit(X, y), fit_path(X, y, alphas=[1e9])):
        with pytest.raises(InputError, match="NaN at row 3, column 2"):
            model.predict(form(spoiled(X, (3, 2), np.nan)))


def test_bounds_that_could_be_pairs_by_column_are_refused():
    with pytest.raises(InputError, match="a pair for each column"):
        Lasso(bounds=[(0, 1), (0, 1)]).fit(X[:, :2], y)
    assert Lasso(bounds=([0, 1], [0, 1])).fit(X[:, :2], y).coef_.tolist() == [0, 1]


def test_one_column_of_a_frame_is_refused_as_x():
    with pytest.raises(InputError, match="2-dimensional"):
        Lasso().fit(pd.Series([1.0, 2.0, 3.0]), [1.0, 2.0, 4.0])
