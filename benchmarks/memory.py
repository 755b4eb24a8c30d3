"""Print the resident memory that one race's fit adds: ``python memory.py RACE``. Linux only."""

import ctypes
import re
import sys
from pathlib import Path

from races import RACES
from scipy import sparse


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1.024e-3


race = RACES[sys.argv[1]]
X, y = race.load()
race.fit(X, y)  # This loads the compiled code.
ctypes.CDLL(None).malloc_trim(0)
Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
before = megabytes("VmRSS")
race.fit(X, y)
size = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
print(f"{megabytes('VmHWM') - before:.0f} MB beyond an input of {size / 1e6:.0f} MB")
