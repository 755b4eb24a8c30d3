"""The manual's examples run, and its site is whole."""

import re
import runpy
import subprocess
import sys

import matplotlib
import pytest
from matplotlib import pyplot

import tightfit
from manual import Block, Reader, blocks_of, is_command
from pages import Page
from reference import DATA, ROOT, data_file
from tightfit.cli.main import main

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
BLOCKS = {str(page.relative_to(ROOT)): blocks_of(page.read_text("utf-8")) for page in PAGES}
COMMANDS = {name: main.get_command(None, name) for name in main.list_commands(None)}
matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TIGHTFIT_DATA", str(DATA))
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", sorted(name for name, blocks in BLOCKS.items() if blocks))
def test_a_page_can_be_followed(page):
    with Reader() as reader:
        for block in BLOCKS[page]:
            reader.follow(block)


@pytest.mark.parametrize("name", ["tightfit", *COMMANDS])
def test_the_examples_in_a_commands_help_run(name):
    lines = COMMANDS.get(name, main).help.partition("Example")[2].strip().splitlines()[1:]
    assert lines
    for line in lines:
        Reader().command(line.strip())


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("sh", "tightfit fit nowhere.csv"),
        ("sh", "cat houses.csv"),
        ("console", "$ tightfit --version\nsomething else"),
        ("text", "tightfit fit example:iris"),
        ("", "print(1)"),
    ],
)
def test_no_block_escapes(language, code):
    with pytest.raises(AssertionError):
        Reader().follow(Block(language, "", code))


def test_every_command_is_shown_in_use():
    lines = [line for blocks in BLOCKS.values() for b in blocks for line in b.code.splitlines()]
    shown = "\n".join(line for line in lines if is_command(line.removeprefix("$ ")))
    assert [name for name in COMMANDS if f"tightfit {name} " not in shown] == []


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_an_example_draws_its_picture(example, tmp_path, monkeypatch):
    if "TIGHTFIT_DATA" in example.read_text("utf-8"):
        data_file("README.md")
    monkeypatch.setattr(sys, "argv", [example.name, str(tmp_path / "picture.png")])
    runpy.run_path(str(example))
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The built pages. The build is strict, so a broken link or anchor fails it."""
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", folder]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


def test_the_sites_reference_has_every_public_name(site):
    html = "".join(page.read_text("utf-8") for page in site.glob("reference/*.html"))
    headings = re.sub(r"<.*?>", "", " ".join(re.findall(r"<h2.*?</h2>", html, re.DOTALL)))
    assert set(tightfit.__all__) - set(re.findall(r"\w+", headings)) == set()


def test_the_site_loads_nothing_from_other_hosts(site):
    loaded = [address for page in site.rglob("*.html") for address in Page.at(page).loaded]
    for sheet in site.rglob("*.css"):
        loaded += re.findall(r"(?:url\(|@import )['\"]?([^'\")]+)", sheet.read_text("utf-8"))
    assert loaded
    assert [address for address in loaded if re.match(r"(\w+:)?//", address)] == []
