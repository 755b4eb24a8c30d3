"""``--report`` on every command, with names that are markup somewhere."""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
from html import escape, unescape

import matplotlib
import pytest

from pages import NAMES, Page, run
from tightfit.cli.main import main
from tightfit.cli.models import models
from tightfit.report.wording import WORDING

pytestmark = pytest.mark.usefixtures("among_inputs")
OF_CLASSES = {"logistic", "lda", "svm", "linear-svm", "separator"}
QUICK = {"svm": "--folds 2", "separator": "--goal tradeoff", "mcp": "--alpha 0.1"}
QUICK |= {"scad": "--alpha 0.1", "ridge": "--alpha 0.1", "elastic-net": "--alpha 0.1"}
# A command, and the titles of some of its pictures.
CASES = [
    ("fit numbers.csv --folds 3", {"Coefficients", "Path", "Validation curve", "Residuals"}),
    ("fit many.csv --alpha 0.01", {"Coefficients", "Precision and recall"}),
    ("fit apart.csv --model svm --folds 2", {"Boundary", "Precision and recall"}),
    ("graph numbers.csv", {"Network", "Path"}),
    ("recommend ratings.csv", {"Validation curve"}),
    ("recommend ratings.csv --model max-margin --C 1", {"Singular values"}),
    ("complete matrix.csv --alpha 1", {"Singular values"}),
    ("design candidates.csv --runs 14 --restarts 0", {"[/red] and =1+1"}),
    ("design --factor '$x_{$=<b>,=1+1,$x_{$'", {"$x_{$"}),
    ("detect chances.csv", {"The rule"}),
    ("detect chances.csv --hypothesis '$x_{$' --hypothesis '<b>'", {"Trade-off curve"}),
    ("transport costs.csv", {"Shipments"}),
    ("transport places.csv", {"Shipments"}),
    ("images album", {"Map"}),
]


def check_page(path, pictures):
    page = Page.at(path)
    assert not page.tags & {"b", "script"}
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert "\x1b" not in page.text
    assert pictures <= set(page.pictures)
    assert "Not drawn" not in page.text
    return page


def check_sheet(path):
    with path.open(encoding="utf-8", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert not [cell for cell in cells if cell.startswith("=")]
    assert any(name in cell for cell in cells for name in NAMES)


def test_every_command_has_the_option_and_its_wording():
    for name in main.list_commands(None):
        assert "--report FILE.html" in run(f"{name} --help").stdout
    assert sorted(WORDING) == main.list_commands(None)


@pytest.mark.parametrize(("command", "pictures"), CASES, ids=[case[0] for case in CASES])
def test_names_stay_text_in_the_page_its_pictures_the_terminal_and_the_csv(
    command, pictures, tmp_path
):
    name = command.split()[0]
    done = run(command, "--report", tmp_path / "page.html", "-o", tmp_path / "out.csv")
    page = check_page(tmp_path / "page.html", pictures)
    assert "\x1b" not in done.output
    assert "Warning" not in done.stderr
    assert "<b>" in page.text
    if name not in ("recommend", "complete", "images"):  # Their plots have no names, or no text.
        assert any("$x_{$" in text for text in page.drawn if text)
    if name not in ("recommend", "complete"):  # With -o, they print no table.
        assert "<b>" in done.stdout
    if name != "fit":
        check_sheet(tmp_path / "out.csv")
    assert ("No certificate" if name == "images" else "lower is better") in page.text


@pytest.mark.parametrize("model", sorted(models()))
def test_every_model_has_a_page_that_agrees_with_its_json(model, tmp_path):
    data, picture = (
        ("two", "Precision and recall") if model in OF_CLASSES else ("numbers", "Residuals")
    )
    command = f"fit {data}.csv --model {model} {QUICK.get(model, '')} --json"
    found = json.loads(run(command, "--report", tmp_path / "page.html").stdout)
    page = check_page(tmp_path / "page.html", {picture})
    assert f"This answer scores {found['certificate']['objective']:.10g}," in page.text
    assert {"[/red]", "=1+1"} <= set(page.cells)


@pytest.mark.parametrize(
    ("data", "picture"), [("numbers", "Predictions"), ("many", "Predicted classes")]
)
def test_predictions_have_a_page(data, picture, tmp_path):
    run(f"fit {data}.csv --alpha 0.001 -o", tmp_path / "model")
    files = "--report", tmp_path / "page.html", "-o", tmp_path / "out.csv"
    run("predict", tmp_path / "model", f"{data}.csv", "--keep", "=1+1", *files)
    page = check_page(tmp_path / "page.html", {picture})
    assert "These are the first 25 of 90 rows" in page.text
    assert "training rows" in page.text
    check_sheet(tmp_path / "out.csv")


def test_a_page_changes_nothing_that_is_printed(tmp_path):
    plain, reported = (
        run("transport costs.csv"),
        run("transport costs.csv --report", tmp_path / "p.html"),
    )
    assert (plain.stdout, plain.stderr) == (reported.stdout, reported.stderr)


@pytest.mark.parametrize(
    "command",
    [
        "detect chances.csv --cost '<b>' =1+1 2.5 --cost =1+1 '<b>' 3",
        "complete matrix.csv --no-effects --alpha 2 --label '[/red]'",
    ],
)
def test_the_pages_command_asks_the_same_question(command, tmp_path):
    first = run(command, "--report", tmp_path / "page.html")
    (line,) = re.findall("^ *tightfit (.*)", Page.at(tmp_path / "page.html").text, re.MULTILINE)
    assert sorted(shlex.split(line)) == sorted(shlex.split(command))
    assert run(line).stdout == first.stdout


def test_notes_and_warnings_are_on_the_page(tmp_path):
    done = run(
        "fit matrix.csv --target '<b>' --model mcp --alpha 1e-3 --tol 0 --report",
        tmp_path / "p.html",
    )
    page, notes = Page.at(tmp_path / "p.html"), done.stderr.splitlines()
    assert len(notes) >= 3
    assert all(line in page.text for line in notes if "compiling" not in line)
    assert "Stopped early" in page.text
    assert "Proven optimal" not in page.text


def test_a_problem_without_a_solution_gets_a_page_that_says_why(tmp_path):
    table = "name,x,before,after\nA,0,1,5\nB,1,2,3\n"
    done = run("transport - --report", tmp_path / "page.html", input=table, status=3)
    page = Page.at(tmp_path / "page.html")
    assert "No solution exists" in page.text
    assert done.stderr.removeprefix("Error: ").strip() in page.text


@pytest.mark.parametrize(
    ("name", "cause"), [("numbers.csv", "must end in .html"), ("no/page.html", "no folder 'no'")]
)
def test_a_bad_name_is_refused_before_the_data_are_read(name, cause):
    assert cause in run("fit absent.csv --report", name, status=2).stderr


def test_bad_input_leaves_the_old_page(tmp_path):
    (path := tmp_path / "page.html").write_text("old")
    run("fit absent.csv --report", path, status=2)
    assert path.read_text() == "old"


def test_a_users_matplotlib_settings_do_not_reach_the_page(tmp_path):
    with matplotlib.rc_context({"text.usetex": True}):
        run("transport costs.csv --report", tmp_path / "page.html")
        assert matplotlib.rcParams["text.usetex"]
    assert "<b>" in Page.at(tmp_path / "page.html").drawn


def test_a_machine_that_learns_nothing_is_drawn(tmp_path):
    table = "x,target\n" + "a,u\nb,u\nc,u\na,v\nb,v\nc,v\n" * 4
    run("fit - --model svm --folds 2 --report", tmp_path / "page.html", input=table)
    check_page(tmp_path / "page.html", {"Decision values"})


def test_a_picture_that_cannot_be_drawn_gives_way_to_the_reason(tmp_path):
    run("complete matrix.csv --alpha 1e9 --report", tmp_path / "page.html")
    page = Page.at(tmp_path / "page.html")
    assert "Not drawn. The fit has rank 0" in page.text
    assert "Proven optimal" in page.text


def test_many_rows_make_a_small_page(tmp_path):
    rows = "".join(f"{k % 977},{k % 977 + k * k % 1013}\n" for k in range(50_000))
    run("fit - --model ols --report", tmp_path / "page.html", input="x,target\n" + rows)
    assert (tmp_path / "page.html").stat().st_size < 2**21


MEASURE = """<output></output><script>
onload = () => document.querySelector("output").textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    shown: [...page.images].filter(each => each.naturalWidth && each.width > 280).length,
    columns: new Set([...page.images].map(each => each.x)).size,
    text: page.body.innerText,
  })));
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_shows_the_page_at_phone_and_desktop_width(tmp_path):
    run("fit numbers.csv --folds 3 --report", tmp_path / "page.html")
    # The page may run no script, so one around it does the measuring.
    inner = escape((tmp_path / "page.html").read_text("utf-8"))
    frames = "".join(f'<iframe width={width} srcdoc="{inner}"></iframe>' for width in (360, 1280))
    (outer := tmp_path / "outer.html").write_text(f"<meta charset=utf-8>{frames}{MEASURE}", "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", outer.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    phone, desktop = json.loads(unescape(re.search("<output>(.*)</output>", done.stdout)[1]))
    for view in phone, desktop:
        assert (view["overflow"], view["shown"]) == (0, 4)
        assert all(name in view["text"] for name in [*NAMES[:5], "Proven optimal"])
    assert (phone["columns"], desktop["columns"]) == (1, 2)
