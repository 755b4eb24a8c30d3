"""Progress bars, and the examples in ``--help``."""

import codecs
import contextlib
import os
import shlex
import subprocess
import sys

import pytest

from pages import run
from tightfit.cli import tables
from tightfit.cli.main import main

# Each is long work on large input. One process runs them all, which spares the imports.
BARS = {
    "fit numbers.csv --folds 2": "Cross-validating",
    "fit two.csv --model svm --folds 2": "Cross-validating",
    "fit numbers.csv --model subset -k 2": "Proving",
    "graph numbers.csv": "Choosing alpha",
    "recommend ratings.csv --alpha 1": "Fitting",
    "complete matrix.csv --alpha 1": "Fitting",
    "design candidates.csv --runs 14": "Exchanging runs",
    "design candidates.csv": "Weighing",
    "transport costs.csv": "Shipping",
    "images album": "Reading",
    "detect chances.csv --report bar.html": "Drawing",
}
EACH = """
import sys
from tightfit.cli.main import main
for command in sys.argv[1:]:
    main(command.split(), standalone_mode=False)
    print("<end>", file=sys.stderr, flush=True)
"""


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="there are no pseudo-terminals")
def test_a_terminal_gets_a_bar_and_the_result_stays_clean(inputs, tmp_path):
    screen, device = os.openpty()
    environment = os.environ | {"TERM": "xterm", "PYTHONUTF8": "1"}
    with open(tmp_path / "out", "wb") as out, open(screen, "rb", buffering=0) as terminal:
        command, seen = [sys.executable, "-c", EACH, *BARS], b""
        with subprocess.Popen(
            command, cwd=inputs, env=environment, stdout=out, stderr=device
        ) as job:
            os.close(device)
            with contextlib.suppress(OSError):  # Linux ends a closed terminal with an error.
                while part := terminal.read(4096):
                    seen += part
    assert job.returncode == 0
    for shown, title in zip(seen.decode().split("<end>")[:-1], BARS.values(), strict=True):
        assert title in shown
        assert "━" in shown
    assert b"\x1b" not in (tmp_path / "out").read_bytes()


@pytest.mark.usefixtures("among_inputs")
@pytest.mark.parametrize("command", BARS)
def test_a_pipe_gets_no_bar_even_if_colour_is_forced(command):
    assert not {"━", "\x1b", "\r"} & set(run(command, env={"FORCE_COLOR": "1"}).output)


def test_a_large_file_gets_a_bar_and_its_notes_stay_text(monkeypatch, tmp_path):
    monkeypatch.setattr(tables, "shows_progress", lambda: True)
    (path := tmp_path / "data.csv").write_text("[/red]\n\nx,target\n1,2\n2,5\n3,7\n4,8\n")
    command = "fit --model ols", path
    quiet = run(*command)
    assert "Reading" not in quiet.stderr
    monkeypatch.setattr(tables, "_LARGE", 10)
    shown = run(*command, env={"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "300"})
    assert "Reading" in shown.stderr
    assert quiet.stderr
    assert shown.stderr.endswith(quiet.stderr)
    assert shown.stdout == quiet.stdout


@pytest.mark.parametrize("name", ["", *main.list_commands(None)])
def test_the_example_in_a_commands_help_runs_in_an_empty_folder(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = run(f"{name} --help").stdout.partition("Example:\n")[2].split("\n\n")[0].splitlines()
    assert f"tightfit {name}" in lines[-1]
    for line in lines:
        source, _, command = line.partition("tightfit ")
        piped = codecs.decode(shlex.split(source)[1], "unicode_escape") if "|" in source else None
        done = run(command, input=piped)
        assert done.stdout
        assert "Warning" not in done.stderr
