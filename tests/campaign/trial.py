"""One problem's random numbers, its calls to tightfit, and the judge of what they claim."""

import math
import traceback
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

import tightfit

EPSILON = np.finfo(float).eps
ROUNDING = 32 * EPSILON  # What a short float64 sum can lose, as a share of its terms.
STALLED = "stalled"  # An honest "stopped" that no limit forced. It is counted apart from faults.


class Value(NamedTuple):
    """An objective, and how far float64 can misstate it."""

    value: float
    error: float = 0.0

    @property
    def most(self):
        return self.value + self.error


INFEASIBLE = Value(math.inf)


def least(values):
    return min((each for each in values if not math.isnan(each.most)), key=lambda each: each.most)


class Finding(NamedTuple):
    kind: str
    detail: str


@dataclass
class Outcome:
    """``matched`` counts the certificates whose answer the oracle equalled to within ``tol``."""

    index: int
    family: str
    findings: list = field(default_factory=list)
    certificates: int = 0
    matched: int = 0
    refusals: int = 0
    stopped: int = 0
    seconds: float = 0.0

    @property
    def faults(self):
        return [each for each in self.findings if each.kind != STALLED]


class Ended(Exception):
    """tightfit raised, so there is no answer to judge."""


class Trial:
    """``tamper`` may replace each result before it is judged, which tests the judge."""

    def __init__(self, seed, index, family, tamper=None):
        self.rng = np.random.default_rng([seed, index])
        self.outcome, self.tamper, self.calls = Outcome(index, family), tamper, []
        stops = [{"max_iter": 1}, {"max_iter": 2}, {"time_limit": 1e-9}]
        self.limits = self.pick(*stops) if self.maybe() else {}
        self._warned, self._tol, self._errors = False, None, {}

    def stopping(self):
        """Return the limits, at times with a loose ``tol``, to which the judge then holds."""
        self._tol = self.pick(1e-2, 1e-3) if self.maybe(0.1) else None
        return self.limits | ({"tol": self._tol} if self._tol else {})

    def maybe(self, chance=0.25):
        return bool(self.rng.random() < chance)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def between(self, low, high):
        """Return a whole number, with both ends included."""
        return int(self.rng.integers(low, high + 1))

    def power(self, low, high):
        """Return ten to a power in this range."""
        return float(10 ** self.rng.uniform(low, high))

    def expect(self, holds, kind, detail):
        if not holds:
            self.outcome.findings.append(Finding(kind, detail))

    def solve(self, function, *arguments, refusal=None, due=False, **options):
        """Call tightfit. ``due`` says if it must raise ``refusal``, and None allows either."""
        self._errors = {"refusal": refusal, "due": due}
        self.calls.append((function, arguments, options))
        inputs = [each for each in (*arguments, *options.values()) if _is_array(each)]
        before = [_bytes_of(each) for each in inputs]
        with warnings.catch_warnings(record=True) as caught, np.errstate(**_NUMPY_DEFAULTS):
            warnings.simplefilter("always")
            try:
                result = function(*arguments, **options)
            except Exception as error:
                self._judge_error(error, refusal if due is not False else None)
                raise Ended from None
        self.expect(before == [_bytes_of(each) for each in inputs], "changed input", "")
        self._warned = any(each.category is tightfit.ConvergenceWarning for each in caught)
        for each in caught:
            place = f"{Path(each.filename).name}:{each.lineno}"
            self.expect(each.category is not RuntimeWarning, "warning", f"{each.message} ({place})")
        if due:
            # A limit may end the solve before it knows, so long as nothing is claimed.
            honest = self.limits and self._warned
            self.expect(honest, "missing error", f"no {refusal.__name__}")
            raise Ended
        return self.tamper(result) if self.tamper else result

    def _judge_error(self, error, allowed):
        if allowed and isinstance(error, allowed):
            self.outcome.refusals += 1
            proven = error.proof is not None or "may exist" in str(error)
            self.expect(proven, "wrong error", f"no proof: {error}")
            return
        frames = traceback.extract_tb(error.__traceback__)
        last = [each for each in frames if "tightfit" in each.filename][-1:] or frames[-1:]
        place = f"{'/'.join(Path(last[0].filename).parts[-2:])}:{last[0].lineno}"
        ours = type(error).__module__.startswith("tightfit")
        detail = f"{type(error).__name__} at {place}: {error}"
        self.expect(False, "wrong error" if ours else "crash", detail)

    def judge(
        self, certificate, answer, best, tol=1e-6, floor=0.0, size=None, nearby=None, audit=False
    ):
        """Hold a certificate to the answer's objective, and to ``best``, which no bound can pass.

        The gap is measured against ``size``, by default the objective, or ``floor`` if more. For a
        ``"local"`` answer, ``nearby`` is the best that this claim covers, by default ``best``.
        """
        tol = self._tol or tol
        status, stated, bound = certificate.status, certificate.objective, certificate.bound
        size = max(abs(min(answer.value, best.value)), floor) if size is None else size
        facts = (
            f"{'certify: ' * audit}{certificate}; the answer scores {answer.value:.12g} "
            f"(+-{answer.error:.0e}), the oracle {best.value:.12g} (+-{best.error:.0e})"
        )
        noise = answer.error + best.error
        close = abs(stated - answer.value) <= answer.error + 1e-8 * max(size, abs(answer.value))
        finite = math.isfinite(answer.value)
        self.expect(close if finite else stated == answer.value, "wrong objective", facts)
        lowest = least([answer, best]).most
        self.expect(bound <= min(lowest + 1e-10 * size + best.error, stated), "false bound", facts)
        if status in ("optimal", "local"):
            rival = nearby if nearby and status == "local" else best
            near = finite and answer.value - rival.value <= 1.001 * tol * size + noise
            closed = status == "local" or stated - bound <= 1.001 * tol * size + noise
            self.expect(near and closed, f"false {status}", facts)
        if status == "stopped":
            self.expect(self._warned, "no warning", facts)
            self.expect(self.limits, STALLED, facts)
        self.outcome.certificates += 1
        self.outcome.stopped += status == "stopped"
        self.outcome.matched += bool(best.value <= answer.value + tol * size + noise)

    def judge_model(self, model, data, answer, best, **measures):
        """Judge a fitted estimator, and at times what ``certify`` says of it."""
        self.judge(model.certificate_, answer, best, **measures)
        if self.maybe(0.3):
            audit = self.solve(tightfit.certify, model, *data, **self._errors)
            self.judge(audit, answer, best, audit=True, **measures)
            agreed = model.certificate_.status != "optimal" or audit.status == "optimal"
            self.expect(agreed, STALLED, f"certify: {audit}, but the fit: {model.certificate_}")


_NUMPY_DEFAULTS = {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"}


def _is_array(value):
    return isinstance(value, np.ndarray) or sparse.issparse(value)


def _bytes_of(array):
    return (array.data if sparse.issparse(array) else array).tobytes()
