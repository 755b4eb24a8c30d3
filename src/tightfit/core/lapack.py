"""LAPACK's Cholesky factorisation, called so that it works in place and frees the GIL."""

import ctypes
import functools
from typing import Any

import numpy as np
from scipy.linalg import cython_lapack

from tightfit.core import threads
from tightfit.core.arrays import AnyArray


def factor_in_place(matrix: AnyArray) -> bool:
    """Turn the upper triangle into R with ``R'R`` equal to the matrix, if it can.

    The matrix is in float32 or float64, has contiguous rows, and may be a corner of a larger one.
    """
    assert len(matrix) <= 1 or matrix.strides[1] == matrix.itemsize
    lengths = len(matrix), max(matrix.strides[0] // matrix.itemsize, len(matrix), 1)
    size, step = (ctypes.byref(ctypes.c_int(length)) for length in lengths)
    failure = ctypes.c_int()
    with threads.lend_to_blas(len(matrix) ** 3 * matrix.itemsize / 96):
        _potrf(matrix.dtype)(b"L", size, matrix.ctypes.data, step, ctypes.byref(failure))
    return not failure.value


@functools.cache
def _potrf(kind: np.dtype[Any]) -> Any:
    routine = {"f": "spotrf", "d": "dpotrf"}[kind.char]
    capsule, api = cython_lapack.__pyx_capi__[routine], ctypes.pythonapi
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
    opener = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = opener(("PyCapsule_GetPointer", api))(capsule, name(capsule))
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(address)
