"""Clarabel without a modelling layer, and Newton's method on top of it."""

import math

import clarabel
import numpy as np
from scipy import sparse

from campaign.tables import positive

ZERO, POSITIVE, BALL = clarabel.ZeroConeT, clarabel.NonnegativeConeT, clarabel.SecondOrderConeT


def semidefinite(rows):
    return clarabel.PSDTriangleConeT(math.isqrt(2 * rows))


def packed(matrices):
    """Return symmetric matrices, on the last two axes, as Clarabel's cone lists them."""
    i, j = np.tril_indices(matrices.shape[-1])
    return matrices[..., i, j] * np.where(i == j, 1, math.sqrt(2))


def minimise(costs, constraints, curvatures=None):
    """Minimise over groups of variables, and return the groups. Nothing here trusts the result.

    ``costs`` has a vector for each group, and ``curvatures`` a matrix for some. A constraint
    ``(cone, {group: matrix}, constant)`` puts the sum of the products and the constant in the cone.
    A vector in place of a matrix is its diagonal.
    """
    ends = np.cumsum([len(each) for each in costs.values()])
    starts = {name: end - len(costs[name]) for name, end in zip(costs, ends, strict=True)}
    placed, constants, cones, top = [], [np.zeros(0)], [], 0
    for cone, blocks, constant in constraints:
        if height := len(next(iter(blocks.values()))):
            placed += [(top, starts[name], -block) for name, block in blocks.items()]
            constants.append(np.broadcast_to(constant, height))
            cones.append(cone(height))
            top += height
    bends = [(starts[name], starts[name], block) for name, block in (curvatures or {}).items()]
    bends = [(i, j, np.triu(block) if block.ndim == 2 else block) for i, j, block in bends]
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_iter, settings.max_threads = False, 60, 1
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
    P, A = _assembled(bends, ends[-1], ends[-1]), _assembled(placed, top, ends[-1])
    q, b = np.concatenate(list(costs.values())), np.concatenate(constants).astype(float)
    try:
        x = np.nan_to_num(clarabel.DefaultSolver(P, q, A, b, cones, settings).solve().x)
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's, which no module exports.
            raise
        x = np.zeros(len(q))
    return dict(zip(costs, np.split(x, ends[:-1]), strict=True))


def _assembled(placed, height, width):
    entries = [(np.zeros(0), np.zeros(0, int), np.zeros(0, int))]
    for top, left, block in placed:
        places = block.nonzero()
        entries.append((block[places], top + places[0], left + places[-1]))
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    return sparse.csc_array((values, (rows, columns)), (height, width))


def descend(score, expand, x, l1=0.0, lower=-np.inf, upper=np.inf, rows=None, size=None, steps=25):
    """Return the best ``Value`` that proximal Newton steps reach from a feasible x.

    ``score`` is the whole objective, and ``expand`` gives the gradient and Hessian of all but its
    term ``l1 @ abs(x)``. ``rows`` is ``(A, low, high)``. On a convex problem the start does not
    matter, so it may as well be the answer that is being judged.
    """
    best, l1 = score(x), np.broadcast_to(l1, x.shape)
    for _ in range(steps):
        scale = size or best.value
        gradient, hessian = expand(x)
        if not (0 < scale < np.inf and np.isfinite(hessian).all()):
            break
        goal = _newton_point(x, gradient / scale, hessian / scale, l1 / scale, lower, upper, rows)
        points = (np.clip(x + (goal - x) / 2**k, lower, upper) for k in range(12))
        better = ((point, value) for point in points if (value := score(point)).most < best.most)
        before, (x, best) = best, next(better, (x, best))
        if before.most - best.most <= 1e-9 * scale:
            break
    return best


def _newton_point(x, gradient, hessian, l1, lower, upper, rows):
    unit = 1 / np.sqrt(positive(hessian.diagonal()))
    unit = np.where(hessian.diagonal() > 0, unit, positive(abs(x)))
    paid, pulls = np.eye(len(x))[l1 > 0], gradient * unit
    here = paid @ (x / unit)
    ones = np.ones(len(here))
    constraints = [(POSITIVE, {"step": s * paid, "size": ones}, s * here) for s in (1, -1)]
    for A, low, high in [(np.eye(len(x)), lower, upper), *([rows] if rows else [])]:
        lengths = positive(np.linalg.norm(A * unit, axis=1))
        scaled, equal = A * unit / lengths[:, None], np.broadcast_to(low == high, len(A))
        below, above = (A @ x - low) / lengths, (high - A @ x) / lengths
        constraints.append((ZERO, {"step": scaled[equal]}, below[equal]))
        for sign, room in (1, below), (-1, above):
            near = (room < 1e5) & ~equal
            constraints.append((POSITIVE, {"step": sign * scaled[near]}, room[near]))
    # A cost far above every pull holds its variable at 0 just as well, and keeps the scaling sane.
    costs = {"step": pulls, "size": np.minimum(paid @ (l1 * unit), 1e3 * (1 + abs(pulls).max()))}
    step = minimise(costs, constraints, {"step": hessian * np.outer(unit, unit)})["step"]
    return np.where((l1 > 0) & (abs(x / unit + step) < 1e-9), 0, x + unit * step)
