"""The graphical lasso for a given penalty."""

from typing import Any, Self

from tightfit.core import checks, threads
from tightfit.core.progress import progress
from tightfit.core.stopping import StoppingRule
from tightfit.graphical.base import GaussianNetwork
from tightfit.graphical.covariance import covariance_of
from tightfit.graphical.penalty import check_alpha
from tightfit.graphical.solver.components import solve
from tightfit.graphical.walk import Walk


class GraphicalLasso(GaussianNetwork):
    """A sparse inverse covariance, whose zeros mark pairs that are independent given the rest.

    Minimises, over symmetric positive definite matrices P::

        tr(S P) - log det P + sum_{j != k} alpha_jk u_j u_k |P_jk|

    where S is the covariance, which divides by the number of rows, and u is 1, or with
    ``standardize`` the standard deviation. ``tol`` bounds the gap divided by the number of columns.

    Parameters
    ----------
    alpha : float or symmetric matrix
        The penalty, or one for each pair. In a matrix, 0 frees a pair and ``inf`` forbids its edge.
        A frame is matched to the columns of X by name.
    covariance : "precomputed", optional
        Take X for the covariance matrix itself.
    penalize_diagonal : bool
        Let the sum include ``j == k``.
    standardize : bool
        Penalise as if every column had unit variance. Results stay in the units of X.
    assume_centered : bool
        Take the means for zero.
    tol : float
        The relative gap that counts as optimal.
    max_iter : int, optional
        The most sweeps over the columns.
    time_limit : float, optional
        The most seconds.
    n_jobs : int, optional
        The number of threads. The default is one for each core.
    verbose : bool
        Show a progress bar.
    mode, enet_tol, eps
        They tune scikit-learn's algorithm, and have no effect here.

    Attributes
    ----------
    precision_ : ndarray
        P, which is exactly symmetric and positive definite, with exact zeros.
    covariance_ : ndarray
        The dual point W, which proves the bound ``log det W + d``. It tends to P's inverse.
    location_ : ndarray
        The means.
    certificate_ : Certificate
    n_iter_ : int

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> model = GraphicalLasso(0.1, standardize=True).fit(load_wine(as_frame=True).data)
    >>> print(model.certificate_.status, *model.edges().iloc[0, :2])
    optimal total_phenols flavanoids
    """

    def __init__(
        self,
        alpha: Any = 0.01,
        *,
        covariance: str | None = None,
        penalize_diagonal: bool = False,
        standardize: bool = False,
        assume_centered: bool = False,
        tol: float = 1e-6,
        max_iter: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        mode: str = "cd",
        enet_tol: float = 1e-4,
        eps: float | None = None,
    ) -> None:
        self.alpha = alpha
        self.covariance = covariance
        self.penalize_diagonal = penalize_diagonal
        self.standardize = standardize
        self.assume_centered = assume_centered
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.mode = mode
        self.enet_tol = enet_tol
        self.eps = eps

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to rows, or to a covariance matrix. ``y`` is ignored."""
        stop = StoppingRule(self.tol, self.max_iter, self.time_limit)
        checks.check_choice("mode", self.mode, ("cd", "lars"))
        given = X, sample_weight, self.covariance, self.assume_centered
        with threads.using(self.n_jobs), covariance_of(*given, stop) as covariance:
            walk = Walk.of(covariance, self.standardize, self.penalize_diagonal)
            alpha = check_alpha(self.alpha, X, len(walk.units), self.penalize_diagonal)
            problem = walk.problem(alpha)
            with progress("Graphical lasso", len(walk.units), bool(self.verbose)) as advance:
                solution = solve(problem, stop, advance=advance)
        self._store(X, solution)
        self.location_ = covariance.location
        stop.warn_if_stopped([self.certificate_])
        return self
