"""``fit_path``: certified fits for a whole range of penalties."""

from typing import Any

from tightfit.core import checks, threads
from tightfit.core.errors import InputError
from tightfit.core.progress import progress
from tightfit.core.stopping import StoppingRule
from tightfit.regression import grid
from tightfit.regression.path import Path
from tightfit.regression.path_solver import PathSolver
from tightfit.regression.sample import check_sample
from tightfit.regression.setting import check_setting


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
    count = grid.count(alphas)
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
