"""Linear discriminant analysis on a sparse precision matrix."""

import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.model_selection import check_cv

from tightfit.core import checks, threads
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.columns import check_same_columns
from tightfit.core.errors import InputError
from tightfit.core.labels import aligned, labelled
from tightfit.core.progress import progress
from tightfit.core.splits import Split, check_splits
from tightfit.core.stopping import StoppingRule
from tightfit.graphical.base import Network
from tightfit.graphical.classes import Pooled, check_classes
from tightfit.graphical.covariance import Sample
from tightfit.graphical.grid import Grid
from tightfit.graphical.penalty import check_alpha
from tightfit.graphical.search import Folds, Trial, search
from tightfit.graphical.solver.components import Solution, solve

_STEPS = 14  # Per hundredfold fall of alpha, which makes each 0.7 of the last.
# With many columns, the last sweeps of a fold take long and barely move its score.
_MANY_COLUMNS, _FOLD_TOL = 200, 1e-3


class SparseDiscriminant(ClassifierMixin, Network):
    """Gaussian classes that share a sparse precision matrix, also for more columns than rows.

    P minimises ``GraphicalLasso``'s objective::

        tr(S P) - log det P + sum_{j != k} alpha_jk u_j u_k |P_jk|

    where S is the covariance about the class means, divided by the number of rows. The probability
    of class c is proportional to ``prior_c exp(-(x - mean_c)' P (x - mean_c) / 2)``.

    Parameters not listed are those of ``GraphicalLasso``.

    Parameters
    ----------
    alpha : float, symmetric matrix or "cv"
        The penalty. ``"cv"`` takes the one with the least held-out Brier score. With more than
        200 columns, its folds stop at a relative gap of 1e-3.
    priors : sequence, optional
        The probability of each class, in sorted order. The default is its share of the rows.
    standardize : bool
        Let u be each whole column's standard deviation, and not 1.
    cv : int, splitter or iterable, optional
        The folds for ``alpha="cv"``. The default is five, stratified.

    Attributes
    ----------
    classes_, priors_, means_ : ndarray
    coef_, intercept_ : ndarray
        One row for each class. For two classes, one row: the log odds of ``classes_[1]``.
    alpha_ : float or ndarray
    cv_results_ : dict of arrays
        ``alphas`` and their ``brier_score``, if alpha was chosen.
    precision_, covariance_, certificate_, n_iter_
        Those of ``GraphicalLasso`` on S. A constant column is given a variance of 1, and gets no
        edge and no coefficient. One that is constant inside each class is given a millionth of its
        whole variance, with a warning.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> SparseDiscriminant(0.05).fit(X, y).predict(X[[0, 100, -1]]).tolist()
    [0, 1, 2]
    """

    def __init__(
        self,
        alpha: Any = 0.1,
        *,
        priors: Any = None,
        standardize: bool = True,
        penalize_diagonal: bool = False,
        cv: Any = None,
        tol: float = 1e-6,
        max_iter: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.priors = priors
        self.standardize = standardize
        self.penalize_diagonal = penalize_diagonal
        self.cv = cv
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        refill: Callable[[IndexArray], Any] | None = None,
        names: list[str] | None = None,
    ) -> Self:
        """Fit the classes.

        For ``alpha="cv"``, rows of one group share a fold, and ``refill(train)`` may return X as
        it is when prepared from a fold's training rows alone. ``names`` labels an array's columns
        in errors.
        """
        checks.refuse_partitioned("X", X)
        stop, verbose = StoppingRule(self.tol, self.max_iter, self.time_limit), bool(self.verbose)
        with threads.using(self.n_jobs):
            sample = Sample.of(X, sample_weight, names)
            classes, codes = check_classes(y, sample.weights)
            priors = _check_priors(self.priors, classes)
            pooled = Pooled.of(sample, codes, len(classes))
            walk, d = pooled.walk(self.standardize, self.penalize_diagonal), len(sample.labels)
            pooled.warn_of_separators()
            results, alpha = {}, self.alpha
            if isinstance(alpha, str):
                checks.check_choice("alpha, if it is text,", alpha, ("cv",))
                cv = check_cv(self.cv, codes, classifier=True) if groups is None else self.cv
                splits = check_splits(cv, sample.X, codes, groups, sample.weights)
                prepare = functools.partial(self._fold, sample, codes, priors, refill)
                makers = [functools.partial(prepare, split) for split in splits]
                folds = Folds(makers, sample.rows.n_values)
                found = search(Grid.of(_STEPS, walk), walk, folds, 1.0, stop, verbose)
                solution, alpha = found.solution, float(found.alphas[found.best])
                results = {"alphas": found.alphas, "brier_score": found.losses.mean(axis=1)}
            else:
                alpha = check_alpha(alpha, X, d, self.penalize_diagonal)
                with progress("Graphical lasso", d, verbose) as advance:
                    solution = solve(walk.problem(alpha), stop, advance=advance)
                stop.warn_if_stopped([solution.certificate])
        self._store(X, solution)
        coef, intercept = pooled.rule(solution.precision.to_csr(), priors)
        if len(classes) == 2:
            coef, intercept = np.diff(coef, axis=0), np.diff(intercept)
        self.classes_, self.coef_, self.intercept_ = classes, coef, intercept
        self.means_, self.priors_ = pooled.means, pooled.shares if priors is None else priors
        self.alpha_, self.cv_results_ = alpha, results
        return self

    def _fold(
        self,
        sample: Sample,
        codes: IndexArray,
        priors: FloatArray | None,
        refill: Callable[[IndexArray], Any] | None,
        split: Split,
    ) -> Trial:
        repeats, count = split.train_counts(len(codes)), int(codes.max()) + 1
        if refill is not None:
            sample = Sample.of(refill(np.flatnonzero(repeats)), sample.weights)
        pooled = Pooled.of(sample, codes, count, repeats)
        truth = codes[split.test, None] == np.arange(count)
        held, weights = sample.X[split.test], sample.weights[split.test]

        def brier_score(solution: Solution) -> float:
            coef, intercept = pooled.rule(solution.precision.to_csr(), priors)
            errors = special.softmax(held @ coef.T + intercept, axis=1) - truth
            score = np.average((errors**2).sum(axis=1), weights=weights)
            return round(float(score), 6)  # Among perfect scores, the sparsest graph wins.

        walk = pooled.walk(self.standardize, self.penalize_diagonal)
        return Trial(walk, brier_score, _FOLD_TOL if len(walk.units) > _MANY_COLUMNS else 0.0)

    def decision_function(self, X: Any) -> FloatArray:
        """Return each class's score, or for two classes the log odds of the second."""
        matrix, names = check_same_columns(self, X)
        with np.errstate(invalid="ignore"):
            scores = matrix @ self.coef_.T
        if not np.isfinite(scores).all():
            checks.check_finite("X", matrix, names)
        scores += self.intercept_
        return scores[:, 0] if len(self.coef_) == 1 else scores

    def _scores(self, X: Any) -> FloatArray:
        scores = self.decision_function(X)
        return np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores

    def predict(self, X: Any) -> AnyArray:
        """Return the most probable class."""
        places = self._scores(X).argmax(axis=1)
        return self.classes_[places]

    def predict_proba(self, X: Any) -> FloatArray:
        """Return the probability of each class."""
        return special.softmax(self._scores(X), axis=1)

    def predict_log_proba(self, X: Any) -> FloatArray:
        """Return the logarithm of ``predict_proba``, which does not underflow."""
        return special.log_softmax(self._scores(X), axis=1)


def _check_priors(priors: Any, classes: Any) -> FloatArray | None:
    if priors is None:
        return None
    if labelled(priors)[1] is not None:
        import pandas as pd

        priors = aligned("priors", priors, pd.Index(classes), "y")[0]
    values, count = checks.check_floats("priors", priors), len(classes)
    if values.shape != (count,) or not (np.isfinite(values) & (values > 0)).all():
        raise InputError(f"priors must be {count} positive numbers, one for each class.")
    return values / values.sum()
