"""The Laplacian kernel."""

from typing import Any, NamedTuple

from tightfit.core.jit import method
from tightfit.svm.gram.formulas import decay, define, value
from tightfit.svm.gram.strip import LOG2_E, exp2


class Laplacian(NamedTuple):
    """``exp(-gamma |x - z|_1)``."""

    gamma: float


define(Laplacian, norm=1, radial=decay)


@method(value, Laplacian)
def _value(formula: Any, overlap: Any, own_x: Any, own_z: Any) -> Any:
    return exp2((overlap + overlap - (own_x + own_z)) * (formula.gamma * LOG2_E))
