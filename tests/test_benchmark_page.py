"""The manual's table is that of the recorded sweeps."""

import subprocess
import sys

from reference import ROOT


def test_the_table_of_sweeps_is_current():
    code = "from benchmarks.summary import table; print(table(), end='')"
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert "geometric mean" in done.stdout, done.stderr
    assert done.stdout in (ROOT / "docs/benchmarks.md").read_text(encoding="utf-8")
