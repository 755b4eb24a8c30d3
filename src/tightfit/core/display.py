"""Certificates in plain words, and results as HTML for a notebook."""

import decimal
import html
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pandas import DataFrame

    from tightfit.core.certificate import Certificate

ROWS = 12
"""The most rows, and columns, that a notebook shows of a result."""

_VERDICTS = {
    "optimal": ("Proven optimal", "That is within the tolerance."),
    "bounded": (
        "The best found, with a proven bound",
        "The problem is a hard one, so this answer may be the best even so.",
    ),
    "local": (
        "A local solution",
        "The search came to rest here, but the problem is not convex: a very different answer "
        "may be better.",
    ),
    "suboptimal": ("Not proven optimal", "That is more than the tolerance."),
    "stopped": (
        "Stopped early",
        "A limit on time, steps or precision ended the search before its proof was complete.",
    ),
}


class Verdict(NamedTuple):
    """What a certificate says to a reader who does not know the term."""

    headline: str
    explanation: str


def in_words(certificate: "Certificate", rivals: str = "answer") -> Verdict:
    """Say what is proven. ``rivals`` names what the bound holds for."""
    headline, remark = _VERDICTS[certificate.status]
    score = f"This answer scores {certificate.objective:.10g}, and lower is better."
    if not math.isfinite(certificate.gap):
        remark = "" if certificate.status in ("optimal", "suboptimal") else f" {remark}"
        return Verdict(headline, f"{score} There is no bound on the best possible.{remark}")
    most = decimal.Context(2, decimal.ROUND_UP).create_decimal(repr(float(certificate.gap)))
    room = f"at most {float(most):g} is" if most > 0 else "nothing is"
    proof = f"No {rivals} can score below {certificate.bound:.10g}, so {room} left to gain."
    closed = certificate.gap <= 0 and certificate.status == "optimal"
    return Verdict(headline, f"{score} {proof}" if closed else f"{score} {proof} {remark}")


def figures(certificate: "Certificate") -> dict[str, str]:
    """Return a certificate's fields as text."""
    formats = {"objective": ".10g", "bound": ".10g", "gap": ".2g", "relative_gap": ".2g"}
    formats |= {"iterations": ",", "seconds": ".2g"}
    numbers = {name: getattr(certificate, name) for name in formats}
    return {"status": str(certificate.status)} | {
        name.replace("_", " "): format(value, formats[name]) if math.isfinite(value) else "none"
        for name, value in numbers.items()
    }


def certificate_html(certificate: "Certificate") -> str:
    """Return a certificate's words and figures."""
    fields = figures(certificate)
    return _block(_verdict(certificate), _table(list(fields), [list(fields.values())]))


def result_html(
    title: str,
    facts: Mapping[str, Any],
    header: Sequence[Any],
    rows: Iterable[Iterable[Any]],
    count: int,
    certificate: "Certificate | None" = None,
) -> str:
    """Return a title, the facts that are not None, the first of ``count`` rows, and the proof."""
    known = (f"{name} {_text(value)}" for name, value in facts.items() if value is not None)
    return _block(
        f"<p><strong>{_text(title)}</strong><br>{', '.join(known)}</p>",
        _table(header, islice(rows, ROWS)) if count else "",
        f"<p>The first {ROWS} of {count:,} rows.</p>" if count > ROWS else "",
        f"<p>The first {ROWS} of {len(header):,} columns.</p>" if len(header) > ROWS else "",
        "" if certificate is None else _verdict(certificate),
    )


def frame_html(
    title: str,
    facts: Mapping[str, Any],
    frame: "DataFrame",
    certificate: "Certificate | None" = None,
) -> str:
    """Return ``result_html`` for the rows of a frame, without its index."""
    rows = frame.iloc[:ROWS, :ROWS].itertuples(index=False)
    return result_html(title, facts, list(frame.columns), rows, len(frame), certificate)


def _block(*parts: str) -> str:
    # The classes keep MathJax, in its two versions, from reading dollar signs as formulas.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _verdict(certificate: "Certificate") -> str:
    headline, explanation = in_words(certificate)
    return f"<p><strong>{headline}.</strong> {explanation}</p>"


def _table(header: Sequence[Any], rows: Iterable[Iterable[Any]]) -> str:
    def row(tag: str, cells: Iterable[Any]) -> str:
        return (
            f"<tr>{''.join(f'<{tag}>{_text(cell)}</{tag}>' for cell in islice(cells, ROWS))}</tr>"
        )

    body = "".join(row("td", cells) for cells in rows)
    return f"<table><thead>{row('th', header)}</thead><tbody>{body}</tbody></table>"


def _text(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else html.escape(str(value))
