"""The polynomial kernel."""

from typing import Any, NamedTuple

from tightfit.core.jit import method
from tightfit.svm.gram.formulas import define, value
from tightfit.svm.gram.strip import filled


class Polynomial(NamedTuple):
    """``(gamma x . z + coef0)^degree``."""

    gamma: float
    coef0: float
    degree: int


define(Polynomial, definite=lambda formula: formula.coef0 >= 0)


@method(value, Polynomial)
def _value(formula: Any, overlap: Any, own_x: Any, own_z: Any) -> Any:
    base, power = formula.gamma * overlap + formula.coef0, filled(1.0)
    for _ in range(formula.degree):
        power = power * base
    return power
