"""Write to the terminal. Text from a user's file stays text."""

import click


def plain(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(*lines: str) -> None:
    """Write lines of the result to standard output."""
    for line in lines:
        click.echo(plain(line))


def note(line: str) -> None:
    """Write a remark to standard error."""
    click.echo(plain(line), err=True)
