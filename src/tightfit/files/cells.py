"""Decide what a column of text holds: numbers, missing values or words."""

import numpy as np
import pandas as pd

from tightfit.core.errors import InputError

_MISSING = {"", "na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>", "?", ".", "-", "--", "***"}
_POINT = r"[-+]?(?:\d+\.?\d*|\.\d+|[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?)(?:[eE][-+]?\d+)?"
_COMMA = r"[-+]?(?:\d+,?\d*|,\d+|[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?)(?:[eE][-+]?\d+)?"
_SPACED = r"[-+]?[1-9]\d{0,2}(?: \d{3})+(?:[.,]\d*)?"


def interpret(column: pd.Series, decimal_comma: bool) -> pd.Series:
    """Return the column as numbers if it is one of numbers, and otherwise as tidy text."""
    codes, distinct = pd.factorize(column)
    words = pd.Series(distinct, dtype=object).map(lambda word: " ".join(str(word).split()))
    missing = words.str.casefold().isin(_MISSING)
    if (~missing).any() and words[~missing].str.fullmatch("[A-Z]{2}").all():
        missing &= words != "NA"  # Namibia, or North America.
    plain = words.str.replace("\N{MINUS SIGN}", "-")
    plain = plain.mask(plain.str.fullmatch(_SPACED), plain.str.replace(" ", ""))
    point, comma = plain.str.fullmatch(_POINT), plain.str.fullmatch(_COMMA)
    by_comma = comma.sum() > point.sum() or (decimal_comma and comma.sum() == point.sum())
    if (missing | (comma if by_comma else point)).all():
        digits = plain.str.replace("." if by_comma else ",", "").str.replace(",", ".")
        values = np.append(digits.mask(missing).to_numpy(float), np.nan)
    else:
        values = np.append(words.mask(missing).to_numpy(object), np.nan)
    return pd.Series(values[codes], index=column.index, name=column.name)


def uses_decimal_comma(sample: str) -> bool:
    """Say whether text that is not separated by commas writes its decimals with them."""
    cells = pd.Series(
        sample.replace('"', "").translate(str.maketrans(";|", "  ")).split(), dtype=object
    )
    point, comma = cells.str.fullmatch(_POINT), cells.str.fullmatch(_COMMA)
    only_comma, only_point = (comma & ~point).sum(), (point & ~comma).sum()
    if (
        not only_comma
        and not only_point
        and (unclear := cells[comma & cells.str.contains(",")]).size
    ):
        raise InputError(
            f"The comma in {unclear.iloc[0]} may mark decimals or thousands. "
            "Save the file with decimal points and no thousands separators."
        )
    return bool(only_comma > only_point)
