"""The search for the penalty of least held-out error, on a grid that grows when it must."""

import math
import warnings

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.certificate import Certificate
from tightfit.core.errors import GridEdgeWarning
from tightfit.core.progress import Advance
from tightfit.core.stopping import StoppingRule
from tightfit.regression import grid
from tightfit.regression.folds import Folds
from tightfit.regression.path import Path
from tightfit.regression.path_solver import PathSolver

_DEEPEST = 1e-24  # The furthest that a grid grows, as a share of its first alpha.
_TIE = 1e-9  # Errors this close differ by rounding.
_WORTH_THREADS = 20_000  # On fewer values the threads would only queue for the GIL.


class Search:
    """Held-out errors of shape (ratios, alphas, folds), and a path on all rows for each ratio."""

    def __init__(
        self, folds: Folds, ratios: list[float], stop: StoppingRule, advance: Advance
    ) -> None:
        self._folds, self._ratios, self._stop, self._advance = folds, ratios, stop, advance
        self._solvers = [PathSolver(folds.setting, folds.whole, ratio) for ratio in ratios]
        self._ends: dict[tuple[int, int], tuple[IndexArray, FloatArray]] = {}
        self._given = False
        self.paths: list[Path] = []
        self.errors = np.empty((len(ratios), 0, len(folds.splits)))
        self.certificates: list[Certificate] = []

    def run(self, alphas: int | FloatArray, depth: float) -> None:
        """Try the given alphas, or that many from the data and then more while it helps."""
        if not isinstance(alphas, int):
            self._given = True
            return self._extend(np.tile(alphas, (len(self._ratios), 1)))
        self._extend(
            np.array([grid.falling(s.largest_alpha(), depth, alphas) for s in self._solvers])
        )
        if alphas == 1 or depth == 1:
            return None
        step = min(depth ** (1 / (alphas - 1)), 0.99)
        # Growth is cautious at first, since small alphas are the dearest to fit.
        span = count = math.ceil(math.log(0.5) / math.log(step))
        while not self._stop.out_of_time() and self._may_gain(span):
            so_far = self.alphas()
            if so_far[0, -1] <= _DEEPEST * so_far[0, 0]:
                break
            self._extend(so_far[:, -1:] * step ** np.arange(1, count + 1))
            count = min(count + span, 4 * span)
        return None

    def _extend(self, alphas: FloatArray) -> None:
        """Continue every fold's paths, and those on all rows, through a row of alphas per ratio."""
        folds, flat = self._folds, self._folds.sample.flat
        errors = np.empty((*alphas.shape, len(folds.splits)))
        paths: list[Path] = []

        def fit(index: int, ratio: int, solver: PathSolver) -> Path:
            if (index, ratio) in self._ends:
                columns, values = self._ends[index, ratio]
                coefs = np.zeros((*values.shape[:-1], folds.whole.n_columns))
                coefs[..., columns] = values
                solver.warm_start(coefs)
            path = solver.solve(alphas[ratio], self._stop, flat, self._advance)
            self._ends[index, ratio] = path.columns, path.values[-1].copy()
            self.certificates.extend(path.certificates)
            return path

        def task(index: int) -> None:
            if index < 0:
                paths.extend(fit(index, *pair) for pair in enumerate(self._solvers))
                return
            fold = folds.fold(index)
            for ratio, l1_ratio in enumerate(self._ratios):
                path = fit(index, ratio, PathSolver(folds.setting, fold.train, l1_ratio))
                errors[ratio, :, index] = fold.errors(path)

        # All rows come first, so that a time limit costs the folds and not the answer.
        small = folds.whole.rows.whole.n_values < _WORTH_THREADS
        threads.run(task, range(-1, len(folds.splits)), serial=small)
        self.errors = np.concatenate([self.errors, errors], axis=1)
        self.paths = list(map(Path.followed_by, self.paths, paths)) if self.paths else paths

    def _may_gain(self, span: int) -> bool:
        """Say whether a better alpha may lie beyond the grid, judging by its last steps."""
        ratio, step = self.best()
        curve = self.errors[ratio].mean(axis=1)
        fall = curve[max(len(curve) - 1 - span, 0)] - curve[-1]
        if step == len(curve) - 1 and fall > 1e-5 * curve[-1] + 1e-9 * curve[0]:
            return True
        return bool(fall > -0.01 * curve[-1]) and self._overlooks()

    def _overlooks(self) -> bool:
        """Say whether the last fit leaves out a column that plainly explains its residual.

        That happens when columns differ greatly in scale and are not standardised. The error is
        then flat for many steps, and its least value so far says nothing of what lies beyond.
        """
        ratio, sample = self.best()[0], self._folds.sample
        path, solver = self.paths[ratio], self._solvers[ratio]
        scaled = np.atleast_2d(path.values[-1]) * solver.data.scale[path.columns]
        rows = max(sample.weights.sum(), sample.rows.n_rows)
        by_chance = (2 * math.log(path.n_columns) + 9) / rows
        for problem, coef in zip(solver.problems, scaled, strict=True):
            at_end = problem.loss.evaluate(path.columns, coef[None])
            pulls = at_end.correlations[0]
            pulls = pulls * np.where(
                pulls > 0, problem.penalty.upper > 0, problem.penalty.lower < 0
            )
            pulls[path.columns[coef != 0]] = 0.0
            residual = 2 * (at_end.losses[0] + 1e-12 * problem.loss.null_loss)
            if (pulls**2).max() > by_chance * residual:
                return True
        return False

    def alphas(self) -> FloatArray:
        """Return the alphas that were tried, with one row for each ratio."""
        return np.array([path.alphas for path in self.paths])

    def best(self) -> tuple[int, int]:
        """Return the ratio and the step of least mean error. A tie goes to the larger alpha."""
        means = self.errors.mean(axis=2)
        tied = means <= (1 + _TIE) * means.min() + _TIE**1.5 * means[0, 0]
        return divmod(int(tied.argmax()), self.errors.shape[1])

    def standard_errors(self) -> FloatArray:
        """Return the standard error of each mean over the folds, which is 0 for a single fold."""
        count = self.errors.shape[2]
        return self.errors.std(axis=2) / math.sqrt(max(count - 1, 1))

    def within_one_standard_error(self) -> int:
        """Return the best ratio's first step whose error is within one of the least."""
        ratio, step = self.best()
        curve = self.errors[ratio].mean(axis=1)
        return int(np.argmax(curve <= curve[step] + self.standard_errors()[ratio, step]))

    def results(self) -> dict[str, AnyArray]:
        """Return a table with one row for each candidate."""
        used = [path.values.reshape(len(path.alphas), -1) != 0 for path in self.paths]
        return {
            "l1_ratio": np.repeat(self._ratios, self.errors.shape[1]),
            "alpha": self.alphas().ravel(),
            "mean_mse": self.errors.mean(axis=2).ravel(),
            "standard_error": self.standard_errors().ravel(),
            "n_nonzero": np.concatenate([mask.sum(axis=1) for mask in used]),
        }

    def warn_at_edge(self) -> None:
        """Warn if the best alpha is at an edge beyond which a better one may lie."""
        ratio, step = self.best()
        path = self.paths[ratio]
        alpha, last = path.alphas[step], len(path.alphas) - 1
        if self._given:
            if step == last:
                edge = "smallest" if alpha > 0 else ""
            else:
                edge = (
                    "largest" if step == 0 and alpha < self._solvers[ratio].largest_alpha() else ""
                )
        else:
            edge = "smallest" if step == last and alpha <= _DEEPEST * path.alphas[0] else ""
        if edge and last > 0:
            warnings.warn(
                f"The best alpha, {alpha:.3g}, is the {edge} of the grid, so a better one may lie "
                "beyond its edge. Widen alphas, or leave them to the default grid.",
                GridEdgeWarning,
                stacklevel=3,
            )
