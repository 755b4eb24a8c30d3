"""The graphical lasso with its penalty chosen from the data."""

import functools
from typing import Any, Self

from tightfit.core import checks, threads
from tightfit.core.errors import InputError
from tightfit.core.stopping import StoppingRule
from tightfit.graphical.base import GaussianNetwork
from tightfit.graphical.covariance import Covariance, Sample
from tightfit.graphical.criteria import extended_bic, held_out_folds, splits_of
from tightfit.graphical.grid import Grid
from tightfit.graphical.path import GraphPath
from tightfit.graphical.search import Found, search
from tightfit.graphical.walk import Walk


class GraphicalLassoCV(GaussianNetwork):
    """``GraphicalLasso`` along a warm path, with alpha chosen by cross-validation or extended BIC.

    ``criterion="cv"`` maximises the mean log-likelihood of held-out rows. ``"ebic"`` minimises::

        n (tr(S P) - log det P) + edges (log n + 2 log d)

    for n rows and d columns, which keeps fewer false edges.

    Parameters not listed are those of ``GraphicalLasso``. ``time_limit`` ends the search at the
    best alpha so far.

    Parameters
    ----------
    alphas : int or sequence
        The values to try, or the number of steps in which alpha falls a hundredfold. Such a grid
        starts at the empty graph, and goes on until three steps in a row bring no gain.
    criterion : {"cv", "ebic"}
    cv : int, splitter or iterable, optional
        The folds. The default is five, in the rows' order.
    n_refinements, mode, enet_tol, eps
        They tune scikit-learn's algorithm, and have no effect here.

    Attributes
    ----------
    alpha_ : float
    path_ : GraphPath
        The fit to all rows at each alpha that was tried.
    cv_results_ : dict of arrays
        ``alphas`` and ``n_edges``; and ``ebic``, or ``mean_test_score``, ``std_test_score``,
        ``split0_test_score`` and so on.
    precision_, covariance_, location_, certificate_, n_iter_
        Those of ``GraphicalLasso`` at ``alpha_``.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> model = GraphicalLassoCV(criterion="ebic", standardize=True).fit(load_wine().data)
    >>> print(model.certificate_.status)
    optimal
    """

    def __init__(
        self,
        *,
        alphas: Any = 20,
        criterion: str = "cv",
        cv: Any = None,
        penalize_diagonal: bool = False,
        standardize: bool = False,
        assume_centered: bool = False,
        tol: float = 1e-6,
        max_iter: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        n_refinements: int = 4,
        mode: str = "cd",
        enet_tol: float = 1e-4,
        eps: float | None = None,
    ) -> None:
        self.alphas = alphas
        self.criterion = criterion
        self.cv = cv
        self.penalize_diagonal = penalize_diagonal
        self.standardize = standardize
        self.assume_centered = assume_centered
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.n_refinements = n_refinements
        self.mode = mode
        self.enet_tol = enet_tol
        self.eps = eps

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose alpha and fit. Rows of one group share a fold, and only a splitter sees ``y``."""
        stop = StoppingRule(self.tol, self.max_iter, self.time_limit)
        checks.check_choice("criterion", self.criterion, ("cv", "ebic"))
        checks.check_choice("mode", self.mode, ("cd", "lars"))
        centered = not checks.check_flag("assume_centered", self.assume_centered)
        walk_on = functools.partial(
            Walk.of, standardize=self.standardize, penalize_diagonal=self.penalize_diagonal
        )
        with threads.using(self.n_jobs):
            sample = Sample.of(X, sample_weight)
            sample.refuse_one_row(centered)
            # On partitions, the pass that measures the folds also gives the sums of all rows.
            splits = splits_of(sample, self.cv, y, groups) if self.criterion == "cv" else []
            sums = sample.moments(sample.rows, centered)
            walk = walk_on(Covariance.of(sums, centered, sample.labels))
            n, d = float(sums.weight * sample.rows.unit), len(walk.units)
            judge: Any
            if self.criterion == "cv":
                judge, size = held_out_folds(sample, sums, splits, centered, walk_on), d / 2
            elif n < 2:
                raise InputError(
                    f"The extended BIC counts weights as rows, but they total {n:g}. Scale "
                    "sample_weight to the number of observations."
                )
            else:
                judge, size = extended_bic(n, d), n * d
            del sums
            found = search(Grid.of(self.alphas, walk), walk, judge, size, stop, bool(self.verbose))
        self._store(X, found.solution)
        self.location_ = walk.covariance.location
        self.alpha_ = float(found.alphas[found.best])
        self.path_ = GraphPath.of(found.alphas, found.steps, sample.rows.names)
        self.cv_results_ = self._results(found)
        return self

    def _results(self, found: Found) -> dict[str, Any]:
        results = {"alphas": found.alphas, "n_edges": self.path_.n_edges}
        if self.criterion == "ebic":
            return results | {"ebic": found.losses[:, 0]}
        scores = -found.losses
        results |= {f"split{k}_test_score": each for k, each in enumerate(scores.T)}
        return results | {"mean_test_score": scores.mean(1), "std_test_score": scores.std(1)}
