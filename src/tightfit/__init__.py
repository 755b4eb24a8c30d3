"""Statistical model fitting, with a proof of how near each answer is to the optimum."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sklearn.exceptions import ConvergenceWarning as ConvergenceWarning

    from tightfit.audit import certify as certify
    from tightfit.core.certificate import Certificate as Certificate
    from tightfit.core.certificate import Status as Status
    from tightfit.core.errors import GridEdgeWarning as GridEdgeWarning
    from tightfit.core.errors import InfeasibleError as InfeasibleError
    from tightfit.core.errors import InputError as InputError
    from tightfit.core.errors import SeparationError as SeparationError
    from tightfit.core.errors import UnboundedError as UnboundedError
    from tightfit.files.table import read_table as read_table
    from tightfit.regression.elastic_net import ElasticNet as ElasticNet
    from tightfit.regression.elastic_net import Lasso as Lasso
    from tightfit.regression.elastic_net_cv import ElasticNetCV as ElasticNetCV
    from tightfit.regression.elastic_net_cv import LassoCV as LassoCV
    from tightfit.regression.fitting import fit_path as fit_path
    from tightfit.regression.path import Path as Path

__version__ = "0.1.0"

# Each name is imported when it is first used, which keeps `import tightfit` instant.
_MODULES = {
    "sklearn.exceptions": ["ConvergenceWarning"],
    "tightfit.audit": ["certify"],
    "tightfit.core.certificate": ["Certificate", "Status"],
    "tightfit.core.errors": [
        "GridEdgeWarning",
        "InfeasibleError",
        "InputError",
        "SeparationError",
        "UnboundedError",
    ],
    "tightfit.files.table": ["read_table"],
    "tightfit.regression.elastic_net": ["ElasticNet", "Lasso"],
    "tightfit.regression.elastic_net_cv": ["ElasticNetCV", "LassoCV"],
    "tightfit.regression.fitting": ["fit_path"],
    "tightfit.regression.path": ["Path"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tightfit' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
