"""The losses. A family other than the Gaussian is one module here, and a name in ``FAMILIES``."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tightfit.regression.losses.family import Family

FAMILIES = ("gaussian", "binomial", "multinomial", "poisson", "gamma")


def family_of(name: str) -> "type[Family]":
    """Return the class of a family other than the Gaussian."""
    return getattr(import_module(f"{__name__}.{name}"), name.capitalize())
