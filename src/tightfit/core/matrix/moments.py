"""Weighted sums of the columns and targets, and of their products, from one pass."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tightfit.core.arrays import BoolArray, FloatArray
from tightfit.core.errors import InputError
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.rows import Rows

_MOST_CANCELLATION = 1024.0  # A variance may lose three digits to its shift, and no more.
_WIDEST_SPREAD = 1e100


class NotFiniteError(InputError):
    """A sum is NaN or infinite. Whoever holds the input can name the entry at fault."""


@dataclass(frozen=True)
class Moments:
    """Sums over rows of the variables less ``shift``: the columns, and then the targets.

    Sums about one shift add and subtract, which gives blocks and folds their moments.
    """

    shift: FloatArray
    weight: float
    first: FloatArray
    second: FloatArray
    magnitude: FloatArray
    """The size of what was added and subtracted to get ``second``, which sets its rounding."""
    products: FloatArray | None

    def __add__(self, other: Self) -> Self:
        return self._combine(other, np.add)

    def __sub__(self, other: Self) -> Self:
        return self._combine(other, np.subtract)

    def _combine(self, other: Self, operation: np.ufunc) -> Self:
        return replace(
            self,
            weight=operation(self.weight, other.weight),
            first=operation(self.first, other.first),
            second=operation(self.second, other.second),
            magnitude=self.magnitude + other.magnitude,
            products=None if self.products is None else operation(self.products, other.products),
        )

    def about(self, shift: FloatArray) -> Self:
        """Return the same sums about another shift."""
        if not (move := self.shift - shift).any():
            return self
        half, products = self.first + self.weight / 2 * move, self.products
        if products is not None:
            products = products + ((cross := np.outer(move, half)) + cross.T)
        magnitude = (np.sqrt(self.magnitude) + np.sqrt(self.weight) * np.abs(move)) ** 2
        first, second = self.first + self.weight * move, self.second + 2 * move * half
        return type(self)(shift, self.weight, first, second, magnitude, products)

    def cancelled(self, centered: bool) -> BoolArray:
        """Mark the variables whose spread is too small a part of their sums to be trusted."""
        squares = self.second - self.first * (self.first / self.weight) if centered else self.second
        return self.magnitude > _MOST_CANCELLATION * squares


def sums_about(rows: Rows, shift: FloatArray, products: bool) -> Moments:
    """Sum the rows about ``shift``, with the products of all pairs of variables if asked."""
    if (known := rows.surveyed(products)) is not None:
        return known.about(shift)
    p = rows.n_columns

    def of_block(block: Block) -> Moments:
        with np.errstate(over="ignore", invalid="ignore"):  # measure() names the cause.
            targets = block.targets - shift[p:]
            if products:
                extra = np.ones((len(targets), rows.n_targets + 1))
                extra[:, :-1] = targets
                sums = block.products(np.arange(p), shift[:p], extra)
                second = sums.diagonal()[:-1]
                return Moments(shift, sums[-1, -1], sums[-1, :-1], second, second, sums[:-1, :-1])
            of_targets = block.weights @ targets, block.weights @ targets**2
            first, second = np.concatenate([block.sums(shift[:p]), of_targets], axis=1)
            return Moments(shift, block.weights.sum(), first, second, second, None)

    return rows.sum(of_block)


def starting_shift(rows: Rows, centered: bool) -> FloatArray:
    """Return a shift near the means, without a pass. It makes a constant column exactly zero."""
    if not centered:
        return np.zeros(rows.n_columns + rows.n_targets)
    typical = rows.typical_values()
    typical[np.isnan(typical)] = 0.0
    return typical


def measure(rows: Rows, centered: bool, products: bool, sums: Moments | None = None) -> Moments:
    """Return moments that can be trusted, from ``sums`` about the starting shift if given."""
    if sums is None:
        rows.surveyed(products)  # Otherwise the shift would take a pass of its own.
        sums = sums_about(rows, starting_shift(rows, centered), products)
    _check_range(rows, sums)
    if centered and (poor := sums.cancelled(centered)).any():
        poor &= ~np.isnan(rows.typical_values())
        if poor.any():
            return sums_about(rows, sums.shift + poor * sums.first / sums.weight, products)
    return sums


def _check_range(rows: Rows, sums: Moments) -> None:
    """Refuse a variable whose squares leave the range of float64."""
    squares = sums.second / sums.weight
    if not (fits := squares <= _WIDEST_SPREAD**2).all():
        raise NotFiniteError(
            f"{rows.label(int(np.argmin(fits)))} varies by more than {_WIDEST_SPREAD:g}. "
            "Rescale it."
        )
    if (tiny := (squares < _WIDEST_SPREAD**-2) & (sums.first != 0)).any():
        raise InputError(
            f"{rows.label(int(np.argmax(tiny)))} varies by less than {1 / _WIDEST_SPREAD:g}. "
            "Rescale it."
        )
