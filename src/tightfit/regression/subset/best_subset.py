"""``BestSubset``: least squares on the proven best few columns."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tightfit.core import checks, threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.certificate import Certificate
from tightfit.core.columns import check_same_columns, remember_columns
from tightfit.core.errors import InputError
from tightfit.core.prediction import product
from tightfit.core.progress import progress
from tightfit.core.splits import check_splits
from tightfit.core.stopping import StoppingRule
from tightfit.regression.subset import sizes
from tightfit.regression.subset.plots import plot_sizes
from tightfit.regression.subset.problem import Problem
from tightfit.regression.subset.sample import MOST_ADDED, Sample, check_sample
from tightfit.regression.subset.solver import Solver

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Subset:
    """The best model of one size: its columns in rising order, their coefficients, its proof."""

    columns: IndexArray
    coef: FloatArray
    intercept: float
    certificate: Certificate


class BestSubset(RegressorMixin, BaseEstimator):
    """Least squares on the best k columns, proven by branch and bound.

    Minimises, over an intercept b and coefficients w of which at most k are not zero::

        sum_i s_i (y_i - x_i . w - b)^2 / (2 sum_i s_i)

    where s is ``sample_weight``. Where the proof is out of reach, the status is ``"bounded"``.

    Parameters
    ----------
    k : int, "bic" or "cv"
        The most columns, those in ``keep`` included, or the way to choose that number.
    keep : column numbers, column names or a mask, optional
        Columns that are in every subset.
    max_k : int, optional
        The largest size that ``"bic"`` and ``"cv"`` consider. By default they add up to 30
        columns, and more while the best size is near that end.
    cv : int, splitter or iterable of splits
        The folds for ``k="cv"``, as in scikit-learn.
    rule : "min" or "1se"
        For ``k="cv"``: the size of least error, or the smallest within one standard error of it.
    all_sizes : bool
        Use the whole ``time_limit`` to prove the other sizes too. By default they get about a
        second more than the size that is returned took.
    fit_intercept : bool
    restarts : int, optional
        How often the search by swaps is shaken up. By default, where no proof can follow, it only
        gets time in proportion to the size of X. 10 or more can find better subsets of wide data.
    tol : float
        The relative gap at which a subset counts as optimal.
    max_iter : int, optional
        The most rounds of branching.
    time_limit : float or None
        Seconds after which the search returns its best, with a bound and without a warning.
    n_jobs : int, optional
        Threads to use. None means all the cores that the process may use.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    coef_ : ndarray of shape (columns,)
    intercept_ : float
    support_ : mask of shape (columns,)
    k_ : int
        The size, as given or chosen. Fewer columns are used if no other adds anything.
    certificate_ : Certificate
    subsets_ : dict from a size to its Subset
        Each has ``columns``, ``coef``, ``intercept`` and ``certificate``.
    selection_ : dict of arrays
        The evidence for the choice of size, with an entry for each ``size``.
    n_iter_ : int

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> model = BestSubset(6).fit(*load_diabetes(return_X_y=True))
    >>> print(model.support_.nonzero()[0], model.certificate_.status)
    [1 2 3 4 5 8] optimal
    """

    def __init__(
        self,
        k: int | str = "bic",
        *,
        keep: Any = None,
        max_k: int | None = None,
        cv: Any = 5,
        rule: str = "min",
        all_sizes: bool = False,
        fit_intercept: bool = True,
        restarts: int | None = None,
        tol: float = 1e-6,
        max_iter: int | None = None,
        time_limit: float | None = 60,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.k = k
        self.keep = keep
        self.max_k = max_k
        self.cv = cv
        self.rule = rule
        self.all_sizes = all_sizes
        self.fit_intercept = fit_intercept
        self.restarts = restarts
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
        *,
        groups: Any = None,
        refill: Callable[[IndexArray], Any] | None = None,
    ) -> Self:
        """Fit to X, an array, sparse matrix or frame, and one target y.

        For ``k="cv"``, rows of one of the ``groups`` share a fold, and ``refill`` takes a fold's
        training rows and returns X with its missing cells filled from those alone.
        """
        start, stop = time.perf_counter(), StoppingRule(self.tol, self.max_iter, self.time_limit)
        restarts = self.restarts
        if restarts is not None:
            checks.check_integer("restarts", restarts, 0)
        all_sizes = checks.check_flag("all_sizes", self.all_sizes)
        sample = check_sample(X, y, sample_weight, self.keep, self.fit_intercept)
        sample.refill = refill
        with threads.using(self.n_jobs):
            solver = Solver(Problem(sample, stop.tol), stop, restarts, all_sizes)
            choice = self._solve(solver, sample, groups)
        kept, seconds = len(sample.keep), time.perf_counter() - start
        remember_columns(self, X, sample.X)
        self.subsets_ = dict(enumerate(_subsets(solver, seconds), kept))
        self.k_ = kept + min(choice.added, solver.most)
        self.selection_ = {}
        if choice.results:
            tried = len(next(iter(choice.results.values())))
            self.selection_ = {"size": np.arange(kept, kept + tried), **choice.results}
        best = self.subsets_[self.k_]
        self.coef_, self.support_ = np.zeros(sample.X.shape[1]), np.zeros(sample.X.shape[1], bool)
        self.coef_[best.columns], self.support_[best.columns] = best.coef, True
        self.intercept_, self.certificate_ = best.intercept, best.certificate
        self.n_iter_ = best.certificate.iterations
        stop.warn_if_stopped([best.certificate])
        return self

    def _solve(self, solver: Solver, sample: Sample, groups: Any) -> sizes.Choice:
        rule = checks.check_choice("rule", self.rule, ("min", "1se"))
        most = None if self.max_k is None else _check_size("max_k", self.max_k, sample)
        if not (isinstance(self.k, str) and self.k in ("bic", "cv")):
            choice = sizes.Choice(_check_size("k", self.k, sample), {})
        elif self.k == "bic":
            return sizes.by_bic(solver, sample, most, self.verbose)
        else:
            splits = check_splits(self.cv, sample.X, sample.y, groups, sample.weights)
            choice = sizes.by_cross_validation(solver, sample, most, self.verbose, splits, rule)
        solver.guess(choice.added)
        with progress("Proving", solver.most, self.verbose) as advance:
            solver.prove_up_to(solver.most, advance)
        return choice

    def predict(self, X: Any) -> FloatArray:
        """Return ``X @ coef_ + intercept_``."""
        matrix, names = check_same_columns(self, X)
        return product(matrix, self.coef_, names) + self.intercept_

    def to_frame(self) -> "pd.DataFrame":
        """Tabulate each size: its objective, bound, status and columns, and ``selection_``."""
        import pandas as pd

        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", np.arange(self.n_features_in_))
        rows = {
            size: {
                "objective": each.certificate.objective,
                "bound": each.certificate.bound,
                "status": str(each.certificate.status),
                "columns": names[each.columns].tolist(),
            }
            for size, each in self.subsets_.items()
        }
        frame = pd.DataFrame.from_dict(rows, orient="index").rename_axis("size")
        if not self.selection_:
            return frame
        return frame.join(pd.DataFrame(self.selection_).set_index("size"), how="outer")

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the objective and the bound of each size."""
        check_is_fitted(self)
        proofs = {size: each.certificate for size, each in self.subsets_.items()}
        return plot_sizes(proofs, self.k_, ax)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "subsets_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _check_size(name: str, size: Any, sample: Sample) -> int:
    """Return how many columns a size adds to those that are kept."""
    if isinstance(size, bool) or not isinstance(size, Integral) or int(size) < 0:
        others = ", 'bic' or 'cv'" if name == "k" else ""
        raise InputError(f"{name} must be a whole number of at least 0{others}, not {size!r}.")
    added = int(size) - len(sample.keep)
    if added < 0:
        raise InputError(
            f"{name}={size} is less than the {len(sample.keep)} columns to keep, which it counts."
        )
    if min(added, sample.X.shape[1] - len(sample.keep), sample.n_rows) > MOST_ADDED:
        raise InputError(
            f"{name}={size} is too large: at most {MOST_ADDED} columns can be selected. "
            "Use the lasso or MCP for more."
        )
    return added


def _subsets(solver: Solver, seconds: float) -> Iterator[Subset]:
    """Put each size's fit in the user's units. A kept column that is dependent gets a zero."""
    problem, table = solver.problem, solver.fits.columns
    coefs, intercepts = problem.in_user_units(solver.fits)
    counts, has_dependent = (
        np.add.reduce(table >= 0, 1).tolist(),
        len(problem.kept) < len(problem.keep),
    )
    for added, intercept in enumerate(intercepts.tolist()):
        columns, coef = table[added, : counts[added]], coefs[added, : counts[added]]
        if has_dependent:
            every = np.union1d(columns, problem.keep)
            coef, known = np.zeros(len(every)), coef
            coef[every.searchsorted(columns)], columns = known, every
        yield Subset(columns, coef, intercept, solver.certificate(added, seconds))
