"""Kernels on a dense matrix of any layout. S is X with ``shift`` taken off each column."""

from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.jit import inlined, kernel, method
from tightfit.core.lanes import (
    LANES,
    add_up,
    difference,
    load,
    multiply_add,
    prefetch,
    spread,
    store,
)
from tightfit.core.matrix.block import Scaling
from tightfit.core.matrix.vectors import accumulate, correlate


class Strided(NamedTuple):
    """A matrix as flat memory, so that one compiled kernel serves every layout."""

    flat: AnyArray
    row_step: int
    column_step: int


@kernel
def sums(
    X: Strided, shift: FloatArray, weights: FloatArray, out: FloatArray, start: int, stop: int
) -> None:
    if X.column_step == 1:
        centers, first, second = shift[start:stop], out[0, start:stop], out[1, start:stop]
        for i in range(len(weights)):
            row, weight = X.flat[i * X.row_step + start :], weights[i]
            for j in range(stop - start):
                value = difference(row[j], centers[j])
                first[j] += weight * value
                second[j] += weight * value * value
        return
    for j in range(start, stop):
        total = squares = 0.0
        for i in range(len(weights)):
            value = difference(X.flat[np.uintp(i * X.row_step + j * X.column_step)], shift[j])
            total += weights[i] * value
            squares += weights[i] * value * value
        out[0, j], out[1, j] = total, squares


@kernel
def pick(
    X: Strided,
    rows: IndexArray,
    columns: IndexArray,
    shift: FloatArray,
    out: AnyArray,
    start: int,
    stop: int,
) -> None:
    """Set ``out[start:stop]`` to that part of ``S[rows][:, columns]``."""
    width = len(columns) if X.column_step < X.row_step else 16
    for left in range(0, len(columns), width):
        for i in range(start, stop):
            base = rows[i] * X.row_step
            for k in range(np.uintp(left), np.uintp(min(left + width, len(columns)))):
                j = np.uintp(columns[k])
                out[i, k] = difference(
                    X.flat[np.uintp(base + columns[k] * X.column_step)], shift[j]
                )


@kernel
def gather(
    X: Strided,
    rows: IndexArray,
    places: IndexArray,
    columns: IndexArray,
    scaling: Scaling,
    roots: FloatArray,
    out: FloatArray,
    start: int,
    stop: int,
) -> None:
    """Set ``out[k]`` to standardised ``columns[k]`` times ``roots``, for k in ``places``."""
    shift, remainder, factor = scaling
    height = 16 if X.column_step < X.row_step else len(rows)
    for top in range(0, len(rows), height):
        for k in places[start:stop]:
            j = columns[k]
            center, rest, scale, base = shift[j], remainder[j], factor[j], j * X.column_step
            for i in range(np.uintp(top), np.uintp(min(top + height, len(rows)))):
                value = difference(X.flat[np.uintp(rows[i] * X.row_step + base)], center)
                out[k, i] = (value - rest) * scale * roots[i]


@kernel
def times(
    X: Strided,
    rows: IndexArray,
    columns: IndexArray,
    shift: FloatArray,
    coefs: FloatArray,
    out: FloatArray,
    start: int,
    stop: int,
) -> None:
    """Add ``S[:, columns] @ coefs`` to ``out`` for ``rows[start:stop]``, four rows at a time."""
    width = max(len(columns), 1) if X.column_step < X.row_step else 16
    last, flat = stop - 1, X.flat
    for left in range(0, len(columns), width):
        for top in range(start, stop, 4):
            i0, i1 = rows[top], rows[min(top + 1, last)]
            i2, i3 = rows[min(top + 2, last)], rows[min(top + 3, last)]
            for lane in range(0, coefs.shape[1], LANES):
                s0, s1 = load(out, (i0, lane)), load(out, (i1, lane))
                s2, s3 = load(out, (i2, lane)), load(out, (i3, lane))
                for k in range(left, min(left + width, len(columns))):
                    base, c, w = (
                        columns[k] * X.column_step,
                        shift[columns[k]],
                        load(coefs, (k, lane)),
                    )
                    s0 = multiply_add(difference(flat[np.uintp(base + i0 * X.row_step)], c), w, s0)
                    s1 = multiply_add(difference(flat[np.uintp(base + i1 * X.row_step)], c), w, s1)
                    s2 = multiply_add(difference(flat[np.uintp(base + i2 * X.row_step)], c), w, s2)
                    s3 = multiply_add(difference(flat[np.uintp(base + i3 * X.row_step)], c), w, s3)
                store(out, (i0, lane), s0)
                store(out, (i1, lane), s1)
                store(out, (i2, lane), s2)
                store(out, (i3, lane), s3)


@kernel
def transpose_times_by_rows(
    X: Strided, shift: FloatArray, vectors: FloatArray, out: FloatArray, start: int, stop: int
) -> None:
    """Set ``out[:, start:stop]`` to that part of ``vectors.T @ S``, for contiguous rows.

    A tile is one group of lanes of columns by four vectors. ``out`` is padded to whole tiles.
    """
    n = len(vectors)
    for left in range(start, stop, 8192):
        for top in range(0, n, 24):
            for first in range(left, min(left + 8192, stop), LANES):
                for a in range(0, len(out), 4):
                    s0 = s1 = s2 = s3 = spread(0.0)
                    if top > 0:
                        s0, s1 = load(out, (a, first)), load(out, (a + 1, first))
                        s2, s3 = load(out, (a + 2, first)), load(out, (a + 3, first))
                    center = load(shift, (first,))
                    for i in range(np.uintp(top), np.uintp(min(top + 24, n))):
                        at = np.intp(i) * X.row_step + first
                        prefetch(X.flat, (at + 3 * LANES,))
                        x, b = difference(load(X.flat, (at,)), center), np.uintp(a)
                        s0 = multiply_add(vectors[i, b], x, s0)
                        s1 = multiply_add(vectors[i, b + np.uintp(1)], x, s1)
                        s2 = multiply_add(vectors[i, b + np.uintp(2)], x, s2)
                        s3 = multiply_add(vectors[i, b + np.uintp(3)], x, s3)
                    store(out, (a, first), s0)
                    store(out, (a + 1, first), s1)
                    store(out, (a + 2, first), s2)
                    store(out, (a + 3, first), s3)


@kernel
def transpose_times(
    X: Strided, shift: FloatArray, vectors: FloatArray, out: FloatArray, start: int, stop: int
) -> None:
    """Set ``out[:, start:stop]`` to that part of ``vectors @ S``, two columns by four vectors."""
    n, step = vectors.shape[1], X.row_step
    for j0 in range(start, stop, 2):
        j1 = min(j0 + 1, stop - 1)
        x0, x1 = X.flat[j0 * X.column_step :], X.flat[j1 * X.column_step :]
        c0, c1 = shift[j0], shift[j1]
        for a in range(0, len(out), 4):
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = 0.0
            for i in range(n):
                u, v = (
                    difference(x0[np.uintp(i * step)], c0),
                    difference(x1[np.uintp(i * step)], c1),
                )
                z0, z1 = vectors[a, i], vectors[a + 1, i]
                z2, z3 = vectors[a + 2, i], vectors[a + 3, i]
                s0, s1, s2, s3 = s0 + u * z0, s1 + u * z1, s2 + u * z2, s3 + u * z3
                t0, t1, t2, t3 = t0 + v * z0, t1 + v * z1, t2 + v * z2, t3 + v * z3
            out[a, j0], out[a + 1, j0], out[a + 2, j0], out[a + 3, j0] = s0, s1, s2, s3
            out[a, j1], out[a + 1, j1], out[a + 2, j1], out[a + 3, j1] = t0, t1, t2, t3


@inlined
def _fetch(flat: AnyArray, at: int, b0: int, b1: int, b2: int, b3: int) -> None:
    prefetch(flat, (at + b0,))
    prefetch(flat, (at + b1,))
    prefetch(flat, (at + b2,))
    prefetch(flat, (at + b3,))


@inlined
def _rows_ahead(X: Strided, width: int) -> int:
    """Return how far to prefetch. The processor does not foresee four short rows read abreast."""
    return (1024 // width + 4) * X.row_step if width < 1024 else 16 * LANES


@kernel
def apply_by_rows(
    X: Strided, shift: FloatArray, coefs: FloatArray, out: FloatArray, start: int, stop: int
) -> None:
    """Set ``out[:, start:stop]`` to that part of ``coefs @ S.T``, four rows at a time."""
    flat, last, p = X.flat, stop - 1, len(shift)
    if p < LANES:
        for a in range(len(coefs)):
            for i in range(start, stop):
                total = 0.0
                for j in range(p):
                    total += coefs[a, j] * difference(flat[np.uintp(i * X.row_step + j)], shift[j])
                out[a, i] = total
        return
    # The last group of lanes overlaps the one before, and has zeros for the shared columns.
    edge, ends, ahead = p - LANES, np.empty((len(coefs), LANES)), _rows_ahead(X, p)
    for a in range(len(coefs)):
        for k in range(LANES):
            ends[a, k] = coefs[a, edge + k] if k >= -p % LANES else 0.0
    for i0 in range(start, stop, 4):
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
        b0, b1, b2, b3 = i0 * X.row_step, i1 * X.row_step, i2 * X.row_step, i3 * X.row_step
        for a in range(len(coefs)):
            s0 = s1 = s2 = s3 = spread(0.0)
            for left in range(0, p, LANES):
                j = min(left, edge)
                w, c = load(coefs, (a, j)) if left < edge else load(ends, (a, 0)), load(shift, (j,))
                if a == 0:
                    _fetch(flat, ahead + j, b0, b1, b2, b3)
                s0 = multiply_add(w, difference(load(flat, (b0 + j,)), c), s0)
                s1 = multiply_add(w, difference(load(flat, (b1 + j,)), c), s1)
                s2 = multiply_add(w, difference(load(flat, (b2 + j,)), c), s2)
                s3 = multiply_add(w, difference(load(flat, (b3 + j,)), c), s3)
            out[a, i0], out[a, i1] = add_up(s0), add_up(s1)
            out[a, i2], out[a, i3] = add_up(s2), add_up(s3)


@kernel
def apply_transposed_by_rows(
    X: Strided, shift: FloatArray, vectors: FloatArray, out: FloatArray, start: int, stop: int
) -> None:
    """Add that part of ``vectors @ S`` to ``out[:, start:stop]``, four rows at a time."""
    flat, last, edge = X.flat, vectors.shape[1] - 1, stop - LANES
    if edge < start:
        for a in range(len(vectors)):
            for j in range(start, stop):
                total = 0.0
                for i in range(last + 1):
                    value = difference(flat[np.uintp(i * X.row_step + j)], shift[j])
                    total += vectors[a, i] * value
                out[a, j] += total
        return
    # The last group of lanes may overlap the one before, so its sums are kept apart.
    ends, ahead = np.empty((len(vectors), LANES)), _rows_ahead(X, stop - start)
    for a in range(len(vectors)):
        store(ends, (a, 0), load(out, (a, edge)))
    for i0 in range(0, last + 1, 4):
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
        b0, b1, b2, b3 = i0 * X.row_step, i1 * X.row_step, i2 * X.row_step, i3 * X.row_step
        for a in range(len(vectors)):
            v0, v1 = vectors[a, i0], vectors[a, i1] * (i1 > i0)
            v2, v3 = vectors[a, i2] * (i2 > i1), vectors[a, i3] * (i3 > i2)
            for left in range(start, stop, LANES):
                j = min(left, edge)
                s, c = load(out, (a, j)) if left < edge else load(ends, (a, 0)), load(shift, (j,))
                if a == 0:
                    _fetch(flat, ahead + j, b0, b1, b2, b3)
                s = multiply_add(v0, difference(load(flat, (b0 + j,)), c), s)
                s = multiply_add(v1, difference(load(flat, (b1 + j,)), c), s)
                s = multiply_add(v2, difference(load(flat, (b2 + j,)), c), s)
                s = multiply_add(v3, difference(load(flat, (b3 + j,)), c), s)
                if left < edge:
                    store(out, (a, j), s)
                else:
                    store(ends, (a, 0), s)
    for a in range(len(vectors)):
        store(out, (a, edge), load(ends, (a, 0)))


@method(accumulate, Strided)
def _accumulate(
    X: Strided, columns: IndexArray, shift: FloatArray, coefs: FloatArray, out: FloatArray
) -> None:
    used, count = np.empty(len(columns), np.intp), 0
    for k in range(len(columns)):
        used[count] = k
        count += coefs[k] != 0
    flat, step, last = X.flat, np.uintp(X.row_step), count - 1
    for k in range(0, count, 4):  # A group past the end repeats the last column, times zero.
        k0, k1, k2, k3 = (
            used[k],
            used[min(k + 1, last)],
            used[min(k + 2, last)],
            used[min(k + 3, last)],
        )
        w0, w1, w2, w3 = (
            coefs[k0],
            coefs[k1] * (k1 > k0),
            coefs[k2] * (k2 > k1),
            coefs[k3] * (k3 > k2),
        )
        j0, j1, j2, j3 = columns[k0], columns[k1], columns[k2], columns[k3]
        c0, c1, c2, c3 = shift[j0], shift[j1], shift[j2], shift[j3]
        b0, b1 = np.uintp(j0 * X.column_step), np.uintp(j1 * X.column_step)
        b2, b3 = np.uintp(j2 * X.column_step), np.uintp(j3 * X.column_step)
        for i in range(np.uintp(len(out))):
            at = i * step
            first = w0 * difference(flat[b0 + at], c0) + w1 * difference(flat[b1 + at], c1)
            second = w2 * difference(flat[b2 + at], c2) + w3 * difference(flat[b3 + at], c3)
            out[i] += first + second


@method(correlate, Strided)
def _correlate(
    X: Strided, columns: IndexArray, shift: FloatArray, vector: FloatArray, out: FloatArray
) -> None:
    flat, step, last = X.flat, np.uintp(X.row_step), len(columns) - 1
    for k0 in range(0, len(columns), 4):
        k1, k2, k3 = min(k0 + 1, last), min(k0 + 2, last), min(k0 + 3, last)
        j0, j1, j2, j3 = columns[k0], columns[k1], columns[k2], columns[k3]
        c0, c1, c2, c3 = shift[j0], shift[j1], shift[j2], shift[j3]
        b0, b1 = np.uintp(j0 * X.column_step), np.uintp(j1 * X.column_step)
        b2, b3 = np.uintp(j2 * X.column_step), np.uintp(j3 * X.column_step)
        s0 = s1 = s2 = s3 = 0.0
        for i in range(np.uintp(len(vector))):
            at, v = i * step, vector[i]
            s0, s1 = s0 + v * difference(flat[b0 + at], c0), s1 + v * difference(flat[b1 + at], c1)
            s2, s3 = s2 + v * difference(flat[b2 + at], c2), s3 + v * difference(flat[b3 + at], c3)
        out[k0], out[k1], out[k2], out[k3] = s0, s1, s2, s3
