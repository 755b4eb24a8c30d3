"""Choose alpha: the whole data and every fold go down the grid together, one step at a time."""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from tightfit.core import threads
from tightfit.core.arrays import FloatArray
from tightfit.core.certificate import Certificate
from tightfit.core.errors import GridEdgeWarning
from tightfit.core.progress import progress
from tightfit.core.stopping import StoppingRule
from tightfit.graphical.grid import Grid
from tightfit.graphical.path import Step, step_of
from tightfit.graphical.solver.components import Solution
from tightfit.graphical.walk import Walk

_Judged = tuple[Solution, list[float], list[Certificate]]
_FOLD_MEMORY = 2e8  # Bytes. Beyond this a fold is measured anew for each alpha, and starts cold.


@dataclass(frozen=True)
class Trial:
    """Training data, and the loss by which an answer for it is judged."""

    walk: Walk
    loss: Callable[[Solution], float]
    tol: float = 0.0
    """The relative gap at which the loss is exact enough, if that is above the search's."""


@dataclass(frozen=True)
class Found:
    """The steps on the whole data, their losses as steps x judges, and the best of them."""

    alphas: FloatArray
    steps: list[Step]
    losses: FloatArray
    best: int
    solution: Solution


def search(
    grid: Grid,
    walk: Walk,
    judge: Callable[[Solution], float] | Sequence[Callable[[], Trial]],
    size: float,
    stop: StoppingRule,
    verbose: bool,
) -> Found:
    """Minimise a loss of the answer on the whole data, or the mean loss of some folds.

    ``size`` is the scale of the loss.
    """
    judged: Iterator[_Judged]
    if callable(judge):
        judged = ((each, [judge(each)], []) for each in walk.along(grid.alphas, stop))
    else:
        judged = _with_folds(grid, walk, judge, stop)
    steps: list[Step] = []
    certificates: list[Certificate] = []
    losses, means, late = [], [], False
    with progress("Choosing alpha", len(grid.alphas), verbose) as advance:
        for solution, loss, of_folds in judged:
            if late := bool(steps) and stop.out_of_time():
                break  # An unfinished step cannot be compared with the others.
            steps.append(step_of(solution))
            certificates += [solution.certificate, *of_folds]
            losses.append(loss)
            means.append(float(np.mean(loss)))
            if (best := int(np.argmin(means))) == len(means) - 1:
                chosen = replace(solution, W=solution.W.copy())
            advance(1)
            if grid.is_settled(means, size):
                break
        advance(len(grid.alphas) - len(steps))
    found = Found(grid.alphas[: len(steps)].copy(), steps, np.array(losses), best, chosen)
    stop.warn_if_stopped(certificates, stacklevel=4)
    if late:
        message = f"time_limit ended the search at alpha {found.alphas[-1]:.3g}."
        warnings.warn(f"{message} A smaller one may be better.", ConvergenceWarning, stacklevel=3)
    elif not grid.is_settled(means, size):
        _warn_at_edge(found)
    return found


def _with_folds(
    grid: Grid, walk: Walk, folds: Sequence[Callable[[], Trial]], stop: StoppingRule
) -> Iterator[_Judged]:
    """Yield each alpha's solution on the whole data, and the folds' losses and certificates."""
    kept: dict[int, Trial] = {}
    keep = 3 * len(folds) * walk.covariance.matrix.nbytes <= _FOLD_MEMORY

    def attempt(task: tuple[int, float]) -> Any:
        fold, alpha = task
        if fold < 0:
            return walk.step(alpha, stop)
        trial = kept.get(fold) or folds[fold]()
        if keep:
            kept[fold] = trial
        own = copy.copy(stop)
        own.tol = max(stop.tol, trial.tol)
        solution = trial.walk.step(alpha, own)
        return trial.loss(solution), solution.certificate

    for alpha in grid.alphas.tolist():
        tasks = [(fold, alpha) for fold in range(-1, len(folds))]
        solution, *held = threads.run(attempt, tasks, serial=len(walk.units) < 40)
        yield solution, [loss for loss, _ in held], [certificate for _, certificate in held]


def _warn_at_edge(found: Found) -> None:
    alpha, P = found.alphas[found.best], found.solution.precision
    smallest = found.best == len(found.alphas) - 1 and alpha > 0
    largest = found.best == 0 and len(P.values) >= len(P.starts)  # The graph has an edge to lose.
    if len(found.alphas) > 1 and (smallest or largest):
        warnings.warn(
            f"The best alpha, {alpha:.3g}, is the {'smallest' if smallest else 'largest'} that "
            "was tried, so a better one may lie beyond it.",
            GridEdgeWarning,
            stacklevel=4,
        )
