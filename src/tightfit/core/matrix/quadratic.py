"""A least-squares loss on a few columns, in the forms that inner solvers work on.

Each form keeps a ``state`` that is linear in the coefficients and equals ``origin`` at zero.
Kernels use a form through the functions below, so no solver knows how it is stored.
A correlation is minus the gradient of the loss.
"""

from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.jit import method, subroutine


class Gram(NamedTuple):
    """The Gram matrix itself. The state is the correlations."""

    vectors: FloatArray
    origin: FloatArray


class Corner(NamedTuple):
    """A Gram matrix on a few of its columns. ``places`` gives their rows in ``vectors``."""

    vectors: FloatArray
    origin: FloatArray
    columns: IndexArray
    places: IndexArray


class DensePanel(NamedTuple):
    """A copy of the weighted, standardised columns, one to a row. The state is the residual."""

    vectors: FloatArray
    origin: FloatArray


class SparsePanel(NamedTuple):
    """Sparse weighted columns, from which ``means`` is still to be subtracted.

    The state is the residual of the uncentred columns and, last, the intercept that centres it.
    """

    starts: AnyArray
    rows: AnyArray
    values: FloatArray
    means: FloatArray
    origin: FloatArray


Quadratic = Gram | Corner | DensePanel | SparsePanel


def n_values(model: Quadratic) -> int:
    """Return how many values it takes to move every coefficient once."""
    return model.values.size if isinstance(model, SparsePanel) else model.vectors.size


def correlation(model: Quadratic, state: FloatArray, j: int) -> float:
    """Return the correlation of column j with the residual."""
    raise NotImplementedError("Only kernels can call this.")


def move(model: Quadratic, state: FloatArray, j: int, change: float) -> None:
    """Update the state for a change of coefficient j."""
    raise NotImplementedError("Only kernels can call this.")


def curvature(model: Quadratic, j: int) -> float:
    """Return entry (j, j) of the Gram matrix."""
    raise NotImplementedError("Only kernels can call this.")


def cross(model: Quadratic, new: IndexArray, old: IndexArray, out: FloatArray) -> None:
    """Set ``out[a, b]`` to the Gram matrix's entry for columns ``new[a]`` and ``old[b]``."""
    raise NotImplementedError("Only kernels can call this.")


def length(model: Quadratic, j: int) -> int:
    """Return how many values a move of coefficient j reads."""
    raise NotImplementedError("Only kernels can call this.")


def loss(model: Quadratic, state: FloatArray, coef: FloatArray) -> float:
    """Return the loss of ``coef``, whose state is given, up to a constant."""
    raise NotImplementedError("Only kernels can call this.")


@subroutine
def dot(a: FloatArray, b: FloatArray) -> float:
    """Return the inner product of two vectors."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@subroutine
def settle(model: Quadratic, state: FloatArray, coef: FloatArray) -> None:
    """Compute the state of ``coef`` afresh."""
    for i in range(len(state)):
        state[i] = model.origin[i]
    for j in range(len(coef)):
        if coef[j] != 0:
            move(model, state, j, coef[j])


@method(move, Gram, DensePanel)
def _move_dense(model: Gram | DensePanel, state: FloatArray, j: int, change: float) -> None:
    for i in range(len(state)):
        state[i] -= change * model.vectors[j, i]


@method(length, Gram, Corner, DensePanel)
def _length_dense(model: Gram | DensePanel, j: int) -> int:
    return len(model.origin)


@method(correlation, Gram)
def _correlation_gram(model: Gram, state: FloatArray, j: int) -> float:
    return state[j]


@method(curvature, Gram)
def _curvature_gram(model: Gram, j: int) -> float:
    return model.vectors[j, j]


@method(loss, Gram)
def _loss_gram(model: Gram, state: FloatArray, coef: FloatArray) -> float:
    return -(dot(coef, model.origin) + dot(coef, state)) / 2


@method(cross, Gram)
def _cross_gram(model: Gram, new: IndexArray, old: IndexArray, out: FloatArray) -> None:
    for a in range(len(new)):
        for b in range(len(old)):
            out[a, b] = model.vectors[new[a], old[b]]


@subroutine
def corner(model: Gram, state: FloatArray, columns: IndexArray) -> tuple[Corner, FloatArray]:
    """Return the model and its state on some columns, beyond which all coefficients are zero."""
    count, places = len(columns), np.empty(len(state), np.intp)
    if 2 * count > len(state):  # A copy would cost more than it saves.
        for j in range(len(state)):
            places[j] = j
        return Corner(model.vectors, model.origin, columns, places), state
    part = Corner(np.empty((count, count)), np.empty(count), columns, places)
    own: FloatArray = np.empty(count)
    for a in range(count):
        k = np.uintp(columns[a])
        places[k], part.origin[a], own[a] = a, model.origin[k], state[k]
        for b in range(count):
            part.vectors[a, b] = model.vectors[k, np.uintp(columns[b])]
    return part, own


@method(correlation, Corner)
def _correlation_corner(model: Corner, state: FloatArray, j: int) -> float:
    return state[model.places[j]]


@method(move, Corner)
def _move_corner(model: Corner, state: FloatArray, j: int, change: float) -> None:
    place = np.uintp(model.places[j])
    for i in range(len(state)):
        state[i] -= change * model.vectors[place, i]


@method(loss, Corner)
def _loss_corner(model: Corner, state: FloatArray, coef: FloatArray) -> float:
    total = 0.0
    for j in model.columns:
        total -= coef[j] * (model.origin[model.places[j]] + state[model.places[j]])
    return total / 2


@method(correlation, DensePanel)
def _correlation_dense(model: DensePanel, state: FloatArray, j: int) -> float:
    total = 0.0
    for i in range(len(state)):
        total += model.vectors[j, i] * state[i]
    return total


@method(curvature, DensePanel)
def _curvature_dense(model: DensePanel, j: int) -> float:
    return correlation(model, model.vectors[j], j)


@method(loss, DensePanel)
def _loss_dense(model: DensePanel, state: FloatArray, coef: FloatArray) -> float:
    return dot(state, state) / 2


@method(cross, DensePanel)
def _cross_dense(model: DensePanel, new: IndexArray, old: IndexArray, out: FloatArray) -> None:
    # Tiles of two by four share their loads. A tile past the edge repeats the last column.
    Z, last = model.vectors, len(old) - 1
    for b0 in range(0, len(old), 4):
        b1, b2, b3 = min(b0 + 1, last), min(b0 + 2, last), min(b0 + 3, last)
        j0, j1, j2, j3 = old[b0], old[b1], old[b2], old[b3]
        for a0 in range(0, len(new), 2):
            a1 = min(a0 + 1, len(new) - 1)
            k0, k1 = new[a0], new[a1]
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = 0.0
            for i in range(Z.shape[1]):
                u, v = Z[k0, i], Z[k1, i]
                z0, z1, z2, z3 = Z[j0, i], Z[j1, i], Z[j2, i], Z[j3, i]
                s0, s1, s2, s3 = s0 + u * z0, s1 + u * z1, s2 + u * z2, s3 + u * z3
                t0, t1, t2, t3 = t0 + v * z0, t1 + v * z1, t2 + v * z2, t3 + v * z3
            out[a0, b0], out[a0, b1], out[a0, b2], out[a0, b3] = s0, s1, s2, s3
            out[a1, b0], out[a1, b1], out[a1, b2], out[a1, b3] = t0, t1, t2, t3


@method(correlation, SparsePanel)
def _correlation_sparse(model: SparsePanel, state: FloatArray, j: int) -> float:
    total = model.means[j] * state[len(state) - 1]
    for entry in range(model.starts[j], model.starts[j + 1]):
        total += model.values[entry] * state[model.rows[entry]]
    return total


@method(move, SparsePanel)
def _move_sparse(model: SparsePanel, state: FloatArray, j: int, change: float) -> None:
    state[len(state) - 1] += change * model.means[j]
    for entry in range(model.starts[j], model.starts[j + 1]):
        state[model.rows[entry]] -= change * model.values[entry]


@method(length, SparsePanel)
def _length_sparse(model: SparsePanel, j: int) -> int:
    return int(np.intp(model.starts[j + 1] - model.starts[j]))


@method(curvature, SparsePanel)
def _curvature_sparse(model: SparsePanel, j: int) -> float:
    total = 0.0
    for entry in range(model.starts[j], model.starts[j + 1]):
        total += model.values[entry] * model.values[entry]
    return total - model.means[j] * model.means[j]


@method(loss, SparsePanel)
def _loss_sparse(model: SparsePanel, state: FloatArray, coef: FloatArray) -> float:
    return dot(state, state) / 2 - state[len(state) - 1] ** 2


@method(cross, SparsePanel)
def _cross_sparse(model: SparsePanel, new: IndexArray, old: IndexArray, out: FloatArray) -> None:
    column = np.empty(len(model.origin))
    for i in range(len(column)):
        column[i] = 0.0
    for a in range(len(new)):
        move(model, column, new[a], -1.0)
        for b in range(len(old)):
            out[a, b] = correlation(model, column, old[b])
        move(model, column, new[a], 1.0)  # This leaves exact zeros.
