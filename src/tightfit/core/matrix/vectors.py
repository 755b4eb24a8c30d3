"""Products of some shifted columns with one vector, which kernels call on any storage."""

from typing import Any

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import kernel


def accumulate(
    X: Any, columns: IndexArray, shift: FloatArray, coefs: FloatArray, out: FloatArray
) -> None:
    """Add ``S[:, columns] @ coefs`` to ``out``, without reading the columns of zeros in coefs."""
    raise NotImplementedError("Only kernels can call this.")


def correlate(
    X: Any, columns: IndexArray, shift: FloatArray, vector: FloatArray, out: FloatArray
) -> None:
    """Set ``out`` to ``vector @ S[:, columns]``."""
    raise NotImplementedError("Only kernels can call this.")


@kernel
def accumulate_each(
    X: Any, columns: IndexArray, shift: FloatArray, coefs: FloatArray, out: FloatArray
) -> None:
    """Add ``coefs @ S[:, columns].T`` to ``out``."""
    for a in range(len(coefs)):
        accumulate(X, columns, shift, coefs[a], out[a])


@kernel
def correlate_each(
    X: Any,
    columns: IndexArray,
    shift: FloatArray,
    vectors: FloatArray,
    out: FloatArray,
    start: int,
    stop: int,
) -> None:
    """Set ``out[:, start:stop]`` to that part of ``vectors @ S[:, columns]``."""
    for a in range(len(vectors)):
        correlate(X, columns[start:stop], shift, vectors[a], out[a, start:stop])
