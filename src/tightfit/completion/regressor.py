"""What the two estimators with a squared loss share."""

import math
from abc import abstractmethod
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin

from tightfit.completion import search, solver
from tightfit.completion.base import RatingsModel, check_penalty
from tightfit.completion.effects import Effects, fit_effects
from tightfit.completion.entries import Entries, dot
from tightfit.completion.factors import Factors
from tightfit.completion.problem import Answer
from tightfit.completion.ratings import HUGE, Ratings, check_ratings, check_values, normalise
from tightfit.completion.solver import Solution
from tightfit.completion.squared_method import SquaredMethod
from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.checks import check_flag, check_number, is_partitioned
from tightfit.core.cluster import lazy
from tightfit.core.errors import InputError
from tightfit.core.progress import Advance, progress
from tightfit.core.stopping import StoppingRule


class RatingsRegressor(RegressorMixin, RatingsModel):
    """Chooses the penalty if asked to, solves, and stores the answer in the user's units."""

    alpha: float | str
    fit_effects: bool
    shrinkage: Any
    tol: float
    max_iter: int | None
    time_limit: float | None
    verbose: bool

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit pairs of user and item with their ratings, or one matrix of users by items.

        Parameters
        ----------
        X : table of shape (n_ratings, 2), or matrix
            With ``y``, the pairs: ids of any type. Without, an array or frame with NaN for
            unknown cells, or a sparse matrix whose stored entries are the known ones.
        y : array of shape (n_ratings,), optional
            The ratings. A repeated pair is a repeated observation.
        """
        stop, seed = StoppingRule(self.tol, self.max_iter, self.time_limit), self._seed()
        alpha, rank = check_penalty("alpha", self.alpha), self._rank()
        centre, shrinkage = check_flag("fit_effects", self.fit_effects), self._shrinkage()
        steps = solver.STEPS + (search.STEPS if alpha is None else 0)
        with threads.using(self.n_jobs), progress("Fitting", steps, self.verbose) as advance:
            if rank is not None and is_partitioned(X):
                from tightfit.completion.partitioned import check_partitions

                ratings, mean, unit = check_partitions(X, y, centre)
            else:
                ratings = check_ratings(X, y, ordered=rank is None)
                mean, unit = normalise(ratings.entries, centre)
            effects = None
            if centre:
                given = shrinkage and ratings.turned(*shrinkage)
                effects = fit_effects(ratings.entries, given, 1e-7 if rank is None else 1e-2)
            if rank is not None and len(ratings.entries) > HUGE:
                ratings = replace(ratings, entries=ratings.entries.compacted())
            start, path = Answer(Factors.zero(ratings.entries.shape)), np.zeros((0, 3))
            if alpha is None:
                choice = self._search(ratings.entries, effects, seed, stop, advance)
                alpha, start, path = choice.alpha * unit, choice.start or start, choice.steps
                if rank is None and effects is not None and choice.start is not None:
                    start = _rough_fit(ratings.entries, choice, effects, seed, stop)
                    effects = start.effects
            # The solver's entries are at most 4, so a larger penalty changes nothing.
            scaled = alpha and min(max(alpha / unit, 1e-300), 1e15)
            solution = self._solve(ratings, effects, scaled, start.factors, seed, stop, advance)
            self._store(ratings, solution.answer.factors.scaled(unit))
        self._store_names(X, y)
        self.alpha_, self.mean_, self.shrinkage_ = alpha, mean, None
        if effects := solution.answer.effects or effects:
            users, items = ratings.turned(effects.rows * unit, effects.columns * unit)
            self.user_effects_ = ratings.users.spread(users)
            self.item_effects_ = ratings.items.spread(items)
            self.shrinkage_ = ratings.turned(*effects.shrinkage)
        self.cv_results_ = pd.DataFrame(
            {"alpha": path[:, 0] * unit, "rank": path[:, 1].astype(int), "rmse": path[:, 2] * unit}
        )
        certificate = solution.certificate.scaled(self._objective_unit(unit))
        dual = solution.dual
        if dual is not None:
            dual = ratings.in_input_order(dual) * (unit if alpha else 1)
        self.certificate_ = replace(certificate, dual=dual)
        stop.warn_if_stopped([self.certificate_])
        return self

    @lazy.lazily
    def predict(self, X: Any) -> FloatArray:
        """Return the rating of each pair. ``knows`` says which rest on the effects alone."""
        return self._score(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R^2 of the predicted ratings."""
        if is_partitioned(X):
            return lazy.r_squared(self, X, y, sample_weight)
        return super().score(X, y, sample_weight)

    @abstractmethod
    def _rank(self) -> int | None:
        """Return the limit on the rank. With a limit, the effects are fitted with the factors."""

    @abstractmethod
    def _objective_unit(self, unit: float) -> float:
        """Return the documented objective's multiple of the solver's."""

    def _shrinkage(self) -> tuple[float, float] | None:
        if isinstance(self.shrinkage, str) and self.shrinkage == "auto":
            return None
        pair = [self.shrinkage] * 2 if isinstance(self.shrinkage, Real) else self.shrinkage
        if not (isinstance(pair, list | tuple | np.ndarray) and len(pair) == 2):
            raise InputError(
                f"shrinkage must be 'auto', a number, or one for users and one for items, "
                f"not {self.shrinkage!r}."
            )
        users, items = (check_number("shrinkage", each, 1e-6, 1e12) for each in pair)
        return users, items

    def _search(
        self,
        entries: Entries,
        effects: Effects | None,
        seed: int,
        stop: StoppingRule,
        advance: Advance,
    ) -> search.Choice:
        folds, rank = [], self._rank()
        for train, held in search.split(entries, seed):
            own = effects and fit_effects(train, effects.shrinkage, 1e-3)
            train = train.in_precision(np.float32)  # The engine shares this.
            method = SquaredMethod(train, 1e15, Answer(Factors.zero(train.shape), own), rank, seed)
            folds.append(search.Fold(method, held))
        return search.choose(folds, _rmse, 0.0, stop, advance)

    def _solve(
        self,
        ratings: Ratings,
        effects: Effects | None,
        alpha: float,
        start: Factors,
        seed: int,
        stop: StoppingRule,
        advance: Advance,
    ) -> Solution:
        if effects is not None and self._rank() is None:
            effects.take_from(ratings.entries)
            effects = None
        method = SquaredMethod(ratings.entries, alpha, Answer(start, effects), self._rank(), seed)
        return solver.solve(method, stop, advance)

    def _check_new(self, ratings: AnyArray, items: list[Any]) -> FloatArray:
        return check_values(ratings, lambda e: f"item {items[e]!r}")

    def _fold_in(self, items: IndexArray, ratings: FloatArray) -> tuple[float, FloatArray]:
        left = ratings - self.mean_ - self.item_effects_[items]
        Q, weights, effect = self.item_factors_[items], [self.alpha_] * self.rank_, 0.0
        joint = self.shrinkage_ is not None and bool(self._rank() or len(self.cv_results_))
        if self.shrinkage_ is not None and joint:
            Q, weights = np.column_stack([Q, np.ones(len(Q))]), [*weights, self.shrinkage_[0]]
        elif self.shrinkage_ is not None:
            effect = left.sum() / (len(left) + self.shrinkage_[0])
        design = np.vstack([Q, np.diag(np.sqrt(weights))])
        target = np.append(left - effect, np.zeros(len(weights)))
        solved = np.linalg.lstsq(design, target)[0]
        return (solved[-1], solved[:-1]) if joint else (effect, solved)


def _rough_fit(
    entries: Entries, choice: search.Choice, effects: Effects, seed: int, stop: StoppingRule
) -> Answer:
    """Refit the effects beside X. Alone, they absorb some of what X would explain better."""
    assert choice.start is not None
    method = SquaredMethod(entries, choice.alpha, Answer(choice.start.factors, effects), None, seed)
    solver.come_near(method, stop)
    return method.answer()


def _rmse(folds: list[tuple[Entries, AnyArray]]) -> float:
    errors = [held.minus(predictions).values for held, predictions in folds]
    return math.sqrt(sum(dot(each, each) for each in errors) / sum(len(held) for held, _ in folds))
