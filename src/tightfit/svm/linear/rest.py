"""From classes to linear machines that set one against the rest, and back."""

from collections.abc import Sequence

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.svm import points
from tightfit.svm.labelled import Labelled
from tightfit.svm.linear.design import Design
from tightfit.svm.linear.problem import Plane, Problem


class OneAgainstRest:
    """One machine for each class, or for two classes a single one."""

    def __init__(self, data: Labelled, C: float, squared: bool, intercept: bool) -> None:
        self.centre = points.far_centre(data.X) if intercept else np.zeros(data.X.shape[1])
        self.design = Design(points.shifted(data.X, self.centre), intercept)
        self.positives = range(len(data.classes)) if len(data.classes) > 2 else range(1, 2)
        costs = C * data.costs
        self._rows, self._squared = costs.nonzero()[0], squared
        self._codes, self._costs = data.codes[self._rows], costs[self._rows]

    def problem(self, positive: int) -> Problem:
        """Return the problem of one class."""
        signs = 2.0 * (self._codes == positive) - 1
        return Problem(self.design, self._rows, signs, self._costs, self._squared)

    def to_user_units(self, planes: Sequence[Plane]) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the machines' coefficients, their intercepts and every row's dual coefficients."""
        dual = np.zeros((len(planes), self.design.X.shape[0]))
        for row, plane in zip(dual, planes, strict=True):
            row[self._rows] = plane.coef
        return *uncentred(planes, self.centre), dual

    def from_user_units(self, coef: FloatArray, intercept: float, dual: FloatArray) -> Plane:
        """Return one machine as its problem takes it."""
        return Plane(np.append(coef, intercept + coef @ self.centre), dual[self._rows])


def uncentred(planes: Sequence[Plane], centre: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the coefficients and intercepts of machines that were fitted to ``X - centre``."""
    weights = np.array([plane.weights for plane in planes])
    return weights[:, :-1].copy(), weights[:, -1] - weights[:, :-1] @ centre
