"""Directions along which a design's columns are orthonormal, and those in which they cancel."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from tightfit.core.arrays import FloatArray
from tightfit.core.matrix.projection import whitener
from tightfit.core.piecewise.design import Design

_WELL_CONDITIONED = 1e-7  # The least eigenvalue of a Gram matrix over its largest.


@dataclass(frozen=True)
class Whitening:
    """For a design A, ``A @ seen`` is orthonormal under its weights and ``A @ unseen`` is 0."""

    seen: FloatArray
    unseen: FloatArray


def whiten(design: Design) -> Whitening:
    """Restate the whitener of the data matrix for a design that has all its rows and columns."""
    matrix, p = design.matrix, len(design.scale)
    white = whitener(matrix, varying := matrix.varies.nonzero()[0])
    assert white is not None  # Callers refuse what is too wide.
    rank = len(white.matrix)
    seen, unseen = np.zeros((design.width, rank + design.intercept)), np.empty((design.width, 0))
    seen[varying, :rank], seen[p:, rank:] = white.matrix.T, 1.0
    if rank < p:
        unseen = np.zeros((design.width, p - rank))
        unseen[:p] = linalg.qr(seen[:p, :rank])[0][:, rank:] if rank else np.eye(p)
    if design.intercept and not isinstance(design.X, np.ndarray):  # Its columns are not centred.
        means = (matrix.shift - design.shift + matrix.remainder) / design.scale
        seen[p, :rank], unseen[p] = -means @ seen[:p, :rank], -means @ unseen[:p]
        unseen = np.linalg.qr(unseen)[0]
        seen -= unseen @ (unseen.T @ seen)
    return Whitening(seen, unseen)


def is_well_conditioned(design: Design) -> bool:
    """Say whether a sample of the rows shows that the columns are far from dependent."""
    probe = design.take_dense(np.linspace(0, design.height - 1, 100 + 3 * design.width, dtype=int))
    values = linalg.eigvalsh(probe.T @ probe)
    return bool(values[0] > _WELL_CONDITIONED * values[-1])
