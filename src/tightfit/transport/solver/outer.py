"""Solve a transport problem and certify the plan, whatever the range of its costs."""

import time

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.certificate import Certificate, Status
from tightfit.core.progress import Advance, ignore
from tightfit.core.stopping import StoppingRule
from tightfit.transport.costs import Points, look_up, reduced_costs
from tightfit.transport.problem import CANCELLED, Candidate, Problem, prove
from tightfit.transport.solver.coarse import estimate_prices
from tightfit.transport.solver.dust import swept
from tightfit.transport.solver.rounds import Rounds
from tightfit.transport.solver.small import try_small

STEPS = 1000  # Progress is the share of the stock that is shipped.
_BLUR = 1e-7


class Solver:
    """One solve, which may take up to three attempts."""

    def __init__(self, problem: Problem, stop: StoppingRule, advance: Advance = ignore) -> None:
        self.problem, self.stop, self.advance = problem, stop, advance
        self.started, self.iterations, self.shown = time.perf_counter(), 0, 0
        self.interrupted = False

    def solve(self) -> tuple[Candidate, Certificate]:
        """Return the best plan with its prices, or raise ``UnreachableDemandError``."""
        self.problem, candidate = swept(self.problem, self._attempt(self.problem))
        certificate = self._assess(self.problem, candidate)
        if certificate.status is not Status.OPTIMAL and not self.interrupted:
            # Estimates or a penalty far above the plan's cost have rounded the proof away.
            # From zero, the prices grow only as large as they have to be.
            rounds = Rounds(self.problem, np.zeros(len(self.problem.masses.demand)), cautious=True)
            problem, again = swept(self.problem, self._finish(rounds))
            proven = self._assess(problem, again, necessary=not self.interrupted)
            if not self.interrupted or proven.gap < certificate.gap:
                self.problem, candidate, certificate = problem, again, proven
        if not self.interrupted and _is_blurred(candidate):
            problem, refined = swept(self.problem, self._refine(candidate))
            objective = prove(problem, refined).objective
            bound, size = min(certificate.bound, objective), certificate.size
            proven = self._certify(objective, bound, size)
            if proven.status is Status.OPTIMAL or proven.gap < certificate.gap:
                candidate, certificate = refined, proven
        self.advance(STEPS - self.shown)
        return candidate, certificate

    def _attempt(self, problem: Problem) -> Candidate:
        if candidate := try_small(problem):
            self.iterations += 1
            return candidate
        return self._finish(Rounds(problem, estimate_prices(problem, self.stop)))

    def _finish(self, rounds: Rounds) -> Candidate:
        """Run to the end, or to the first round past a limit that leaves a complete plan."""
        total = int(rounds.problem.masses.supply.sum())
        self.iterations += 1
        for _ in rounds.run(self.stop):
            shown = max(self.shown, (STEPS - 1) * (total - rounds.unmet) // total)
            self.advance(shown - self.shown)
            self.shown = shown
            at_limit = self.stop.out_of_time() or self.iterations >= self.stop.max_iter
            if at_limit and (candidate := rounds.completed()):
                self.interrupted = True
                return candidate
            self.iterations += 1
        return rounds.candidate()

    def _refine(self, candidate: Candidate) -> Candidate:
        """Choose among the cheap routes again, with the huge prices taken out of the costs."""
        costs, masses, keeping = self.problem
        if isinstance(costs, Points):
            return candidate
        u, v = _finite(candidate.u), _finite(candidate.v)
        rest = Problem(costs.reduced(u, v[:-1]), masses, reduced_costs(keeping, u, v[-1:]))
        better = self._attempt(rest).shipments
        if self.interrupted:
            return candidate
        true_costs = look_up(costs, better.rows, better.columns)
        true_costs[better.columns == len(v) - 1] = 0.0
        return candidate._replace(shipments=better._replace(costs=true_costs))

    def _assess(
        self, problem: Problem, candidate: Candidate, necessary: bool = False
    ) -> Certificate:
        """Certify a plan. Only prices known to be ``necessary`` may set the level of rounding."""
        proof = prove(problem, candidate)
        size = max(proof.size, CANCELLED * proof.gross_value * necessary)
        return self._certify(proof.objective, proof.bound, size)

    def _certify(self, objective: float, bound: float, size: float) -> Certificate:
        seconds = time.perf_counter() - self.started
        return self.stop.assess(objective, bound, size, self.iterations, seconds)


def _is_blurred(candidate: Candidate) -> bool:
    """Say whether the plan needs routes so dear that rounding hides the costs of many others."""
    sizes = np.abs(candidate.shipments.costs)
    sizes = sizes[sizes > 0]
    return bool(16 * np.count_nonzero(sizes < candidate.noise / _BLUR) > len(sizes))


def _finite(prices: FloatArray) -> FloatArray:
    return np.where(prices > -np.inf, prices, 0.0)
