"""Rewrite one sheet of a workbook as delimited text, a line for each row."""

import csv
import io
import re
import zipfile
from collections.abc import Callable
from typing import Any

from tightfit.core.errors import InputError
from tightfit.core.wording import listed
from tightfit.files import limits
from tightfit.files.records import UNIT
from tightfit.files.source import ZIP

MAGIC = (ZIP, b"\xd0\xcf\x11\xe0")


def to_delimited(
    raw: bytes, source: str, sheet: str | int | None, on_note: Callable[[str], Any]
) -> str:
    """Return the sheet that was asked for, or the only one that holds a table."""
    from python_calamine import CalamineWorkbook

    try:
        _refuse_vast_sheets(raw, source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        chosen = (
            _only_table(book, source, on_note) if sheet is None else _named(book, sheet, source)
        )
        rows = chosen.to_python(skip_empty_area=False)
    except (InputError, KeyboardInterrupt):
        raise
    except BaseException as error:  # A panic of the library is no Exception.
        raise InputError(f"Cannot read {source} as a workbook: {error}.") from None
    text = io.StringIO()
    writer = csv.writer(text, delimiter=UNIT, lineterminator="\n")
    writer.writerows([_spelled(cell) for cell in row] for row in rows)
    return text.getvalue()


def _spelled(cell: Any) -> Any:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() and abs(cell) < 1e15 else cell
    return " ".join(cell.splitlines()) if isinstance(cell, str) else cell


def _refuse_vast_sheets(raw: bytes, source: str) -> None:
    """One stray cell in a far corner would have the library fill all the cells before it."""
    if not raw.startswith(ZIP):
        return
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = re.search(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"', member.read(4096))
            if corner:
                columns = sum((letter - 64) * 26**j for j, letter in enumerate(corner[1][::-1]))
                what = f"cells in a sheet: one reaches {(corner[1] + corner[2]).decode()}"
                limits.refuse_above(limits.MOST_SHEET_CELLS, columns * int(corner[2]), what, source)


def _named(book: Any, sheet: str | int, source: str) -> Any:
    names = book.sheet_names
    places = {str(j + 1): j for j in range(len(names))}
    if isinstance(sheet, str):
        places |= {name.strip().casefold(): j for j, name in enumerate(names)}
    if (wanted := str(sheet).strip().casefold()) not in places:
        raise InputError(
            f"{source} has no sheet {sheet!r}. Give --sheet a number from 1, or one of "
            f"{listed(names, 20)}."
        )
    return book.get_sheet_by_index(places[wanted], load_merged_cells=False)


def _only_table(book: Any, source: str, on_note: Callable[[str], Any]) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    shown = [
        book.get_sheet_by_name(each.name, load_merged_cells=False)
        for each in book.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    ]
    filled = [sheet for sheet in shown if sheet.height]
    tables = [sheet for sheet in filled if sheet.height > 1 and sheet.width > 1] or filled
    if not tables:
        raise InputError(f"{source} is empty. It needs a header and at least one row of data.")
    if len(tables) > 1:
        names = listed([sheet.name for sheet in tables], 20)
        raise InputError(
            f"{source} has tables on several sheets: {names}. Choose one with --sheet."
        )
    if len(filled) > 1:
        on_note(f"Read the sheet {tables[0].name!r}.")
    return tables[0]
