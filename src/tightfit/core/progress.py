"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[int], None]


def ignore(steps: int) -> None:
    """Take a report of progress and show nothing."""


@contextmanager
def progress(description: str, total: int, verbose: bool) -> Iterator[Advance]:
    """Yield a function that any thread may call with the number of steps it has just finished."""
    if not verbose:
        yield ignore
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda steps: bar.advance(task, steps)
