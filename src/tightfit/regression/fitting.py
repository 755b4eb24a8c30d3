"""``fit_path``: certified fits for a whole range of penalties."""

from typing import Any

from tightfit.core import threads
from tightfit.core.progress import progress
from tightfit.core.stopping import StoppingRule
from tightfit.regression import grid
from tightfit.regression.form import check_form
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
    gamma: float | None = None,
    power: float | None = None,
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
    """Fit a penalised regression for a falling sequence of alphas.

    Each step minimises, over coefficients w and an unpenalised intercept b::

        sum_i s_i loss(y_i, o_i + x_i . w + b) / sum_i s_i
            + alpha sum_j f_j (l1_ratio |d_j w_j| + (1 - l1_ratio) (d_j w_j)^2 / 2)

    where s is ``sample_weight``, o is ``offset``, f is ``penalty_factor``, and d_j is column j's
    weighted population standard deviation if ``standardize``, and 1 otherwise. The loss is
    half the deviance, which for the Gaussian family is half the squared residual.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (rows, columns)
    y : array of shape (rows,) or (rows, targets)
        Gaussian targets are fitted separately, on the same alphas.
    family : {"gaussian", "binomial", "multinomial", "poisson", "gamma"}
        As for :class:`GLM`.
    penalty : {"l1", "l2", "mcp", "scad", "bridge"}
        ``"l2"`` is ``l1_ratio=0``. The last three replace the l1 term, as in
        :class:`MCPRegression`, :class:`SCADRegression` and :class:`BridgeRegression`. With classes,
        an MCP or SCAD path ends before its columns separate them.
    l1_ratio : float from 0 to 1
    gamma, power : float, optional
        The shape of MCP or SCAD, and of the bridge penalty.
    alphas : int or array
        A number of steps, even on a log scale from the least alpha that uses no penalised column;
        or the alphas themselves, which are sorted from the largest.
    eps : float, optional
        The last alpha over the first: by default 1e-4, or 1e-2 with more columns than rows. A
        ridge path begins where the fit is under 1% of the unpenalised one, and falls to 1e-7.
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
    form = check_form(family, penalty, gamma, power)
    l1_ratio = form.check_ratio(l1_ratio)
    alphas = grid.check_alphas(alphas)
    count = grid.count(alphas)
    sample = check_sample(X, y, sample_weight, offset, form)
    rows = sample.rows
    depth = grid.check_depth(eps, rows, [l1_ratio])
    shaping = fit_intercept, standardize, penalty_factor, bounds, positive
    setting = check_setting(rows, form, *shaping)
    work = count * sample.n_problems
    with threads.using(n_jobs), progress("Fitting the path", work, verbose) as advance:
        solver = PathSolver(setting, sample.matrix(setting, work), l1_ratio)
        if isinstance(alphas, int):
            alphas = grid.falling(solver.largest_alpha(), depth, count)
        path = solver.solve(alphas, stop, sample, advance)
    stop.warn_if_stopped(path.certificates)
    return path
