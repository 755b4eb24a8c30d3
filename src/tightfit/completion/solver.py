"""The outer loop: inspect, certify when the gap looks closed, advance."""

import itertools
import math
import time
from dataclasses import dataclass, replace

from tightfit.completion.method import Candidate, Method
from tightfit.completion.problem import Answer
from tightfit.completion.spectrum import bound_from_random_starts, prove_norm
from tightfit.core.arrays import FloatArray
from tightfit.core.certificate import Certificate, Status
from tightfit.core.progress import Advance, ignore
from tightfit.core.stopping import StoppingRule

STEPS = 100  # What a solve reports to a progress bar.
_LOOSE_MARGIN = 0.2
_PATIENCE = 50
_NEAR, _MOST_NEARING = 1e-2, 12


@dataclass(frozen=True)
class Solution:
    """The certified answer. ``dual`` has a multiplier for each entry, unless the residual does."""

    answer: Answer
    certificate: Certificate
    dual: FloatArray | None = None


class _Watch:
    """Notices when the gap, the objective and the rank have set no record for many rounds."""

    def __init__(self) -> None:
        self.gap = self.objective = math.inf
        self.rank = self.since = 0

    def stalled(self, method: Method, gap: float, iterations: int) -> bool:
        if gap < 0.97 * self.gap:
            self.gap, self.since = gap, iterations
        if method.objective < (1 - 1e-6) * self.objective:
            self.objective, self.since = method.objective, iterations
        if method.rank > self.rank:
            self.rank, self.since = method.rank, iterations
        return iterations - self.since > max(_PATIENCE, self.since)


def solve(method: Method, stop: StoppingRule, advance: Advance = ignore) -> Solution:
    """Go on until the gap is proven to be within ``tol``, or the point is local, or a limit."""
    began, watch, trigger, shown = time.perf_counter(), _Watch(), 0.7 * stop.tol, 0
    for iterations in itertools.count():
        gap = method.inspect(stop.tol)
        stalled = watch.stalled(method, gap, iterations)
        if stalled and method.sharpen():
            watch = _Watch()
            continue
        local = method.stationarity is not None
        last = local or stalled or iterations >= stop.max_iter or stop.out_of_time()
        if gap <= trigger or last:
            candidate = method.candidate(stop, last)
            objective, ray, size = (
                candidate.objective,
                candidate.ray,
                method.size(candidate.objective),
            )
            norm = _proven_norm(method, candidate, gap, stop.tol, last)
            bound = min(ray.bound(norm), objective)
            certificate = stop.assess(
                objective, bound, size, iterations, time.perf_counter() - began
            )
            if certificate.status is Status.OPTIMAL or last:
                break
            # The estimate was too hopeful, so look harder and ask for more.
            trigger, method.depth = min(trigger, gap) / 2, min(method.depth + 2, 12)
            trigger = max(trigger, stop.tol / 50)
        method.advance(stop)
        method = method.successor()
        done = int(STEPS * math.log(min(max(watch.gap, 1e-16), 1)) / math.log(trigger + 1e-16))
        advance(max(min(done, STEPS) - shown, 0))
        shown = max(shown, min(done, STEPS))
    advance(STEPS - shown)
    if local and certificate.status is not Status.OPTIMAL:
        certificate = replace(certificate, status=Status.LOCAL, stationarity=method.stationarity)
    multipliers = ray.best(norm) * ray.multipliers.values if method.has_dual else None
    return Solution(candidate.answer, certificate, multipliers)


def come_near(method: Method, stop: StoppingRule) -> None:
    """Go just far enough to judge the predictions. Nothing is proven."""
    for _ in range(_MOST_NEARING):
        if method.inspect(_NEAR / 10) <= _NEAR or method.stationarity is not None:
            return
        method.advance(stop)
        if stop.out_of_time():
            return


def _proven_norm(method: Method, candidate: Candidate, gap: float, tol: float, last: bool) -> float:
    """Bound the multipliers' spectral norm, no more tightly than the certificate needs."""
    ray, matrix = candidate.ray, candidate.ray.multipliers
    if gap == math.inf:  # There is no estimate, and no hope of closing the gap.
        return bound_from_random_starts(matrix.normal_times, matrix.n_columns, _LOOSE_MARGIN)
    needed = candidate.objective - tol * method.size(candidate.objective)
    slack = ray.largest_norm(needed) / max(method.norm, 1e-300) - 1
    if slack > 0:
        return prove_norm(matrix, method.norm, min(0.8 * slack, _LOOSE_MARGIN), last)
    margin = min(max(gap, 1e-6), _LOOSE_MARGIN)
    return prove_norm(matrix, method.norm, margin, True) if last else math.inf
