"""The penalties. A curved one is one module here, and users choose it by its class's name."""

import pkgutil
from importlib import import_module

from tightfit.regression.penalties.curved import Curved

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

CURVED: dict[str, type[Curved]] = {kind.__name__.lower(): kind for kind in Curved.__subclasses__()}
