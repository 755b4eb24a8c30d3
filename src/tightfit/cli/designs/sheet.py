"""From the options of ``tightfit design`` to a run sheet."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tightfit.cli.designs.flags import forbidden, read_costs, read_factors
from tightfit.cli.output import certificate_lines, note, say, say_json, shows_progress, table_lines
from tightfit.cli.reporting import frame_lines, write_report
from tightfit.cli.tables import read_table
from tightfit.core.errors import InfeasibleError, InputError
from tightfit.core.progress import progress
from tightfit.design.candidates import Candidates, candidate_runs
from tightfit.design.optimal import optimal_design
from tightfit.design.result import Design
from tightfit.features.faults import refuse_stray_words
from tightfit.features.totals import without_totals
from tightfit.files.writing import write_csv
from tightfit.report.pictures import of_design

_SHOWN = 60  # With -o, a longer sheet is only in the file.
_MOST_ON_PAGE = 500


@dataclass(frozen=True)
class Plan:
    design: Design
    sheet: pd.DataFrame
    existing: int
    factors: list[str]


def plan(options: dict[str, Any]) -> Plan:
    """Build the candidates, and choose among them."""
    rules = [partial(forbidden, text) for text in options["forbid"]]
    model = list(options["terms"]) or options["model"]
    settings = {"intercept": not options["no_intercept"]}
    if options["factors"]:
        factors = read_factors(options["factors"])
        candidates = candidate_runs(
            factors, model or "quadratic", levels=options["levels"], forbid=rules, **settings
        )
    else:
        candidates = _from_file(options, rules, model or "linear", settings)
    most, runs = options["max_replicates"], options["runs"]
    if most is not None and most * len(candidates) < runs:
        raise InfeasibleError(
            f"With --max-replicates {most}, the {len(candidates):,} candidates allow "
            f"{most * len(candidates):,} runs, not {runs:,}. Raise it to "
            f"{-(-runs // len(candidates)):,}, or add candidates."
        )
    existing = None if options["existing"] is None else _read_existing(options, candidates)
    # The search for whole runs has a bar of its own.
    with progress("Weighing", 1, options["runs"] is None and shows_progress()) as advance:
        design = optimal_design(
            candidates,
            options["criterion"],
            options["runs"],
            read_costs(options["costs"], candidates.runs) if options["costs"] else None,
            options["budget"],
            bounds=(0, options["max_replicates"]),
            existing=existing,
            restarts=options["restarts"],
            random_state=options["seed"],
            time_limit=options["time_limit"],
            verbose=shows_progress(),
        )
        advance(1)
    sheet = design.to_frame() if design.counts is None else design.run_sheet(options["seed"])
    made = 0 if existing is None else len(existing)
    return Plan(design, sheet, made, list(candidates.model.factors))


def _from_file(
    options: dict[str, Any], rules: list[Any], model: Any, settings: dict[str, Any]
) -> Candidates:
    table = read_table(options["candidates"], text=options["labels"], **options["reading"])
    for name in options["labels"]:
        if name not in table.columns:
            raise InputError(f"There is no column {name!r}. There are {', '.join(table.columns)}.")
    factors = [name for name in table if name not in (*options["labels"], *options["costs"])]
    for name in filter(partial(_is_in_model, options["terms"]), factors):
        # One mistyped number would turn a factor into categories, or into the names of the rows.
        if table[name].dtype.kind == "O":
            refuse_stray_words(table[name])
    table = without_totals(table, note)
    if not options["terms"]:
        for name in list(factors):
            if len(factors) > 1 and (
                reason := _no_factor(name, table[name], settings["intercept"])
            ):
                note(f"{name!r} {reason}, so it is left out of the model.")
                factors.remove(name)
    if rules:
        table = table[~np.any([rule(table) for rule in rules], axis=0)]
        if table.empty:
            raise InfeasibleError("Every run is forbidden. Forbid fewer, or add candidates.")
    for name in filter(partial(_is_in_model, options["terms"]), factors):
        if (unfit := table[name].isna() | table[name].isin([np.inf, -np.inf])).any():
            raise InputError(
                f"Column {name!r} is blank or infinite in data row {unfit.idxmax() + 1}. Correct "
                "the cell, or give the column to --label."
            )
    return replace(candidate_runs(table[factors], model, **settings), runs=table)


def _is_in_model(terms: list[str], name: str) -> bool:
    used = (part.strip() for term in terms for part in re.split(r"[*^]", term))
    return not terms or name in terms or name in used


def _no_factor(name: str, column: pd.Series, intercept: bool) -> str | None:
    """Return why a column cannot be meant as a factor, if it cannot."""
    if intercept and column.nunique() <= 1:
        return "never varies"
    naming = name.casefold() in ("id", "run", "unnamed: 0") or column.dtype.kind not in "fiub"
    return "names the rows" if naming and len(column) > 2 and column.is_unique else None


def _read_existing(options: dict[str, Any], candidates: Candidates) -> pd.DataFrame:
    """Read runs, with the levels of categories spelt as among the candidates."""
    runs = candidates.runs
    texts = [name for name in candidates.model.factors if runs[name].dtype.kind not in "fiub"]
    table = read_table(options["existing"], text=texts, decimal=options["reading"]["decimal"])
    for name in set(texts) & set(table.columns):
        # A sheet puts an apostrophe before text that a spreadsheet would take for a formula.
        guarded = {f"'{level}": level for level in runs[name].unique()}
        table[name] = table[name].map(lambda cell, known=guarded: known.get(cell, cell))
    return table


def show(chosen: Plan, options: dict[str, Any]) -> None:
    """Write the sheet, and print it with its proof."""
    design, sheet = chosen.design, chosen.sheet
    if options["output"] is not None:
        write_csv(sheet, options["output"])
    write_report(
        _lines(chosen, options, True), design.certificate, of_design(design, chosen.factors)
    )
    if options["as_json"]:
        say_json(
            {
                "criterion": design.criterion,
                "terms": design.terms,
                "candidates": len(design.weights),
                "existing_runs": chosen.existing,
                "weights" if design.counts is None else "runs": sheet.to_dict("records"),
                "efficiency": design.efficiency,
                "cost": design.cost,
                "covariance": design.covariance,
                "certificate": design.certificate,
            }
        )
    else:
        say(*_lines(chosen, options, False), *certificate_lines(design.certificate, "design"))


def _lines(chosen: Plan, options: dict[str, Any], on_page: bool) -> Iterator[str]:
    design, sheet = chosen.design, chosen.sheet
    what = "Weights" if design.counts is None else f"{len(sheet):,} runs, in random order,"
    added = f", added to {chosen.existing:,} already made" if chosen.existing else ""
    size = len(design.weights)
    yield f"{what} from {size:,} candidates by the {design.criterion} criterion{added}"
    yield from (f"Model: {', '.join(design.terms)}", "")
    rows = sheet if design.counts is not None else _short_weights(sheet)
    if on_page:
        yield from (*frame_lines(rows, _MOST_ON_PAGE, digits=15), "")
    elif options["output"] is None or len(sheet) <= _SHOWN:
        cells = rows.astype(object).where(rows.notna(), "").to_numpy().tolist()
        yield from (*table_lines(list(sheet.columns), cells, digits=15), "")
    if design.cost is not None:
        yield f"Cost: {design.cost:.10g} of {options['budget']:.10g}"
    yield f"Efficiency: at least {np.floor(design.efficiency * 1e4 + 1e-6) / 1e4:.2%}"


def _short_weights(sheet: pd.DataFrame) -> pd.DataFrame:
    name = sheet.columns[-1]
    return sheet.assign(**{name: [float(f"{weight:.6g}") for weight in sheet[name]]})
