"""A likelihood whose passes are so dear that each takes all that can be asked of its points."""

import functools
from typing import Any, NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.cluster import convoy
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.dense import DenseBlock
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.regression.losses import hessian
from tightfit.regression.losses.estimates import Estimate, Estimates
from tightfit.regression.losses.family import Family
from tightfit.regression.losses.likelihood import Expansion, Likelihood, Sums

_MOST_VARIABLES = 1000
_FEW_VARIABLES = 320  # Up to here every Hessian has them all, whatever the working set.
_KEPT_VISITS = 256
_WAIT = 4e7  # What the scheduler adds to a pass, in nanoseconds of one core.
_LEAST_ROWS, _MOST_ROWS = 40, 8000  # For each variable, in a Hessian's share of the rows.
_SHARED_ERROR = 2e-3  # Squared. The alphas of a batch share a Hessian that is this good for them.


class _Visit(NamedTuple):
    point: FloatArray
    sums: Sums

    @property
    def curvature(self) -> float:
        return float(self.sums.second[0].diagonal().mean())


class Remembered(Likelihood):
    """A pass brings the certificate's sums, and a Hessian if none so far will do for a step.

    So a Newton step is one pass, which the solves of a ``convoy`` share. The Hessian is from as
    many rows as add about a third to the pass. One that ``expand`` returns is always of all rows.
    """

    stays_home = ("_visits", "_estimates")
    has_free_hessians = True
    side_by_side = 16

    def __init__(self, data: DataMatrix, family: type[Family]) -> None:
        super().__init__(data, family)
        count = len(self.columns)
        self._visits: dict[bytes, _Visit] = {}
        self._estimates = Estimates(
            np.arange(count) if count <= _FEW_VARIABLES else self.intercepts
        )
        self._may_thin, self._taken = True, 0
        self._saturated: float | None = None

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
        point, second, steepest = self._point(variables, coef), np.zeros((0, 0)), 0.0
        places = self._cover(variables if curved is None else curved)
        if curved is not None:
            exact = self._estimates.exact(point) or self._pass([point], [0], 1)[0]
            second, steepest = exact.matrix[places], exact.steepest
        return self._expansion(self._visit(point), variables, second, steepest)

    def roughly(self, variables: IndexArray, coef: FloatArray) -> Expansion:
        """Return ``expand`` with a Hessian that is good enough for a step."""
        point, places = self._point(variables, coef), self._cover(variables)
        if not self._estimates.kept:
            convoy.ask(self._visit_each, [point])
        if not self._estimates.kept:
            return self.expand(variables, coef, variables)
        return self._expansion(
            self._visit(point), variables, self._estimates.near(point)[places], 0.0
        )

    def error(self, variables: IndexArray, coef: FloatArray) -> float:
        """Return the share of the decrement that a step from ``roughly`` is expected to leave."""
        return self._estimates.error(self._point(variables, coef))

    def sums(self, variables: IndexArray, coefs: FloatArray) -> Sums:
        points = [self._point(variables, coef) for coef in coefs]
        if len(points) == 1:
            return self._visit(points[0]).sums
        known = [found.sums for point in points if (found := self._visits.get(point.tobytes()))]
        if len(known) < len(points):
            return super().sums(variables, coefs)
        return Sums(*map(np.concatenate, zip(*known, strict=True)))

    def saturated(self, scale: float) -> float:
        return super().saturated(scale) if self._saturated is None else self._saturated

    def _point(self, variables: IndexArray, coef: FloatArray) -> FloatArray:
        point = np.zeros(len(self.columns))
        point[variables] += coef  # Adding turns -0.0 into 0.0, so equal points have equal bytes.
        return point

    def _cover(self, variables: IndexArray) -> tuple[IndexArray, ...]:
        """Let the Hessians include some variables, and return the index of their part."""
        if not np.isin(variables, self._estimates.variables).all():
            self._estimates = Estimates(np.union1d(variables, self._estimates.variables))
        places = np.searchsorted(self._estimates.variables, variables)
        return np.ix_(places, places)

    @staticmethod
    def _expansion(at: _Visit, variables: IndexArray, second: FloatArray, most: float) -> Expansion:
        first = at.sums.correlations[0, variables]
        return Expansion(at.sums.losses[0], first, at.curvature, second * at.curvature, most)

    def _visit(self, point: FloatArray) -> _Visit:
        return self._visits.get(point.tobytes()) or convoy.ask(self._visit_each, [point])[0]

    def _visit_each(self, asked: list[FloatArray]) -> list[_Visit]:
        """Make one pass at some points, and another if its share of the rows proves unfair."""
        points = list({point.tobytes(): point for point in asked}.values())
        alone, earlier = len(points) == 1, list(self._visits.values())[-2 * self.side_by_side :]
        noise = self._noise(stride := self._stride(alone))
        # Up to four Hessians are averaged.
        allowed = noise / 3.5 if alone or not self._may_thin else max(noise, _SHARED_ERROR)
        self._pass(points, self._estimates.lacking(points, allowed, noise), stride)
        if self._may_thin and allowed and not self._is_fair(points[-1], earlier):
            self._may_thin, self._estimates = False, Estimates(self._estimates.variables)
            self._pass(points, [len(points) // 2], 1)
        return [self._visits[point.tobytes()] for point in asked]

    def _stride(self, alone: bool) -> int:
        """Return k such that a Hessian reads one row in k. Costs are nanoseconds of one core."""
        rows: Any = self.data.rows
        count, dear = len(self._estimates.variables), rows.is_streamed and alone
        one_pass = _WAIT + rows.n_values * (12 if dear else 0.5)
        wanted = max(one_pass / 3 / (count**2 / 90 + rows.n_columns), _LEAST_ROWS * count)
        # More rows seldom save a pass, but each partition adds to what that would be worth.
        enough = _MOST_ROWS * count * max(rows.partitions.count / 16, 1)
        stride = int(rows.n_rows / (wanted if dear else min(wanted, enough)))
        return stride if stride >= 3 and self._may_thin and not rows.is_sparse else 1

    def _noise(self, stride: int) -> float:
        return len(self._estimates.variables) * (stride - 1) / self.data.rows.n_rows

    def _pass(self, points: list[FloatArray], curved: list[int], stride: int) -> list[Estimate]:
        """Visit some points, and take a Hessian at those whose places are ``curved``."""
        rows: Any = self.data.rows
        variables, coefs = self._estimates.variables, np.array(points)
        cuts = {i: slice((self._taken + k) % stride, None, stride) for k, i in enumerate(curved)}
        final = stride == 1 and self._saturated is None and not self.family.has_scale
        self._taken += len(cuts)
        with np.errstate(over="ignore", invalid="ignore"):  # A trial step may go too far.
            task = functools.partial(self._of_partition, coefs, variables, cuts, final)
            found = rows.sum_partitions(task)
        self._saturated = found.get("saturated", self._saturated)
        for i, point in enumerate(points):
            self._visits.pop(point.tobytes(), None)
            self._visits[point.tobytes()] = _Visit(point, Sums(*(a[[i]] for a in found["sums"])))
        self._visits = dict(list(self._visits.items())[-_KEPT_VISITS:])
        noise = self._noise(stride)
        taken = [Estimate.of(points[i], found[i], noise) for i in cuts]
        self._estimates.add(taken)
        return taken

    def _of_partition(
        self,
        coefs: FloatArray,
        variables: IndexArray,
        cuts: dict[int, slice],
        final: bool,
        whole: Block,
    ) -> dict[Any, Any]:
        from tightfit.core.matrix import partitioned

        every, parts, top = np.arange(coefs.shape[1]), whole.split()[::-1], 0
        found = partitioned.Sums()
        with np.errstate(over="ignore", invalid="ignore"):
            while parts:  # A block that is let go takes its copies along, and the next reuses them.
                block = parts.pop()
                values = self.row_values(block, every, coefs)
                own = partitioned.Sums(sums=self.sum_block(block, values))
                for i, cut in cuts.items():
                    some = slice((cut.start - top) % cut.step, None, cut.step)
                    own[i] = [values.curvatures[i, :, some].copy()]
                if final:
                    own["saturated"] = self.saturated_block(block, 1.0)
                found, top = found + own, top + len(block.weights)
            for i, cut in cuts.items():
                found[i] = self._curved(whole, cut, variables, np.hstack(found[i]))
        return found

    def _curved(self, whole: Block, cut: slice, variables: IndexArray, c: FloatArray) -> Expansion:
        """Return the Hessian and the mean curvature of some rows, whose curvatures are c."""
        weights = whole.weights[cut] / self.data.weight
        block = whole
        if cut.step > 1 and isinstance(whole, DenseBlock):
            block = DenseBlock(whole.X[cut], whole.targets[cut], weights)
        elif cut.step > 1:  # A sparse partition among dense ones.
            chosen = np.zeros((len(c), len(whole.weights)))
            chosen[:, cut] = c
            return self._curved(whole, slice(0, None, 1), variables, chosen)
        second = np.zeros((len(variables),) * 2)
        if c.any():
            second = hessian.of_block(self.data, block, variables, c, weights)
        steepest = (c / np.maximum(weights, 1e-300)).max(initial=0.0)
        mean = hessian.diagonals(c, weights).sum() / len(c)
        return Expansion(0.0, np.zeros(0), mean, second, steepest)

    def _is_fair(self, point: FloatArray, earlier: list[_Visit]) -> bool:
        """Say whether the estimates can be believed. A share of the rows misses a rare column."""
        estimates, here = self._estimates, self._visits[point.tobytes()]
        if not estimates.kept:
            return False
        variables, second = estimates.variables, estimates.near(point)
        if len(estimates.kept) == 1:  # Every column has a mean square of 1.
            owners, columns = np.divmod(variables, self.data.n_columns + 1)
            ones = second.diagonal()[np.searchsorted(variables, self.intercepts)][owners]
            varies = np.append(self.data.varies, False)[columns]
            if (second.diagonal() < 0.3 * ones)[varies].any():
                return False
        if not earlier:
            return True
        # Over a short step, the change of the gradient shows the curvature of all rows.
        drifts = estimates.drifts(point, [each.point for each in earlier])
        there = earlier[int(np.nan_to_num(drifts, nan=np.inf).argmin())]
        move = point - there.point
        if not 1e-20 < np.nanmin(drifts, initial=1.0) < 0.01 or np.delete(move, variables).any():
            return True
        bend = move @ (there.sums.correlations[0] - here.sums.correlations[0])
        expected = here.curvature * move[variables] @ second @ move[variables]
        return bool(0.6 * expected < bend < 1.4 * expected)
