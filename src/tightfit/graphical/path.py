"""``graphical_lasso_path``, and the path that it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tightfit.core import checks, threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.certificate import Certificate
from tightfit.core.display import frame_html
from tightfit.core.errors import InputError
from tightfit.core.progress import progress
from tightfit.core.stopping import StoppingRule
from tightfit.graphical import plots
from tightfit.graphical.covariance import covariance_of
from tightfit.graphical.edges import default_names, edge_table
from tightfit.graphical.grid import Grid
from tightfit.graphical.solver.components import Solution
from tightfit.graphical.walk import Walk

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

Step = tuple[Any, Certificate]


def step_of(solution: Solution) -> Step:
    """Return what a path keeps of a solution, which is nothing dense."""
    return solution.precision.to_csr(), solution.certificate


@dataclass(frozen=True, eq=False)
class GraphPath:
    """Sparse precision matrices, from the largest alpha.

    Attributes
    ----------
    alphas : ndarray
    precisions : list of sparse arrays
    certificates : list of Certificate
    names : list of str
        The names of the variables.
    """

    alphas: FloatArray
    precisions: list[Any]
    certificates: list[Certificate]
    names: list[str]

    @classmethod
    def of(cls, alphas: FloatArray, steps: Sequence[Step], names: list[str] | None) -> "GraphPath":
        """Gather the steps that were taken along a grid."""
        precisions, certificates = (list(each) for each in zip(*steps, strict=True))
        names = names or default_names(precisions[0].shape[0])
        return cls(alphas[: len(steps)].copy(), precisions, certificates, names)

    @property
    def n_edges(self) -> IndexArray:
        """The number of edges at each step."""
        return np.array([(each.nnz - len(self.names)) // 2 for each in self.precisions])

    def edges(self, step: int) -> "pd.DataFrame":
        """Return one step's ``source``, ``target`` and ``partial_correlation``."""
        return edge_table(self.precisions[step], self.names)

    def to_frame(self) -> "pd.DataFrame":
        """Return each step's alpha, number of edges and certificate."""
        import pandas as pd

        frame = pd.DataFrame([each.to_dict() for each in self.certificates])
        return pd.DataFrame({"alpha": self.alphas, "edges": self.n_edges}).join(frame)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the number of edges against alpha."""
        return plots.plot_path(self.alphas, self.n_edges, ax)

    def _repr_html_(self) -> str:
        steps = self.to_frame()[["alpha", "edges", "objective", "status"]]
        return frame_html("Graphical lasso path", {"variables": len(self.names)}, steps)

    def __repr__(self) -> str:
        return f"GraphPath({len(self.alphas)} alphas, {len(self.names)} variables)"


def graphical_lasso_path(
    X: Any,
    alphas: Any = 20,
    *,
    eps: float = 0.1,
    covariance: str | None = None,
    sample_weight: Any = None,
    penalize_diagonal: bool = False,
    standardize: bool = False,
    assume_centered: bool = False,
    tol: float = 1e-6,
    max_iter: int | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> GraphPath:
    """Solve ``GraphicalLasso``'s problem for falling alphas, each from the answer before.

    Parameters not listed are those of ``GraphicalLasso``. ``max_iter`` holds for each step, and
    ``time_limit`` for all together.

    Parameters
    ----------
    X : array, sparse matrix or frame
        Rows, or with ``covariance="precomputed"`` a covariance matrix.
    alphas : int or sequence
        The values, or how many to take, evenly in the logarithm, from the alpha that gives an
        empty graph to ``eps`` times that.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> graphical_lasso_path(load_wine().data, [0.9, 0.7, 0.1], standardize=True).n_edges.tolist()
    [0, 2, 43]
    """
    stop = StoppingRule(tol, max_iter, time_limit)
    if checks.check_number("eps", eps, 0, 1) in (0, 1):
        raise InputError(f"eps must lie between 0 and 1, not {eps!r}.")
    given = X, sample_weight, covariance, assume_centered
    with threads.using(n_jobs), covariance_of(*given, stop) as measured:
        walk = Walk.of(measured, standardize, penalize_diagonal)
        grid = Grid.of(alphas, walk, eps)
        values = grid.alphas if grid.connected is None else grid.alphas[:alphas]
        with progress("Path", len(values) * len(walk.units), bool(verbose)) as advance:
            steps = list(map(step_of, walk.along(values, stop, advance)))
    path = GraphPath.of(values, steps, checks.column_names(X))
    stop.warn_if_stopped(path.certificates)
    return path
