"""Fit many rows by solving for the few whose residual's sign is in doubt.

The idea is that of Portnoy and Koenker's preprocessing for quantile regression. A fit to a sample
tells which rows lie near the answer. Each other row is taken to keep its sign, which makes its
loss linear, so they all merge into one row. The smaller program never overstates the loss: its
bound holds for the whole fit, and so does its answer once no merged row has changed sign.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.piecewise.design import Design
from tightfit.core.piecewise.program import Answer, Program, Solver, typical_size

_THINNING = 6  # A sample has this many times fewer rows.
_DIRECTIONS = 12  # Random directions that measure a row's leverage.
_WIDEST = 2000


@dataclass(frozen=True)
class Fit:
    """A program whose first rows are a design's, with finite slopes, and then ``extra``."""

    design: Design
    y: FloatArray
    lower: FloatArray
    upper: FloatArray
    extra: Program

    def written_out(self, rows: IndexArray) -> Program:
        return Program(self.design.take(rows), self.y[rows], self.lower[rows], self.upper[rows])

    def rounding(self, theta: FloatArray) -> float:
        """Return the size below which a residual has no sign."""
        return 256 * EPSILON * float(np.abs(theta).sum() + typical_size(self.y))


def rounds(
    fit: Fit, start: FloatArray, solve: Solver, leverage: FloatArray | None = None
) -> Iterator[Answer]:
    """Yield answers with a multiplier for each row and each extra row. The last is optimal."""
    n, p = fit.design.height, fit.design.width
    least = 200 + 10 * p
    # A sample's error shifts the signs of about this many rows.
    size = max(int(2.2 * math.sqrt(_THINNING * n * (p + 4))), least)
    # Merging must save enough to pay for its rounds, and sparse columns tend to need several.
    saving = 8.0 if sparse.issparse(fit.design.X) else 3.0 if p <= 32 else 2.0
    if n < saving * size or not 0 < p <= _WIDEST:
        yield solve(fit.written_out(np.arange(n)).then(fit.extra), start)
        return
    if leverage is None:
        leverage = _leverage(fit.design)
    theta = _rough_answer(fit, start, solve, leverage)
    r = fit.design.residuals(fit.y, theta)
    # A sample can be wrong by any amount about the rows of a rare category.
    suspects = np.flatnonzero(leverage > 2 * leverage.mean())
    if len(suspects) > size // 2:
        suspects = suspects[np.argpartition(-leverage[suspects], size // 2)[: size // 2]]
    for attempt in itertools.count():
        band = _band(r, leverage, size, suspects, fit.rounding(theta))
        answer = _solve_merged(fit, band, r, theta, solve)
        if len(band) == n:
            yield answer
            return
        moved = fit.design.residuals(fit.y, answer.theta)
        crossed = (moved > 0) != (r > 0)
        crossed[band] = False
        wrong = np.flatnonzero(crossed)
        wrong = wrong[np.abs(moved[wrong]) > fit.rounding(answer.theta)]
        missed = (fit.upper[wrong] - fit.lower[wrong]) * np.abs(moved[wrong])
        if len(wrong) > size or (len(wrong) and missed.sum() > 0.01 * answer.bound):
            # The band did not hold the answer back, so the last point is the better guide.
            suspects = np.union1d(suspects, wrong[np.argsort(-missed)[:least]])
            size *= 2
            yield replace(answer, theta=theta)
            continue
        yield answer
        if not len(wrong):
            return
        theta, r, suspects = answer.theta, moved, np.union1d(suspects, wrong)
        size = min(least + 8 * len(wrong), size) if attempt == 0 else 2 * size


def _band(
    r: FloatArray, leverage: FloatArray, size: int, suspects: IndexArray, rounding: float
) -> IndexArray:
    """Return the suspects, the rows without a sign, and about ``size`` more that are nearest."""
    distance = np.abs(r)
    distance[distance <= rounding] = 0.0
    distance[suspects] = 0.0
    distance /= leverage
    probe = np.sort(distance[np.random.default_rng(size).integers(len(r), size=4096)])
    place = int(np.searchsorted(probe, 0.0, "right")) + math.ceil(size / len(r) * len(probe))
    return (
        np.arange(len(r)) if place > 0.6 * len(probe) else (distance <= probe[place]).nonzero()[0]
    )


def _rough_answer(fit: Fit, start: FloatArray, solve: Solver, leverage: FloatArray) -> FloatArray:
    """Fit a sample that favours the rows that pull hardest, weighted to stand for them all."""
    rows, chance = _draw(leverage * (fit.upper - fit.lower))
    slopes = fit.lower[rows] / chance, fit.upper[rows] / chance
    sample = Fit(fit.design.subset(rows), fit.y[rows], *slopes, fit.extra)
    # Two rounds come far nearer to the sample's answer than that is to the whole's.
    for answer in itertools.islice(rounds(sample, start, solve, leverage[rows]), 2):
        if not answer.finished:
            break
    return answer.theta


def _draw(pull: FloatArray) -> tuple[IndexArray, FloatArray]:
    """Return a seeded sample, and each member's chance of being in it."""
    chance = pull * (0.5 / _THINNING / pull.mean()) + 0.5 / _THINNING
    rows = np.flatnonzero(np.random.default_rng(len(pull)).random(len(pull)) < chance)
    return rows, np.minimum(chance[rows], 1.0)


def _leverage(design: Design) -> FloatArray:
    """Return roughly how far each row's fit moves under a typical error in theta."""
    random, p = np.random.default_rng(0), design.width
    probe = design.take(random.integers(design.height, size=300 + 5 * p))
    gram = probe.T @ probe
    root = linalg.cholesky((gram.toarray() if sparse.issparse(gram) else gram) + 0.01 * np.eye(p))
    directions = np.linalg.qr(random.standard_normal((p, min(p, _DIRECTIONS))))[0]
    lengths = design.lengths(linalg.solve_triangular(root, directions))
    lengths += 0.1 * lengths.mean() or 1.0
    return lengths


def _solve_merged(
    fit: Fit, band: IndexArray, r: FloatArray, theta: FloatArray, solve: Solver
) -> Answer:
    """Solve with the rows outside ``band`` merged at the signs of r, and share out their part."""
    merged = _merged_row(fit, band, r, theta)
    answer = solve(fit.written_out(band).then(merged.then(fit.extra)), theta)
    first_extra, dual = len(band) + merged.kinks, np.where(r > 0, fit.upper, fit.lower)
    if merged.kinks:
        dual *= answer.dual[len(band)] / merged.upper[0]
    dual[band] = answer.dual[: len(band)]
    of_extra = answer.dual[first_extra:]
    return replace(answer, dual=np.append(dual, of_extra) if len(of_extra) else dual)


def _merged_row(fit: Fit, band: IndexArray, r: FloatArray, theta: FloatArray) -> Program:
    """Return the row, if any, whose loss is that of all the rows outside ``band`` together."""
    slopes = np.where(r > 0, fit.upper, fit.lower)
    slopes[band] = 0.0
    if not (total := np.abs(slopes).sum()):
        return Program.empty(len(theta))
    row = fit.design.combine(slopes) / total
    return Program(
        row[None], np.array([slopes @ r / total + row @ theta]), np.zeros(1), total[None]
    )
