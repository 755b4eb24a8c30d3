"""Responses that are classes."""

from typing import Any

import numpy as np

from tightfit.core import checks
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.errors import InputError

_MOST_CELLS = 500_000_000


def encode(y: Any, weights: FloatArray) -> tuple[IndexArray, AnyArray]:
    """Return each row's class and the classes. A class without weight is not among them."""
    return weighted(*_coded(checks.check_labels(y, len(weights))), weights)


def weighted(
    codes: IndexArray, classes: AnyArray, weights: FloatArray
) -> tuple[IndexArray, AnyArray]:
    """Leave out the classes without weight. Their rows get the code of another."""
    present = np.bincount(codes, weights) > 0
    if (count := np.count_nonzero(present)) == len(classes) > 1:
        return codes, classes
    if count < 2:
        only = classes[present].tolist()[0]
        raise InputError(f"y has only one class with any weight, {only!r}. It needs at least 2.")
    return np.maximum(present.cumsum() - 1, 0)[codes], classes[present]


def marks(codes: IndexArray, outputs: int) -> FloatArray:
    """Return rows x outputs with a 1 at each row's class. A single output is the second class's."""
    if outputs == 1:
        return codes.astype(np.float64)[:, None]
    if len(codes) * outputs > _MOST_CELLS:
        raise InputError(
            f"y has {outputs:,} classes in {len(codes):,} rows, and the limit on their "
            f"product is {_MOST_CELLS:,}. Check that y holds classes."
        )
    return (codes == np.arange(outputs)[:, None]).astype(np.float64).T


def _coded(labels: AnyArray) -> tuple[IndexArray, AnyArray]:
    if labels.dtype.kind in "fiub":  # Two numbers need no sort.
        ends = np.array([labels.min(), labels.max()])
        if ((second := labels != ends[0]) == (labels == ends[1])).all():
            return second.astype(np.intp), ends
    classes, codes = np.unique(labels, return_inverse=True)
    return codes, classes
