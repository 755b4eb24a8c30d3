"""The sigmoid kernel."""

from typing import Any, NamedTuple

from tightfit.core.jit import method
from tightfit.svm.gram.formulas import define, value
from tightfit.svm.gram.strip import LOG2_E, exp2


class Sigmoid(NamedTuple):
    """``tanh(gamma x . z + coef0)``."""

    gamma: float
    coef0: float


define(Sigmoid, definite=lambda formula: False)


@method(value, Sigmoid)
def _value(formula: Any, overlap: Any, own_x: Any, own_z: Any) -> Any:
    return 1.0 - 2.0 / (1.0 + exp2((formula.gamma * overlap + formula.coef0) * (2 * LOG2_E)))
