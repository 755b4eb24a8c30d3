"""Least squares on the best few columns."""

from typing import TYPE_CHECKING, Any

import click

from tightfit.cli.coefficients import coefficient_fields, coefficient_lines
from tightfit.cli.models import Model, Outcome, refuse_folds
from tightfit.cli.output import note, table_lines

if TYPE_CHECKING:
    from tightfit.cli.request import Request
    from tightfit.features.table import EncodedTable
    from tightfit.regression.subset.best_subset import BestSubset

_SIZES_SHOWN = 20
_SIZES_BEYOND = 3
_WAYS = {"cv": "chosen by cross-validation", "bic": "chosen by BIC"}


def _size(context: click.Context, option: click.Parameter, text: str) -> int | str:
    if text.lower() in _WAYS:
        return text.lower()
    if not text.isdecimal():
        raise click.BadParameter(f"{text!r} is not a whole number of at least 0, cv or bic.")
    return int(text)


def _fit(request: "Request") -> Outcome:
    from tightfit.regression.subset.best_subset import BestSubset

    options = request.options
    k, rows = options["k"], request.rows(classes=False)
    if options["max_k"] is not None and k not in _WAYS:
        raise click.UsageError("--max-k needs --k cv or --k bic.")
    if k != "cv":
        refuse_folds("--k")
    table = rows.table
    keep = [j for name in options["keep"] for j in _columns_of(name, request, table)]
    shared = {name: options[name] for name in ("max_k", "rule", "all_sizes")}
    folds = request.folds(rows) if k == "cv" else None
    fitted = BestSubset(k, keep=keep, cv=folds, **shared, **request.limits())
    refill = table.matrix if table.has_gaps else None
    fitted.fit(table.matrix(), rows.y, rows.weights, refill=refill)
    if fitted.certificate_.status == "bounded":
        note("This is the best subset that was found. The proof that none is better is incomplete.")

    subsets = [
        {
            "size": size,
            "columns": [table.names[j] for j in each.columns],
            "certificate": each.certificate,
        }
        for size, each in fitted.subsets_.items()
    ]
    linear = table, fitted.coef_, fitted.intercept_
    fields = {"k": fitted.k_, **coefficient_fields(*linear)}
    fields |= {"subsets": subsets, "selection": fitted.selection_}
    how = f", {_WAYS[k]}" if k in _WAYS else ""
    title = (
        f"Best subset for {rows.target}: {len(rows.y):,} rows, "
        f"{fitted.support_.sum()} of {len(table.names):,} columns{how}"
    )
    lines = [title, "", *coefficient_lines(*linear), "", *_size_lines(fitted, subsets)]
    return Outcome(rows, fitted, fitted.certificate_, fields, lines)


def _columns_of(name: str, request: "Request", table: "EncodedTable") -> list[int]:
    """Return the place of a number or of one indicator, or those of all a category's indicators."""
    from tightfit.core.errors import InputError
    from tightfit.features.target import find_column

    name = name if name in table.names else find_column(request.frame, name)
    if name in table.names:
        return [table.names.index(name)]
    indicators = range(table.numbers.shape[1], len(table.names))
    if not (columns := [j for j in indicators if table.names[j].startswith(f"{name}=")]):
        raise InputError(f"{name!r} cannot be kept, as it is not among the columns that explain.")
    return columns


def _size_lines(fitted: "BestSubset", subsets: list[dict[str, Any]]) -> list[str]:
    """Tabulate the sizes up to a little beyond the answer, each as a change from the one before."""
    titles = {"bic": "BIC", "mean_mse": "held-out MSE"}
    scores = {
        title: fitted.selection_[key] for key, title in titles.items() if key in fitted.selection_
    }
    body, before = [], list[str]()
    for i, each in enumerate(subsets[: fitted.k_ - subsets[0]["size"] + _SIZES_BEYOND + 1]):
        change = [f"+{name}" for name in each["columns"] if name not in before]
        change += [f"-{name}" for name in before if name not in each["columns"]]
        proof, before = each["certificate"], each["columns"]
        values = [float(score[i]) for score in scores.values()]
        body.append([each["size"], proof.objective, *values, str(proof.status), " ".join(change)])
    return table_lines(["size", "objective", *scores, "status", "change"], body[-_SIZES_SHOWN:])


_OPTIONS = (
    click.Option(
        ["--k", "-k"],
        default="cv",
        show_default=True,
        metavar="NUMBER|cv|bic",
        callback=_size,
        help="The most columns in a subset, or how to choose that.",
    ),
    click.Option(["--max-k"], type=click.IntRange(min=0), help="The largest subset to consider."),
    click.Option(
        ["--keep"],
        metavar="COLUMN",
        multiple=True,
        help="Put a column in every subset. Repeatable.",
    ),
    click.Option(
        ["--all-sizes"], is_flag=True, help="Use the whole time limit to prove the other sizes too."
    ),
)
MODELS = [Model("subset", _fit, ("weight", "group", "folds", "rule"), _OPTIONS)]
