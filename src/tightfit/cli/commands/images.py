"""``tightfit images``: group, find and classify pictures by their colours."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from tightfit.cli.options import json_option, output_option
from tightfit.cli.output import say, say_json, table_lines
from tightfit.cli.reporting import report_option, write_report
from tightfit.cli.saving_plots import check_picture_name, save_plot
from tightfit.core.errors import InputError
from tightfit.report.pictures import of_images

if TYPE_CHECKING:
    from tightfit.cli.album import Album

_MOST = 5000  # Grouping holds the distances between all pairs.
_EXAMPLES = 3
_EXAMPLE = "example:tiles"


@dataclass
class _Answer:
    """What to print, the ``rows`` for ``-o``, and the ``fields`` for ``--json``."""

    lines: list[str]
    rows: list[dict[str, Any]]
    fields: dict[str, Any] = field(default_factory=dict)


def _check_folder(context: click.Context, argument: click.Parameter, folder: str) -> Any:
    existing = click.Path(exists=True, file_okay=False)
    return folder if folder == _EXAMPLE else existing.convert(folder, argument, context)


@click.command()
@click.argument("folder", callback=_check_folder)
@click.option(
    "--groups",
    type=click.IntRange(min=1),
    help="How many groups to form.  [default: by silhouette]",
)
@click.option(
    "--like",
    type=click.Path(exists=True, dir_okay=False),
    metavar="PICTURE",
    help="List the pictures nearest to this one.",
)
@click.option(
    "--classify",
    type=click.Path(exists=True),
    multiple=True,
    help="Label a new picture, or a folder of them, by FOLDER's subfolders. Repeatable.",
)
@click.option(
    "-n",
    "--neighbours",
    type=click.IntRange(min=1),
    default=5,
    show_default=True,
    help="How many pictures to list, or to let vote.",
)
@click.option(
    "--bins",
    type=click.IntRange(2, 1536),
    default=64,
    show_default=True,
    help="Bins round the circle of hues.",
)
@click.option(
    "--map",
    "map_file",
    metavar="FILE",
    callback=check_picture_name,
    help="Draw a map of thumbnails.",
)
@output_option("Write one row a picture as CSV.")
@json_option
@report_option
def images(
    folder: str,
    groups: int | None,
    like: str | None,
    classify: Sequence[str],
    neighbours: int,
    bins: int,
    map_file: str | None,
    output: str | None,
    as_json: bool,
) -> None:
    """Group pictures by the earth mover's distance between their hues.

    FOLDER is read with its subfolders, whose names are the labels. A distance is the mean angle,
    in degrees, by which hues must turn. A file that cannot be read is named and skipped.
    The folder example:tiles holds pieces of scikit-learn's two photographs.

    \b
    Example:
      tightfit images --groups 4 --map map.png example:tiles
    """
    if sum(map(bool, (groups, like, classify))) > 1:
        raise click.UsageError("Give only one of --groups, --like and --classify.")
    import pandas as pd

    from tightfit.cli.album import files_in, read_album
    from tightfit.files.tiles import example_tiles
    from tightfit.files.writing import write_csv

    if folder == _EXAMPLE:
        folder = click.get_current_context().with_resource(example_tiles())
    files = files_in(folder)
    if len(files) > _MOST and (map_file or not (like or classify)):
        raise InputError(
            f"{folder} has {len(files):,} files, and groups and maps take at most {_MOST:,}. "
            "--like and --classify take any number."
        )
    album = read_album(files, bins, folder)
    if not album.paths:
        raise InputError(f"{folder} has no picture that can be read.")
    if like:
        answer = _nearest(album, like, neighbours)
    elif classify:
        answer = _classified(album, classify, neighbours)
    else:
        answer = _grouped(album, groups, neighbours)
    if output is not None:
        write_csv(pd.DataFrame(answer.rows), output)
    draw = partial(_draw_map, album, [row["group"] for row in answer.rows if "group" in row])
    if map_file is not None:
        save_plot(draw, map_file, (14, 9))
    write_report(answer.lines, None, of_images(draw) if len(files) <= _MOST else ())
    if as_json:
        counted = {
            "pictures": answer.rows,
            "pictures_read": len(album.paths),
            "skipped": album.skipped,
        }
        say_json(counted | answer.fields | {"certificate": None})
    else:
        say(*answer.lines)


def _grouped(album: "Album", count: int | None, neighbours: int) -> _Answer:
    from tightfit.cli.album import degrees_between
    from tightfit.transport.likeness import find_groups

    if count and count > len(album.paths):
        raise InputError(f"--groups is {count}, but there are only {len(album.paths)} pictures.")
    distances = degrees_between(album.spectra)
    groups, summary = find_groups(distances, count), []
    for group in range(groups.max() + 1):
        members = (groups == group).nonzero()[0]
        central = members[distances[members][:, members].sum(axis=1).argsort(kind="stable")]
        summary.append(
            [group + 1, len(members), ", ".join(album.names[k] for k in central[:_EXAMPLES])]
        )
    rows: list[dict[str, Any]] = [
        {"file": name, "group": int(group) + 1}
        for name, group in zip(album.names, groups, strict=True)
    ]
    lines = table_lines(["group", "pictures", "most typical"], summary)
    lines += ["", "The distances are exact. The grouping is a heuristic, and has no certificate."]
    answer = _Answer(lines, rows, {"groups": len(summary)})
    if len(album.classes) > 1:
        loose = [k for k, label in enumerate(album.labels) if label is None]
        guesses = dict(zip(loose, album.classify(album.spectra[loose], neighbours)[0], strict=True))
        for k, row in enumerate(rows):
            row |= {"label": album.labels[k], "predicted": guesses.get(k)}
        if guesses:
            lines += [
                "",
                *table_lines(
                    ["unlabelled", "predicted"], [(album.names[k], guesses[k]) for k in loose]
                ),
            ]
        _add_accuracy(answer, album, neighbours)
    return answer


def _nearest(album: "Album", picture: str, count: int) -> _Answer:
    from tightfit.cli.album import degrees_between
    from tightfit.features.hue import HueSpectrum

    spectrum = HueSpectrum(album.spectra.shape[1]).transform([picture])
    distances = degrees_between(spectrum, album.spectra)[0]
    order = distances.argsort(kind="stable")
    others = [k for k in order if distances[k] > 1e-9 or not album.paths[k].samefile(picture)]
    if not others:
        raise InputError(f"The folder has no other picture than {picture}.")
    rows = [{"file": album.names[k], "distance": float(distances[k])} for k in others[:count]]
    return _Answer(table_lines(["file", "degrees"], [list(row.values()) for row in rows], 4), rows)


def _classified(album: "Album", places: Sequence[str], neighbours: int) -> _Answer:
    from tightfit.cli.album import files_in, read_album

    if len(album.classes) < 2:
        raise InputError(
            "--classify needs pictures in at least two subfolders, one for each label."
        )
    new = read_album([path for place in places for path in files_in(place)], album.spectra.shape[1])
    if not new.paths:
        raise InputError("--classify names no picture that can be read.")
    cells = list(zip(new.names, *album.classify(new.spectra, neighbours), strict=True))
    header = ["file", "predicted", "vote"]
    rows = [dict(zip(header, row, strict=True)) for row in cells]
    answer = _Answer(table_lines(header, cells, 2), rows, {"skipped": album.skipped + new.skipped})
    if len(album.paths) <= _MOST:
        _add_accuracy(answer, album, neighbours)
    return answer


def _add_accuracy(answer: _Answer, album: "Album", neighbours: int) -> None:
    accuracy, chance = album.accuracy(neighbours)
    answer.fields |= {"accuracy": accuracy, "chance": chance}
    answer.lines += [
        "",
        f"Leave-one-out accuracy on {len(album.labelled):,} labelled pictures: {accuracy:.1%}. "
        f"Chance, by always guessing the commonest label: {chance:.1%}.",
    ]


def _draw_map(album: "Album", groups: list[int], ax: Any) -> None:
    from tightfit.cli.album import degrees_between
    from tightfit.core import threads
    from tightfit.features.pictures import thumbnail
    from tightfit.transport.plots import plot_thumbnails, thumbnail_size

    side = thumbnail_size(len(album.paths))
    with threads.using(None):
        pictures = threads.run(lambda each: thumbnail(each, side), album.paths)
    labels: Sequence[Any] | None = groups or None
    if len(album.classes) > 1:
        labels = [label or "(no label)" for label in album.labels]
    plot_thumbnails(degrees_between(album.spectra), pictures, labels, ax)
