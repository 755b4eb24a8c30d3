"""Which loss and which penalty a regression has."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tightfit.core import checks
from tightfit.core.errors import InputError
from tightfit.regression.losses.families import family_names, family_of
from tightfit.regression.penalties import CURVED

if TYPE_CHECKING:
    from tightfit.regression.losses.family import Family


@dataclass(frozen=True)
class Form:
    """A family, a penalty and its shape, which is gamma or the power.

    With ``summed``, alpha weighs the penalty against the sum of the rows' losses and not their
    mean, as in scikit-learn's ``Ridge`` and ``LogisticRegression``.
    """

    family: str = "gaussian"
    penalty: str = "l1"
    shape: float = 1.0
    summed: bool = False

    @property
    def responses(self) -> "type[Family] | None":
        """The family's class, or None for the Gaussian."""
        return None if self.family == "gaussian" else family_of(self.family)

    @property
    def has_classes(self) -> bool:
        """Whether the means are probabilities."""
        return self.responses is not None and self.responses.has_classes

    @property
    def exponent(self) -> float:
        """The power of the solver's alpha that is the user's."""
        return CURVED[self.penalty].exponent(self.shape) if self.penalty in CURVED else 1.0

    def check_ratio(self, l1_ratio: Any) -> float:
        """Return the share of the penalty that is not a ridge term."""
        ratio = checks.check_number("l1_ratio", l1_ratio, 0, 1)
        if self.penalty == "l2" and ratio not in (0, 1):
            raise InputError("penalty='l2' has no l1 term. Use penalty='l1' with this l1_ratio.")
        if self.penalty == "bridge" and ratio != 1:
            raise InputError("A bridge penalty has no ridge term, so l1_ratio must be 1.")
        return 0.0 if self.penalty == "l2" else ratio


def check_form(family: Any, penalty: Any, gamma: Any = None, power: Any = None) -> Form:
    """Check the options that name the loss and the penalty."""
    family = checks.check_choice("family", family, family_names())
    penalty = checks.check_choice("penalty", penalty, ["l1", "l2", *CURVED])
    if power is not None and penalty != "bridge":
        raise InputError("power needs penalty='bridge'.")
    if penalty not in CURVED:
        return Form(family, penalty)
    shape = CURVED[penalty].check_shape(power if penalty == "bridge" else gamma)
    if penalty == "bridge" and family != "gaussian":
        raise InputError("A bridge penalty needs the Gaussian family. Use 'mcp' or 'scad'.")
    return Form(family) if (penalty, shape) == ("bridge", 1) else Form(family, penalty, shape)
