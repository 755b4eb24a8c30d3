"""The error rates of a rule, and the bounds that hold for every rule.

Whatever the rule, the errors weighted by w total at least what is left of ``sum_j w_j P_jk`` when
its largest term is removed, summed over the outcomes k. Every bound follows from that.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from tightfit.core.arrays import FloatArray

_BLOCK = 32_768  # A few arrays of this length stay in cache.


def blocks(size: int) -> Iterator[slice]:
    """Cover the outcomes with short ranges."""
    return (slice(start, start + _BLOCK) for start in range(0, size, _BLOCK))


def detection_probabilities(matrix: FloatArray, rows: Sequence[FloatArray]) -> FloatArray:
    """Return the probability of each decision (row) under each hypothesis (column)."""
    total = np.zeros((len(rows), len(rows)))
    for block in blocks(matrix.shape[1]):
        for j, row in enumerate(rows):
            total[j] += matrix[:, block] @ row[block]
    return total.T


def error_rates(detection: FloatArray) -> FloatArray:
    """Add up the wrong decisions. One minus the right ones would lose a small rate."""
    return (detection - np.diag(detection.diagonal())).sum(axis=0)


def least_weighted_error(rows: Sequence[FloatArray], weights: FloatArray) -> float:
    """Return the least ``weights @ errors`` of any rule."""
    total = 0.0
    for block in blocks(len(rows[0])):
        most = weights[0] * rows[0][block]
        for j in range(1, len(rows)):
            term = weights[j] * rows[j][block]
            total += float(np.minimum(most, term).sum())
            if j + 1 < len(rows):
                np.maximum(most, term, out=most)
    return total
