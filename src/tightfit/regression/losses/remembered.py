"""A likelihood whose passes are so dear that each takes all that can be asked of its point."""

from typing import NamedTuple, Self

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.regression.losses import hessian
from tightfit.regression.losses.family import Family
from tightfit.regression.losses.likelihood import Expansion, Likelihood, Sums

_MOST_VARIABLES = 320  # Up to here a Hessian costs about as much as reading the rows.
_KEPT_HESSIANS, _KEPT_SUMS = 8, 256


class _Visit(NamedTuple):
    expansion: Expansion
    sums: Sums

    def __add__(self, other: Self) -> "_Visit":  # type: ignore[override]
        return _Visit(self.expansion + other.expansion, self.sums + other.sums)


class Remembered(Likelihood):
    """Every pass brings the Hessian and the certificate's sums, so a Newton step is one pass."""

    stays_home = ("_visits", "_known_sums")
    has_free_hessians = True

    def __init__(self, data: DataMatrix, family: type[Family]) -> None:
        super().__init__(data, family)
        self._visits: dict[bytes, _Visit] = {}
        self._known_sums: dict[bytes, Sums] = {}

    @staticmethod
    def suits(data: DataMatrix) -> bool:
        """Say whether the rows are on a cluster, and the variables few."""
        count = data.rows.n_targets * (data.n_columns + 1)
        return data.rows.is_partitioned and count <= _MOST_VARIABLES

    def expand(
        self,
        variables: IndexArray,
        coef: FloatArray,
        curved: IndexArray | None = None,
        basis: hessian.Basis | None = None,
    ) -> Expansion:
        if basis is not None:
            return super().expand(variables, coef, curved, basis)
        at, sums = self._visit(self._point(variables, coef))
        curved = variables[:0] if curved is None else curved
        second, first = at.hessian[np.ix_(curved, curved)], sums.correlations[0, variables]
        return Expansion(at.loss, first, at.curvature, second, at.steepest)

    def sums(self, variables: IndexArray, coefs: FloatArray) -> Sums:
        points = [self._point(variables, coef) for coef in coefs]
        known = [self._known_sums.get(point.tobytes()) for point in points]
        if len(points) == 1:
            known = [known[0] or self._visit(points[0]).sums]
        if None in known:
            return super().sums(variables, coefs)
        return Sums(*(np.concatenate(parts) for parts in zip(*known, strict=True)))

    def _point(self, variables: IndexArray, coef: FloatArray) -> FloatArray:
        point = np.zeros(len(self.columns))
        point[variables] += coef  # Adding turns -0.0 into 0.0, so equal points have equal bytes.
        return point

    def _visit(self, point: FloatArray) -> _Visit:
        every, key = np.arange(len(point)), point.tobytes()

        def of_block(block: Block) -> _Visit:
            with np.errstate(over="ignore", invalid="ignore"):  # A trial step may go too far.
                values = self.row_values(block, every, point[None])
                at = self.expand_block(block, values, self.intercepts, every, None)
                return _Visit(at, self.sum_block(block, values))

        if (found := self._visits.get(key)) is None:
            with np.errstate(over="ignore", invalid="ignore"):
                found = self.data.rows.sum(of_block)
            self._visits = dict([*self._visits.items(), (key, found)][-_KEPT_HESSIANS:])
            self._known_sums = dict([*self._known_sums.items(), (key, found.sums)][-_KEPT_SUMS:])
        return found
