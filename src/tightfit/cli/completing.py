"""From a table with blanks to the same table, filled."""

import re
import sys
from typing import Any

import click
import numpy as np
import pandas as pd

from tightfit.cli.output import certificate_lines, note, say, say_json
from tightfit.cli.ratings_options import describe, estimator
from tightfit.cli.reporting import frame_lines, write_report
from tightfit.cli.tables import read_table
from tightfit.core.arrays import FloatArray
from tightfit.core.checks import check_finite
from tightfit.core.errors import InputError
from tightfit.core.wording import listed
from tightfit.features.faults import refuse_missing_codes
from tightfit.features.target import find_column
from tightfit.files.source import Rereadable
from tightfit.files.writing import check_csv_name, csv_text, replacing
from tightfit.report.pictures import of_low_rank

_LABEL = re.compile(r"Unnamed: 0|(user|row)?[ _]?id|user|row|index", re.IGNORECASE)
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)|(\d+\.?\d*|\.\d+)[eE][-+]?\d+")
_WIDELY = 20  # How many times one column's size must exceed another's to call for standardising.


def run(source: str, reading: dict[str, Any], options: dict[str, Any]) -> None:
    """Fit the columns of numbers, and write the table with their blanks filled."""
    check_csv_name(options["output"])
    if reading["header_row"] is None:
        reading["header_row"] = "detect"
    labels, source = list(options["label"]), Rereadable(source)
    frame = read_table(source, **reading, text=labels, empty="keep")
    words = read_table(source, **reading | {"on_note": None}, text=True, empty="keep")
    names = _numeric_columns(frame, [find_column(frame, each) for each in labels])
    matrix = frame[names].to_numpy(float, na_value=np.nan)
    blank = np.isnan(matrix)
    if blank.all():
        raise InputError("The table has no column of numbers to complete.")
    check_finite("The table", np.where(blank, 0, matrix), names)
    if not reading["keep_codes"]:
        refuse_missing_codes(names, matrix)
    effects = options["alpha"] != 0 if options["effects"] is None else options["effects"]
    centre, scale = _standardising(matrix, options, effects)
    model = estimator(options).set_params(fit_effects=effects).fit((matrix - centre) / scale)
    filled = np.where(blank, model.complete() * scale + centre, matrix)
    for count, kind in ((blank.all(axis=1).sum(), "rows"), (blank.all(axis=0).sum(), "columns")):
        if count:
            note(f"{count:,} of the {kind} had no number, so only the mean and effects fill them.")
    header = list(frame.columns) != [f"column{j + 1}" for j in range(frame.shape[1])]
    _report(_with_fills(frame[names], words, filled), header, blank, model, options, filled)


def _numeric_columns(frame: pd.DataFrame, labels: list[str]) -> list[str]:
    first = frame.iloc[:, 0]
    if _LABEL.fullmatch(str(first.name)) and first.notna().all() and first.is_unique:
        labels = [*labels, str(first.name)]
    names = []
    for name, column in frame.drop(columns=labels).items():
        cells = column.dropna()
        if column.dtype.kind in "fiu" or not len(cells):
            names.append(name)
        elif column.dtype.kind not in "bmM":
            words = pd.to_numeric(cells, errors="coerce").isna()
            if 0 < 2 * words.sum() <= len(cells):
                raise InputError(
                    f"Row {words.idxmax() + 1} of column {name!r} is not a number: "
                    f"{cells[words].iloc[0]!r}. Correct it, name it with --na, or use --label."
                )
    if copied := frame.columns.difference(names, sort=False).tolist():
        note(f"Copied without fitting: {listed(copied)}.")
    return names


def _standardising(
    matrix: FloatArray, options: dict[str, Any], effects: bool
) -> tuple[FloatArray | float, FloatArray | float]:
    """Return what to subtract from each column and to divide it by."""
    known = np.ma.masked_invalid(matrix)
    wanted = options["standardize"]
    if wanted is None and options["alpha"] is None:
        sizes = np.sqrt((known**2).mean(axis=0))[known.count(axis=0) > 2].compressed()
        sizes = sizes[sizes > 0]
        wanted = len(sizes) > 1 and sizes.max() > _WIDELY * sizes.min()
        if wanted:
            note("The columns differ widely in size, so they were standardised for the fit.")
    if not wanted:
        return 0.0, 1.0
    centre = known.mean(axis=0).filled(known.mean()) if effects else 0.0
    scale = np.sqrt(((known - centre) ** 2).mean(axis=0)).filled(0)
    # A column without spread is filled with its one value.
    return centre, np.where(scale > 0, scale, 1e-9 * np.abs(centre) + 1e-100)


def _with_fills(numbers: pd.DataFrame, words: pd.DataFrame, filled: FloatArray) -> pd.DataFrame:
    """Return the cells as they were typed, with ten digits in each blank among the numbers."""

    def cell(number: Any, word: Any, fill: float) -> str:
        if pd.isna(number):
            return _spelled(f"{fill:.10g}")
        # A decimal comma or a unit would be misread beside the fills.
        return word if _PLAIN.fullmatch(word) and float(word) == fill else _spelled(repr(number))

    columns = dict(words.items())
    for (name, column), fills in zip(numbers.items(), filled.T, strict=True):
        columns[name] = list(map(cell, column.tolist(), words[name].tolist(), fills.tolist()))
    return pd.DataFrame(columns).rename(columns=lambda name: re.sub(r"^Unnamed: \d+$", "", name))


def _spelled(number: str) -> str:
    if number[0] == "-" and "e" in number:  # The writer would guard this as a formula.
        return np.format_float_positional(float(number), trim="-")
    return number.removesuffix(".0")


def _report(
    table: pd.DataFrame,
    header: bool,
    blank: Any,
    model: Any,
    options: dict[str, Any],
    filled: FloatArray,
) -> None:
    path, (fields, line) = options["output"], describe(model, options)
    text = csv_text(table) if header else csv_text(table).partition("\n")[2]
    if path:
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8")
    lines = [f"Filled {blank.sum():,} of {blank.size:,} cells{f' in {path}' if path else ''}", line]
    write_report([*lines, *frame_lines(table)], model.certificate_, of_low_rank(model))
    if options["as_json"]:
        fields |= {"rows": len(blank), "columns": blank.shape[1], "filled": int(blank.sum())}
        fields |= {"certificate": model.certificate_}
        return say_json(fields | ({} if path else {"matrix": filled}))
    lines += ["", *certificate_lines(model.certificate_, "such fit")]
    if path:
        return say(*lines)
    if sys.stdout.isatty():
        say(*text.splitlines())
    else:
        click.echo(text, nl=False)
    for each in lines:
        note(each)
    return None
