"""What a page holds."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from tightfit.core.certificate import Certificate

_NUMBER = re.compile(r"([-+]?(\d[\d,]*\.?\d*(e[-+]?\d+)?%?|inf|nan))?")


@dataclass(frozen=True)
class Table:
    """Cells of text under a header."""

    header: list[str]
    rows: list[list[str]] = field(default_factory=list)

    @property
    def numeric(self) -> list[bool]:
        """Whether each column holds only numbers and blanks."""
        columns = range(len(self.header))
        return [all(_NUMBER.fullmatch(row[j]) for row in self.rows) for j in columns]


@dataclass(frozen=True)
class Picture:
    """``draw(ax)`` draws it, and ``caption`` says how to read it.

    One of ``photographs`` is stored as JPEG, and takes the page's whole width.
    """

    title: str
    caption: str
    draw: Callable[["Axes"], Any]
    inches: tuple[float, float] = (5.0, 3.6)
    photographs: bool = False


@dataclass(frozen=True)
class Question:
    """A command, its words as a shell takes them, and each setting's name, value and meaning."""

    command: str
    words: list[str]
    settings: list[tuple[str, str, str]]


@dataclass(frozen=True)
class Report:
    """``answer`` holds tables, and paragraphs as lists of lines."""

    question: Question
    answer: Sequence[Table | list[str]]
    certificate: "Certificate | None"
    pictures: Sequence[Picture]
    notes: Sequence[str]
    solvable: bool = True
