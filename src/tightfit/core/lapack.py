"""LAPACK's Cholesky factorisation, called so that it works in place and frees the GIL."""

import ctypes
import functools
from typing import Any

import numpy as np
from scipy.linalg import cython_lapack

from tightfit.core import threads
from tightfit.core.arrays import FloatArray


def factor_in_place(matrix: FloatArray) -> bool:
    """Turn the upper triangle of a C-ordered matrix into R with ``R'R`` equal to it, if it can."""
    assert matrix.flags.c_contiguous
    assert matrix.dtype == np.float64
    size, failure = ctypes.byref(ctypes.c_int(len(matrix))), ctypes.c_int()
    with threads.lend_to_blas(len(matrix) ** 3 / 12):
        _potrf()(b"L", size, matrix.ctypes.data, size, ctypes.byref(failure))
    return not failure.value


@functools.cache
def _potrf() -> Any:
    capsule, api = cython_lapack.__pyx_capi__["dpotrf"], ctypes.pythonapi
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
    opener = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = opener(("PyCapsule_GetPointer", api))(capsule, name(capsule))
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(address)
