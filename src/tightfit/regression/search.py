"""The search for the penalty of least held-out error, on a grid that grows when it must."""

import functools
import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.certificate import Certificate
from tightfit.core.cluster import convoy
from tightfit.core.cluster.spreading import spread
from tightfit.core.errors import GridEdgeWarning, SeparationError
from tightfit.core.progress import Advance, ignore
from tightfit.core.stopping import StoppingRule
from tightfit.regression import grid
from tightfit.regression.folds import Fold, Folds
from tightfit.regression.path import Path
from tightfit.regression.path_solver import PathSolver

_DEEPEST = 1e-24  # The furthest that a grid grows, as a share of its first alpha.
_TIE = 1e-9  # Errors this close differ by rounding.
_TRIFLE = 0.02  # A gain below this share of the error's standard error is not worth pursuing.
_FITTED = 1e-3  # Below this share of the null loss, a likelihood is all but saturated.
_WORTH_THREADS = 20_000  # On fewer values the threads would only queue for the GIL.


Scorer = Callable[[Fold, Path], FloatArray]
_Ends = dict[tuple[int, int], tuple[IndexArray, FloatArray, FloatArray] | None]


class _Walk(NamedTuple):
    """A fold's errors, or the paths on all rows; and each path's last fit, unless it has ended."""

    errors: FloatArray
    ends: _Ends
    certificates: list[Certificate]
    paths: dict[int, Path]


class Search:
    """Held-out errors of shape (ratios, alphas, folds), and a path on all rows for each ratio.

    ``scorer`` gives a fold's errors, by default its deviances. Where a path ends early, at
    saturation, the later errors are infinite.
    """

    stays_home = ("_advance", "certificates")

    def __init__(
        self,
        folds: Folds,
        ratios: list[float],
        stop: StoppingRule,
        advance: Advance,
        scorer: Scorer = Fold.errors,
    ) -> None:
        self._folds, self.ratios, self._stop = folds, ratios, stop
        self._advance: Advance | None = advance
        self._scorer = scorer
        self._solvers = [PathSolver(folds.setting, folds.whole, ratio) for ratio in ratios]
        self._ends: _Ends = {}
        self.given = False
        self._paths: dict[int, Path] = {}
        self.alphas = np.empty((len(ratios), 0))
        self.errors = np.empty((len(ratios), 0, len(folds.splits)))
        self.certificates: list[Certificate] = []

    def run(self, alphas: int | FloatArray, depth: float) -> None:
        """Try the given alphas, or that many from the data and then more while it helps."""
        self._largest = [solver.largest_alpha() for solver in self._solvers]
        if not isinstance(alphas, int):
            self.given = True
            return self._extend(np.tile(alphas, (len(self.ratios), 1)))
        self._extend(np.array([grid.falling(top, depth, alphas) for top in self._largest]))
        if alphas == 1 or depth == 1:
            return None
        step = min(depth ** (1 / (alphas - 1)), 0.99)
        # Growth is cautious at first, since small alphas are the dearest to fit.
        span = count = math.ceil(math.log(0.5) / math.log(step))
        while not self._stop.out_of_time() and self._may_gain(span):
            so_far = self.alphas
            if so_far[0, -1] <= _DEEPEST * so_far[0, 0]:
                break
            self._extend(so_far[:, -1:] * step ** np.arange(1, count + 1))
            count = min(count + span, 4 * span)
        return None

    def _extend(self, alphas: FloatArray) -> None:
        """Continue every fold's paths, and those on all rows, through a row of alphas per ratio."""
        rows, task = self._folds.whole.rows, functools.partial(self._walk, alphas)
        self.alphas = np.concatenate([self.alphas, alphas], axis=1)
        # All rows come first, so that a time limit costs the folds and not the answer.
        indices = range(-1, len(self._folds.splits))
        if rows.is_partitioned:
            walks = convoy.together(task, indices, convoy.fitting(rows.n_columns * rows.n_targets))
        else:
            walks = spread(task, indices, rows.n_values < _WORTH_THREADS)
        for walk in walks:
            self._ends |= walk.ends
            self.certificates.extend(walk.certificates)
        for ratio, path in walks[0].paths.items():
            known = self._paths.get(ratio)
            self._paths[ratio] = known.followed_by(path) if known else path
        errors = np.stack([walk.errors for walk in walks[1:]], axis=2)
        self.errors = np.concatenate([self.errors, errors], axis=1)
        for ratio in range(len(self.ratios)):
            self.errors[ratio, len(self._paths[ratio].alphas) :] = np.inf
        if np.isinf(self.errors.max(axis=2)).all():
            raise SeparationError(
                "At every alpha the columns separate some fold's classes, and the penalty is too "
                "flat to hold their coefficients. Use the lasso, or set l1_ratio below 1 to add a "
                "ridge term.",
                {"alphas": self.alphas},
            )

    def _walk(self, alphas: FloatArray, index: int) -> _Walk:
        """Continue one fold's paths, or at -1 those on all rows. It may run in another process."""
        folds, walk = self._folds, _Walk(np.full(alphas.shape, np.inf), {}, [], {})
        fold = None if index < 0 else folds.fold(index)
        for ratio, solver in enumerate(self._solvers):
            solver = PathSolver(folds.setting, fold.train, solver.l1_ratio) if fold else solver
            walk.ends[index, ratio] = None
            if (path := self._continue(index, ratio, solver, alphas[ratio])) is None:
                continue
            walk.certificates.extend(path.certificates)
            if len(path.alphas) == alphas.shape[1]:
                walk.ends[index, ratio] = path.columns, path.values[-1].copy(), path.intercepts[-1]
            if fold:
                walk.errors[ratio, : len(path.alphas)] = self._scorer(fold, path)
            else:
                walk.paths[ratio] = path
        return walk

    def _continue(
        self, index: int, ratio: int, solver: PathSolver, alphas: FloatArray
    ) -> Path | None:
        """Go on from where this fold's path stands, unless it has ended."""
        if (index, ratio) in self._ends:
            if (end := self._ends[index, ratio]) is None:
                return None
            solver.warm_start(*end)
        try:
            return solver.solve(alphas, self._stop, self._folds.sample, self._advance or ignore)
        except SeparationError:
            if index < 0 and ratio not in self._paths:
                raise
            return None

    def path(self) -> Path:
        """Return the best ratio's path on all rows."""
        return self._paths[self.best()[0]]

    def _may_gain(self, span: int) -> bool:
        """Say whether a better alpha may lie beyond the grid, judging by its last steps."""
        ratio, step = self.best()
        curve = self.errors[ratio].mean(axis=1)
        if np.isinf(curve[-1]):
            return False
        fall = curve[max(len(curve) - 1 - span, 0)] - curve[-1]
        least = 1e-5 * abs(curve[-1]) + 1e-9 * abs(curve[0])
        if self._folds.sample.classes is not None:  # A separated class gains a trifle for ever.
            least += _TRIFLE * self.standard_errors()[ratio, -1]
        if step == len(curve) - 1 and fall > least:
            return True
        return bool(fall > -0.01 * abs(curve[-1])) and self._overlooks()

    def _overlooks(self) -> bool:
        """Say whether the last fit leaves out a column that plainly explains its residual.

        That happens when columns differ greatly in scale and are not standardised. The error is
        then flat for many steps, and its least value so far says nothing of what lies beyond.
        """
        path, sample = self.path(), self._folds.sample
        rows = max(self._folds.whole.total_weight, sample.rows.n_rows)
        by_chance = (2 * math.log(path.n_columns) + 9) / rows
        last = path.columns, path.values[-1:], path.intercepts[-1:]
        for problem, variables, coef in self._solvers[self.best()[0]].candidates(*last):
            at_end, penalty = problem.loss.evaluate(variables, coef), problem.penalty
            pulls = at_end.correlations[0]
            pulls = pulls * np.where(pulls > 0, penalty.upper > 0, penalty.lower < 0)
            if path.l1_ratio > 0:  # A ridge fit uses every column, however slightly.
                pulls[variables[coef[0] != 0]] = 0.0
            if at_end.losses[0] < _FITTED * problem.loss.null_loss and len(problem.loss.intercepts):
                continue
            residual = 2 * (at_end.losses[0] + 1e-12 * problem.loss.null_loss)
            if (pulls**2).max() > by_chance * residual * at_end.curvatures[0]:
                return True
        return False

    def best(self) -> tuple[int, int]:
        """Return the ratio and the step of least mean error. A tie goes to the larger alpha."""
        means = self.errors.mean(axis=2)
        least, first = means.min(), means[np.isfinite(means)][0]
        tied = means <= least + _TIE * abs(least) + _TIE**1.5 * abs(first)
        return divmod(int(tied.argmax()), self.errors.shape[1])

    def standard_errors(self) -> FloatArray:
        """Return the standard error of each mean over the folds, which is 0 for a single fold."""
        count = self.errors.shape[2]
        # A held-out deviance can be too large to square. A power of two rescales it exactly.
        powers = np.frexp(np.abs(np.nan_to_num(self.errors)).max(axis=2))[1]
        with np.errstate(invalid="ignore", under="ignore"):
            spreads = np.ldexp(self.errors, -powers[:, :, None]).std(axis=2)
            return np.ldexp(spreads, powers) / math.sqrt(max(count - 1, 1))

    def within_one_standard_error(self) -> int:
        """Return the best ratio's first step whose error is within one of the least."""
        ratio, step = self.best()
        curve = self.errors[ratio].mean(axis=1)
        return int(np.argmax(curve <= curve[step] + self.standard_errors()[ratio, step]))

    def results(self, error: str, sign: int = 1) -> dict[str, AnyArray]:
        """Return a table with one row for each candidate that every fold reached."""
        used = np.zeros(self.alphas.shape, np.intp)
        for ratio, path in self._paths.items():
            steps = len(path.alphas)
            used[ratio, :steps] = np.count_nonzero(path.values.reshape(steps, -1), axis=1)
        means = self.errors.mean(axis=2)
        table = {
            "l1_ratio": np.broadcast_to(np.array(self.ratios)[:, None], means.shape),
            "alpha": self.alphas,
            error: sign * means,
            "standard_error": self.standard_errors(),
            "n_nonzero": used,
        }
        return {name: values[np.isfinite(means)] for name, values in table.items()}

    def edge(self) -> str | None:
        """Name the edge of the grid that the best alpha is on, if a better one may lie beyond."""
        ratio, step = self.best()
        alpha, last = self.alphas[ratio, step], self.alphas.shape[1] - 1
        if 0 < step == last and alpha > 0:
            return "smallest" if self.given or alpha <= _DEEPEST * self.alphas[ratio, 0] else None
        if self.given and step == 0 < last and alpha < self._largest[ratio]:
            return "largest"
        return None


def warn_at_edge(name: str, value: float, edge: str | None, stacklevel: int) -> None:
    """Warn that the best value of a parameter is the smallest or the largest that was tried."""
    if edge:
        warnings.warn(
            f"The best {name}, {value:.3g}, is the {edge} of the grid, so a better one may lie "
            f"beyond its edge. Widen {name}s, or leave them to the default grid.",
            GridEdgeWarning,
            stacklevel=stacklevel + 1,
        )
