"""Solve a transport problem and certify the plan, whatever the range of its costs."""

import time
from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import EPSILON
from tightfit.core.certificate import Certificate
from tightfit.core.progress import Advance, ignore
from tightfit.core.stopping import StoppingRule
from tightfit.transport.costs import Points, look_up
from tightfit.transport.problem import EXACT, Candidate, Problem, Proof, prove
from tightfit.transport.solver.coarse import estimate_prices
from tightfit.transport.solver.dust import LEAP, shipped_masses, swept
from tightfit.transport.solver.line import is_on_line, keep_order
from tightfit.transport.solver.pricing import highest_prices
from tightfit.transport.solver.rounds import Rounds
from tightfit.transport.solver.small import try_small

STEPS = 1000  # Progress is the share of the stock that is shipped.


class _Answer(NamedTuple):
    candidate: Candidate
    proof: Proof


class Solver:
    """One solve, which may take up to three attempts."""

    def __init__(self, problem: Problem, stop: StoppingRule, advance: Advance = ignore) -> None:
        self.problem, self.stop, self.advance = problem, stop, advance
        self.started, self.iterations, self.shown = time.perf_counter(), 0, 0
        self.interrupted = False

    def solve(self) -> tuple[Candidate, Certificate]:
        """Return the best plan with its prices, or raise ``UnreachableDemandError``."""
        candidate, proof = self._along_line() if is_on_line(self.problem) else self._anywhere()
        self.advance(STEPS - self.shown)
        bound, seconds = proof.objective - proof.gap, time.perf_counter() - self.started
        return candidate, self.stop.assess(
            proof.objective, bound, proof.size, self.iterations, seconds
        )

    def _along_line(self) -> _Answer:
        """The order of the points and whole units of mass are exact, and so is the plan."""
        self.iterations += 1
        candidate, proof = self._judge(keep_order(self.problem))
        return _Answer(candidate, proof._replace(gap=8 * EPSILON * proof.objective))

    def _anywhere(self) -> _Answer:
        answer = self._judge(self._attempt(self.problem))
        if self._is_loose(answer.proof) and _is_overpriced(answer.candidate):
            # Estimates or a penalty far above the plan's costs have rounded the proof away.
            again = self._judge(self._attempt_cautiously(self._as_shipped(answer)))
            if not self.interrupted or again.proof.gap < answer.proof.gap:
                answer = again
        if self._is_loose(answer.proof) or (answer.proof.blurred and not self.interrupted):
            answer = self._refine(answer)
        return answer

    def _judge(self, candidate: Candidate) -> _Answer:
        masses = self.problem.masses
        candidate = swept(candidate, masses)
        proof = prove(candidate, masses.unit)
        if not proof.gross_cost and not _has_rewards(self.problem):
            # Nothing is paid and no route is a reward, which prices of 0 prove exactly.
            u, v = (np.where(prices > -np.inf, 0.0, prices) for prices in candidate[1:3])
            candidate = Candidate(candidate.shipments, u, v, 0.0)
            proof = prove(candidate, masses.unit)
        return _Answer(candidate, proof)

    def _is_loose(self, proof: Proof) -> bool:
        """Say whether the proof falls short, although no limit has ended the solve."""
        return not self.interrupted and proof.gap > min(self.stop.tol, EXACT) * proof.size

    def _as_shipped(self, answer: _Answer) -> Problem:
        masses = shipped_masses(answer.candidate.shipments, self.problem.masses)
        return self.problem._replace(masses=masses)

    def _attempt(self, problem: Problem) -> Candidate:
        if candidate := try_small(problem):
            self.iterations += 1
            return candidate
        return self._finish(Rounds(problem, estimate_prices(problem, self.stop)))

    def _attempt_cautiously(self, problem: Problem) -> Candidate:
        """Start from zero, so that the prices grow only as large as they have to be."""
        return self._finish(Rounds(problem, np.zeros(len(problem.masses.demand)), cautious=True))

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

    def _refine(self, answer: _Answer) -> _Answer:
        """Solve again with the prices taken out of the costs, which doubles their digits.

        That lowers the cost of every plan by the same amount, so the new gap holds for both.
        """
        (costs, masses, _), (candidate, proof) = self._as_shipped(answer), answer
        u, v = (np.where(prices > -np.inf, prices, 0.0) for prices in candidate[1:3])
        rest = Problem(costs.reduced(u, v[:-1]), masses._replace(rounding=0.0), -(u + v[-1]))
        finer = self._attempt_cautiously(rest) if self._is_loose(proof) else self._attempt(rest)
        if self.interrupted:
            return answer
        # The reduced costs were rounded too, relatively, on the routes that any good plan uses.
        _, gap, gross_cost, _, _ = prove(finer, masses.unit)
        gap += (
            8 * EPSILON * (gross_cost + _highest_price(finer) * masses.unit * masses.supply.sum())
        )
        rows, columns = finer.shipments[:2]
        true_costs = np.where(columns == len(v) - 1, 0.0, look_up(costs, rows, columns))
        better = candidate._replace(shipments=finer.shipments._replace(costs=true_costs))
        better, proven = self._judge(better)
        gap = min(proven.gap, float(gap) + 8 * EPSILON * abs(proven.objective))
        proven = proven._replace(gap=gap)
        return _Answer(better, proven) if gap < proof.gap or not self._is_loose(proven) else answer


def _has_rewards(problem: Problem) -> bool:
    """Say whether a route between places with stock costs less than nothing."""
    if isinstance(problem.costs, Points):
        return False
    rows = np.flatnonzero(problem.masses.supply)
    cheapest = highest_prices(problem, rows, np.zeros(len(rows)))
    return bool(cheapest[problem.masses.demand > 0].min() < 0)


def _highest_price(candidate: Candidate) -> float:
    sizes = np.abs(np.append(candidate.u, candidate.v))
    return float(sizes[sizes < np.inf].max())


def _is_overpriced(candidate: Candidate) -> bool:
    return _highest_price(candidate) / LEAP > np.abs(candidate.shipments.costs).max()
