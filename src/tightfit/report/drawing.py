"""Turn a picture into an address that holds it."""

import base64
import io
import re
import warnings
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tightfit.report.content import Picture

_MOST_POINTS = 5000  # With more, pixels are smaller than shapes, and quicker to show.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # The browser sets the text, so it needs no font of ours for a script.
    "svg.hashsalt": "tightfit",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def data_address(picture: Picture) -> str:
    """Draw a picture, whatever the user's own matplotlib settings, and return a ``data:`` URI."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|constrained_layout not applied")
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")
        figure = Figure(picture.inches, layout="constrained")
        picture.draw(ax := figure.subplots())
        kind, content = ("jpeg", _jpeg(figure)) if picture.photographs else ("svg+xml", _svg(ax))
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _jpeg(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="jpeg", dpi=180, bbox_inches="tight", pil_kwargs={"quality": 85})
    return file.getvalue()


def _svg(ax: Axes) -> bytes:
    points = sum(len(line.get_path()) for line in ax.lines)
    for each in ax.collections:
        points += sum(map(len, each.get_paths())) + len(each.get_offsets())  # type: ignore[arg-type]
    if points > _MOST_POINTS:
        for artist in [*ax.lines, *ax.collections]:
            artist.set_rasterized(True)
    file, blank = io.StringIO(), dict.fromkeys(["Date", "Creator", "Format", "Type"])
    figure: Any = ax.figure
    figure.savefig(file, format="svg", dpi=200, bbox_inches="tight", metadata=blank)
    spelled = _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], file.getvalue())
    return spelled.encode(errors="backslashreplace")
