"""The manual's examples run."""

import re
import runpy
import shlex
import sys

import matplotlib
import pytest
from click.testing import CliRunner
from matplotlib import pyplot

from reference import DATA, ROOT, data_file
from tightfit.cli.main import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXTS = {page.name: page.read_text(encoding="utf-8") for page in PAGES}
HELP = [main.get_command(None, name).help for name in main.list_commands(None)]
EVERYTHING = "\n".join([*TEXTS.values(), main.help, *HELP])
# The commands that need no file of the reader's own.
SELF_CONTAINED = r"^ *tightfit (\w+ (?:example:|--factor ).*)$"
COMMANDS = sorted(set(re.findall(SELF_CONTAINED, EVERYTHING, re.MULTILINE)))
matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TIGHTFIT_DATA", str(DATA))
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def skip_without_data(code):
    if "TIGHTFIT_DATA" in code:
        data_file("README.md")


@pytest.mark.parametrize("page", [name for name, text in TEXTS.items() if "```python" in text])
def test_a_pages_python_runs_and_prints(page, capsys):
    names = {}
    for block in re.findall(r"```python\n(.*?)```", TEXTS[page], re.DOTALL):
        skip_without_data(block)
        exec(block, names)
    assert "optimal" in capsys.readouterr().out


@pytest.mark.parametrize("command", COMMANDS)
def test_a_documented_command_runs(command):
    done = CliRunner().invoke(main, shlex.split(command))
    assert done.exit_code == 0
    assert re.search("optimal|bounded|local", done.stdout)


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_an_example_draws_its_picture(example, tmp_path, monkeypatch):
    skip_without_data(example.read_text(encoding="utf-8"))
    monkeypatch.setattr(sys, "argv", [example.name, str(tmp_path / "picture.png")])
    runpy.run_path(str(example))
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")
