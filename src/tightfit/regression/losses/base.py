"""What a problem needs to know of its loss."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.matrix.projection import Whitener
from tightfit.core.matrix.standardized import DataMatrix


@dataclass(frozen=True)
class Evaluation:
    """The loss and every variable's correlation with the residual, with one row for each step.

    A correlation is minus the loss's gradient. The slops are margins for rounding, and for the
    move of length ``moved`` that makes the residual sum to zero.
    """

    losses: FloatArray
    correlations: FloatArray
    loss_slop: FloatArray
    correlation_slop: FloatArray
    moved: FloatArray
    curvatures: FloatArray
    """The mean second derivative of the rows' losses."""
    lengths: FloatArray
    """The length of the residual, in the metric of ``moved``."""

    of_residual: ClassVar[bool] = True
    """Whether the correlations are those of the residual itself, and not of a point near it."""

    def __add__(self, other: Self) -> "Evaluation":
        return Evaluation(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def last(self) -> Self:
        """Return the last step alone."""
        return type(self)(*(values[-1:] for values in vars(self).values()))


class Output(NamedTuple):
    """One target's or class's coefficients on columns of Z, and its predictor at their means."""

    columns: IndexArray
    coefs: FloatArray
    levels: FloatArray


class Projection(NamedTuple):
    """How to move the residual so that some variables' correlations take given values.

    A move of length 1 changes any other correlation by at most ``spill``. It is allowed up to the
    length ``longest``.
    """

    whitener: Whitener
    spill: float
    longest: float


class Loss(ABC):
    """A mean loss, never negative, of variables: the outputs' coefficients and any intercepts."""

    data: DataMatrix
    n_outputs: int
    columns: IndexArray
    """Each variable's column. The intercept's is the number of columns."""
    intercepts: IndexArray
    """The variables that are intercepts."""
    origin: FloatArray
    """Variables at or near the model that uses no column."""
    null_loss: float
    spread: float
    """The typical size of a residual at the origin."""
    side_by_side = 0
    """How many alphas to solve at once, where their passes merge into one."""

    @abstractmethod
    def evaluate(
        self, variables: IndexArray, coefs: FloatArray, by_rows: bool = False
    ) -> Evaluation:
        """Evaluate each row of ``coefs``. Other variables are zero."""

    @abstractmethod
    def gap(self, losses: FloatArray, t: FloatArray, moved: FloatArray | float) -> FloatArray:
        """Bound the loss's share of the gap, for t times the residual after a move."""

    def gaps(self, evaluation: Evaluation, t: FloatArray) -> FloatArray:
        """Bound that share for each step of an evaluation."""
        return self.gap(evaluation.losses + evaluation.loss_slop, t, evaluation.moved)

    @abstractmethod
    def projection(self, free: IndexArray, coef: FloatArray) -> Projection | None:
        """Return the projection for the ``free`` variables at ``coef``, if there is one."""

    @abstractmethod
    def outputs(self, variables: IndexArray, coefs: FloatArray) -> list[Output]:
        """Split rows of variables by output."""

    @abstractmethod
    def variables(self, outputs: list[Output]) -> tuple[IndexArray, FloatArray]:
        """Undo ``outputs``."""

    @abstractmethod
    def losses(self, outputs: list[Output]) -> FloatArray:
        """Return the loss of each step, from the rows themselves."""
