"""What ``tightfit fit`` was asked, as a model sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tightfit.cli.output import note, shows_progress
from tightfit.core.arrays import IndexArray
from tightfit.core.errors import InputError
from tightfit.features.target import Roles, Supervised, split_table


@dataclass(frozen=True)
class Request:
    """The table, and every option by its parameter's name, such as ``options["l1_ratio"]``."""

    frame: pd.DataFrame
    options: dict[str, Any]

    def rows(
        self, classes: bool | None, unpenalised: bool = False, aside: Sequence[str] = ()
    ) -> Supervised:
        """Prepare the table, and say on standard error what was done to it.

        ``classes`` says whether the model needs classes or numbers; None takes either. An
        ``unpenalised`` fit gets complete rows, and a reference level for each category. Columns set
        ``aside`` are not encoded.
        """
        roles = self.roles(aside)
        rows = split_table(self.frame, roles, classes, unpenalised, may_be_bare=bool(aside))
        for line in rows.notes:
            note(line)
        return rows

    def roles(self, aside: Sequence[str]) -> Roles:
        """Return the columns that do not explain the target."""
        named = {role: self.options[role] for role in ("target", "weight", "offset", "group")}
        return Roles(**named, ignored=(*self.options["drop"], *aside))

    def limits(self) -> dict[str, Any]:
        """Return the ``tol`` and ``time_limit`` that were given, and ``verbose``."""
        given = {name: self.options[name] for name in ("tol", "time_limit")}
        return {k: v for k, v in given.items() if v is not None} | {"verbose": shows_progress()}

    def folds(self, rows: Supervised) -> list[tuple[IndexArray, IndexArray]]:
        """Return seeded folds, which keep groups together and the classes' shares even."""
        units, what = len(rows.y), "rows with a target"
        if rows.groups is not None:
            units, what = len(np.unique(rows.groups)), "groups"
        if units < (least := 3 if rows.groups is None else 2):
            raise InputError(f"Cross-validation needs at least {least} {what}. Give the penalty.")
        count, seed = min(self.options["folds"], units), self.options["seed"]
        # Dealing out shuffled units class by class also suits a class with fewer rows than folds.
        order = np.random.default_rng(seed).permutation(units)
        if rows.has_classes and rows.groups is None:
            order = order[np.argsort(rows.y[order], kind="stable")]
        fold = np.empty(units, np.intp)
        fold[order] = np.arange(units) % count
        if rows.groups is not None:
            fold = fold[np.unique(rows.groups, return_inverse=True)[1]]
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]
