"""Start a peer, and find the loosest tolerance at which it is as accurate as tightfit."""

import contextlib
import os
import select
import signal
import subprocess
import sys
from dataclasses import dataclass

import numpy as np

from benchmarks.harness import ENVIRONMENTS, ROOT, duration

ACCURACY = 1e-6
SECONDS = 1.0  # Each contestant repeats for this long, and its least time counts.


@dataclass(frozen=True)
class Peer:
    name: str
    command: list
    default_tolerance: float
    tunable: bool = True


def python_peer(name, function, tolerance, environment=None, tunable=True):
    python = ENVIRONMENTS / environment / "bin/python" if environment else sys.executable
    return Peer(name, [python, "-m", "benchmarks.paths.peers", function], tolerance, tunable)


GLMNET = Peer("glmnet", [ENVIRONMENTS / "glmnet/bin/Rscript", "benchmarks/paths/peers.R"], 1e-7)
ADELIE = python_peer("adelie, 1 thread", "adelie", 1e-7, "adelie")
ADELIE_THREADS = python_peer("adelie", "adelie_threads", 1e-7, "adelie")


@dataclass
class Entry:
    """A peer's time at equal accuracy, or the time within which it did not get there."""

    name: str
    seconds: float | None = None
    at_least: float = 0.0
    default_seconds: float | None = None
    default_excess: float = np.inf

    def __str__(self):
        time = duration(self.seconds) if self.seconds else f"over {duration(self.at_least)}"
        if self.default_seconds and ACCURACY < self.default_excess < np.inf:
            time += f" ({duration(self.default_seconds)} to {self.default_excess:.0e})"
        return f"{self.name} {time}"


@contextlib.contextmanager
def started(peer, folder, family, limit):
    """Yield a function of a tolerance and a duration that returns the least time, or None."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    command = [*peer.command, folder, family]
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True, **pipes) as process:

        def attempt(tolerance, seconds=0.05):
            print(tolerance, seconds, file=process.stdin)
            if not select.select([process.stdout], [], [], limit + seconds + 2)[0]:
                return None
            return float(process.stdout.readline())

        try:
            if not process.stdout.readline():
                raise RuntimeError(f"{peer.name} did not start")
            yield attempt
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def tune(peer, attempt, excess, limit):
    """Find the loosest accurate tolerance, to a factor of 1.8, and time the peer there."""
    entry, tolerance = Entry(peer.name, at_least=limit), peer.default_tolerance
    if (seconds := attempt(tolerance)) is None:
        return entry
    entry.default_seconds, entry.default_excess = seconds, (error := excess())
    while peer.tunable and error > ACCURACY:
        tolerance /= 10
        if seconds > limit or tolerance < 1e-16:
            entry.at_least = seconds
            return entry
        if (seconds := attempt(tolerance)) is None:
            return entry
        error = excess()
    step = 10.0 if tolerance == peer.default_tolerance else 10**0.25
    while peer.tunable and tolerance < 1e-2 and seconds < limit:
        if (looser := attempt(tolerance * step)) is None or excess() > ACCURACY:
            break
        tolerance, seconds = tolerance * step, looser
    entry.seconds = min(seconds, (seconds < SECONDS and attempt(tolerance, SECONDS)) or seconds)
    return entry
