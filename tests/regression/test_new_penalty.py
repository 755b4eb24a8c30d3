"""A penalty is one new file."""

import numpy as np
import pytest

from reference import simulate
from tightfit import fit_path
from tightfit.regression import penalties

CAPPED = '''
"""The lasso up to a size of gamma times its slope, and flat beyond."""
import math
import numpy as np
from tightfit.core.jit import method
from tightfit.regression.penalties.base import kink, proximal, value
from tightfit.regression.penalties.curved import Curved, best_of, stationary

class Capped(Curved):
    __slots__ = ()
    default, least = 2.0, 0.5

    def thresholds(self):
        return self.l1 * np.sqrt(np.minimum(2 * self.shape * self.reach, 1.0))

@method(value, Capped)
def _value(penalty, j, alpha, w):
    slope = alpha * penalty.l1[j]
    capped = min(abs(w), slope * penalty.shape[j] * penalty.reach[j])
    return slope * capped + alpha * penalty.l2[j] * w * w / 2

@method(kink, Capped)
def _kink(penalty, j, alpha, w):
    return penalty.l1[j] * (abs(w) < alpha * penalty.l1[j] * penalty.shape[j] * penalty.reach[j])

@method(proximal, Capped)
def _proximal(penalty, j, alpha, z, h):
    slope, curvature = alpha * penalty.l1[j], h + alpha * penalty.l2[j]
    cap = slope * penalty.shape[j] * penalty.reach[j]
    below = stationary(abs(z) - slope, curvature, 0.0, cap)
    return best_of(penalty, j, alpha, z, h, (below, stationary(abs(z), curvature, cap, math.inf)))
'''


def test_a_file_in_the_folder_is_a_penalty_that_users_can_name(tmp_path, monkeypatch):
    (tmp_path / "capped.py").write_text(CAPPED)
    known = penalties.CURVED
    monkeypatch.setattr(penalties, "CURVED", known)
    monkeypatch.setattr(penalties, "__path__", [*penalties.__path__, str(tmp_path)])
    penalties.__spec__.loader.exec_module(penalties)  # As at the next start.
    monkeypatch.setitem(known, "capped", penalties.CURVED["capped"])

    X, y = simulate(80, 6)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    path = fit_path(X, y, penalty="capped", alphas=[alpha := 0.2])

    def objective(coef):
        return np.var(y - X @ coef) / 2 + alpha * np.minimum(np.abs(coef), 2 * alpha).sum()

    proof, coef = path.certificates[0], path.coefs[0]
    assert (proof.status, proof.objective) == ("local", pytest.approx(objective(coef)))
    moves = np.linspace(-3, 3, 61)[:, None, None] * np.eye(6)
    assert min(map(objective, (coef + moves).reshape(-1, 6))) >= proof.objective * (1 - 1e-6)
