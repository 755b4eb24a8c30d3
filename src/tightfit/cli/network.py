"""What ``tightfit graph`` does between reading its file and showing the edges."""

from dataclasses import dataclass
from typing import Any

import click
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import KFold
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from tightfit.cli.output import note, shows_progress
from tightfit.cli.tables import read_table
from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InputError
from tightfit.core.wording import counted, listed
from tightfit.features.faults import refuse_stray_words
from tightfit.features.protein import CUTOFF, Structure
from tightfit.features.residue_graph import residue_graph
from tightfit.features.table import encode
from tightfit.features.target import find_column
from tightfit.features.totals import without_totals
from tightfit.files.structure import is_structure_file, read_structure
from tightfit.graphical.graphical_lasso import GraphicalLasso
from tightfit.graphical.graphical_lasso_cv import GraphicalLassoCV

_FOLDS = 5
_NOT_OBSERVED = (
    "With one structure, the fluctuations are those of an elastic network model.",
    "The graph reflects that model's contacts and is not an observation.",
)


@dataclass(frozen=True)
class Network:
    """The fitted estimator, and what it was fitted to. ``rows`` counts rows or models."""

    model: Any
    source: str
    rows: int | None
    summary: str
    notes: list[str]
    caveat: tuple[str, ...] = ()

    @property
    def alpha(self) -> float:
        """The penalty, given or chosen."""
        return float(self.model.alpha_ if hasattr(self.model, "alpha_") else self.model.alpha)


def fit_network(data: str, options: dict[str, Any]) -> Network:
    """Read DATA, say on standard error what was done to it, and fit."""
    kind = options["kind"] or ("structure" if is_structure_file(data) else "table")
    if kind == "structure":
        reading = [value for name, value in options["reading"].items() if name != "on_note"]
        if options["drop"] or any(reading):
            raise click.UsageError("A structure has no columns to drop or read. Use --chain.")
        return _of_structure(read_structure(data, options["chain"]), options)
    if options["chain"]:
        raise click.UsageError("--chain needs a PDB or mmCIF file.")
    frame = read_table(data, **options["reading"])
    dropped = [find_column(frame, name) for name in options["drop"]]
    if kind == "coordinates":
        return _of_structure(Structure.from_frame(frame.drop(columns=dropped)), options)
    if options["cutoff"] is not None:
        raise click.UsageError("--cutoff needs a structure.")
    if kind == "covariance":
        return _of_covariance(frame, dropped, options)
    return _of_table(frame.drop(columns=dropped), options)


def _limits(options: dict[str, Any]) -> dict[str, Any]:
    return {"tol": options["tol"], "time_limit": options["time_limit"], "verbose": shows_progress()}


def _of_table(frame: pd.DataFrame, options: dict[str, Any]) -> Network:
    alpha, complete = options["alpha"], options["alpha"] == 0
    text = [name for name, kind in frame.dtypes.items() if kind.kind not in "fiub"]
    for name in text:
        refuse_stray_words(frame[name])
    notes: list[str] = []
    frame = without_totals(frame, notes.append, unnamed=True)
    if text:
        notes.append(f"Left out {counted(len(text), 'column')} as not numeric: {listed(text)}.")
    frame = frame.drop(columns=text)
    known = frame.loc[:, frame.notna().any()].notna()
    kept = known.all(axis=1) if complete else known.any(axis=1)
    if not kept.all():
        why = "with a missing cell" if complete else "without a number"
        notes.append(f"Dropped {counted(int((~kept).sum()), 'row')} {why}.")
    if kept.sum() < 2 or frame.shape[1] < 2:
        size = f"{counted(int(kept.sum()), 'row')} of {counted(frame.shape[1], 'column')}"
        raise InputError(f"A graph needs 2 rows of 2 numeric columns or more, not {size}.")
    if frame.shape[1] == len(frame) > 2 and _is_symmetric(frame.to_numpy(np.float64)):
        raise InputError(
            "The table is square and symmetric, like a covariance or correlation matrix, and not "
            "rows of data. Give --kind covariance and --alpha."
        )
    table = encode(frame[kept])
    notes += table.notes
    if len(table.names) < 2:
        raise InputError(" ".join(["A graph needs at least 2 columns that vary.", *notes]))
    numbers = _standardized(table.matrix(), table.names)
    summary = f"Graph of {len(table.names):,} standardised columns, from {len(numbers):,} rows."
    for line in notes:
        note(line)
    model: Any = GraphicalLasso(alpha, **_limits(options))
    if alpha is None:
        folds = KFold(min(_FOLDS, len(numbers)), shuffle=True, random_state=options["seed"])
        criterion = options["criterion"] or "ebic"
        model = GraphicalLassoCV(criterion=criterion, cv=folds, **_limits(options))
    return Network(model.fit(numbers), "table", len(numbers), summary, notes)


def _of_covariance(frame: pd.DataFrame, dropped: list[str], options: dict[str, Any]) -> Network:
    if options["alpha"] is None:
        raise click.UsageError("A covariance has no rows to choose alpha by. Give --alpha.")
    if frame.shape[1] == len(frame) + 1:  # The first column names the rows.
        names, frame = frame.iloc[:, 0].astype(str), frame.iloc[:, 1:]
        if set(names) == set(frame.columns):
            frame = frame.set_axis(names).loc[frame.columns]
    if frame.shape[1] != len(frame):
        raise InputError(f"A covariance must be square, not {len(frame)} x {frame.shape[1]}.")
    if text := [name for name, kind in frame.dtypes.items() if kind.kind not in "fiub"]:
        raise InputError(f"A covariance holds numbers, but there is text in {listed(text)}.")
    frame, kept = _mirrored(frame), ~frame.columns.isin(dropped)
    summary = f"Graph of {kept.sum():,} standardised variables, from their covariance."
    model = GraphicalLasso(options["alpha"], covariance="precomputed", **_limits(options))
    return Network(model.fit(_correlations(frame.loc[kept, kept])), "covariance", None, summary, [])


def _is_triangle(values: FloatArray) -> bool:
    """Say whether exactly the cells on one side of the diagonal are blank, as journals print."""
    blank, upper = np.isnan(values), ~np.tri(len(values), dtype=bool)
    return np.array_equal(blank, upper) or np.array_equal(blank.T, upper)


def _is_symmetric(values: FloatArray) -> bool:
    return _is_triangle(values) or np.allclose(values, values.T, rtol=1e-6, atol=0)


def _mirrored(frame: pd.DataFrame) -> pd.DataFrame:
    values = frame.to_numpy(np.float64)
    if not _is_triangle(values):
        return frame
    return pd.DataFrame(np.where(np.isnan(values), values.T, values), columns=frame.columns)


def _of_structure(structure: Structure, options: dict[str, Any]) -> Network:
    models, observed, notes = (
        len(structure.coordinates),
        structure.is_ensemble(),
        [*structure.notes],
    )
    if models > 1 and not observed:
        notes.append(f"The {models:,} models have the same shape, so they count as one.")
    for line in notes:
        note(line)
    asked = {name: options[name] for name in ("alpha", "criterion", "cutoff")}
    model = residue_graph(structure, **asked, **_limits(options))
    subject = f"Graph of {len(structure.residues):,} residues"
    if observed:
        summary = f"{subject}, from the fluctuations of {models:,} superposed models."
        return Network(model, "ensemble", models, summary, notes)
    cutoff = options["cutoff"] or CUTOFF
    summary = (
        f"{subject}, with {len(structure.contacts(cutoff)):,} contacts within {cutoff:g} angstroms."
    )
    return Network(model, "elastic network", None, summary, notes, _NOT_OBSERVED)


def _standardized(matrix: Any, names: list[str]) -> pd.DataFrame:
    if sparse.issparse(matrix):  # The estimator centres, so scaling is enough.
        scaled = MaxAbsScaler().fit_transform(matrix)
        scaled = StandardScaler(with_mean=False).fit_transform(scaled)
        return pd.DataFrame.sparse.from_spmatrix(scaled, columns=names).astype(
            pd.SparseDtype(float, 0.0)
        )
    values = matrix / np.abs(matrix).max(axis=0)  # Squares stay in range.
    values -= values.mean(axis=0)
    values /= values.std(axis=0)
    return pd.DataFrame(values, columns=names, copy=False)


def _correlations(frame: pd.DataFrame) -> pd.DataFrame:
    """Scale to a unit diagonal. What cannot be scaled is left for the estimator to name."""
    values = frame.to_numpy(np.float64)
    variances = values.diagonal()
    scale = np.where((variances > 0) & np.isfinite(variances), variances, 1.0) ** -0.5
    return pd.DataFrame(values * scale * scale[:, None], columns=frame.columns, copy=False)
