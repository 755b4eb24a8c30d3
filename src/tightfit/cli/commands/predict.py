"""``tightfit predict``: a saved model's predictions for new rows."""

import sys
from typing import Any

import click

from tightfit.cli.options import json_option, output_option
from tightfit.cli.output import certificate_lines, note, plain, say_json
from tightfit.cli.reading import reading_options
from tightfit.cli.reporting import frame_lines, report_option, write_report
from tightfit.report.pictures import of_predictions


@click.command()
@click.argument("model")
@click.argument("data")
@click.option(
    "--keep", metavar="COLUMN", multiple=True, help="Copy a column, such as an id. Repeatable."
)
@reading_options
@json_option
@output_option("Write the CSV to a file.")
@report_option
def predict(
    model: str,
    data: str,
    keep: tuple[str, ...],
    reading: dict[str, Any],
    as_json: bool,
    output: str | None,
) -> None:
    """Predict each row of a table with a saved model, and print CSV.

    MODEL is a file from tightfit fit -o, or from save in Python. DATA is a file; - for standard
    input; or an example. Its columns are found by name, and its rows keep their order.

    \b
    Example:
      tightfit fit example:diabetes -o diabetes.tightfit
      tightfit predict diabetes.tightfit example:diabetes --keep target
    """
    from tightfit.cli.predicting import predictions
    from tightfit.files.models.archive import load
    from tightfit.files.writing import csv_text, write_csv

    notes: list[str] = []

    def heard(line: str) -> None:
        notes.append(line)
        note(line)

    fitted = load(model)
    table = predictions(fitted, data, reading | {"on_note": heard}, keep)
    if output:
        write_csv(table, output)
    kind = type(getattr(fitted, "estimator", fitted)).__name__
    lines = [f"{len(table):,} predictions of {getattr(fitted, 'target', 'y')}, by a saved {kind}"]
    pictures = of_predictions(table, hasattr(fitted, "classes_"))
    write_report([*lines, *frame_lines(table)], fitted.certificate_, pictures)
    if as_json:
        columns = {name: column.tolist() for name, column in table.items()}
        say_json(columns | {"certificate": fitted.certificate_, "notes": notes})
        return
    if not output:
        text = csv_text(table)
        if sys.stdout.isatty():
            click.echo("\n".join(map(plain, text.split("\n"))), nl=False)
        else:
            click.echo(text.encode(), nl=False)
    for line in certificate_lines(fitted.certificate_, "such fit"):
        note(line)
