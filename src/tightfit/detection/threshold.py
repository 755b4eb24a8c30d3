"""Rules for two hypotheses: decide the second where ``q / p`` is above a threshold.

The threshold is found without sorting. Floats that are not negative rise with their bits, so a
histogram of the bits narrows the search some thousand times with each pass.
"""

from dataclasses import dataclass

import numpy as np

from tightfit.core.arrays import EPSILON, AnyArray, FloatArray
from tightfit.detection.problem import blocks

_BINS = 4096
_SORTED = 4096  # So few outcomes are simply sorted.
_LARGEST = float(np.finfo(np.float64).max)


@dataclass(frozen=True)
class Rule:
    matrix: FloatArray
    threshold: float


def likelihood_ratios(p: FloatArray, q: FloatArray, out: FloatArray) -> FloatArray:
    """Return ``q / p`` in ``out``. It is 0 where q is 0, and infinite only where p is 0."""
    for block in blocks(len(p)):
        ratios = out[block]
        try:
            with np.errstate(all="ignore", over="raise"):
                np.divide(q[block], p[block], out=ratios)
        except FloatingPointError:
            with np.errstate(all="ignore"):
                ratios[:] = np.minimum(q[block] / p[block], np.where(p[block], _LARGEST, np.inf))
        np.abs(ratios, out=ratios)  # A probability may be -0.0.
        np.fmax(ratios, 0, out=ratios)  # This turns 0 / 0 into 0.
    return out


def weighted_rule(p: FloatArray, q: FloatArray, weight: float) -> Rule:
    """Decide the first hypothesis where ``p >= weight * q``."""
    matrix = np.empty((2, len(p)))
    for block in blocks(len(p)):
        first = p[block] >= weight * q[block]
        matrix[0, block], matrix[1, block] = first, ~first
    return Rule(matrix, 1 / weight if weight else np.inf)


def level_rule(p: FloatArray, q: FloatArray, level: float | None) -> Rule:
    """Return the rule whose false positives reach ``level``, or if None its false negatives."""
    matrix = np.empty((2, len(p)))
    ratios = likelihood_ratios(p, q, matrix[0])
    window = _Window(None, ratios, p, q, 0.0, 0.0)
    window = window.narrowed(level) if len(p) > _SORTED else window.sorted()
    while (window.ratios[1:] > window.ratios[:-1]).any():
        window = window.narrowed(level) if len(window.p) > _SORTED else window.sorted()
    threshold, shares = window.settle(level)
    for block in blocks(len(p)):
        second = ratios[block] > threshold
        matrix[0, block], matrix[1, block] = ~second, second
    matrix[:, window.places] = shares
    return Rule(matrix, threshold)


@dataclass(frozen=True)
class _Window:
    """The outcomes still in doubt, and the two error rates that the others are sure to bring.

    ``places`` is None while that is all of them.
    """

    places: AnyArray | None
    ratios: FloatArray
    p: FloatArray
    q: FloatArray
    false_positive: float
    false_negative: float

    def _cross(self, p: FloatArray, q: FloatArray, level: float | None) -> tuple[int, float, float]:
        """Find the group that meets the level, among groups in order of falling ratio.

        Also return the false positives of those before it and the false negatives of those after.
        """
        # Each rate is summed from its own small end, so that both keep their digits.
        taken = self.false_positive + np.cumsum(p)
        left = self.false_negative + np.append(np.cumsum(q[:0:-1])[::-1], 0.0)
        # Once nothing is missed, more false positives would buy nothing.
        past = (taken >= left) if level is None else (taken > level) | (left == 0)
        held = (p > 0) | (q > 0)
        k = int(np.argmax(past & held)) if (past & held).any() else int(np.flatnonzero(held)[-1])
        return k, float(taken[k - 1]) if k else self.false_positive, float(left[k])

    def narrowed(self, level: float | None) -> "_Window":
        """Return the bin of ratios that holds the threshold."""
        bits = self.ratios.view(np.int64)
        low, high = (
            _usual_range(bits) if self.places is None else (int(bits.min()), int(bits.max()))
        )
        shift = ((high - low) // (_BINS - 2)).bit_length()
        masses = np.zeros((2, _BINS))
        for block in blocks(len(bits)):
            bins = high - bits[block]  # The first and last bins take all that is out of range.
            bins >>= shift
            bins += 1
            np.clip(bins, 0, _BINS - 1, out=bins)
            masses[0] += np.bincount(bins, self.p[block], _BINS)
            masses[1] += np.bincount(bins, self.q[block], _BINS)
        k, taken, left = self._cross(masses[0], masses[1], level)
        top = high - ((k - 1) << shift) if k else int(bits.max())
        bottom = high - (k << shift) if k < _BINS - 1 else -1
        return self._take(np.flatnonzero((bits <= top) & (bits > bottom)), taken, left)

    def sorted(self) -> "_Window":
        order = np.argsort(-self.ratios, kind="stable")
        return self._take(order, self.false_positive, self.false_negative)

    def _take(self, kept: AnyArray, taken: float, left: float) -> "_Window":
        places = kept if self.places is None else self.places[kept]
        return _Window(places, self.ratios[kept], self.p[kept], self.q[kept], taken, left)

    def settle(self, level: float | None) -> tuple[float, FloatArray]:
        """Return the threshold, and the rule's columns for these outcomes. Ratios must not rise."""
        k, taken, left = self._cross(self.p, self.q, level)
        p, q = float(self.p[k]), float(self.q[k])
        # The share s solves ``taken + s p = level``, or ``taken + s p = left + (1 - s) q``.
        room = (left + q if level is None else level) - taken
        over = taken + p - (left if level is None else level)  # This is to 1 - s as room is to s.
        shares = np.zeros((2, len(self.p)))
        shares[1, :k] = shares[0, k + 1 :] = 1.0
        if over <= 8 * EPSILON * (taken + p):  # Rounding is no reason to toss a coin.
            shares[1, k] = 1.0
        elif room <= 8 * EPSILON * (taken + abs(room)):
            shares[0, k] = 1.0
        else:
            shares[:, k] = over / (over + room), room / (over + room)
        shares[:, self.q == 0] = [[1.0], [0.0]]
        return float(self.ratios[k]), shares


def _usual_range(bits: AnyArray) -> tuple[int, int]:
    """Return a range that holds most of the ratios, so that a few extremes waste no bins."""
    sample = np.sort(bits[:: len(bits) // 1021])
    finite = sample[(sample > 0) & (sample < np.float64(np.inf).view(np.int64))]
    sample = finite if finite.size else sample
    return int(sample[len(sample) // 500]), int(sample[-1 - len(sample) // 500])
