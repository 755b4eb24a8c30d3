"""The models of ``tightfit fit``. Each module here lists its own in ``MODELS``.

A module imports nothing heavy until its model is fitted, which keeps ``--help`` instant.
``regression.py`` is an example to follow.
"""

import functools
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from tightfit.core.errors import InputError

if TYPE_CHECKING:
    from tightfit.cli.request import Request
    from tightfit.core.certificate import Certificate
    from tightfit.features.target import Supervised


@dataclass(frozen=True)
class Outcome:
    """A fitted model. The command adds the model's name, the notes and the certificate.

    ``fields`` goes into the JSON, and ``lines`` to the terminal. ``estimator`` was fitted to
    ``rows.table.matrix()``.
    """

    rows: "Supervised"
    estimator: Any
    certificate: "Certificate"
    fields: dict[str, Any]
    lines: list[str]


@dataclass(frozen=True)
class Model:
    """One value of ``--model``.

    ``takes`` names those of the command's optional parameters that apply, such as ``"alpha"`` or
    ``"weight"``; the others are refused. ``options`` adds parameters of the model's own. Models
    that share one list the same ``click.Option``.
    """

    name: str
    fit: Callable[["Request"], Outcome]
    takes: tuple[str, ...] = ()
    options: tuple[click.Option, ...] = ()


def refuse_folds(instead: str) -> None:
    """Refuse the options of a cross-validation that the option ``instead`` replaces."""
    source = click.get_current_context().get_parameter_source
    for name in ("folds", "rule", "group"):
        if source(name) != ParameterSource.DEFAULT:
            raise InputError(f"--{name} is for cross-validation, which {instead} replaces.")


@functools.cache
def models() -> dict[str, Model]:
    """Return every model by its name."""
    modules = (import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    return {model.name: model for module in modules for model in module.MODELS}
