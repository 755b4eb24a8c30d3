"""``RidgeCV``: ridge with the alpha of least leave-one-out or held-out error."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from tightfit.core import checks, threads
from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InputError
from tightfit.regression import grid
from tightfit.regression.base import Regressor
from tightfit.regression.cross_validated import CrossValidated
from tightfit.regression.folds import Refill
from tightfit.regression.form import Form
from tightfit.regression.least_squares.leave_one_out import LeaveOneOut
from tightfit.regression.least_squares.ridge import RIDGE, Ridge, for_each_target
from tightfit.regression.path_solver import PathSolver
from tightfit.regression.sample import Sample
from tightfit.regression.scoring import by_scorer, score_predictions
from tightfit.regression.search import Scorer, Search, warn_at_edge


@dataclass(repr=False, eq=False, kw_only=True)
class RidgeCV(Regressor, CrossValidated):
    """:class:`Ridge` with the alpha that predicts best, by exact leave-one-out or in folds.

    Parameters
    ----------
    alphas : int or array
        By default, that many from 1,000 times the largest squared singular value of X to 1e-4 of
        the smallest, which leaves nothing to find beyond either end. Given alphas are used as they
        are, and a best one at their edge gives a warning.
    cv : int, splitter or iterable of (train, test), optional
        None leaves out one row at a time, with its whole weight, from one decomposition. The
        scales behind ``standardize`` then come from all rows. Folds each have their own.
    scoring : str or callable, optional
        As in scikit-learn, the default is the squared error when leaving one out, and R^2 in folds.
    eps : float, optional
        In folds, the default grid's last alpha over its first.
    rule : {"min", "1se"}
    alpha_per_target, store_cv_results : bool
        As in scikit-learn, for leave-one-out. The latter makes ``cv_results_`` the rows' squared
        errors, or with ``scoring`` their predictions, in the order of ``alphas_``.
    fit_intercept, standardize, penalty_factor, bounds, positive, tol, max_iter, time_limit, n_jobs,
    verbose
        As for :class:`ElasticNet`.
    gcv_mode
        Accepted as in scikit-learn, without effect.

    Attributes
    ----------
    best_score_ : float
        The score at ``alpha_min_``: by default minus the leave-one-out mean squared error.
    alpha_, alpha_min_, alpha_1se_, alpha_at_edge_, alphas_, path_, cv_results_
        As for :class:`ElasticNetCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> model = RidgeCV().fit(*load_diabetes(return_X_y=True))
    >>> print(round(model.alpha_, 3), round(-model.best_score_, 1))
    0.004 2999.8
    """

    alphas: Any = field(default=100, kw_only=False)
    l1_ratio: Any = field(default=0.0, init=False)
    scoring: Any = None
    gcv_mode: Any = None
    store_cv_results: bool = False
    alpha_per_target: bool = False

    def _form(self) -> Form:
        return RIDGE

    def _stated(self) -> Ridge:
        names = ("fit_intercept", "standardize", "penalty_factor", "bounds", "positive", "tol")
        return Ridge(self.alpha_, **{name: getattr(self, name) for name in names})

    def _scorer(self, X: Any, sample: Sample) -> Scorer:
        return by_scorer(self.scoring or "r2", sample, Ridge)

    def _report(self, search: Search) -> None:
        self.alphas_, self.cv_results_ = search.alphas[0], search.results("mean_score", -1)
        self.best_score_: Any = float(-search.errors[search.best()].mean())
        warn_at_edge("alpha", self.alpha_min_, search.edge(), stacklevel=5)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, groups: Any, refill: Refill | None
    ) -> Self:
        own = checks.check_flag("alpha_per_target", self.alpha_per_target)
        keep = checks.check_flag("store_cv_results", self.store_cv_results)
        if refill is not None:
            raise InputError("RidgeCV takes no refill. Use GLMCV(penalty='l2').")
        if self.cv is not None or groups is not None:
            if own or keep:
                raise InputError(
                    "alpha_per_target and store_cv_results need cv=None, and no groups."
                )
            return super()._fit(X, y, sample_weight, offset, groups, None)
        if checks.is_partitioned(X) and (keep or self.scoring is not None):
            raise InputError(
                "On partitions, leaving one out takes no scoring or store_cv_results, since they "
                "need every row's prediction. Cross-validate in folds, such as cv=5."
            )
        stop, rule = self._stopping_rule(), checks.check_choice("rule", self.rule, ["min", "1se"])
        sample, setting = self._state(X, y, sample_weight, None)
        wanted, own = grid.check_alphas(self.alphas), own and sample.rows.n_targets > 1
        with threads.using(self.n_jobs):
            solver = PathSolver(setting, sample.matrix(setting, 100), 0.0)
            left_out = LeaveOneOut(solver)
            alphas = left_out.grid(wanted) if isinstance(wanted, int) else wanted
            errors, margins = self._errors(left_out, alphas, sample, own)
            best = errors.argmin(axis=0)
            simplest = (errors <= (errors + margins)[best, range(len(best))]).argmax(axis=0)
            chosen = alphas[best if rule == "min" else simplest]
            path = final = solver.solve(alphas, stop, sample)
            if own:
                separate = PathSolver(for_each_target(setting, chosen, sample), solver.data, 0.0)
                final = separate.solve(np.ones(1), stop, sample)
            rows = self._by_row(left_out, alphas, sample) if keep else None

        self._store(X, sample, final, 0 if own else int(np.argmax(alphas == chosen[0])))
        results = chosen, alphas[best], alphas[simplest], -errors.min(axis=0)
        self.alpha_, self.alpha_min_, self.alpha_1se_, self.best_score_ = (
            each if own else float(each[0]) for each in results
        )
        self.path_, self.alphas_, self.l1_ratio_ = path, alphas, 0.0
        self.alpha_at_edge_ = bool(np.isin(best, (0, len(alphas) - 1)).any())
        name, sign = ("mean_mse", 1) if self.scoring is None else ("mean_score", -1)
        self.cv_results_ = (
            rows
            if keep
            else {
                "l1_ratio": np.zeros(len(alphas)),
                "alpha": alphas,
                name: sign * errors.mean(axis=1),
                "standard_error": margins.mean(axis=1),
            }
        )
        if self.alpha_at_edge_ and not isinstance(wanted, int) and len(alphas) > 1:
            edge, step = ("largest", 0) if best.min() == 0 else ("smallest", -1)
            warn_at_edge("alpha", alphas[step], edge if alphas[step] else None, stacklevel=3)
        stop.warn_if_stopped([self.certificate_], stacklevel=4)
        return self

    def _errors(
        self, left_out: LeaveOneOut, alphas: FloatArray, sample: Sample, own: bool
    ) -> tuple[FloatArray, FloatArray]:
        """Return errors and their standard errors, as alphas x the choices to be made."""
        if self.scoring is None:
            errors, margins = left_out.errors(alphas)
            return (errors[:, :-1], margins[:, :-1]) if own else (errors[:, -1:], margins[:, -1:])
        whole = sample.rows.whole
        y, weights = whole.targets[whole.kept], whole.weights[whole.kept]
        fitted = y[:, :, None] - left_out.residuals(alphas)
        parts: list[Any] = list(range(y.shape[1])) if own or sample.flat else [slice(None)]
        errors = np.array(
            [
                [-score_predictions(self.scoring, y[:, t], fitted[:, t, a], weights) for t in parts]
                for a in range(len(alphas))
            ]
        )
        return errors, np.zeros_like(errors)

    def _by_row(self, left_out: LeaveOneOut, alphas: FloatArray, sample: Sample) -> FloatArray:
        whole, residuals = sample.rows.whole, left_out.residuals(alphas)
        out = np.full((*whole.targets.shape, len(alphas)), np.nan)
        if self.scoring is None:
            out[whole.kept] = sample.weights[whole.kept, None, None] * residuals**2
        else:
            out[whole.kept] = whole.targets[whole.kept, :, None] - residuals
        return out[:, 0] if sample.flat else out
