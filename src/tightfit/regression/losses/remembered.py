"""A likelihood whose passes are so dear that each takes all that can be asked of its point."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.dense import DenseBlock
from tightfit.core.matrix.projection import whiten_gram
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.core.stopping import StoppingRule
from tightfit.regression.losses import hessian
from tightfit.regression.losses.family import Family
from tightfit.regression.losses.likelihood import Expansion, Likelihood, RowValues, Sums

_MOST_VARIABLES = 320  # Up to here a Hessian costs about as much as reading the rows.
_KEPT_HESSIANS, _KEPT_SUMS = 8, 256
_ROWS_PER_VARIABLE, _LONGEST_STRIDE, _MOST_ROUGH = 250, 8, 12


class _Visit(NamedTuple):
    expansion: Expansion
    sums: Sums
    exact: bool

    def __add__(self, other: Self) -> "_Visit":  # type: ignore[override]
        return _Visit(self.expansion + other.expansion, self.sums + other.sums, self.exact)


class Remembered(Likelihood):
    """Every pass brings the Hessian and the certificate's sums, so a Newton step is one pass.

    If the workers hold the rows, the Hessian is most of a pass. The first few steps then take it
    from a share of the rows. A Hessian that is asked for by ``expand`` is always exact.
    """

    stays_home = ("_visits", "_known_sums")
    has_free_hessians = True

    def __init__(self, data: DataMatrix, family: type[Family]) -> None:
        super().__init__(data, family)
        self._visits: dict[bytes, _Visit] = {}
        self._known_sums: dict[bytes, Sums] = {}
        stride = data.rows.n_rows // (_ROWS_PER_VARIABLE * len(self.columns))
        self._stride = min(stride, _LONGEST_STRIDE)
        self._rough_left = _MOST_ROUGH * (stride >= 3 and not data.rows.is_streamed)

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
        return self._part(
            variables, coef, variables[:0] if curved is None else curved, curved is not None
        )

    def roughly(self, variables: IndexArray, coef: FloatArray) -> Expansion:
        """Return ``expand`` with a Hessian that is good enough for a step."""
        return self._part(variables, coef, variables, False)

    def approach(self, variables: IndexArray, goal: float, stop: StoppingRule) -> FloatArray:
        """Take rough Newton steps while they go well, until the decrement will be under goal."""
        coef, before = self.origin[variables], np.inf
        at, places = self.roughly(variables, coef), hessian.identified(self.data, variables)
        while self._rough_left and not stop.out_of_time():
            if (white := whiten_gram(at.hessian[np.ix_(places, places)])) is None:
                break
            step = np.zeros(len(coef))
            step[places] = white.solve(at.correlations[places])
            if not (decrement := float(step @ at.correlations)) < before / 2:
                break
            if before < np.inf and decrement**2 / before < goal / 4:
                coef = coef + step
                break
            if not (there := self.roughly(variables, coef + step)).loss <= at.loss * (1 + 1e-12):
                break
            coef, at, before = coef + step, there, decrement
        self._rough_left = 0
        return coef

    def _part(
        self, variables: IndexArray, coef: FloatArray, curved: IndexArray, exact: bool
    ) -> Expansion:
        at, sums, _ = self._visit(self._point(variables, coef), exact)
        second, first = at.hessian[np.ix_(curved, curved)], sums.correlations[0, variables]
        return Expansion(at.loss, first, at.curvature, second, at.steepest)

    def sums(self, variables: IndexArray, coefs: FloatArray) -> Sums:
        points = [self._point(variables, coef) for coef in coefs]
        known = [self._known_sums.get(point.tobytes()) for point in points]
        if len(points) == 1:
            known = [known[0] or self._visit(points[0], False).sums]
        if None in known:
            return super().sums(variables, coefs)
        return Sums(*(np.concatenate(parts) for parts in zip(*known, strict=True)))

    def _point(self, variables: IndexArray, coef: FloatArray) -> FloatArray:
        point = np.zeros(len(self.columns))
        point[variables] += coef  # Adding turns -0.0 into 0.0, so equal points have equal bytes.
        return point

    def _visit(self, point: FloatArray, exact: bool) -> _Visit:
        every, key = np.arange(len(point)), point.tobytes()
        if (found := self._visits.get(key)) and (found.exact or not exact):
            return found
        exact |= self._rough_left <= 0

        def of_block(block: Block) -> _Visit:
            with np.errstate(over="ignore", invalid="ignore"):  # A trial step may go too far.
                values = self.row_values(block, every, point[None])
                at = None if exact else self._thinly(block, values)
                at = at or self.expand_block(block, values, self.intercepts, every, None)
                return _Visit(at, self.sum_block(block, values), exact)

        with np.errstate(over="ignore", invalid="ignore"):
            found = self.data.rows.sum(of_block)
        self._rough_left = max(self._rough_left - 1, 0)
        if not (exact or self._visits or self._is_fair(found.expansion.hessian)):
            self._rough_left = 0
            return self._visit(point, True)
        self._visits = dict([*self._visits.items(), (key, found)][-_KEPT_HESSIANS:])
        self._known_sums = dict([*self._known_sums.items(), (key, found.sums)][-_KEPT_SUMS:])
        return found

    def _thinly(self, block: Block, values: RowValues) -> Expansion | None:
        """Return a block's loss, with the Hessian of one row in a few scaled up to all."""
        curvature, some = values.curvatures[0], slice(None, None, self._stride)
        if not isinstance(block, DenseBlock) or not (share := curvature[:, some].sum()) > 0:
            return None
        few = curvature[:, some].copy(), self.responses(block).weights[some]
        every = np.arange(len(self.columns))
        second = hessian.of_block(self.data, block.thinned(self._stride), every, *few)
        at = self.expand_block(block, values, self.intercepts, None, None)
        return replace(at, hessian=second * (curvature.sum() / share))

    def _is_fair(self, at_origin: FloatArray) -> bool:
        """Say whether a share of the rows shows each column's spread. A rare column's is missed."""
        squares = at_origin.diagonal().reshape(self.n_outputs, -1)
        columns, ones = squares[:, :-1][:, self.data.varies], squares[:, -1:]
        return bool((np.abs(columns - ones) < 0.2 * ones).all())
