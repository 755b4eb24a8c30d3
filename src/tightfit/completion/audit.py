"""Score a fitted model of ratings afresh against its own problem."""

import math
import time
from dataclasses import replace
from typing import Any

from tightfit.completion.effects import Effects
from tightfit.completion.entries import Entries
from tightfit.completion.exact_method import ExactMethod
from tightfit.completion.factors import Factors
from tightfit.completion.hinge_method import HingeMethod
from tightfit.completion.ids import in_order, locate
from tightfit.completion.matrix_completion import MatrixCompletion
from tightfit.completion.matrix_factorization import MatrixFactorization
from tightfit.completion.max_margin_factorization import MaxMarginFactorization, signs
from tightfit.completion.method import Method
from tightfit.completion.problem import Answer
from tightfit.completion.ratings import Ratings, check_ratings, first_of_repeats, normalise
from tightfit.completion.solver import solve
from tightfit.completion.squared_method import SquaredMethod
from tightfit.core import checks, threads
from tightfit.core.arrays import FloatArray
from tightfit.core.certificate import Certificate, Status
from tightfit.core.errors import InputError
from tightfit.core.stopping import StoppingRule

MODELS = (MatrixCompletion, MatrixFactorization, MaxMarginFactorization)


def certify(
    model: Any, X: Any, y: Any, sample_weight: Any, offset: Any, tol: float | None
) -> Certificate:
    """Audit a model on pairs and ratings, or on a matrix if ``y`` is None.

    The bound comes from solving on. A factorization is ``"local"`` if that gains next to nothing.
    """
    if sample_weight is not None or offset is not None:
        raise InputError(f"{type(model).__name__} takes neither sample_weight nor offset.")
    X = in_order(X, getattr(model, "pair_names_", None))
    began, tol = (
        time.perf_counter(),
        checks.check_number("tol", model.tol if tol is None else tol, 0),
    )
    with threads.using(model.n_jobs):
        if isinstance(model, MaxMarginFactorization):
            method, objective, unit = _hinge(model, X, y)
        else:
            method, objective, unit = _squared(model, X, y)
        limited = isinstance(model, MatrixFactorization)
        # Where a fit is local, the last sweeps gained up to tol each. One more round shows it.
        gain = _first_gain(method, objective) if limited else math.inf
        best = solve(method, StoppingRule(tol / 10)).certificate
    size = max(objective, best.size) if math.isfinite(objective) else best.size
    seconds = time.perf_counter() - began
    found = StoppingRule(tol).assess(objective, min(best.bound, objective), size, 0, seconds)
    if found.status is not Status.OPTIMAL:
        status = Status.LOCAL if gain <= 3 * tol else Status.SUBOPTIMAL
        found = replace(found, status=status, stationarity=gain if limited else None)
    return replace(found.scaled(unit), iterations=best.iterations)


def _first_gain(method: Method, objective: float) -> float:
    """Return the share of the objective that balancing the factors and one plain sweep gain.

    A sweep cannot leave the saddle where factors are zero, so a rank step first puts them to use.
    """
    assert isinstance(method, SquaredMethod)
    method.sharpen()
    if method.engine.rank < method.most_rank:
        method.probe(method.engine.residual())
        method.change_rank(method.problem.alpha, 0.0)

    def gain_per_sweep(count: int) -> float:
        for _ in range(count):
            method.engine.sweep(method.problem.alpha, 1.0, 2)
        after = method.problem.score(method.answer())[0]
        return (objective - after) / max(method.size(objective), 1e-300) / count

    gain = gain_per_sweep(1)
    if method.engine.wake(method.probes.random):
        gain = max(gain, gain_per_sweep(5))
    method.engine.balance()
    return gain


def _arrays(model: Any, ratings: Ratings, name: str) -> tuple[FloatArray, FloatArray]:
    """Return the model's factors or effects for the rows and the columns, with zeros if unknown."""
    both = []
    for side, axis in (("user", ratings.users), ("item", ratings.items)):
        values = checks.check_floats(f"{side}_{name}_", getattr(model, f"{side}_{name}_"))
        checks.check_finite(f"{side}_{name}_", values)
        places = locate(getattr(model, f"{side}s_"), axis.ids[axis.rated])
        both.append(values[places])
        both[-1][places < 0] = 0
    return ratings.turned(both[0], both[1])


def _hinge(model: Any, X: Any, y: Any) -> tuple[Method, float, float]:
    ratings = check_ratings(X, y, convert=lambda labels: signs(labels, model.classes_))
    factors = Factors(*_arrays(model, ratings, "factors")).balanced()
    method = HingeMethod(ratings.entries, model.C_, factors, 0)
    return method, method.problem.objective(factors), 1.0


def _squared(model: Any, X: Any, y: Any) -> tuple[Method, float, float]:
    """Return a method that starts from the model, the model's objective, and that one's unit."""
    ratings, limited = check_ratings(X, y), isinstance(model, MatrixFactorization)
    entries: Entries = ratings.entries
    entries.values[:] -= model.mean_
    unit = normalise(entries, centre=False)[1]
    factors = Factors(*_arrays(model, ratings, "factors")).scaled(1 / unit)
    rows, columns = (each / unit for each in _arrays(model, ratings, "effects"))
    effects = Effects(rows, columns, ratings.turned(*(model.shrinkage_ or (1.0, 1.0))))
    if not (limited or model.alpha_):
        entries = entries.select(first_of_repeats(ratings))
    joint = effects if limited and model.shrinkage_ else None
    if joint is None:
        effects.take_from(entries)
    balanced = factors.balanced()
    if not (limited or model.alpha_):
        exact = ExactMethod(entries, balanced, 0)
        return exact, exact.problem.objective(balanced), unit
    rank, alpha = model.rank_ if limited else None, min(model.alpha_ / unit, 1e15)
    method = SquaredMethod(entries, alpha, Answer(balanced, joint), rank, 0)
    objective = method.problem.score(Answer(factors if limited else balanced, joint))[0]
    return method, objective, unit**2 * (2 if limited else 1)
