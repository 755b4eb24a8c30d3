"""A convex mix of kernels, each on its own columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.svm import points
from tightfit.svm.gram.choice import Kernel, check_kernel
from tightfit.svm.gram.matrices import Gram, Mixed

_DEFAULTS = {"kernel": "rbf", "gamma": "scale", "degree": 3, "coef0": 0.0}


@dataclass(frozen=True)
class Mixture:
    """The kernel ``sum_k weights_k kernels_k / scales_k``."""

    kernels: list[Kernel]
    columns: list[IndexArray]
    scales: FloatArray
    weights: FloatArray

    def parts(self, X: Any, megabytes: float) -> list[Gram]:
        """Return each kernel's matrix of the training rows, not yet scaled."""
        return [
            kernel.within(_take(X, columns), megabytes / len(self.kernels), reused=True)
            for kernel, columns in zip(self.kernels, self.columns, strict=True)
        ]

    def between(self, X: Any, support: IndexArray, vectors: Any) -> Gram:
        """Return the matrix of new rows and the support vectors."""
        used = self.weights.nonzero()[0]
        parts = [
            self.kernels[k].between(
                _take(X, self.columns[k]), support, _take(vectors, self.columns[k])
            )
            for k in used
        ]
        return Mixed(parts, (self.weights / self.scales)[used])


def check_mixture(
    kernels: Any, X: Any, names: list[str] | None, weights: FloatArray, megabytes: float
) -> tuple[Mixture, list[Gram]]:
    """Return the even mix of a user's kernels, and their matrices."""
    if kernels is None:
        kernels = [(name, None) for name in ("linear", "rbf", "laplacian")]
    if not (isinstance(kernels, Sequence) and len(kernels) and all(map(_is_pair, kernels))):
        raise InputError(
            "kernels must be a list of (kernel, columns), such as "
            "[('linear', [0, 1]), ({'kernel': 'rbf', 'gamma': 0.5}, slice(2, None))]."
        )
    columns = [_check_columns(chosen, X.shape[1], names) for _, chosen in kernels]
    settled = [
        _check_part(kernel, _take(X, chosen), weights)
        for (kernel, _), chosen in zip(kernels, columns, strict=True)
    ]
    even = np.full(len(kernels), 1 / len(kernels))
    parts = Mixture(settled, columns, even, even).parts(X, megabytes)
    scales = np.empty(len(kernels))
    for k, (kernel, part) in enumerate(zip(settled, parts, strict=True)):
        diagonal = part.diagonal
        if kernel.name == "linear":  # Its matrix may be that of centred rows.
            diagonal = points.squared_norms(
                points.pack(_take(X, columns[k])), np.arange(len(weights))
            )
        scales[k] = weights @ diagonal / weights.sum()
        if not scales[k] > 0:
            raise InputError(f"Kernel {k} has no positive mean diagonal to scale by. Drop it.")
    return Mixture(settled, columns, scales, even), parts


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2


def _check_part(kernel: Any, X: Any, weights: FloatArray) -> Kernel:
    given = dict(kernel) if isinstance(kernel, Mapping) else {"kernel": kernel}
    if unknown := [name for name in given if name not in _DEFAULTS]:
        raise InputError(f"A kernel takes {', '.join(_DEFAULTS)}, not {unknown[0]!r}.")
    name, gamma, degree, coef0 = (_DEFAULTS | given).values()
    return check_kernel(name, gamma, degree, coef0, X, weights)


def _check_columns(chosen: Any, width: int, names: list[str] | None) -> IndexArray:
    every = np.arange(width)
    if chosen is None:
        return every
    if not isinstance(chosen, slice):
        chosen = np.atleast_1d(chosen)
        if chosen.dtype.kind in "UO":
            places = {name: place for place, name in enumerate(names or ())}
            if missing := [name for name in chosen.tolist() if name not in places]:
                raise InputError(f"kernels names the column {missing[0]!r}, which X lacks.")
            chosen = np.array([places[name] for name in chosen], np.intp)
    try:
        columns = every[chosen] if isinstance(chosen, slice) or chosen.size else every[:0]
    except (IndexError, TypeError) as error:
        raise InputError(f"A kernel's columns do not index the {width} of X: {error}") from None
    if columns.ndim != 1 or not len(columns):
        raise InputError("Each kernel needs a flat list of at least one column.")
    return columns


def _take(X: Any, columns: IndexArray) -> Any:
    if (np.diff(columns) == 1).all():
        return X if len(columns) == X.shape[1] else X[:, columns[0] : columns[-1] + 1]
    return X[:, columns]
