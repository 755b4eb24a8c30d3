"""Measure an unpenalised fit while its data is at hand."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.projection import whitener
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.core.stopping import StoppingRule
from tightfit.regression.inference.uncertainty import Uncertainty
from tightfit.regression.losses import hessian
from tightfit.regression.losses.gaussian import Gaussian
from tightfit.regression.losses.likelihood import Likelihood
from tightfit.regression.problem import Problem
from tightfit.regression.solver.choice import is_unbounded
from tightfit.regression.solver.newton.maximum import maximise

MOST_TERMS = 3000
_WELL_CONDITIONED = 1e5
_CHEAP = 3e8  # Multiplications that the sandwich may take without being asked for.


@dataclass(frozen=True)
class Measures:
    """One fit's statistics, for weights that count rows. ``rank`` includes any intercept."""

    deviance: float
    null_deviance: float
    log_likelihood: float
    scale: float
    rank: int
    uncertainty: Uncertainty | None


def measure_fit(
    problem: Problem, used: IndexArray, coef: FloatArray, loss: float | None, robust: bool
) -> Measures:
    """Measure the fit with ``coef`` on the variables ``used``. ``loss`` is its loss, if known."""
    free = np.flatnonzero(problem.entry.lower < problem.entry.upper)
    plain = is_unbounded(problem) and len(free) <= MOST_TERMS
    robust |= problem.data.rows.n_rows * len(free) ** 2 <= _CHEAP
    if isinstance(problem.loss, Likelihood):
        return _of_likelihood(problem.loss, free if plain else None, used, coef, loss, robust)
    assert isinstance(problem.loss, Gaussian)
    plain &= len(free) < problem.data.rows.n_rows
    return _of_squares(problem.loss, free if plain else None, used, coef, loss, robust)


def _of_squares(
    model: Gaussian,
    free: IndexArray | None,
    used: IndexArray,
    coef: FloatArray,
    loss: float | None,
    robust: bool,
) -> Measures:
    data, weight = model.data, model.data.total_weight
    if loss is None or loss < 1e-4 * model.null_loss:  # The Gram matrix has lost its digits.
        loss = float(model.losses(model.outputs(used, coef[None]))[0])
    squares, uncertainty = 2 * weight * loss, None
    rank = min(int(np.count_nonzero(coef)) + data.centered, data.rows.n_rows)
    if free is not None and (white := whitener(data, free)):
        rank, variables = len(white.matrix) + data.centered, free
        root = np.zeros((rank, len(free) + data.centered))
        root[: len(white.matrix), : len(free)] = white.matrix
        if data.centered:
            root[-1, -1], variables = 1.0, np.append(free, data.n_columns)

        def residuals(block: Block) -> FloatArray:
            missed = data.target(block, model.target) - data.predictors(block, used, coef[None])
            return missed * (block.weights / data.weight)

        sandwich = (root, residuals) if robust else None
        uncertainty = _uncertainty(
            data, variables, root, sandwich, white.independent, squares, True
        )
    likelihood = -weight / 2 * (math.log(4 * math.pi * loss) + 1) if loss > 0 else math.inf
    scale = math.sqrt(squares / (weight - rank)) if weight > rank else math.nan
    return Measures(squares, 2 * weight * model.null_loss, likelihood, scale, rank, uncertainty)


def _of_likelihood(
    model: Likelihood,
    free: IndexArray | None,
    used: IndexArray,
    coef: FloatArray,
    loss: float | None,
    robust: bool,
) -> Measures:
    data, family, weight = model.data, model.family, model.data.total_weight
    everywhere = np.zeros(len(model.columns))
    everywhere[used] = coef
    loss = model.expand(used, coef).loss if loss is None else loss
    rank, uncertainty, squares = len(hessian.identified(data, used[coef != 0])), None, None

    def residuals(block: Block) -> FloatArray:
        return model.row_values(block, used, coef[None]).residuals[0]

    def pearson(block: Block) -> float:
        return (residuals(block)[0, block.kept] ** 2 / block.weights[block.kept]).sum()

    if family.has_scale:
        squares = float(data.rows.sum(pearson) * data.weight * weight)
    if free is not None:
        expand = functools.partial(model.expand, free, everywhere[free])
        white = data.memo.get("maximum") or (hessian.whiten(data, free, expand) or [None])[0]
        if white is not None:
            rank, root = len(white.matrix), white.matrix
            if family.has_scale and (basis := hessian.independent_basis(data, free)):
                root = basis.matrix  # Each row's expected information is 1.
            whole = rank == len(hessian.identified(data, free))
            sandwich = (white.matrix, residuals) if robust else None
            uncertainty = _uncertainty(data, free, root, sandwich, whole, squares, False)
    scale = 1.0 if squares is None else squares / (weight - rank) if weight > rank else math.nan
    saturated = math.inf if scale == 0 else model.saturated(scale)
    null = model.null_loss
    if data.centered and data.rows.has_offsets:
        null = maximise(model, model.intercepts, StoppingRule()).certificates[0].objective
    likelihood = saturated - weight * loss / (scale or 1.0)
    return Measures(2 * weight * loss, 2 * weight * null, likelihood, scale, rank, uncertainty)


def _uncertainty(
    data: DataMatrix,
    variables: IndexArray,
    root: FloatArray,
    sandwich: tuple[FloatArray, Callable[[Block], FloatArray]] | None,
    independent: bool,
    squares: float | None,
    exact: bool,
) -> Uncertainty:
    """Put the whiteners of mean Hessians on Z into the user's units and weights."""
    p, weight, rows = data.n_columns, data.total_weight, data.rows
    columns = variables % (p + 1)
    units = np.append(data.factor, 1.0)[columns]
    odd, fractional = rows.odd_weights()
    robust = []
    if sandwich is not None:
        for meat in _meats(data, variables, *sandwich, 1 + bool(odd)):
            robust.append(_root(meat) @ sandwich[0] * units)
    collinear = {}
    if not (independent and data.varies.all()):
        collinear = _collinear(data, np.unique(columns[columns < p]), independent)
    scaled, means = root * (units / math.sqrt(weight)), data.means[:p]
    counts = weight, rows.n_rows, not fractional
    return Uncertainty(variables, means, scaled, robust, collinear, *counts, squares, exact)


def _root(matrix: FloatArray) -> FloatArray:
    """Return an R with ``R'R`` equal to a matrix that is positive semidefinite but for rounding."""
    upper, failed = lapack.dpotrf(matrix) if len(matrix) else (matrix, False)
    if not failed:
        return np.asarray(upper)
    sizes, directions = np.linalg.eigh(matrix)
    return np.asarray((directions * np.sqrt(np.maximum(sizes, 0.0))).T)


def _meats(
    data: DataMatrix,
    variables: IndexArray,
    white: FloatArray,
    residuals: Callable[[Block], FloatArray],
    count: int,
) -> FloatArray:
    """Return sums of the whitened scores' squares: one for each counted row, then one per row."""
    one_output = variables.max(initial=0) <= data.n_columns
    if one_output and np.vdot(white, white) < _WELL_CONDITIONED:
        return _meats_of_products(data, variables, white, residuals, count)
    outputs, own = np.divmod(variables, data.n_columns + 1)
    columns, places = np.unique(np.append(own, data.n_columns), return_inverse=True)

    def of_block(block: Block) -> FloatArray:
        out, values = np.zeros((count, len(white), len(white))), residuals(block)
        for rows, tile in data.tiles(block, columns[:-1]):
            scores = np.vstack([tile.T, np.ones(len(rows))])[places[:-1]] * values[:, rows][outputs]
            scores = white @ scores
            out[-1] += scores @ scores.T
            if count > 1:
                out[0] += scores / (block.weights[rows] * data.rows.unit) @ scores.T
        return out

    return data.rows.sum(of_block)


def _meats_of_products(
    data: DataMatrix,
    variables: IndexArray,
    white: FloatArray,
    residuals: Callable[[Block], FloatArray],
    count: int,
) -> FloatArray:
    """Do the same by whitening after the sum, which is faster but squares the rounding."""
    columns = variables[variables < data.n_columns]
    turn = np.zeros((len(white), len(columns) + 1))
    turn[:, : len(variables)] = white
    turn[:, :-1] *= data.factor[columns]
    turn[:, -1] -= turn[:, :-1] @ data.remainder[columns]

    def of_block(block: Block) -> FloatArray:
        squares, ones = [residuals(block)[0] ** 2], np.ones((len(block.weights), 1))
        if count > 1:
            squares.insert(0, squares[0] / (block.weights * data.rows.unit + (block.weights == 0)))
        shift = data.scaling.shift
        return np.array([block.reweighted(w).products(columns, shift, ones) for w in squares])

    return turn @ data.rows.sum(of_block) @ turn.T


def _collinear(data: DataMatrix, columns: IndexArray, independent: bool) -> dict[str, list[str]]:
    name = data.rows.name
    found = {name(j): ["Intercept"] * data.centered for j in np.flatnonzero(~data.varies).tolist()}
    if independent or (white := whitener(data, columns)) is None:
        return found
    places, spanned = white.dependence()
    involved = columns[places]
    empty = np.eye(len(involved)) - spanned.T @ spanned
    levels = data.means[involved] * data.factor[involved]
    with_intercept = np.abs(empty @ levels) > 1e-7 * (1 + np.abs(empty) @ np.abs(levels))
    for place, j in enumerate(involved.tolist()):
        others = [name(k) for k in involved[np.abs(empty[place]) > 1e-9].tolist() if k != j]
        found[name(j)] = ["Intercept"] * bool(with_intercept[place]) + others
    if with_intercept.any():
        found["Intercept"] = [name(j) for j in involved[with_intercept].tolist()]
    return found
