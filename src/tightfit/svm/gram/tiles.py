"""Compiled loops over kernel values, which are made a strip at a time and used at once."""

from typing import Any

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import inlined, integer, kernel, subroutine
from tightfit.svm.gram.formulas import term, value
from tightfit.svm.gram.strip import WIDTH, filled, read, total, write
from tightfit.svm.points import Points

_BATCH = 16


@kernel
def own_overlaps(formula: Any, X: Points, own: FloatArray, diagonal: FloatArray) -> None:
    """Set each row's overlap with itself, rounded as ``sweep`` rounds it, and its kernel value."""
    spare = np.empty(WIDTH)
    for i in range(len(own)):
        overlap = filled(0.0)
        for k in range(X.starts[i], X.starts[i + 1]):
            overlap = overlap + term(formula, X.values[k], filled(X.values[k]))
        write(spare, 0, overlap)
        own[i] = spare[0]
        write(spare, 0, value(formula, overlap, own[i], overlap))
        diagonal[i] = spare[0]


@subroutine
def _aligned(strips: int) -> FloatArray:
    """Return room for some strips that starts on a cache line, which halves the cost of reads."""
    room = np.empty(strips * WIDTH + 8)
    return room[-(np.intp(room.ctypes.data) // 8) % 8 :]


@subroutine
def _transpose(Z: Points, chosen: IndexArray, slots: Any) -> FloatArray:
    """Return a panel with a strip for each column that some chosen row stores.

    ``slots`` receives each such column's place. The others keep place 0, a strip of zeros.
    """
    stored = 0
    for row in chosen:
        stored += Z.starts[row + 1] - Z.starts[row]
    panel, used = _aligned(min(stored, Z.width) + 1), WIDTH
    write(panel, 0, filled(0.0))
    for j in range(len(chosen)):
        start = Z.starts[chosen[j]]
        for k in range(start, Z.starts[chosen[j] + 1]):
            column = Z.columns[np.uintp(k - start if Z.dense else k)]
            if slots[column] == 0:
                slots[column] = used
                write(panel, used, filled(0.0))
                used += WIDTH
            panel[np.uintp(slots[column] + j)] = Z.values[np.uintp(k)]
    return panel


@subroutine
def _release(Z: Points, chosen: IndexArray, slots: Any) -> None:
    for row in chosen[:1] if Z.dense else chosen:
        start = Z.starts[row]
        for k in range(start, Z.starts[row + 1]):
            slots[Z.columns[k - start if Z.dense else k]] = 0


@inlined
def _overlap(
    formula: Any,
    X: Points,
    rows: IndexArray,
    top: int,
    bottom: int,
    panel: FloatArray,
    slots: Any,
    out: FloatArray,
) -> None:
    """Set a strip of ``out`` to the overlaps of each of ``rows[top:bottom]`` with the panel."""
    for i in range(top, bottom, 2 if X.dense else 1):
        row, first = np.uintp(rows[np.uintp(i)]), filled(0.0)
        start = np.uintp(X.starts[row])
        if X.dense:  # Two rows share each read, and keep the multipliers busy.
            other, second = np.uintp(rows[np.uintp(min(i + 1, bottom - 1))] * X.width), first
            for j in range(np.uintp(X.width)):
                strip = read(panel, slots[j])
                first = first + term(formula, X.values[start + np.uintp(j)], strip)
                second = second + term(formula, X.values[other + np.uintp(j)], strip)
            write(out, (i + 1 - top) * WIDTH, second)
        else:
            for k in range(start, np.uintp(X.starts[row + np.uintp(1)])):
                first = first + term(formula, X.values[k], read(panel, slots[X.columns[k]]))
        write(out, (i - top) * WIDTH, first)


@kernel
def sweep(
    formula: Any,
    X: Points,
    own_x: FloatArray,
    rows: IndexArray,
    Z: Points,
    own_z: FloatArray,
    columns: IndexArray,
    weights: FloatArray,
    out: FloatArray,
) -> None:
    """Add ``K[rows, columns] @ weights`` to ``out``, or without weights set ``out`` to that K."""
    slots, spare, overlaps = (
        np.zeros(Z.width, np.intp),
        _aligned(integer(3)),
        _aligned(integer(_BATCH)),
    )
    for first in range(0, len(columns), WIDTH):
        chosen = columns[first : first + WIDTH]
        panel = _transpose(Z, chosen, slots)
        for j in range(WIDTH):
            spare[j] = own_z[chosen[min(j, len(chosen) - 1)]]
            spare[WIDTH + j] = weights[first + j] if first + j < len(weights) else 0.0
        for top in range(0, len(rows), _BATCH):
            bottom = min(top + _BATCH, len(rows))
            _overlap(formula, X, rows, top, bottom, panel, slots, overlaps)
            for i in range(top, bottom):
                own = own_x[np.uintp(rows[np.uintp(i)])]
                values = value(formula, read(overlaps, (i - top) * WIDTH), own, read(spare, 0))
                if len(weights):
                    out[np.uintp(i)] += total(values * read(spare, WIDTH))
                elif len(chosen) == WIDTH:
                    write(out, i * len(columns) + first, values)
                else:
                    write(spare, 2 * WIDTH, values)
                    for j in range(len(chosen)):
                        out[i * len(columns) + first + j] = spare[2 * WIDTH + j]
        _release(Z, chosen, slots)


@kernel
def finish(formula: Any, overlaps: FloatArray, own_x: FloatArray, own_z: FloatArray) -> None:
    """Turn a matrix of overlaps into kernel values."""
    width, spare = len(own_z), np.zeros(2 * WIDTH)
    whole = width - width % WIDTH
    for i in range(len(own_x)):
        for j in range(0, whole, WIDTH):
            place = i * width + j
            write(overlaps, place, value(formula, read(overlaps, place), own_x[i], read(own_z, j)))
        for j in range(width - whole):
            spare[j], spare[WIDTH + j] = overlaps[i, whole + j], own_z[whole + j]
        write(spare, 0, value(formula, read(spare, 0), own_x[i], read(spare, WIDTH)))
        for j in range(width - whole):
            overlaps[i, whole + j] = spare[j]


@kernel
def gather(K: FloatArray, rows: IndexArray, columns: IndexArray, out: FloatArray) -> None:
    """Set ``out`` to ``K[rows][:, columns]``."""
    for i in range(len(rows)):
        row = np.uintp(rows[i])
        for j in range(len(columns)):
            out[i, j] = K[row, np.uintp(columns[j])]


@kernel
def combine(
    K: FloatArray, rows: IndexArray, columns: IndexArray, weights: FloatArray, out: FloatArray
) -> None:
    """Set ``out`` to ``weights @ K[rows][:, columns]``, for columns in rising order."""
    low, high = columns[0], columns[-1] + 1
    runs = 6 * len(columns) > high - low  # Then every cache line is read anyway.
    sums, last = np.zeros(high - low if runs else len(columns)), len(rows) - 1
    for i in range(0, len(rows), 4):
        a, b = K[rows[i], low:high], K[rows[min(i + 1, last)], low:high]
        c, d = K[rows[min(i + 2, last)], low:high], K[rows[min(i + 3, last)], low:high]
        p, q = weights[i], weights[i + 1] if i + 1 <= last else 0.0
        r, s = weights[i + 2] if i + 2 <= last else 0.0, weights[i + 3] if i + 3 <= last else 0.0
        if runs:
            for j in range(len(sums)):
                sums[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]
        else:
            for j in range(len(sums)):
                k = np.uintp(columns[j] - low)
                sums[j] += p * a[k] + q * b[k] + r * c[k] + s * d[k]
    for j in range(len(columns)):
        out[j] = sums[columns[j] - low if runs else j]
