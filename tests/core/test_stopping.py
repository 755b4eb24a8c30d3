"""Time limits hold across compiling and across processes."""

import pickle

import numpy as np
import pytest

from tightfit import InputError, LassoCV, LinearRegression
from tightfit.core import compiling, jit
from tightfit.core.stopping import StoppingRule


def test_compiling_postpones_the_deadline():
    stop = StoppingRule(time_limit=100)
    deadline, before = stop.deadline, compiling.seconds()
    jit.subroutine(lambda x: x + 1).compile("(float64,)")
    assert compiling.seconds() > before
    assert stop.deadline - deadline == pytest.approx(compiling.seconds() - before, abs=1e-6)


@pytest.mark.parametrize(("time_limit", "late"), [(None, False), (0, True), (1e6, False)])
def test_a_pickled_rule_keeps_its_limits(time_limit, late):
    stop = pickle.loads(pickle.dumps(StoppingRule(1e-3, 7, time_limit)))
    assert (stop.tol, stop.max_iter, stop.out_of_time()) == (1e-3, 7, late)


def test_one_iteration_states_the_objective_of_an_exact_fit():
    X = np.random.default_rng(0).standard_normal((49, 2))
    model = LinearRegression(max_iter=1).fit(X, X @ [1.0, 2.0])
    assert model.certificate_.status == "optimal"
    assert 0 <= model.certificate_.objective < 1e-28


def test_too_few_rows_for_the_folds_are_named():
    with pytest.raises(InputError, match="cannot split the 3 rows"):
        LassoCV().fit(np.eye(3), [1.0, 2.0, 4.0])
