"""What a family of responses must supply. Its loss is half the deviance of one row.

A new family is one module in ``families/``, with a subclass of ``Family`` and a ``derivatives``
for it. The defaults suit a log link. The certificate needs one property of the loss: in each row's
predictor, its third derivative is at most its second in size, as for every family here. Then the
divergence of two dual points is at most their chi-squared distance.
"""

from typing import Any, NamedTuple

import numpy as np

from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.errors import InputError
from tightfit.core.jit import kernel, subroutine


class _Rows(NamedTuple):
    y: FloatArray
    weights: FloatArray
    constants: FloatArray


class Family(_Rows):
    """Some rows' responses as outputs x rows, their weights, and what the family precomputes.

    Means and predictors have the outputs on their first axis. With several outputs, a row's
    Hessian is ``diag(c) - c c' / weight`` for its curvatures c, as for a softmax.
    """

    __slots__ = ()
    has_classes = False
    """Whether the means are probabilities."""
    has_scale = False
    """Whether the variance has a factor to estimate. A row's expected curvature must then be 1."""

    @staticmethod
    def read(y: Any, weights: FloatArray) -> tuple[FloatArray, AnyArray | None]:
        """Check the user's y. Return it as rows x outputs, and its classes if it has any."""
        raise NotImplementedError

    @staticmethod
    def precompute(y: FloatArray) -> FloatArray:
        """Return one number for each row, which the kernel gets as ``constants``."""
        return np.zeros(y.shape[1])

    @staticmethod
    def link(mean: FloatArray) -> FloatArray:
        """Return the predictor of a mean."""
        return np.log(mean)

    @staticmethod
    def mean(predictor: FloatArray) -> FloatArray:
        """Return the mean of a predictor."""
        with np.errstate(over="ignore"):
            return np.exp(predictor)

    @staticmethod
    def margins(y: FloatArray) -> FloatArray:
        """Return A, rows x sides x outputs: a row's loss never rises along u iff ``A u >= 0``."""
        raise NotImplementedError

    @staticmethod
    def variance(mean: FloatArray) -> FloatArray:
        """Return the variance of a response, over any scale."""
        raise NotImplementedError

    @staticmethod
    def skewness(mean: FloatArray) -> FloatArray | None:
        """Return the derivative of the log curvature, if Firth's correction is offered."""
        return None

    @staticmethod
    def saturated_log_likelihood(y: FloatArray, weights: FloatArray, scale: float) -> float:
        """Return the log-likelihood of means that equal the responses."""
        return 0.0

    @staticmethod
    def interval(mean: FloatArray, scale: float, tail: float) -> tuple[FloatArray, FloatArray]:
        """Return the quantiles of a response that leave ``tail`` below and above them."""
        raise InputError("This family has no interval for an observation. Use kind='mean'.")


def derivatives(
    rows: Family, predictor: FloatArray, residual: FloatArray, curvature: FloatArray
) -> float:
    """Return the weighted sum of the losses, and set each row's weighted derivatives.

    The residual is minus the first derivative, and the curvature is the second.
    """
    raise NotImplementedError("Only kernels can call this.")


@subroutine
def bends(rows: Family, curvature: FloatArray) -> tuple[float, float]:
    """Sum the rows' Hessian diagonals h: their mean over the outputs, and ``h^2 / weight``."""
    total = squares = 0.0
    several = 1.0 * (len(curvature) > 1)
    for k in range(len(curvature)):
        for i in range(len(rows.weights)):
            share = curvature[k, i] / max(rows.weights[i], 1e-300)
            share *= abs(1 - several * share)
            total, squares = total + rows.weights[i] * share, squares + rows.weights[i] * share**2
    return total / len(curvature), squares


@kernel
def differentiate(
    rows: Family, predictors: FloatArray, residuals: FloatArray, curvatures: FloatArray
) -> FloatArray:
    """Do ``derivatives`` for each step. Return the losses, and the two sums of ``bends``."""
    out = np.empty((3, len(predictors)))
    for step in range(len(predictors)):
        loss = derivatives(rows, predictors[step], residuals[step], curvatures[step])
        out[0, step] = max(loss, 0.0)
        out[1, step], out[2, step] = bends(rows, curvatures[step])
    return out


@kernel
def pearson(residuals: FloatArray, curvatures: FloatArray) -> FloatArray:
    """Return each step's chi-squared: the sum of the squared residuals over the curvatures."""
    out = np.empty(len(residuals))
    for step in range(len(residuals)):
        total = 0.0
        for k in range(residuals.shape[1]):
            for i in range(residuals.shape[2]):
                total += residuals[step, k, i] ** 2 / max(curvatures[step, k, i], 1e-300)
        out[step] = total
    return out


def refuse_outside(y: FloatArray, outside: AnyArray, needs: str) -> None:
    """Name the first response that a family cannot take."""
    if outside.any():
        row = int(np.argmax(outside))
        raise InputError(f"{needs}, but y is {y[row]:g} at row {row}.")
