"""The time that this process has spent compiling, which no time limit counts."""

import functools
import logging
import time


class _Watch:
    """Numba compiles under one lock, so one watch serves all threads."""

    total = 0.0
    began = 0.0
    depth = 0


def begin() -> None:
    """Start the watch, unless a kernel that calls this one is being compiled."""
    _announce()
    if not _Watch.depth:
        _Watch.began = time.perf_counter()
    _Watch.depth += 1


def end() -> None:
    """Stop the watch."""
    _Watch.depth -= 1
    if not _Watch.depth:
        _Watch.total += time.perf_counter() - _Watch.began


def seconds() -> float:
    """Return the time so far."""
    return _Watch.total + (time.perf_counter() - _Watch.began if _Watch.depth else 0.0)


@functools.cache
def _announce() -> None:
    logging.getLogger("tightfit").warning(
        "tightfit: compiling the solver for this machine. Later runs reuse the result."
    )
