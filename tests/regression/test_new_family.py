"""A new loss is one file, which the estimators, the paths and the audit then all know."""

import sys

import numpy as np
import pytest
from scipy import optimize, special

from tightfit import GLM, InputError, certify, fit_path
from tightfit.core import jit
from tightfit.regression.losses import families

GEOMETRIC = '''
import math

import numpy as np
from scipy import special

from tightfit.core import checks
from tightfit.core.jit import method
from tightfit.regression.losses.family import Family, derivatives, refuse_outside


class GeometricCounts(Family):
    """Counts whose variance is their mean plus its square, with the log link."""

    @staticmethod
    def read(y, weights):
        counts = checks.check_per_row("y", y, len(weights))
        refuse_outside(counts, counts < 0, "A count cannot be negative")
        return counts[:, None], None

    @staticmethod
    def precompute(y):
        return special.xlogy(y[0], y[0]) - special.xlogy(y[0] + 1, y[0] + 1)

    @staticmethod
    def margins(y):
        return np.stack([1.0 * (y > 0), -np.ones_like(y)], axis=1)

    @staticmethod
    def variance(mean):
        return mean + mean**2


@method(derivatives, GeometricCounts)
def _derivatives(rows, predictor, residual, curvature):
    loss = 0.0
    for i in range(len(rows.weights)):
        eta, y, weight = predictor[0, i], rows.y[0, i], rows.weights[i]
        softplus = max(eta, 0.0) + math.log1p(math.exp(-abs(eta)))
        loss += weight * ((y + 1) * softplus - y * eta + rows.constants[i])
        residual[0, i] = weight * (y - (y + 1) * math.exp(eta - softplus))
        curvature[0, i] = weight * (y + 1) * math.exp(eta - 2 * softplus)
    return loss
'''


@pytest.fixture
def family(tmp_path, monkeypatch):
    """Put the file among the families for one test, and keep its kernels out of the cache."""
    (tmp_path / "geometric_counts.py").write_text(GEOMETRIC)
    monkeypatch.setattr(families, "__path__", [*families.__path__, str(tmp_path)])
    monkeypatch.setattr(jit._SourceKeyedCache, "save_overload", lambda *_: None)
    families.family_names.cache_clear()
    yield "geometric_counts"
    families.family_names.cache_clear()
    sys.modules.pop(f"{families.__name__}.geometric_counts", None)


def test_a_loss_in_one_new_file_is_fitted_and_certified(family):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 3))
    y = rng.geometric(special.expit(-1 - X[:, 0])) - 1.0

    def objective(terms, alpha):
        eta, saturated = terms[0] + X @ terms[1:], special.xlogy(y, y) - special.xlogy(y + 1, y + 1)
        loss = np.mean((y + 1) * np.logaddexp(0, eta) - y * eta + saturated)
        return loss + alpha * terms[1:] @ terms[1:] / 2

    for alpha in (0.0, 0.1):
        model = GLM(family, alpha, l1_ratio=0, standardize=False).fit(X, y)
        proof, best = model.certificate_, optimize.minimize(objective, np.zeros(4), alpha).fun
        assert proof.status == "optimal"
        assert proof.objective == pytest.approx(
            objective(np.r_[model.intercept_, model.coef_], alpha)
        )
        assert proof.bound <= best <= proof.objective + 1e-8
        assert model.predict(X) == pytest.approx(np.exp(model.intercept_ + X @ model.coef_))
    assert certify(model, X, y).status == "optimal"
    model.coef_ *= 0.9
    assert certify(model, X, y).status == "suboptimal"
    assert fit_path(X, y, family, alphas=[0.01]).certificates[0].status == "optimal"
    with pytest.raises(InputError, match="cannot be negative"):
        GLM(family).fit(X, -y)
