"""An estimator that is fitted at one given penalty."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tightfit.core import checks, threads
from tightfit.core.progress import Advance, progress
from tightfit.core.stopping import StoppingRule
from tightfit.regression.base import LinearModel
from tightfit.regression.path import Path
from tightfit.regression.path_solver import PathSolver
from tightfit.regression.sample import Sample

_LINEAR_SYSTEM = 400  # It needs the Gram matrix as surely as a path of so many alphas.


@dataclass(repr=False, eq=False, kw_only=True)
class SingleFit(LinearModel):
    """A subclass states its problem through ``_form`` and ``_strength``."""

    warm_start: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, an array, sparse matrix or frame, and y."""
        return self._fit(X, y, sample_weight, None)

    def _fit(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Self:
        stop, (alpha, l1_ratio) = self._stopping_rule(), self._strength()
        warm = checks.check_flag("warm_start", self.warm_start) and hasattr(self, "coef_")
        sample, setting = self._state(X, y, sample_weight, offset)
        rows, count = sample.rows, sample.n_problems
        with threads.using(self.n_jobs), progress("Fitting", count, self.verbose) as advance:
            uses = count if alpha and l1_ratio else max(count, _LINEAR_SYSTEM)
            solver = PathSolver(setting, sample.matrix(setting, uses), l1_ratio)
            if warm and np.atleast_2d(self.coef_).shape == (rows.n_targets, rows.n_columns):
                coef = checks.check_floats("coef_", self.coef_)
                with np.errstate(over="ignore", invalid="ignore"):  # Such a start is dropped.
                    solver.warm_start(np.arange(rows.n_columns), coef, self.intercept_)
                    solver.drop_poor_starts(alpha)
            path = self._solve(solver, alpha, stop, sample, advance)
            more = self._describe(solver, path)
        self._store(X, sample, path, 0)
        self.__dict__.update(more)
        stop.warn_if_stopped(path.certificates, stacklevel=4)
        return self

    def _solve(
        self, solver: PathSolver, alpha: float, stop: StoppingRule, sample: Sample, advance: Advance
    ) -> Path:
        return solver.solve(np.array([alpha]), stop, sample, advance)

    def _describe(self, solver: PathSolver, path: Path) -> dict[str, Any]:
        """Return further fitted attributes, which need the data."""
        return {}
