"""Fill the page's template."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from tightfit.core.display import Verdict, figures, in_words
from tightfit.core.progress import progress
from tightfit.report.content import Picture, Report
from tightfit.report.drawing import data_address
from tightfit.report.wording import WORDING

_MOST_NOTES = 100
_NO_SOLUTION = Verdict("No solution exists", "The answer above gives the evidence.")


def render(report: Report, version: str, verbose: bool = False) -> str:
    """Return the page, which runs no script and loads nothing."""
    wording, certificate = WORDING[report.question.command], report.certificate
    if certificate is None:
        verdict = Verdict("No certificate", wording.scope) if report.solvable else _NO_SOLUTION
    else:
        verdict = in_words(certificate, wording.rivals)
    pictures = []
    with progress("Drawing", len(report.pictures), verbose and bool(report.pictures)) as advance:
        for picture in report.pictures:
            pictures.append((picture, *_drawn(picture)))
            advance(1)
    templates = Environment(
        loader=PackageLoader("tightfit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(
        report=report,
        wording=wording,
        verdict=verdict,
        figures=None if certificate is None else figures(certificate),
        pictures=pictures,
        most_notes=_MOST_NOTES,
        version=version,
    )


def _drawn(picture: Picture) -> tuple[str | None, str]:
    """Return the picture's address and caption, or else the reason why it cannot be drawn."""
    try:
        return data_address(picture), picture.caption
    except ValueError as error:  # A picture is not worth the loss of the answer.
        return None, f"Not drawn. {error}"
