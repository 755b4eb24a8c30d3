"""What ``tightfit graph`` does between reading its file and showing the edges."""

import time
from dataclasses import dataclass
from typing import Any

import click
import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from tightfit.cli.output import note, shows_progress
from tightfit.core.errors import InputError
from tightfit.features.protein import CUTOFF, Structure
from tightfit.features.table import counted, encode, listed, refuse_stray_words
from tightfit.features.target import find_column
from tightfit.files.structure import is_structure_file, read_structure
from tightfit.files.table import read_table
from tightfit.graphical.graphical_lasso import GraphicalLasso
from tightfit.graphical.graphical_lasso_cv import GraphicalLassoCV
from tightfit.graphical.sizing import alpha_for_edges

_FOLDS = 5
_REASONS = {
    None: "",
    "ebic": ", chosen by the extended BIC",
    "cv": ", chosen by cross-validation",
    "contacts": ", chosen to give about as many edges as there are contacts",
}
_NOT_OBSERVED = (
    "With one structure, the fluctuations are those of an elastic network model.",
    "The graph reflects that model's contacts and is not an observation.",
)


@dataclass(frozen=True)
class Source:
    """Standardised rows or, if ``rows`` is None, a correlation matrix; and where it came from."""

    kind: str
    frame: pd.DataFrame
    rows: int | None
    summary: str
    notes: list[str]
    caveat: tuple[str, ...] = ()
    contacts: int | None = None


@dataclass(frozen=True)
class Network:
    """The fitted estimator, and how its alpha came about."""

    source: Source
    model: Any
    alpha: float
    criterion: str | None

    @property
    def reason(self) -> str:
        """The end of a sentence on alpha."""
        return _REASONS[self.criterion]


def fit_network(data: str, options: dict[str, Any]) -> Network:
    """Read DATA, say on standard error what was done to it, and fit."""
    source, alpha, limit = _read(data, options), options["alpha"], options["time_limit"]
    for line in source.notes:
        note(line)
    shared = {"tol": options["tol"], "verbose": shows_progress()}
    if alpha is None and source.rows is not None:
        criterion = options["criterion"] or "ebic"
        folds = _folds(source, options["seed"]) if criterion == "cv" else None
        search = GraphicalLassoCV(criterion=criterion, cv=folds, time_limit=limit, **shared)
        return Network(source, search.fit(source.frame), search.alpha_, criterion)
    if alpha is None:
        if source.contacts is None or options["criterion"]:
            raise InputError(f"The {source.kind} has no rows to choose alpha by. Give --alpha.")
        began = time.perf_counter()
        alpha = alpha_for_edges(source.frame, source.contacts, limit and limit / 2)
        limit = limit and max(limit - (time.perf_counter() - began), 0.0)
    given = "precomputed" if source.rows is None else None
    model = GraphicalLasso(alpha, covariance=given, time_limit=limit, **shared).fit(source.frame)
    return Network(source, model, alpha, "contacts" if options["alpha"] is None else None)


def _folds(source: Source, seed: int) -> Any:
    assert source.rows is not None
    if source.rows < 3:
        raise InputError("Cross-validation needs at least 3 rows or models. Give --alpha.")
    if source.kind == "table":
        return KFold(min(_FOLDS, source.rows), shuffle=True, random_state=seed)
    # A model's three rows stay together, and so do a simulation's neighbouring frames.
    rows = np.arange(len(source.frame)).reshape(-1, 3)
    splits = KFold(min(_FOLDS, source.rows)).split(rows)
    return [(rows[train].ravel(), rows[test].ravel()) for train, test in splits]


def _read(data: str, options: dict[str, Any]) -> Source:
    kind = options["kind"] or ("structure" if is_structure_file(data) else "table")
    if kind == "structure":
        if options["drop"] or any(v not in (None, ()) for v in options["reading"].values()):
            raise click.UsageError("A structure has no columns to drop or read. Use --chain.")
        return _of_structure(read_structure(data, options["chain"]), options["cutoff"])
    if options["chain"]:
        raise click.UsageError("--chain needs a PDB or mmCIF file.")
    frame = read_table(data, **options["reading"])
    dropped = [find_column(frame, name) for name in options["drop"]]
    if kind == "coordinates":
        return _of_structure(Structure.from_frame(frame.drop(columns=dropped)), options["cutoff"])
    if options["cutoff"] is not None:
        raise click.UsageError("--cutoff needs a structure.")
    if kind == "covariance":
        return _of_covariance(frame, dropped)
    return _of_table(frame.drop(columns=dropped), complete=options["alpha"] == 0)


def _of_table(frame: pd.DataFrame, complete: bool) -> Source:
    text = [name for name, kind in frame.dtypes.items() if kind.kind not in "fiub"]
    for name in text:
        refuse_stray_words(frame[name])
    notes = [f"Left out {counted(len(text), 'column')} as text: {listed(text)}."] if text else []
    frame = frame.drop(columns=text)
    known = frame.loc[:, frame.notna().any()].notna()
    kept = known.all(axis=1) if complete else known.any(axis=1)
    if not kept.all():
        why = "with a missing cell" if complete else "without a number"
        notes.append(f"Dropped {counted(int((~kept).sum()), 'row')} {why}.")
    if kept.sum() < 2 or frame.shape[1] < 2:
        size = f"{counted(int(kept.sum()), 'row')} of {counted(frame.shape[1], 'column')}"
        raise InputError(f"A graph needs 2 rows of 2 numeric columns or more, but there is {size}.")
    table = encode(frame[kept])
    notes += table.notes
    if len(table.names) < 2:
        raise InputError(" ".join(["A graph needs at least 2 columns that vary.", *notes]))
    numbers = _standardized(pd.DataFrame(table.matrix(), columns=table.names, copy=False))
    summary = f"Graph of {len(table.names):,} standardised columns, from {len(numbers):,} rows."
    return Source("table", numbers, len(numbers), summary, notes)


def _of_covariance(frame: pd.DataFrame, dropped: list[str]) -> Source:
    if frame.shape[1] == len(frame) + 1:  # The first column names the rows.
        frame = frame.iloc[:, 1:]
    if frame.shape[1] != len(frame):
        raise InputError(f"A covariance must be square, not {len(frame)} x {frame.shape[1]}.")
    if text := [name for name, kind in frame.dtypes.items() if kind.kind not in "fiub"]:
        raise InputError(f"A covariance holds numbers, but there is text in {listed(text)}.")
    kept = ~frame.columns.isin(dropped)
    summary = f"Graph of {kept.sum():,} standardised variables, from their covariance."
    return Source("covariance", _correlations(frame.loc[kept, kept]), None, summary, [])


def _of_structure(structure: Structure, cutoff: float | None) -> Source:
    models, notes = len(structure.coordinates), list(structure.notes)
    subject = f"Graph of {len(structure.residues):,} residues"
    if structure.is_ensemble():
        if cutoff is not None:
            raise click.UsageError("--cutoff needs one structure, but this is an ensemble.")
        summary = f"{subject}, from the fluctuations of {models:,} superposed models."
        return Source("ensemble", _standardized(structure.fluctuations()), models, summary, notes)
    if models > 1:
        notes.append(f"The {models:,} models have the same shape, so they count as one.")
    cutoff = CUTOFF if cutoff is None else cutoff
    frame, contacts = (
        _correlations(structure.elastic_covariance(cutoff)),
        structure.contacts(cutoff),
    )
    summary = f"{subject}, with {len(contacts):,} contacts within {cutoff:g} angstroms."
    return Source("elastic network", frame, None, summary, notes, _NOT_OBSERVED, len(contacts))


def _standardized(frame: pd.DataFrame) -> pd.DataFrame:
    values = frame.to_numpy() / np.abs(frame.to_numpy()).max(axis=0)  # Squares stay in range.
    values -= values.mean(axis=0)
    values /= values.std(axis=0)
    return pd.DataFrame(values, columns=frame.columns, copy=False)


def _correlations(frame: pd.DataFrame) -> pd.DataFrame:
    """Scale to a unit diagonal. What cannot be scaled is left for the estimator to name."""
    values = frame.to_numpy(np.float64)
    variances = values.diagonal()
    scale = np.where((variances > 0) & np.isfinite(variances), variances, 1.0) ** -0.5
    return pd.DataFrame(values * scale * scale[:, None], columns=frame.columns, copy=False)
