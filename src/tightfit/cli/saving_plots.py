"""Draw a picture straight into a file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_picture_name(_context: Any, _option: Any, path: str | None) -> str | None:
    """Refuse an unknown format before any work is done."""
    if path is not None and Path(path).suffix.lower() not in _SUFFIXES:
        raise click.BadParameter(f"the name must end in one of {', '.join(_SUFFIXES)}.")
    return path


def save_plot(draw: Callable[[Any], Any], path: str, inches: tuple[float, float]) -> None:
    """Replace a file by what ``draw(ax)`` draws. No window or display is needed."""
    from matplotlib.figure import Figure

    from tightfit.files.writing import replacing

    figure = Figure(inches, layout="constrained")
    draw(figure.subplots())
    with replacing(path) as draft:
        figure.savefig(draft, dpi=150)
