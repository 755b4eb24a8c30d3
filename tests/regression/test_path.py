import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from reference import simulate
from tightfit import InputError, fit_path

X, y = simulate(30, 4)
NAMES = ["a", "$x_{", "_hidden", "<b>"]


@pytest.mark.parametrize(("columns", "depth"), [(4, 1e-4), (40, 1e-2)])
def test_the_default_depth_follows_the_shape(columns, depth):
    alphas = fit_path(*simulate(30, columns)).alphas
    np.testing.assert_allclose(alphas, alphas[0] * np.geomspace(1, depth, 100))


@pytest.mark.parametrize(
    "options", [{}, {"positive": True}, {"penalty_factor": [0, 1, 2, 3]}], ids=str
)
def test_the_first_alpha_is_the_least_that_uses_no_penalised_column(options):
    first = fit_path(X, y, **options).alphas[0]
    coefs = fit_path(X, y, alphas=[0.999 * first, first], **options).coefs
    used = coefs * options.get("penalty_factor", 1)
    assert not used[0].any()
    assert used[1].any()


def test_the_frame_holds_each_step_under_the_users_names():
    path = pickle.loads(pickle.dumps(fit_path(pd.DataFrame(X, columns=NAMES), y, alphas=5)))
    frame = path.to_frame()
    assert list(frame.columns) == ["Intercept", *NAMES]
    np.testing.assert_array_equal(frame.index, path.alphas)
    np.testing.assert_allclose(np.c_[np.ones(30), X] @ frame.to_numpy().T, path.predict(X))
    with pytest.raises(InputError, match="lacks column 'a'"):
        path.predict(pd.DataFrame(X, columns=["z", *NAMES[1:]]))


def test_a_plot_draws_the_coefficients_and_keeps_names_as_text():
    path, figure = fit_path(pd.DataFrame(X, columns=NAMES), y), Figure()
    axes = path.plot(figure.subplots())
    figure.draw_without_rendering()
    labels = [text.get_text() for text in axes.get_legend().get_texts()]
    assert sorted(labels) == sorted(NAMES)
    for label, line in zip(labels, axes.lines, strict=True):
        np.testing.assert_array_equal(line.get_ydata(), path.coefs[:, NAMES.index(label)])


def test_only_verbose_shows_progress(capsys):
    fit_path(X, y)
    assert capsys.readouterr() == ("", "")
    fit_path(X, y, verbose=True)
    assert "100%" in capsys.readouterr().err
