"""The manual's examples run."""

import re
import runpy
import shlex
import sys

import matplotlib
import pytest
from click.testing import CliRunner

from reference import ROOT
from tightfit.cli.fit import fit
from tightfit.cli.main import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXTS = {page.name: page.read_text(encoding="utf-8") for page in PAGES}
EVERYTHING = "\n".join([*TEXTS.values(), main.help, fit.help])
COMMANDS = sorted(set(re.findall(r"^ *tightfit (fit example:.*)$", EVERYTHING, re.MULTILINE)))
matplotlib.use("Agg")


@pytest.mark.parametrize("page", [name for name, text in TEXTS.items() if "```python" in text])
def test_a_pages_python_runs_and_prints(page, capsys):
    exec("\n".join(re.findall(r"```python\n(.*?)```", TEXTS[page], re.DOTALL)), {})
    assert "optimal" in capsys.readouterr().out


@pytest.mark.parametrize("command", COMMANDS)
def test_a_documented_command_runs(command):
    done = CliRunner().invoke(main, shlex.split(command))
    assert done.exit_code == 0
    assert "optimal" in done.stdout


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_an_example_draws_its_picture(example, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [example.name, str(tmp_path / "picture.png")])
    runpy.run_path(str(example))
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")
