"""The largest input that is read. Each limit is checked before the memory is spent."""

from tightfit.core.errors import InputError

MOST_BYTES = 8 * 2**30
MOST_COLUMNS = 2_000_000
MOST_CELLS = 2_000_000_000
MOST_SHEET_CELLS = 100_000_000
_FREELY_UNPACKED = 2**28
_GREATEST_RATIO = 200  # Tables pack by 3 to 30.


def most_unpacked(packed: int) -> int:
    """Return the bytes that an archive of this size may hold."""
    return min(MOST_BYTES, max(_FREELY_UNPACKED, _GREATEST_RATIO * packed))


def refuse_above(limit: int, count: int, what: str, source: str) -> None:
    """Refuse a file that has more of something than the limit."""
    if count > limit:
        raise InputError(f"{source} has more than the limit of {limit:,} {what}.")
