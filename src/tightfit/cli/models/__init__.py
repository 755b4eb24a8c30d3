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


@functools.cache
def models() -> dict[str, Model]:
    """Return every model by its name."""
    modules = (import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    return {model.name: model for module in modules for model in module.MODELS}
