"""The classes of partitioned labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tightfit.core import checks
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.cluster.partitions import Partitions, Piece
from tightfit.core.errors import InputError
from tightfit.core.matrix.partitioned import NO_WEIGHT, weights_of

_MOST_CLASSES = 1000
_TOO_MANY = f"y has more than {_MOST_CLASSES:,} classes, which is the limit for partitioned rows."


@dataclass(frozen=True)
class Census:
    """The sorted labels, each one's weight, and its rows in each partition.

    ``arrival`` ranks the labels by their first row.
    """

    labels: AnyArray
    weights: FloatArray
    counts: IndexArray
    arrival: IndexArray

    @classmethod
    def of(cls, partitions: Partitions, or_shares: bool = False) -> Self | None:
        """Make a pass over y and the weights. ``or_shares`` gives None if y holds fractions."""

        def of_piece(piece: Piece) -> list[Any]:
            y = flat(piece.values["y"])
            if y.dtype.kind == "f" and or_shares and (y != np.rint(y)).any():
                return [None]
            codes, found = pd.factorize(y)
            if (codes < 0).any():
                raise InputError(f"y has no label at row {codes.argmin()}. Drop the row.")
            if len(found) and len(checks.check_labels(found, len(found))) > _MOST_CLASSES:
                raise InputError(_TOO_MANY)
            weights = weights_of(piece.values, len(y))
            return [(found, np.bincount(codes, weights), np.bincount(codes))]

        parts = partitions.sum(of_piece, without=("X", "offset"))
        if any(part is None for part in parts):
            return None
        if not any(part[1].any() for part in parts):
            raise InputError(NO_WEIGHT)
        found, weights, counts = (
            np.concatenate([part[k] for part in parts if len(part[0])]) for k in range(3)
        )
        checks.check_labels(found, len(found))
        labels, first, codes = np.unique(found, return_index=True, return_inverse=True)
        if len(labels) > _MOST_CLASSES:
            raise InputError(_TOO_MANY)
        table = np.zeros((len(parts), len(labels)), np.intp)
        table[np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts]), codes] = counts
        totals = np.bincount(codes, weights).astype(float)
        return cls(labels, totals, table, first.argsort().argsort())

    def present(self, factors: FloatArray | float = 1.0) -> IndexArray:
        """Return the places of the labels that have weight, which must be at least two."""
        places = np.flatnonzero(self.weights * factors)
        if len(places) < 2:
            found = (
                f"only one class with any weight, {self.labels[places].tolist()[0]!r}"
                if len(places)
                else "no class with any weight"
            )
            raise InputError(f"y has {found}. It needs at least 2.")
        return places


def flat(y: Any) -> AnyArray:
    """Return one partition's y as a vector."""
    array = np.asarray(y)
    if array.shape[1:] not in ((), (1,)):
        raise InputError(f"y must have one entry for each row of X, not shape {array.shape}.")
    return array.ravel()


def codes_of(y: Any, labels: AnyArray) -> IndexArray:
    """Return the place of each of one partition's labels among all."""
    y = flat(y)
    if len(labels) == 2 and y.dtype.kind in "fiub":
        return (y == labels[1]).astype(np.intp)
    codes, found = pd.factorize(y)
    return np.searchsorted(labels, found)[codes]
