"""Exact medians of partitioned columns, from histograms that close in on them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.cluster.partitions import Partitions, Piece

_BINS = 1024


@dataclass(frozen=True)
class _Bins:
    """For each bin: how many values lie below it, and its least and greatest value."""

    below: IndexArray
    least: FloatArray
    greatest: FloatArray

    def __add__(self, other: Self) -> "_Bins":
        least, most = np.minimum(self.least, other.least), np.maximum(self.greatest, other.greatest)
        return _Bins(self.below + other.below, least, most)


def medians(
    partitions: Partitions,
    columns: Callable[[Piece], FloatArray],
    counts: IndexArray,
    brackets: FloatArray,
) -> FloatArray:
    """Return each column's median over its ``counts`` values that are not NaN.

    ``brackets`` has a row for each column: two numbers between which its middle values lie.
    """
    ranks = np.column_stack([(counts - 1) // 2, counts // 2])[..., None]
    low, high = (np.tile(each[:, None, None], (1, 2, 1)) for each in brackets.T)
    while (low < high).any():
        bins = partitions.sum(partial(_count, columns, low, high))
        place = (bins.below <= ranks).sum(axis=2, keepdims=True) - 1
        low, high = (np.take_along_axis(each, place, 2) for each in (bins.least, bins.greatest))
    return (low / 2).sum(axis=(1, 2))


def _count(
    columns: Callable[[Piece], FloatArray], low: FloatArray, high: FloatArray, piece: Piece
) -> _Bins:
    shares = np.linspace(0, 1, _BINS)
    edges = np.maximum.accumulate(np.clip(low * (1 - shares) + high * shares, low, high), axis=2)
    edges = np.concatenate([edges, np.nextafter(high, np.inf)], axis=2)
    found = []
    for column, own in zip(columns(piece).T, edges, strict=True):
        values = np.concatenate([[-np.inf], np.sort(column[~np.isnan(column)]), [np.inf]])
        places = np.searchsorted(values, own)
        found.append((places[:, :-1] - 1, values[places[:, :-1]], values[places[:, 1:] - 1]))
    return _Bins(*map(np.array, zip(*found, strict=True)))
