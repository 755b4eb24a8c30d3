"""Directions along which a design's columns are orthonormal, and those in which they cancel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

from tightfit.core import threads
from tightfit.core.arrays import FloatArray
from tightfit.core.piecewise import normal
from tightfit.core.piecewise.design import Design

_TILE = 200_000
_WELL_CONDITIONED = 1e-7  # The least eigenvalue of a Gram matrix over its largest.
_DEPENDENT = 1e-13  # The same, where a Gram matrix is all there is to go by.


@dataclass(frozen=True)
class Whitening:
    """For a design A and weights W, ``A @ seen`` is orthonormal under W and ``A @ unseen`` is 0."""

    seen: FloatArray
    unseen: FloatArray


def whiten(design: Design, weights: FloatArray) -> Whitening:
    """Use the Gram matrix where that is accurate, and otherwise a QR factor built in tiles."""
    n, p = design.height, design.width
    step = max(_TILE // p, 4 * p)
    tiles = [np.arange(top, min(top + step, n)) for top in range(0, n, step)]
    count = min(threads.available(), len(tiles))

    def gram_of(share: int) -> Any:
        return sum(normal.gram(design.take(rows), weights[rows]) for rows in tiles[share::count])

    gram: Any = sum(threads.run(gram_of, range(count)))
    values, vectors = linalg.eigh(gram.toarray() if sparse.issparse(gram) else gram, driver="evd")
    if sparse.issparse(gram) or values[0] > _WELL_CONDITIONED * values[-1]:
        kept = values > _DEPENDENT * values[-1]
        return Whitening(vectors[:, kept] / np.sqrt(values[kept]), vectors[:, ~kept])
    R: Any = np.empty((0, p))
    for rows in tiles:
        R = np.linalg.qr(np.vstack([R, design.take(rows) * np.sqrt(weights[rows, None])]), "r")
    seen = normal.basis(R, normal.rounding(R, design.coarseness), n)
    return Whitening(seen, linalg.qr(seen)[0][:, seen.shape[1] :])


def is_well_conditioned(design: Design) -> bool:
    """Say whether a sample of the rows shows that the columns are far from dependent."""
    probe = design.take_dense(np.linspace(0, design.height - 1, 100 + 3 * design.width, dtype=int))
    values = linalg.eigvalsh(probe.T @ probe)
    return bool(values[0] > _WELL_CONDITIONED * values[-1])
