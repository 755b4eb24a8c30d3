"""The hinge loss on a small matrix with few unknown cells, by Douglas-Rachford splitting.

The state is ``Z = Y + X / t``. Its singular values up to 1 make the multipliers Y, and the excess
makes X, so ``X / t = Z h(Z'Z)`` with ``h(x) = max(0, 1 - x^-1/2)``. A round decomposes ``Z'Z``
once. Its steps expand h to first order about that point, which takes only matrix products.
"""

import math

import numpy as np
from scipy.linalg import lapack

from tightfit.completion.entries import Entries
from tightfit.completion.factors import Factors
from tightfit.completion.hinge_method import HingeMethod, hinge_candidate
from tightfit.completion.method import Candidate, Method, noise_norm
from tightfit.completion.problem import Answer, Hinge
from tightfit.core.arrays import AnyArray
from tightfit.core.jit import kernel
from tightfit.core.stopping import StoppingRule

_STEPS = (2, 3, 5, 8)  # In the first rounds. The last number holds for the rest.
_RELAXATION = 1.7
_MOST_ROUNDS, _FINEST_GAP = 25, 1e-5  # Beyond either, the engine takes over.
_MOST_CELLS, _WORK_PER_ENTRY = 3e6, 800


def hinge_method(
    entries: Entries, C: float, start: Factors, seed: int
) -> "HingeMethod | DenseHinge":
    """Return the method that suits the entries."""
    m, n = entries.shape
    # Where C is too small to let noise into X, its rank is low, and the engine's sweeps are cheap.
    high_rank = C * noise_norm(entries) > (1.15 if n > 60 else 0.1)
    if high_rank and m * n <= min(_MOST_CELLS, _WORK_PER_ENTRY * len(entries) / n):
        dense = DenseHinge(entries, C, seed)
        if np.count_nonzero(dense.signs) == len(entries):  # No cell is repeated.
            return dense
    return HingeMethod(entries, C, start, seed)


class DenseHinge(Method):
    """Works in float32 on whole matrices."""

    has_dual = True

    def __init__(self, entries: Entries, C: float, seed: int) -> None:
        super().__init__(entries)
        self.seed, self.t = seed, 0.8 * noise_norm(entries)
        self.cells = entries.rows().astype(np.intp) * entries.n_columns + entries.columns
        self.signs, self.Z, self.X, self.clipped = np.zeros((4, *entries.shape), np.float32)
        self.signs.ravel()[self.cells] = entries.values
        self.V: AnyArray = np.zeros((entries.n_columns, 0), np.float32)
        self.sizes: AnyArray = np.zeros(0, np.float32)  # Z's singular values, from the least.
        self.aim(1 / C)

    def aim(self, alpha: float) -> None:
        """Go on with C = 1 / alpha."""
        self.problem = Hinge(self.entries, 1 / alpha)
        self._rounds, self._gap = 0, math.inf

    def largest_alpha(self) -> float:
        """Return the least 1 / C at which X is zero, after ``inspect`` at that point."""
        return self.norm / min(self.problem.C, 1 / self.t)

    @property
    def rank(self) -> int:
        return int(np.count_nonzero(self.sizes > 1))

    def size(self, objective: float) -> float:
        return objective  # It is never zero.

    def answer(self) -> Answer:
        V, sizes = self.V[:, self.sizes > 1].astype(float), self.sizes[self.sizes > 1]
        roots = np.sqrt(self.t * (sizes - 1), dtype=float)
        return Answer(Factors(self.Z @ V * (roots / sizes), V * roots))

    def inspect(self, tol: float) -> float:
        self._step(0.0)
        nuclear_norm = self.t * float(np.maximum(self.sizes - 1, 0).sum(dtype=float))
        predictions = self.t * self.X.take(self.cells)
        self.objective = self.problem.best_multiple(predictions, nuclear_norm)[1]
        squares = lapack.ssyevd((self.clipped.T @ self.clipped).T, compute_v=0, overwrite_a=1)[0]
        self.norm = math.sqrt(max(squares[-1], 0))
        self._gap = 1 - self.problem.ray(self._multipliers()).bound(self.norm) / self.objective
        return self._gap

    def advance(self, stop: StoppingRule) -> None:
        if not len(self.sizes):
            self._step(1.0)
            self._decompose()
        elif self._rounds < len(_STEPS) + 1 and self.rank:
            self._balance()
        slopes, length = np.empty(self.V.shape, np.float32), self._step(_RELAXATION)
        _divided_differences(self.sizes, slopes)
        for _ in range(_STEPS[min(self._rounds, len(_STEPS) - 1)] - 1):
            turned = self.Z @ self.V
            _expand(gram := turned.T @ turned, slopes)
            np.matmul(turned @ gram, self.V.T, out=self.X)
            # Exact steps never grow, so a longer one shows that the expansion has worn out.
            if length < (length := self._step(_RELAXATION)) or stop.out_of_time():
                break
        self._decompose()
        self._rounds += 1

    def successor(self) -> Method:
        if self._rounds < _MOST_ROUNDS and self._gap > _FINEST_GAP:
            return self
        factors = self.answer().factors.balanced()
        method = HingeMethod(self.entries, self.problem.C, factors, self.seed)
        method.resume(self._multipliers().values)
        return method

    def candidate(self, stop: StoppingRule, last: bool) -> Candidate:
        multipliers = self._multipliers().in_precision(float)
        return hinge_candidate(self.problem, self.answer().factors, lambda _: multipliers)

    def _multipliers(self) -> Entries:
        return self.entries.holding(self.clipped.take(self.cells))

    def _step(self, length: float) -> float:
        cap = min(self.problem.C, 2.0)  # A multiplier above 1 is never feasible.
        return _reflect(self.signs, self.X, self.Z, self.clipped, 1 / self.t, cap, length)

    def _decompose(self) -> None:
        squares, self.V = lapack.ssyevd((self.Z.T @ self.Z).T, overwrite_a=1)[:2]
        self.sizes = np.sqrt(np.maximum(squares, 1e-6))
        V = self.V[:, (first := len(squares) - self.rank) :]
        np.matmul(self.Z @ V * (1 - 1 / self.sizes[first:]), V.T, out=self.X)

    def _balance(self) -> None:
        """Change t so that the two parts of Z are equally large, which converges fastest."""
        inside = np.minimum(self.sizes, 1)
        ratio = np.clip(np.linalg.norm(self.sizes - inside) / np.linalg.norm(inside), 0.5, 2)
        self.Z -= (1 - 1 / ratio) * self.X
        self.X /= ratio
        self.t, self.sizes = self.t * float(ratio), inside + (self.sizes - inside) / ratio


@kernel
def _reflect(
    signs: AnyArray, X: AnyArray, Z: AnyArray, out: AnyArray, pull: float, cap: float, length: float
) -> float:
    """Set ``out`` to the multipliers that the loss asks for, and move Z so far toward them.

    Return the squared distance between them and Y. Here X stands for ``X / t``.
    """
    shift, top, share = np.float32(pull), np.float32(cap), np.float32(length)
    squares = zero = np.float32(0)
    for i in range(len(Z)):
        for j in range(Z.shape[1]):
            y = Z[i, j] - X[i, j]
            size = signs[i, j] * (y - X[i, j]) + shift
            size = size if size > zero else zero
            out[i, j] = signs[i, j] * (size if size < top else top)
            Z[i, j] += share * (out[i, j] - y)
            squares += (out[i, j] - y) * (out[i, j] - y)
    return float(squares)


@kernel
def _divided_differences(sizes: AnyArray, out: AnyArray) -> None:
    """Set ``out`` to h's slope between each two of the squared sizes, without cancellation."""
    for i in range(len(sizes)):
        for j in range(len(sizes)):
            low, high = min(sizes[i], sizes[j]), max(sizes[i], sizes[j])
            share = (high - 1) / (high - low) if low < 1 else 1 / low
            out[i, j] = share / (high * (low + high)) if high > 1 else 0


@kernel
def _expand(gram: AnyArray, slopes: AnyArray) -> None:
    """Replace a nearly diagonal matrix by h of it (Daleckii and Krein's formula)."""
    for i in range(len(gram)):
        own = max(1 - 1 / math.sqrt(gram[i, i] + 1e-30), 0)
        for j in range(len(gram)):
            gram[i, j] *= slopes[i, j]
        gram[i, i] = own
