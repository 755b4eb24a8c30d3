"""Choose alpha: the whole data and every fold go down the grid together."""

import copy
import functools
import operator
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from tightfit.core import threads
from tightfit.core.arrays import FloatArray
from tightfit.core.certificate import Certificate, Status
from tightfit.core.cluster.spreading import cluster_cores, spread
from tightfit.core.errors import GridEdgeWarning
from tightfit.core.progress import progress
from tightfit.core.stopping import StoppingRule
from tightfit.graphical.grid import Grid
from tightfit.graphical.path import Step, step_of
from tightfit.graphical.solver.components import Solution
from tightfit.graphical.walk import Walk

_Judged = tuple[Solution, list[float], list[Certificate]]
_FOLD_MEMORY = 5e7  # Bytes that the folds may hold between steps, beside half the size of the rows.


@dataclass(frozen=True)
class Trial:
    """Training data, and the loss by which an answer for it is judged."""

    walk: Walk
    loss: Callable[[Solution], float] | None = None
    tol: float = 0.0
    """The relative gap at which the loss is exact enough, if that is above the search's."""


@dataclass(frozen=True)
class Folds:
    """What measures each fold, and the number of values in the rows that they are measured on."""

    makers: Sequence[Callable[[], Trial]]
    n_values: int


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
    judge: Callable[[Solution], float] | Folds,
    size: float,
    stop: StoppingRule,
    verbose: bool,
) -> Found:
    """Minimise a loss of the answer on the whole data, or the mean loss of some folds.

    ``size`` is the scale of the loss.
    """
    judged: Iterator[_Judged]
    means: list[float] = []
    if callable(judge):
        judged = ((each, [judge(each)], []) for each in walk.along(grid.alphas, stop))
    else:
        judged = _with_folds(grid, walk, judge, means, stop)
    steps: list[Step] = []
    certificates: list[Certificate] = []
    losses, late = [], False
    with progress("Choosing alpha", len(grid.alphas), verbose) as advance:
        for solution, loss, of_folds in judged:
            proofs = [solution.certificate, *of_folds]
            unfinished = any(each.status is Status.STOPPED for each in proofs)
            if late := bool(steps) and unfinished and stop.out_of_time():
                break  # An unfinished step cannot be compared with the others.
            steps.append(step_of(solution))
            certificates += proofs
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
    grid: Grid, walk: Walk, folds: Folds, means: list[float], stop: StoppingRule
) -> Iterator[_Judged]:
    """Yield each alpha's solution on the whole data, and the folds' losses and certificates.

    A fold that is sent to a cluster, or is too large to keep, starts cold each time. It then takes
    at once all the steps that the search is sure to want, after the ``means`` that it has so far.
    """
    held = 3 * len(folds.makers) * walk.covariance.matrix.nbytes
    fits, remote = held <= _FOLD_MEMORY + 4 * folds.n_values, cluster_cores() > 0
    serial, trials = len(walk.units) < 40, [Trial(walk), *folds.makers]
    if fits or remote:  # A cluster gets the covariances, and never the rows.
        trials[1:] = threads.run(operator.call, folds.makers, serial)
    while alphas := grid.ahead(means)[: 1 if fits and not remote else None]:
        whole, *others = spread(functools.partial(_follow, alphas, stop), trials, serial)
        for judged in zip(*others, strict=True):
            yield whole.pop(0), [loss for loss, _ in judged], [proof for _, proof in judged]


def _follow(
    alphas: list[float], stop: StoppingRule, trial: Trial | Callable[[], Trial]
) -> list[Any]:
    """Return each alpha's loss and certificate, or for a trial without a loss its solution."""
    trial, found = trial() if callable(trial) else trial, list[Any]()
    if trial.tol > stop.tol:
        (stop := copy.copy(stop)).tol = trial.tol
    for alpha in alphas:
        step = trial.walk.step(alpha, stop)
        if trial.loss is not None:
            found.append((trial.loss(step), step.certificate))
        else:  # The next step would overwrite W.
            found.append(step if alpha == alphas[-1] else replace(step, W=step.W.copy()))
    return found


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
