"""The root of the tree, from which any node is rebuilt and searched for a slice of work."""

from dataclasses import dataclass, field

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.regression.subset import tree
from tightfit.regression.subset.problem import Problem, reflect

_ALWAYS_SQUARE = 128
_LIFT = 1e-12  # Far above rounding, and below the noise of any column.
_MOST_VARIANCE = 1e8  # Beyond this, coefficients are too inexact to give a bound.
_MOST_STACK_VALUES = 5_000_000
_SLICE_WORK = 1e6  # What Python spends on a slice, in multiplications.


@dataclass(frozen=True, order=True)
class Node:
    """The subsets that hold ``included`` and some of ``free``, numbered as in the root."""

    bound: float
    included: IndexArray = field(compare=False)
    free: IndexArray = field(compare=False)


@dataclass(frozen=True)
class Harvest:
    """What a slice of search gave: maybe a better subset, a bound on all it closed, the rest."""

    loss: float
    added: IndexArray | None
    floor: float
    open: list[Node]
    work: float


def is_invertible(problem: Problem) -> bool:
    """Say whether the root is a square triangle. Otherwise its search is mere enumeration."""
    return len(problem.free) <= max(problem.sample.n_rows, _ALWAYS_SQUARE)


class Root:
    """The triangle of the free columns, weakest first, and the target, given the kept columns."""

    def __init__(self, problem: Problem) -> None:
        kept, self.columns = problem.kept, problem.free
        matrix, self.slack = problem.triangle(np.append(kept, self.columns))
        self.matrix = _with_rows(matrix[len(kept) :, len(kept) :], 1)
        self.noise = np.maximum(problem.noise[self.columns], problem.noise[kept].max(initial=0))
        self.invertible = is_invertible(problem)
        self.curvature = self.costs = np.zeros(len(self.columns))
        self.outside = 0.0
        if self.invertible:
            self.matrix = _lifted(self.matrix, self.noise)
            with threads.lend_to_blas(len(self.columns) ** 3):
                self._sort()

    def _sort(self) -> None:
        inverse, coef, variances = _full_fit(self.matrix[:-1, :-1], self.matrix[:-1, -1])
        if variances.max() < _MOST_VARIANCE:
            # The inverse of R'R is at most its diagonal times its correlations' largest eigenvalue.
            inverse /= np.sqrt(variances)[:, None]
            largest = np.linalg.eigvalsh(inverse @ inverse.T)[-1]
            self.curvature = (1 - 1e-7) / (largest * variances)
        order = np.argsort(coef**2 / variances)
        self.outside, self.costs = self.matrix[-1, -1] ** 2, np.sort(self.curvature * coef**2)
        self.columns, self.noise = self.columns[order], self.noise[order]
        self.curvature = self.curvature[order]
        self.matrix = reflect(self.matrix[:, np.append(order, -1)])

    def node(self, wanted: int) -> Node:
        """Return the node of all subsets that add up to ``wanted`` columns."""
        everything = np.arange(len(self.columns))
        bound = self.outside + self.costs[: len(everything) - wanted].sum()
        return Node(float(bound), everything[:0], everything)

    def search(
        self, node: Node, wanted: int, best: float, ceiling: float, margin: float, work: float
    ) -> Harvest:
        """Search below a node for a loss under ``best``, and close nodes that reach ``ceiling``."""
        left = wanted - len(node.included)
        stack = self._stack(node, left, np.array([best, ceiling, margin, np.inf, work]))
        still_open = [
            Node(
                stack.bounds[level],
                np.append(node.included, stack.path[:level]),
                stack.facts[level, tree.COLUMN, : stack.counts[level]].astype(np.intp),
            )
            for level in range(tree.search(stack, left, self.invertible))
        ]
        loss, added = stack.tally[tree.BEST], None
        spent = work - stack.tally[tree.WORK] + _SLICE_WORK + self.matrix.size * len(node.free)
        if loss < best:
            added = self.columns[np.append(node.included, stack.found[stack.found >= 0])]
        return Harvest(loss, added, stack.tally[tree.FLOOR], still_open, spent)

    def _stack(self, node: Node, left: int, tally: FloatArray) -> tree.Stack:
        done, count, matrix = len(node.included), len(node.free), self.matrix
        if count < len(self.columns):
            order = np.concatenate([node.included, node.free, [-1]])
            matrix = reflect(matrix[:, order])[done:, done:]
        height = min(len(matrix), count)
        levels = min(max(left - 1, 1), max(_MOST_STACK_VALUES // (height * (count + 16) + 1), 2))
        R, z = matrix[:height, :-1], matrix[:height, -1]
        stack = tree.empty_stack(levels, height, count, left)
        stack.counts[0], stack.heights[0], stack.bounds[0] = count, height, node.bound
        stack.outside[0], stack.tally[:] = (matrix[height:, -1] ** 2).sum(), tally
        stack.noises[0] = self.noise[node.included].max(initial=0)
        stack.triangles[0, :, :count], stack.targets[0] = R, z
        facts = stack.facts[0, :, :count]
        facts[tree.COLUMN], facts[tree.NOISE] = node.free, self.noise[node.free]
        if self.invertible:
            _, facts[tree.COEF], facts[tree.VARIANCE] = _full_fit(R, z)
            facts[tree.CURVATURE] = self.curvature[node.free]
        facts[tree.SQUARE], facts[tree.PRODUCT] = np.einsum("ij,ij->j", R, R), z @ R
        return stack


def _full_fit(R: FloatArray, z: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return a square triangle's inverse, and the COEF and VARIANCE of its columns."""
    inverse = lapack.dtrtri(R)[0]
    return inverse, inverse @ z, np.einsum("ij,ij->i", inverse, inverse)


def _with_rows(matrix: FloatArray, least: int) -> FloatArray:
    missing = least - len(matrix)
    return np.vstack([matrix, np.zeros((missing, matrix.shape[1]))]) if missing > 0 else matrix


def _lifted(matrix: FloatArray, noise: FloatArray) -> FloatArray:
    """Return a square triangle in which each dependence points away from the target.

    Left to rounding, it would point anywhere, seem to explain the target, and weaken every bound.
    """
    matrix = _with_rows(matrix, matrix.shape[1])
    R, z = matrix[:-1, :-1], matrix[:-1, -1]
    if R.diagonal().all() and np.abs(lapack.dtrtri(R)[0]).max() * noise.max() * len(R) < 1:
        return matrix
    left, lengths, directions = linalg.svd(R, lapack_driver="gesvd" if len(R) < 200 else "gesdd")
    real = lengths > (np.abs(directions) * noise).max(axis=1)
    if real.all():
        return matrix
    parts, out = z @ left, np.zeros_like(matrix)
    out[:-1, :-1] = np.where(real, lengths, _LIFT)[:, None] * directions
    out[:-1, -1] = parts * real
    out[-1, -1] = np.hypot(matrix[-1, -1], np.linalg.norm(parts[~real]))
    return reflect(out)
