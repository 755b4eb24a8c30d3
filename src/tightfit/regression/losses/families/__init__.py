"""The families other than the Gaussian. Each is one module here, which users choose by name.

``losses/family.py`` says what a module holds. It is imported only when its family is used.
"""

import functools
import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tightfit.regression.losses.family import Family


@functools.cache
def family_names() -> tuple[str, ...]:
    """Return the name of every family."""
    return ("gaussian", *(module.name for module in pkgutil.iter_modules(__path__)))


@functools.cache
def family_of(name: str) -> "type[Family]":
    """Return the class of a family: ``NegativeBinomial`` in the module ``negative_binomial``."""
    return getattr(import_module(f"{__name__}.{name}"), name.title().replace("_", ""))
