"""The matrix half of the interior-point method: how the dual matrix Z follows the information N.

On the central path with parameter mu, and with ``B = K K'`` for the contrasts K:

- D: ``N Z = I / d``;
- A and I: ``N Z N = B + mu N``;
- E: ``(N - t B) Z = mu I`` and ``tr(B Z) = 1``, where the level t is the value being maximised.

Each step works in coordinates where N, or ``N - t B``, is the identity and Z is diagonal. There a
change of N moves Z by that change times ``metric``, entry by entry. For D and E this is the scaling
of Nesterov and Todd.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from tightfit.core.arrays import FloatArray
from tightfit.design.criteria import Criterion, Determinant, Variance, WorstVariance, inverse_root
from tightfit.design.solver.newton import Sides, metric_of


@dataclass(frozen=True)
class Move:
    """The changes of ``N - t B``, of Z and of t."""

    primal: FloatArray
    dual: FloatArray
    level: float


class Pairing:
    """Z for the D criterion. Subclasses change the equation that it follows."""

    pairs = 0  # How many products of eigenvalues tend to zero with mu.

    def __init__(self, information: FloatArray, level: float = 0.0) -> None:
        self.identity = np.eye(len(information))
        self.free: FloatArray | None = None
        self.level = level
        self.frame = _checked_root(self._slack(information))
        self.dual = self._start()

    def _slack(self, information: FloatArray) -> FloatArray:
        return information

    def _start(self) -> FloatArray:
        return self.identity / len(self.identity)

    def recentre(self, information: FloatArray) -> None:
        """Change to the coordinates that suit the present point."""
        root = _checked_root(self.frame.T @ self._slack(information) @ self.frame)
        back = lapack.dtrtri(root)[0]
        spectrum, axes = np.linalg.eigh(back @ self.dual @ back.T)
        self.spectrum = np.maximum(spectrum, 1e-16 * spectrum[-1])
        self.frame = self.frame @ root @ axes
        self.dual = np.diag(self.spectrum)
        self.sides = self._sides()
        self.metric = metric_of(self.sides)

    def _sides(self) -> Sides:
        root = np.sqrt(self.spectrum)
        return root, root

    @property
    def factor(self) -> FloatArray:
        """A root of Z in the problem's coordinates."""
        return self.frame * np.sqrt(self.spectrum)

    def aim(self, mu: float, trial: Move | None) -> FloatArray:
        """Return the Z that is wanted if N stays, corrected for the curvature of a trial move."""
        target = self._target(mu)
        return target if trial is None else target - self._bend(trial)

    def _bend(self, trial: Move) -> FloatArray:
        root = self.sides[0][:, None]
        product = root * (trial.primal @ trial.dual)
        return (product + product.T) / (root + root.T)

    def _target(self, mu: float) -> FloatArray:
        return self.identity / len(self.identity)

    def settle(self, aim: FloatArray) -> FloatArray:
        """Return the aim, once the level has adjusted to it."""
        return aim

    def follow(self, aim: FloatArray, change: FloatArray) -> Move:
        """Return the move that goes with a change of N."""
        return Move(change, aim - self.dual - self.metric * change, 0.0)

    def shrinkage(self, move: Move) -> float:
        """Return one over the step at which a matrix would stop being positive definite."""
        scale = 1 / np.sqrt(self.spectrum)
        least = np.linalg.eigvalsh([move.primal, move.dual * scale * scale[:, None]])[:, 0]
        return -float(least.min())

    def complementarity(self, move: Move | None = None, step: float = 0.0) -> float:
        """Return the matrices' share of the duality gap, after a step."""
        return 0.0

    def take(self, move: Move, step: float) -> None:
        self.dual = self.dual + step * move.dual
        self.level += step * move.level


class _ContrastPairing(Pairing):
    def __init__(self, information: FloatArray, criterion: Variance, level: float = 0.0) -> None:
        self.contrasts = criterion.contrasts * np.sqrt(criterion.value(information))
        super().__init__(information, level)

    def _weighting(self) -> FloatArray:
        turned = self.frame.T @ self.contrasts
        return turned @ turned.T


class _TotalPairing(_ContrastPairing):
    def _sides(self) -> Sides:
        return np.ones(len(self.spectrum)), 2 * self.spectrum

    def _start(self) -> FloatArray:
        return self._target(1e-3 / len(self.identity))

    def _target(self, mu: float) -> FloatArray:
        return self._weighting() + mu * self.identity

    def _bend(self, trial: Move) -> FloatArray:
        product = trial.primal @ trial.dual
        return product + product.T + (trial.primal * self.spectrum) @ trial.primal


class _WorstPairing(_ContrastPairing):
    def _slack(self, information: FloatArray) -> FloatArray:
        return information - self.level * self.contrasts @ self.contrasts.T

    def _start(self) -> FloatArray:
        self.pairs = len(self.identity)
        return self.identity / np.trace(self._weighting())

    def _target(self, mu: float) -> FloatArray:
        return mu * self.identity

    def recentre(self, information: FloatArray) -> None:
        super().recentre(information)
        self.weighting = self._weighting()
        self.stiffness = float(np.vdot(self.weighting, self.metric * self.weighting))
        self.free = self.weighting / np.sqrt(self.stiffness)

    def _rise(self, aim: FloatArray) -> float:
        """Return the change of level that keeps ``tr(B Z) = 1``."""
        return (1 - float(np.vdot(self.weighting, aim))) / self.stiffness

    def settle(self, aim: FloatArray) -> FloatArray:
        return aim + self._rise(aim) * self.metric * self.weighting

    def follow(self, aim: FloatArray, change: FloatArray) -> Move:
        rise = self._rise(aim - self.metric * change)
        move = super().follow(aim, change - rise * self.weighting)
        return Move(move.primal, move.dual, rise)

    def complementarity(self, move: Move | None = None, step: float = 0.0) -> float:
        if move is None:
            return float(self.spectrum.sum())
        return float(np.vdot(self.identity + step * move.primal, self.dual + step * move.dual))


def make_pairing(criterion: Criterion, information: FloatArray, warm: bool) -> Pairing:
    """Return the pairing for a criterion, centred at a first information matrix.

    E's level starts at a share of that matrix's value, which is higher if it is ``warm``.
    """
    if isinstance(criterion, Determinant):
        pairing = Pairing(information)
    elif isinstance(criterion, WorstVariance):
        pairing = _WorstPairing(information, criterion, 0.9 if warm else 0.5)
    else:
        pairing = _TotalPairing(information, criterion)
    pairing.recentre(information)
    return pairing


def _checked_root(matrix: FloatArray) -> FloatArray:
    root = inverse_root(matrix)
    if root is None:
        raise np.linalg.LinAlgError("The information is not positive definite.")
    return root
