"""The smallest ellipsoid around points."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

from tightfit import (
    ConvergenceWarning,
    InputError,
    UnboundedError,
    enclosing_ellipsoid,
    optimal_design,
)

POINTS = np.random.default_rng(0).standard_normal((120, 3)) + 1


@pytest.mark.parametrize("centered", [True, False])
def test_the_volume_matches_cvxpy(centered):
    A, b = cp.Variable((3, 3), PSD=True), np.zeros((1, 3)) if centered else cp.Variable((1, 3))
    inside = cp.norm(POINTS @ A + np.ones((len(POINTS), 1)) @ b, axis=1) <= 1
    best = cp.Problem(cp.Minimize(-2 * cp.log_det(A)), [inside]).solve(cp.CLARABEL)
    ellipsoid = enclosing_ellipsoid(POINTS, centered)
    assert ellipsoid.certificate.status == "optimal"
    assert ellipsoid.certificate.objective == pytest.approx(best, abs=1e-5)
    assert ellipsoid.volume == pytest.approx(4 / 3 * np.pi * np.exp(best / 2), 1e-5)
    assert ellipsoid.contains(POINTS).all()


def test_the_centred_ellipsoid_is_the_d_designs_dual():
    design = optimal_design(POINTS)
    assert enclosing_ellipsoid(POINTS, True).matrix == pytest.approx(design.covariance / 3, 1e-6)


def test_units_and_offsets_do_not_matter():
    scale, shift = np.array([1e-9, 1, 1e6]), np.array([0, 1.7e9, -1e9])
    base, moved = enclosing_ellipsoid(POINTS), enclosing_ellipsoid(POINTS * scale + shift)
    assert moved.certificate.status == "optimal"
    assert moved.volume == pytest.approx(base.volume * 1e-3, 1e-5)
    assert moved.contains(POINTS * scale + shift).all()


def test_an_interval_is_the_ellipsoid_of_a_line():
    ellipsoid = enclosing_ellipsoid([[1], [2], [7]])
    assert (ellipsoid.center[0], ellipsoid.volume) == pytest.approx((4, 6))


def test_an_early_end_still_holds_every_point():
    points = np.random.default_rng(0).standard_normal((50_000, 4))
    with pytest.warns(ConvergenceWarning):
        early = enclosing_ellipsoid(points, max_iter=1)
    assert early.contains(points).all()
    assert early.certificate.bound <= enclosing_ellipsoid(points).certificate.objective


def test_flat_points_name_their_plane():
    x, y = POINTS.T[:2]
    with pytest.raises(UnboundedError, match="along a, c,"):
        enclosing_ellipsoid(pd.DataFrame({"a": x, "b": y, "c": 2 * x + 1}))
    with pytest.raises(UnboundedError, match="along b,"):
        enclosing_ellipsoid(pd.DataFrame({"a": x, "b": 5.0}))


def test_labelled_points_are_matched_to_the_coordinates_by_name():
    points = pd.DataFrame({"long": [-9.0, 9, 0, 0], "short": [0.0, 0, -1, 1]})
    ellipsoid = enclosing_ellipsoid(points)
    assert ellipsoid.contains(points[["short", "long"]].assign(note="text")).all()
    assert ellipsoid.contains({"short": 0, "long": 8})
    assert not ellipsoid.contains(pd.Series({"short": 8, "long": 0}))
    assert ellipsoid.contains(pd.DataFrame([[8, 0], [0, 8]])).tolist() == [True, False]
    with pytest.raises(InputError, match="lacks 'short'"):
        ellipsoid.contains(points.rename(columns={"short": "wide"}))
