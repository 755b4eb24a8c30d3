"""What every suite shares: the form of a result, and the way a call is timed.

A suite is a folder with ``peers.mk`` and ``races.py``. The latter's ``RACES`` maps a name to a
function without arguments, which runs that race and returns a list of ``Ratio`` and ``Figure``.
"""

import os
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
ENVIRONMENTS = ROOT / ".bench"
DATA = Path(os.environ.get("TIGHTFIT_DATA", ROOT.parent / "shared" / "data"))


@dataclass(frozen=True)
class Ratio:
    """tightfit against the fastest peer at equal accuracy. ``remarks`` gives the other peers."""

    title: str
    seconds: float
    rival: str
    rival_seconds: float
    goal: float
    remarks: str = ""

    @property
    def ratio(self):
        return self.rival_seconds / self.seconds


@dataclass(frozen=True)
class Figure:
    """A measurement without a rival, such as a peak of memory."""

    title: str
    measured: str
    goal: str = ""


def duration(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.1 else f"{seconds:.3g} s"


def least_time(call, seconds):
    """Return the least time of the calls that fit in ``seconds``, and the last result."""
    times, end = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_megabytes(call):
    """Return the resident memory that a call adds at its peak, and its result. Linux only."""
    import ctypes
    import re

    def read(field):
        return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
    before = read("VmRSS")
    result = call()
    return (read("VmHWM") - before) * 1.024e-3, result
