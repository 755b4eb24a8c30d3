"""Split a problem into its connected components, and join their answers."""

import time
from dataclasses import astuple, dataclass

import numpy as np
from scipy import sparse

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.certificate import Certificate
from tightfit.core.errors import UnboundedError
from tightfit.core.progress import Advance, ignore
from tightfit.core.stopping import StoppingRule
from tightfit.core.wording import listed
from tightfit.graphical.linear_algebra import Compressed
from tightfit.graphical.problem import Problem, Score
from tightfit.graphical.solver.outer import Answer, ascend
from tightfit.graphical.solver.start import Warm

_BATCH = 128  # Small components are solved together, up to about this many variables.
_TINY = 64  # Up to this many variables, sweeps cost so little that they go on well past ``tol``.


@dataclass(frozen=True)
class Solution:
    """The precision matrix, the dual matrix W, and their score."""

    precision: Compressed
    W: FloatArray
    score: Score
    certificate: Certificate


def solve(
    problem: Problem, stop: StoppingRule, warm: Warm | None = None, advance: Advance = ignore
) -> Solution:
    """Minimise the objective. A warm start's W is used up."""
    began, d = time.perf_counter(), len(problem.S)
    refuse_constants(problem)
    components, aim = problem.components(), stop.tol * (1e-4 if d <= _TINY else 1.0)
    batches = _batches(components)
    if len(batches) == 1:
        answer = ascend(problem, components, warm, aim, stop, advance)
    else:
        W = np.zeros((d, d)) if warm is None else warm.W

        def solve_batch(members: IndexArray) -> Answer:
            start = None if warm is None else warm.restricted(members)
            piece = problem.restricted(members)
            part = ascend(piece, components[members], start, aim, stop, advance)
            W[np.ix_(members, members)] = part.W
            return Answer(part.precision, W, part.score, part.sweeps)

        # A component that dwarfs the rest keeps the threads for its own certificates.
        parts = threads.run(solve_batch, batches, serial=len(batches[0]) > 0.7 * d)
        answer = _join(parts, batches)
    score, seconds = answer.score, time.perf_counter() - began
    certificate = stop.assess(score.objective, score.bound, d, answer.sweeps, seconds)
    return Solution(answer.precision, answer.W, score, certificate)


def refuse_constants(problem: Problem) -> None:
    """Name the variables that have no variance."""
    if problem.variances.min() <= 0:
        labels = [problem.labels[j] for j in np.flatnonzero(problem.variances <= 0)]
        raise UnboundedError(
            f"A constant column has no variance, so its precision is infinite: {listed(labels)}. "
            "Drop it, or set penalize_diagonal=True without standardize.",
            proof={"columns": labels, "combination": np.ones(len(labels))},
        )


def _batches(components: IndexArray) -> list[IndexArray]:
    """Group the variables by component, from the largest."""
    d = len(components)
    if (
        d <= _BATCH or (sizes := np.bincount(components)).max() > 0.85 * d
    ):  # A split would only copy.
        return [np.arange(d)]
    order = np.lexsort((components, -sizes[components]))
    cuts = [0]
    for end in np.cumsum(-np.sort(-sizes)).tolist():
        if end - cuts[-1] >= _BATCH and end < d:
            cuts.append(end)
    return np.split(order, cuts[1:])


def _join(parts: list[Answer], batches: list[IndexArray]) -> Answer:
    pairs = list(zip([part.precision for part in parts], batches, strict=True))
    rows = np.concatenate([members[P.rows()] for P, members in pairs])
    columns = np.concatenate([members[P.indices] for P, members in pairs])
    values, W = np.concatenate([P.values for P, _ in pairs]), parts[0].W
    precision = Compressed.of(sparse.csr_array((values, (rows, columns)), shape=W.shape))
    score = Score(*np.sum([astuple(part.score) for part in parts], axis=0).tolist())
    return Answer(precision, W, score, max(part.sweeps for part in parts))
