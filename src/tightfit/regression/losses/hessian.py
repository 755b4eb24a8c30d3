"""The Hessian of a likelihood in some of its variables, and its whitener."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.projection import MOST_ENTRIES, Whitener, whiten_gram, whitener
from tightfit.core.matrix.standardized import DataMatrix


class Basis(NamedTuple):
    """Combinations of variables, one to a row, and the output that each belongs to."""

    matrix: FloatArray
    outputs: IndexArray


def of_block(
    data: DataMatrix,
    block: Block,
    variables: IndexArray,
    curvature: FloatArray,
    weights: FloatArray,
    basis: Basis | None = None,
) -> FloatArray:
    """Return one block's part of the Hessian in sorted variables, or in a basis of them."""
    p = data.n_columns
    if len(curvature) == 1 and basis is None:
        return weighted_gram(data, block, variables[variables < p], curvature[0])[
            : len(variables), : len(variables)
        ]
    outputs, own = np.divmod(variables, p + 1)
    columns, places = np.unique(np.append(own, p), return_inverse=True)
    outputs = outputs if basis is None else basis.outputs
    edges = np.searchsorted(outputs, np.arange(len(curvature) + 1)).tolist()
    out = np.zeros((len(outputs),) * 2)
    for rows, tile in data.tiles(block, columns[:-1], max(400_000 // (len(own) + 1), 512)):
        threads.checkpoint()
        values = np.vstack([tile.T, np.ones(len(rows))])[places[:-1]]
        values = values if basis is None else basis.matrix @ values
        with threads.lend_to_blas(values.size * len(values)):
            add_rows(out, values, edges, curvature[:, rows], weights[rows])
    return out


def add_rows(
    out: AnyArray, values: AnyArray, edges: list[int], curvature: FloatArray, weights: FloatArray
) -> None:
    """Add some rows' Hessians. ``values`` is variables x rows, with outputs between ``edges``."""
    if len(curvature) == 1:
        values *= rounded(np.sqrt(curvature[0]))
        out += values @ values.T
        return
    # A class's own block as a difference would lose every digit on rows that are predicted well.
    spans, own = [slice(*pair) for pair in pairwise(edges)], []
    for span, c, diagonal in zip(spans, curvature, diagonals(curvature, weights), strict=True):
        part = values[span] * rounded(np.sqrt(diagonal))
        own.append(out[span, span] + part @ part.T)
        values[span] *= rounded(c / np.sqrt(weights))
    out -= values @ values.T
    for span, block in zip(spans, own, strict=True):
        out[span, span] = block


def rounded(factors: FloatArray, kind: type = np.float64) -> AnyArray:
    """Convert factors, without those whose products would be subnormal, and so very slow."""
    return np.where(factors > np.finfo(kind).tiny ** 0.4, factors, 0.0).astype(kind)


def diagonals(curvature: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the diagonals of the rows' Hessians. The last two axes are outputs and rows."""
    if curvature.shape[-2] == 1:
        return curvature
    likely = curvature > 0.75 * weights
    rest = np.where(likely, 0.0, curvature).sum(axis=-2, keepdims=True)
    return curvature * np.where(likely, rest, weights - curvature) / np.maximum(weights, 1e-300)


def weighted_gram(
    data: DataMatrix, block: Block, columns: IndexArray, weights: FloatArray
) -> FloatArray:
    """Return the Gram matrix of ``Z[:, columns]`` and a column of ones, under other weights."""
    ones = np.ones((len(weights), 1))
    gram = block.reweighted(weights).products(columns, data.scaling.shift, ones)
    return standardised(data, columns, gram)


def standardised(data: DataMatrix, columns: IndexArray, gram: FloatArray) -> FloatArray:
    """Turn the Gram matrix of some shifted columns and a column of ones into Z's, in place."""
    remainder, factor = np.append(data.remainder[columns], 0), np.append(data.factor[columns], 1)
    half = gram[-1] - remainder * (gram[-1, -1] / 2)
    gram -= np.outer(remainder, half)
    gram -= np.outer(half, remainder)
    gram *= factor
    gram *= factor[:, None]
    return gram


def identified(data: DataMatrix, variables: IndexArray) -> IndexArray:
    """Return the places of the variables that are left when a reference class is held still.

    A column that moves in every class together changes no probability.
    """
    p, outputs = data.n_columns, data.rows.n_targets
    columns = variables % (p + 1)
    shared = (np.bincount(columns, minlength=p + 1) == outputs)[columns] & (outputs > 1)
    return np.flatnonzero(~shared | (variables > p))


def independent_basis(data: DataMatrix, variables: IndexArray) -> Basis | None:
    """Return orthonormal combinations of the variables' columns, without the empty ones."""
    p = data.n_columns
    outputs, columns = np.divmod(variables, p + 1)
    parts = []
    for k in range(data.rows.n_targets):
        own = columns[outputs == k]
        if (white := whitener(data, own[own < p])) is None:
            return None
        parts.append(linalg.block_diag(white.matrix, np.eye(int(p in own))))
    return Basis(linalg.block_diag(*parts), np.repeat(np.arange(len(parts)), list(map(len, parts))))


def whiten(
    data: DataMatrix, variables: IndexArray, expand: Callable[..., Any]
) -> tuple[Whitener, Any] | None:
    """Return the Hessian's whitener and the pass behind it, or None if it has a flat direction.

    ``expand(variables, basis)`` makes a pass. Dependence among the columns is told from their own
    Gram matrix, so a direction in which the curvature has merely died away is never dropped.
    """
    if len(variables) ** 2 > MOST_ENTRIES:
        return None
    places = identified(data, variables)
    kept, key = variables[places], ("basis", variables.tobytes())
    white = None
    if key not in data.memo:
        white = whiten_gram((at := expand(kept)).hessian)
    if white is None:
        if key not in data.memo:
            data.memo[key] = independent_basis(data, kept)
        if (basis := data.memo[key]) is None:
            return None
        if (inner := whiten_gram((at := expand(kept, basis)).hessian, 1e-14)) is None:
            return None
        white = Whitener(inner.matrix @ basis.matrix, len(inner.matrix) == len(kept), np.inf)
    matrix = np.zeros((len(white.matrix), len(variables)))
    matrix[:, places] = white.matrix
    whole = white.independent and len(kept) == len(variables)
    return Whitener(matrix, whole, white.condition), at
