"""Passes over the known entries, which are stored by rows as ``starts``, ``columns``, ``values``.

Factor matrices are C-ordered, and padded with zero columns to whole cache lines. Indices are
unsigned wherever they are hot, since Numba tests a signed one for wrapping around.
"""

import numpy as np

from tightfit.completion.vectors import add_to, lanes, load, multiply_add, spread, store_sums
from tightfit.core.arrays import AnyArray as Array
from tightfit.core.jit import inlined, integer, kernel, subroutine


@inlined
def fetch_row(columns: Array, start: int, n: int, js: Array) -> None:
    """Copy a row's n columns to ``js``. Its spare places keep older ones, which are as valid."""
    for e in range(n):
        js[e] = columns[np.uintp(start + e)]


@inlined
def dots(Q: Array, js: Array, n: int, P: Array, i: int, out: Array) -> None:
    """Set ``out[e] = P[i] . Q[js[e]]``, four at a time."""
    step, width, zero = lanes(Q), Q.shape[1], spread(Q, 0)
    # The first two vectors need no inner loop, which would cost more than they do.
    second = min(step, width - step)
    p0, p1 = load(P, i, 0), load(P, i, second) if second else zero
    for group in range((n + 3) >> 2):
        e = 4 * group
        j0, j1 = js[np.uintp(e)], js[np.uintp(e + 1)]
        j2, j3 = js[np.uintp(e + 2)], js[np.uintp(e + 3)]
        s0 = multiply_add(p1, load(Q, j0, second), multiply_add(p0, load(Q, j0, 0), zero))
        s1 = multiply_add(p1, load(Q, j1, second), multiply_add(p0, load(Q, j1, 0), zero))
        s2 = multiply_add(p1, load(Q, j2, second), multiply_add(p0, load(Q, j2, 0), zero))
        s3 = multiply_add(p1, load(Q, j3, second), multiply_add(p0, load(Q, j3, 0), zero))
        c = 2 * step
        while c < width:
            p = load(P, i, c)
            s0, s1 = multiply_add(p, load(Q, j0, c), s0), multiply_add(p, load(Q, j1, c), s1)
            s2, s3 = multiply_add(p, load(Q, j2, c), s2), multiply_add(p, load(Q, j3, c), s3)
            c += step
        store_sums(out, e, s0, s1, s2, s3)


@inlined
def combine(Q: Array, js: Array, n: int, w: Array, P: Array, i: int) -> None:
    """Add ``sum_e w[e] Q[js[e]]`` to ``P[i]``, two entries and two vectors at a time."""
    step, width, c = lanes(Q), Q.shape[1], 0
    w[np.uintp(n)] = 0
    while c < width:
        d = min(c + step, width - step)
        a0 = a1 = b0 = b1 = spread(Q, 0)
        for group in range((n + 1) >> 1):
            j0, j1 = js[np.uintp(2 * group)], js[np.uintp(2 * group + 1)]
            w0, w1 = spread(Q, w[np.uintp(2 * group)]), spread(Q, w[np.uintp(2 * group + 1)])
            a0, a1 = multiply_add(w0, load(Q, j0, c), a0), multiply_add(w1, load(Q, j1, c), a1)
            b0, b1 = multiply_add(w0, load(Q, j0, d), b0), multiply_add(w1, load(Q, j1, d), b1)
        add_to(P, i, c, multiply_add(spread(Q, 1), a0, a1))
        if d > c:
            add_to(P, i, d, multiply_add(spread(Q, 1), b0, b1))
        c += 2 * step


@subroutine
def longest_row(starts: Array, first: int, last: int) -> int:
    """Return the length that a row's scratch space needs, with its spare places."""
    longest = 0
    for i in range(first, last):
        longest = max(longest, starts[i + 1] - starts[i])
    return longest + 4


@kernel
def predict_entries(
    starts: Array,
    columns: Array,
    P: Array,
    Q: Array,
    effects: Array,
    column_effects: Array,
    out: Array,
    first: int,
    last: int,
) -> None:
    """Write the entries of PQ' that rows ``first`` to ``last`` know, plus the effects if any."""
    size = longest_row(starts, first, last)
    row, js = np.empty(size, Q.dtype), np.zeros(size, np.uint32)
    for i in range(first, last):
        start, n = starts[i], starts[i + 1] - starts[i]
        fetch_row(columns, start, n, js)
        dots(Q, js, n, P, i, row)
        for e in range(n if len(effects) else 0):
            row[e] += effects[i] + column_effects[js[e]]
        for e in range(n):
            out[np.uintp(start + e)] = row[e]


@kernel
def multiply(
    starts: Array,
    columns: Array,
    values: Array,
    Q: Array,
    out: Array,
    back: bool,
    first: int,
    last: int,
) -> None:
    """Add RQ to ``out``, or R'RQ if ``back``, for rows ``first`` to ``last`` of R."""
    size = longest_row(starts, first, last)
    w, js = np.empty(size, Q.dtype), np.zeros(size, np.uint32)
    image = np.empty((1, Q.shape[1]), Q.dtype)
    for i in range(first, last):
        start, n, c = starts[i], starts[i + 1] - starts[i], 0
        fetch_row(columns, start, n, js)
        for e in range(n):
            w[e] = values[np.uintp(start + e)]
        for place in range(Q.shape[1]):
            image[0, place] = 0
        combine(Q, js, n, w, image, integer(0))
        while c < Q.shape[1]:
            vector = load(image, 0, c)
            if back:
                for e in range(n):
                    add_to(out, js[e], c, multiply_add(spread(Q, w[e]), vector, spread(Q, 0)))
            else:
                add_to(out, i, c, vector)
            c += lanes(Q)


@kernel
def gram_rows(
    by_row: tuple[Array, Array, Array],
    by_column: tuple[Array, Array, Array],
    out: Array,
    first: int,
    last: int,
) -> None:
    """Add rows ``first`` to ``last`` of R'R to ``out``."""
    starts, columns, values = by_row
    column_starts, rows, column_values = by_column
    for j in range(first, last):
        for f in range(column_starts[j], column_starts[j + 1]):
            i, value = rows[f], column_values[f]
            for e in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
                out[j, columns[e]] += value * values[e]


@kernel
def predict_pairs(
    rows: Array, columns: Array, P: Array, Q: Array, out: Array, first: int, last: int
) -> None:
    """Write ``P[rows[e]] . Q[columns[e]]``, or 0 where either is -1. P and Q need no padding."""
    for e in range(first, last):
        i, j, total = rows[e], columns[e], 0.0
        if i >= 0 and j >= 0:
            for c in range(P.shape[1]):
                total += P[i, c] * Q[j, c]
        out[e] = total


@kernel
def count_keys(keys: Array, counts: Array) -> None:
    """Add how often each key occurs to ``counts``."""
    for key in keys:
        counts[key] += 1


@kernel
def deal(
    keys: Array, labels: Array, values: Array, places: Array, out_labels: Array, out_values: Array
) -> None:
    """One pass of a counting sort: move each label and value to its key's next place."""
    for e in range(len(keys)):
        place = np.uintp(places[keys[e]])
        places[keys[e]] += 1
        out_labels[place], out_values[place] = labels[e], values[e]


@kernel
def sum_rows(
    starts: Array, columns: Array, values: Array, effects: Array, out: Array, first: int, last: int
) -> None:
    """Write each row's sum, and sum of squares, of what the columns' ``effects`` leave."""
    for i in range(first, last):
        total = squares = 0.0
        for e in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
            left = values[e] - effects[columns[e]]
            total += left
            squares += left * left
        out[i, 0], out[i, 1] = total, squares


@kernel
def sum_columns(
    starts: Array, columns: Array, values: Array, effects: Array, out: Array, first: int, last: int
) -> None:
    """Add to each column's sum, and sum of squares, what the rows' ``effects`` leave."""
    for i in range(first, last):
        effect = effects[i]
        for e in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
            j, left = columns[e], values[e] - effect
            out[j, 0] += left
            out[j, 1] += left * left


@kernel
def keep_best(
    table: Array, users: Array, starts: Array, rated: Array, items: Array, scores: Array
) -> None:
    """Write each row's best unrated items and their scores, the earlier of a tie first."""
    last = items.shape[1] - 1
    for i in range(len(users)):
        if users[i] >= 0:
            for e in range(starts[users[i]], starts[users[i] + 1]):
                table[i, rated[e]] = -np.inf
        filled, worst = 0, -np.inf
        for j in range(table.shape[1]):
            if table[i, j] > worst:
                place = min(filled, last)
                while place > 0 and scores[i, place - 1] < table[i, j]:
                    items[i, place], scores[i, place] = items[i, place - 1], scores[i, place - 1]
                    place -= 1
                items[i, place], scores[i, place] = j, table[i, j]
                filled, worst = filled + 1, scores[i, last]
