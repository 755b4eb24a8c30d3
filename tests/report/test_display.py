"""``plot`` on linear models, certificates in words, and results in a notebook."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes, load_iris

import tightfit
from pages import NAMES, Page
from tightfit import Certificate, InputError, Status
from tightfit.core.display import in_words

X, Y = load_diabetes(return_X_y=True)
FRAME = pd.DataFrame(X[:, : len(NAMES) - 1], columns=NAMES[:-1])


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize(
    "model", [tightfit.Lasso(0.1), tightfit.RidgeCV(), tightfit.GLM()], ids=str
)
def test_a_linear_fit_draws_its_residuals(model, ax):
    fitted = X @ model.fit(X, Y).coef_ + model.intercept_
    dots = model.plot(X, Y, ax).lines[-1]
    np.testing.assert_allclose(dots.get_xydata(), np.column_stack([fitted, Y - fitted]), atol=1e-9)


def test_counts_get_pearson_residuals_with_their_offset(ax):
    x, y, exposure = [[0], [0], [1], [1]], np.array([1, 5, 2, 14]), np.array([1, 2, 1, 3])
    model = tightfit.GLM("poisson").fit(x, y, offset=np.log(exposure))
    means, dots = exposure * [2, 2, 4, 4], model.plot(x, y, ax, offset=np.log(exposure)).lines[-1]
    np.testing.assert_allclose(dots.get_ydata(), (y - means) / np.sqrt(means), atol=1e-5)


def test_without_rows_a_fit_draws_its_largest_coefficients_by_name(ax):
    model = tightfit.Ridge().fit(FRAME, Y)
    model.plot(ax).figure.draw_without_rendering()
    order = np.argsort(-np.abs(model.coef_))
    assert [text.get_text() for text in ax.get_yticklabels()] == FRAME.columns[order].tolist()
    assert [bar.get_width() for bar in ax.patches] == model.coef_[order].tolist()


def test_a_fit_of_zeros_says_so(ax):
    assert "zero" in tightfit.Lasso(1e9).fit(X, Y).plot(ax=ax).get_xlabel()


def test_precision_and_recall_match_a_count_by_hand(ax):
    x, y = [[1], [2], [3], [4]], np.array(["$a_{$", "$b_{$", "$a_{$", "$b_{$"])
    model = tightfit.LogisticRegression().fit(x, y)
    curve = model.plot(x, y, ax, sample_weight=[1, 1, 2, 1]).lines[0]
    expected = [(1, 2 / 5), (1, 2 / 4), (1 / 2, 1 / 3), (1 / 2, 1), (0, 1)]
    np.testing.assert_allclose(curve.get_xydata(), expected)
    ax.figure.draw_without_rendering()


@pytest.mark.parametrize(
    "model", [tightfit.GLM("multinomial", 0.01), tightfit.LinearSVC()], ids=str
)
def test_each_of_several_classes_gets_a_curve(model, ax):
    rows, labels = load_iris(return_X_y=True)
    tightfit.plot_precision_recall(model.fit(rows, labels), rows, labels, ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["0", "1", "2"]
    recall, precision = ax.lines[0].get_data()
    assert precision[recall == 1].max() == 1  # A line separates the first class from the rest.


@pytest.mark.parametrize(("rows", "cause"), [((X,), "both X and y"), ((X, Y[1:]), "442 rows")])
def test_rows_that_do_not_match_are_refused(rows, cause):
    with pytest.raises(InputError, match=cause):
        tightfit.Ridge().fit(X, Y).plot(*rows)


@pytest.mark.parametrize("status", Status)
def test_words_claim_no_more_than_the_certificate(status):
    headline, words = in_words(Certificate(status, 10.0, 9.8759, 10.0), "plan")
    assert (headline == "Proven optimal") == (status == "optimal")
    assert "No plan can score below 9.8759, so at most 0.13 is left" in words
    unbounded = Certificate(status, 10.0, -math.inf, 10.0)
    assert "no bound" in in_words(unbounded).explanation
    assert Page(unbounded._repr_html_()).cells.count("none") == 3


def results():
    named = pd.Series(1 / len(NAMES), NAMES)
    skewed = pd.Series(np.arange(len(NAMES)) / 15, NAMES, name="<b>")
    costs = pd.DataFrame(np.eye(len(NAMES)), NAMES, NAMES)
    return [
        (lambda: tightfit.solve_transport(named, named, costs), "<b>"),
        (lambda: tightfit.optimal_detector(named.rename("a"), skewed), "decide <b>"),
        (lambda: tightfit.optimal_design(FRAME[:40]), "<b>"),
        (lambda: tightfit.detector_tradeoff(named, skewed), "false_positive"),
        (lambda: tightfit.low_rank(np.diag([3.0, 2.5, 1.0]), 2), "2.5"),
        (lambda: tightfit.basis_pursuit([[1.0, 4.0]], [2.0]), "0.5"),
        (lambda: tightfit.enclosing_ellipsoid([[1.0], [4.0]]), "2.5"),
        (lambda: tightfit.fit_path(FRAME, Y), "99"),
        (lambda: tightfit.graphical_lasso_path(FRAME), "edges"),
    ]


@pytest.mark.parametrize(("solve", "cell"), results())
def test_a_notebook_shows_a_short_table_with_the_proof(solve, cell):
    html = solve()._repr_html_()
    page = Page(html)
    assert cell in page.cells
    assert "optimal" in page.text
    assert "b" not in page.tags
    assert html.count("<tr>") <= 13
    assert re.match('<div class="[^"]*mathjax_ignore', html)
