"""``fit_path``: certified fits for a whole range of penalties."""

import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from tightfit.core import checks, threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.certificate import Certificate, total
from tightfit.core.errors import InputError
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.core.progress import Advance, ignore, progress
from tightfit.core.stopping import StoppingRule
from tightfit.regression import grid
from tightfit.regression.prediction import check_columns, predict
from tightfit.regression.setting import Setting, check_offset, check_sample, check_setting
from tightfit.regression.solver.outer import solve
from tightfit.regression.solver.start import Start

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Path:
    """The fits for a falling sequence of alphas, in the user's units.

    Attributes
    ----------
    alphas : ndarray of shape (steps,)
    coefs : ndarray of shape (steps, columns), or (steps, targets, columns) if y is 2-D
    intercepts : ndarray of shape (steps,) or (steps, targets)
    certificates : list of Certificate
        One for each step. With several targets it is for the sum of their objectives.
    columns : ndarray
        The columns that are not zero at every step.
    values : ndarray
        ``coefs[..., columns]``, which on wide data is much smaller than ``coefs``.
    """

    alphas: FloatArray
    intercepts: FloatArray
    certificates: list[Certificate]
    columns: IndexArray
    values: FloatArray
    n_columns: int
    names: list[str] | None = field(default=None)

    @functools.cached_property
    def coefs(self) -> FloatArray:
        """The coefficients of all columns at each step."""
        return self.coef_at(slice(None))

    def coef_at(self, step: int | slice) -> FloatArray:
        """Return ``coefs[step]`` without building the other steps."""
        values = self.values[step]
        coefs = np.zeros((*values.shape[:-1], self.n_columns))
        coefs[..., self.columns] = values
        return coefs

    def predict(self, X: Any, offset: Any = None) -> FloatArray:
        """Return predictions of shape (rows, steps), or (rows, steps, targets)."""
        X = check_columns(X, self.n_columns, self.names, "The path")
        values = self.values.reshape(self.intercepts.size, len(self.columns))
        fitted = predict(X, self.columns, values).reshape(-1, *self.intercepts.shape)
        fitted += self.intercepts
        if offset is not None:
            offset = check_offset(offset, (len(fitted), self.intercepts[0].size))
            fitted += offset if fitted.ndim == 2 else offset[:, None]
        return fitted

    def to_frame(self) -> "pd.DataFrame":
        """Return ``Intercept`` and the coefficients, indexed by alpha and, if several, target."""
        import pandas as pd

        index = pd.Index(self.alphas, name="alpha")
        if self.intercepts.ndim == 2:
            targets = range(self.intercepts.shape[1])
            index = pd.MultiIndex.from_product([self.alphas, targets], names=["alpha", "target"])
        table = np.column_stack([self.intercepts.ravel(), self.coefs.reshape(len(index), -1)])
        labels = ["Intercept", *map(self.label, range(self.n_columns))]
        return pd.DataFrame(table, index=index, columns=labels)

    def plot(self, ax: "Axes | None" = None, target: int = 0) -> "Axes":
        """Draw one target's coefficients against alpha, and return the axes."""
        from tightfit.regression.plots import plot_path

        values = self.values if self.values.ndim == 2 else self.values[:, target]
        return plot_path(self.alphas, values, [self.label(j) for j in self.columns], ax)

    def label(self, column: int) -> str:
        """Return a column's name, or ``x0``, ``x1``, ... if X had none."""
        return self.names[column] if self.names else f"x{column}"

    def __repr__(self) -> str:
        proven = sum(each.status == "optimal" for each in self.certificates)
        return (
            f"Path({len(self.alphas)} alphas from {self.alphas[0]:.4g} to {self.alphas[-1]:.4g}, "
            f"{len(self.columns)} of {self.n_columns} columns used, {proven} steps optimal)"
        )


class PathSolver:
    """The problems of one data matrix, one for each target, and how far they have been solved."""

    def __init__(self, setting: Setting, data: DataMatrix, l1_ratio: float) -> None:
        self.setting, self.data, self.l1_ratio = setting, data, l1_ratio
        self.problems = setting.problems(data, l1_ratio)

    @functools.cached_property
    def starts(self) -> list[Start]:
        """Where each target's solve begins. Set it for a warm start."""
        return [grid.null_start(problem) for problem in self.problems]

    def largest_alpha(self) -> float:
        """Return the least alpha at which no penalised column is used."""
        if self.l1_ratio < grid.LEAST_L1_RATIO:
            return PathSolver(self.setting, self.data, grid.LEAST_L1_RATIO).largest_alpha()
        return max(start.alpha for start in self.starts)

    def solve(
        self, alphas: FloatArray, stop: StoppingRule, flat: bool, advance: Advance = ignore
    ) -> Path:
        """Solve every target at every alpha. ``flat`` leaves out the axis of targets."""
        data, starts = self.data, self.starts
        targets = range(len(starts))
        solutions = [solve(self.problems[t], alphas, starts[t], stop, advance) for t in targets]
        columns = functools.reduce(np.union1d, (each.columns for each in solutions))
        values = np.zeros((len(alphas), len(solutions), len(columns)))
        intercepts = np.empty(values.shape[:2])
        for target, each in enumerate(solutions):
            coefs = self.setting.to_user_units(data, each.columns, each.coefs)
            values[:, target, np.searchsorted(columns, each.columns)] = coefs
            intercepts[:, target] = data.intercepts(target, each.columns, coefs)
        steps = zip(*(each.certificates for each in solutions), strict=True)
        if flat:
            values, intercepts = values[:, 0], intercepts[:, 0]
        certificates = [total(step) for step in steps]
        return Path(alphas, intercepts, certificates, columns, values, data.n_columns, data.rows.names)


def fit_path(
    X: Any,
    y: Any,
    family: str = "gaussian",
    penalty: str = "l1",
    l1_ratio: float = 1.0,
    *,
    alphas: Any = 100,
    eps: float | None = None,
    standardize: bool = True,
    fit_intercept: bool = True,
    sample_weight: Any = None,
    penalty_factor: Any = None,
    offset: Any = None,
    bounds: Any = None,
    positive: bool = False,
    tol: float = 1e-6,
    max_iter: int | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Path:
    """Fit the lasso or the elastic net for a falling sequence of alphas.

    Each step minimises, over coefficients w and an unpenalised intercept b::

        sum_i s_i (y_i - o_i - x_i . w - b)^2 / (2 sum_i s_i)
            + alpha sum_j f_j (l1_ratio |d_j w_j| + (1 - l1_ratio) (d_j w_j)^2 / 2)

    where s is ``sample_weight``, o is ``offset``, f is ``penalty_factor``, and d_j is column j's
    weighted population standard deviation if ``standardize``, and 1 otherwise.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (rows, columns)
    y : array of shape (rows,) or (rows, targets)
        Targets are fitted separately, on the same alphas.
    family : {"gaussian"}
    penalty : {"l1", "l2"}
        ``"l1"`` mixes in a ridge term when ``l1_ratio`` is below 1. ``"l2"`` is ``l1_ratio=0``.
    l1_ratio : float from 0 to 1
    alphas : int or array
        A number of steps, even on a log scale from the least alpha that uses no penalised column;
        or the alphas themselves, which are sorted from the largest.
    eps : float, optional
        The last alpha over the first: by default 1e-4, or 1e-2 with more columns than rows.
    standardize, fit_intercept, penalty_factor, bounds, positive, tol, time_limit, n_jobs, verbose
        As for :class:`ElasticNet`.
    sample_weight : array of shape (rows,), optional
        A whole-number weight equals repeating the row.
    offset : array of shape (rows,) or (rows, targets), optional
    max_iter : int, optional
        The most certified steps for each alpha.

    Returns
    -------
    Path

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> path = fit_path(*load_diabetes(return_X_y=True))
    >>> path.coefs.shape
    (100, 10)
    >>> all(certificate.status == "optimal" for certificate in path.certificates)
    True
    """
    stop = StoppingRule(tol, max_iter, time_limit)
    checks.check_choice("family", family, ["gaussian"])
    l1_ratio = checks.check_number("l1_ratio", l1_ratio, 0, 1)
    if checks.check_choice("penalty", penalty, ["l1", "l2"]) == "l2":
        if l1_ratio not in (0, 1):
            raise InputError("penalty='l2' has no l1 term. Use penalty='l1' with this l1_ratio.")
        l1_ratio = 0.0
    alphas = grid.check_alphas(alphas)
    count = alphas if isinstance(alphas, int) else len(alphas)
    sample = check_sample(X, y, sample_weight, offset)
    rows = sample.rows
    depth = grid.check_depth(eps, rows.n_rows, rows.n_columns)
    setting = check_setting(rows, fit_intercept, standardize, penalty_factor, bounds, positive)
    work = count * rows.n_targets
    with threads.using(n_jobs), progress("Fitting the path", work, verbose) as advance:
        solver = PathSolver(setting, sample.matrix(setting, work), l1_ratio)
        if isinstance(alphas, int):
            alphas = grid.falling(solver.largest_alpha(), depth, count)
        path = solver.solve(alphas, stop, sample.flat, advance)
    stop.warn_if_stopped(path.certificates)
    return path
