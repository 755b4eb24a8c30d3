"""Responses that are classes."""

from typing import Any

import numpy as np

from tightfit.core import checks
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.errors import InputError


def encode(y: Any, weights: FloatArray) -> tuple[IndexArray, AnyArray]:
    """Return each row's class and the classes. A class without weight is not among them."""
    codes, classes = _coded(checks.check_labels(y, len(weights)))
    present = np.bincount(codes, weights) > 0
    if present.sum() < 2:
        only = classes[present].tolist()[0]
        raise InputError(f"y has only one class with any weight, {only!r}. It needs at least 2.")
    return codes if present.all() else np.maximum(present.cumsum() - 1, 0)[codes], classes[present]


def _coded(labels: AnyArray) -> tuple[IndexArray, AnyArray]:
    if labels.dtype.kind in "fiub":  # Two numbers need no sort.
        ends = np.array([labels.min(), labels.max()])
        if ((second := labels != ends[0]) == (labels == ends[1])).all():
            return second.astype(np.intp), ends
    classes, codes = np.unique(labels, return_inverse=True)
    return codes, classes
