"""Read a list of words and phrases."""

from tightfit.core.errors import InputError
from tightfit.features.terms import tokens
from tightfit.files.source import read_text


def read_dictionary(path: str) -> list[str]:
    """Return a term for each line, without repeats, blank lines and lines that begin with ``#``."""
    terms: dict[tuple[str, ...], str] = {}
    for line in read_text(path).splitlines():
        term = " ".join(line.split())
        if term and not term.startswith("#"):
            terms.setdefault(tuple(tokens(term)), term)
    if not terms:
        raise InputError(
            f"The dictionary {path} has no terms. Write a word or phrase on each line."
        )
    return list(terms.values())
