"""``tightfit graph``: which columns, or residues, depend on each other directly."""

from pathlib import Path
from typing import Any

import click

from tightfit.cli.options import (
    drop_option,
    json_option,
    output_option,
    seed_option,
    time_limit_option,
    tol_option,
)
from tightfit.cli.output import certificate_lines, note, say, say_json, table_lines
from tightfit.cli.reading import reading_options
from tightfit.cli.reporting import report_option, write_report
from tightfit.report.pictures import of_graph

_REASONS = {
    None: "",
    "ebic": ", chosen by the extended BIC",
    "cv": ", chosen by cross-validation",
    "contacts": ", chosen to give about as many edges as there are contacts",
}


@click.command()
@click.argument("data")
@click.option(
    "--alpha",
    type=click.FloatRange(min=0),
    help="The penalty on standardised columns.  [default: by --criterion]",
)
@click.option(
    "--criterion",
    type=click.Choice(["ebic", "cv"]),
    help="The extended BIC, or cross-validation, which keeps more edges.  [default: ebic]",
)
@click.option(
    "--kind",
    type=click.Choice(["table", "covariance", "structure", "coordinates"]),
    help="What DATA holds. Coordinates are a table with a row for each model, and x, y and z of "
    "each residue in turn.  [default: a structure for .pdb, .ent and .cif, else a table]",
)
@drop_option
@click.option("--chain", metavar="NAME", multiple=True, help="Keep only this chain. Repeatable.")
@click.option(
    "--cutoff",
    type=click.FloatRange(min=0),
    metavar="ANGSTROMS",
    help="The reach of an elastic network's springs.  [default: 8]",
)
@click.option(
    "--top", "-n", type=click.IntRange(min=0), default=20, show_default=True, help="Edges to print."
)
@seed_option("Shuffles a table's rows into folds.")
@tol_option("1e-6", 1e-6)
@time_limit_option
@reading_options
@json_option
@output_option("Write every edge: as GraphML to a .graphml or .xml file, and otherwise as CSV.")
@report_option
def graph(data: str, top: int, as_json: bool, output: str | None, **options: Any) -> None:
    """Find which columns of a table depend on each other directly, by the graphical lasso.

    DATA is a file; - for standard input; or example:wine or another of scikit-learn's tables.
    A PDB or mmCIF file gives a network of residues: from the fluctuations of its models, or for
    one structure from those of an elastic network model, which are no observation.

    \b
    Example:
      tightfit graph example:wine --top 5
    """
    if options["alpha"] is not None and options["criterion"]:
        raise click.UsageError("--criterion chooses alpha, so give one or the other.")
    from tightfit.cli.network import fit_network
    from tightfit.files.graphml import write_graphml
    from tightfit.files.writing import write_csv

    network = fit_network(data, options)
    model, criterion = network.model, getattr(network.model, "criterion", None)
    if options["alpha"] is None and criterion is None:
        criterion = "contacts"
    edges, names = model.edges(), list(model.feature_names_in_)
    if output and Path(output).suffix.lower() in (".graphml", ".xml"):
        write_graphml(names, edges, " ".join([network.summary, *network.caveat]), output)
    elif output:
        write_csv(edges, output)
    pairs = len(names) * (len(names) - 1) // 2
    alpha = f"alpha {network.alpha:.4g}{_REASONS[criterion]}"
    lines = [network.summary, *network.caveat]
    lines.append(f"{len(edges):,} of {pairs:,} possible edges at {alpha}")
    if top and len(edges):
        header = ["source", "target", "partial correlation"]
        lines += ["", *table_lines(header, edges.values[:top], 3)]
        if len(edges) > top:
            lines.append(f"and {len(edges) - top:,} weaker ones, which -o and --json list")
    elif not len(edges) and criterion == "ebic" and options["time_limit"] is None:
        lines.append(
            "No edge is clear enough. For weaker ones, use --criterion cv or give --alpha."
        )
    write_report(lines, model.certificate_, of_graph(model))
    if as_json:
        for line in network.caveat:
            note(line)
        say_json(
            {"source": network.source, "observed": not network.caveat, "rows_used": network.rows}
            | {"alpha": network.alpha, "criterion": criterion, "nodes": names}
            | {"edges": edges.to_dict("records"), "certificate": model.certificate_}
            | {"notes": [*network.notes, *network.caveat]}
        )
    else:
        say(*lines, "", *certificate_lines(model.certificate_, "precision matrix"))
