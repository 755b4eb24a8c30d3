"""The only classes that a model file can hold, by names that never change.

An estimator goes by its public name. Any other class has a line in ``PARTS``: when it moves or is
renamed, the right side changes and the left does not. The names of saved attributes are part of
the format too, so an attribute that is added later needs a default.
"""

from importlib import import_module

from sklearn.base import BaseEstimator

# The package lists its public names, and imports each when it is asked for.
PACKAGE = import_module("tightfit")
PARTS = {
    "Certificate": "core.certificate:Certificate",
    "Ellipsoid": "core.ellipsoid:Ellipsoid",
    "Status": "core.certificate:Status",
    "TableModel": "features.table_model:TableModel",
    "Encoding": "features.encoding:Encoding",
    "Category": "features.encoding:Category",
    "TextWeighting": "features.text:Weighting",
    "Vocabulary": "features.text:Vocabulary",
    "Path": "regression.path:Path",
    "PathSetting": "regression.setting:Setting",
    "PathForm": "regression.form:Form",
    "Uncertainty": "regression.inference.uncertainty:Uncertainty",
    "Subset": "regression.subset.best_subset:Subset",
    "GraphPath": "graphical.path:GraphPath",
    "Kernel": "svm.gram.choice:Kernel",
    "KernelMixture": "svm.gram.mixture:Mixture",
}
_NAMES = {f"tightfit.{place}": name for name, place in PARTS.items()}


def class_named(name: str) -> type | None:
    """Return the class, or None if this release has none that is saved by that name."""
    if name in PARTS:
        module, _, attribute = PARTS[name].partition(":")
        return getattr(import_module(f"tightfit.{module}"), attribute)
    found = getattr(PACKAGE, name) if name in PACKAGE.__all__ else None
    return found if isinstance(found, type) and issubclass(found, BaseEstimator) else None


def name_of(kind: type) -> str | None:
    """Return the name by which a class is saved, or None if it cannot be."""
    if not kind.__module__.startswith("tightfit."):
        return None
    name = _NAMES.get(f"{kind.__module__}:{kind.__qualname__}", kind.__name__)
    return name if class_named(name) is kind else None
