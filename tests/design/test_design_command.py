"""``tightfit design``."""

import json
import shlex

import pandas as pd
import pytest
from click.testing import CliRunner

from tightfit.cli.main import main

FACTORS = "--factor temp=20:80 --factor catalyst=A,B,C"
FILE = "id,x,kind,price\na,0.1,u,1\nb,0.5,v,2\nc,0.9,u,3\nd,1.2,v,4\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(arguments, text=FILE):
    command = ["design", *shlex.split(arguments)]
    return CliRunner().invoke(main, command, input=text, catch_exceptions=False)


def answer(arguments):
    return json.loads(run(f"{arguments} --json").stdout)


def test_the_sheet_is_seeded_and_in_the_users_units():
    sheets = []
    for seed in (1, 1, 2):
        assert "Efficiency" in run(f"{FACTORS} --runs 18 --seed {seed} -o sheet.csv").stdout
        sheets.append(pd.read_csv("sheet.csv"))
    assert list(sheets[0]) == ["run", "temp", "catalyst"]
    assert (len(sheets[0]), set(sheets[0].temp)) == (18, {20, 50, 80})
    assert sheets[0].equals(sheets[1])
    assert not sheets[0].equals(sheets[2])


def test_without_runs_there_are_weights():
    found = answer("--factor x=-1:1 --criterion a")
    assert [row["weight"] for row in found["weights"]] == pytest.approx([0.25, 0.5, 0.25])
    assert found["certificate"]["status"] == "optimal"


def test_rules_costs_and_limits_hold():
    options = "--forbid temp=70:80,catalyst=B,C --cost 1 --cost catalyst=A:5 --cost temp:0.1"
    found = answer(f"{FACTORS} --runs 10 {options} --budget 70 --max-replicates 1")
    runs = pd.DataFrame(found["runs"])
    assert runs.query("temp >= 70 and catalyst != 'A'").empty
    assert not runs.duplicated(["temp", "catalyst"]).any()
    assert found["cost"] == pytest.approx((1 + 5 * (runs.catalyst == "A") + runs.temp / 10).sum())
    assert found["cost"] <= 70


@pytest.mark.parametrize("label", ["", "--label id"])
def test_a_files_names_and_costs_are_copied_but_not_modelled(label):
    found = answer(f"- --runs 4 --cost price --budget 9 {label}")
    assert found["terms"] == ["Intercept", "x", "kind[v]"]
    assert sum(row["price"] for row in found["runs"]) <= 9
    assert {row["id"] for row in found["runs"]} <= set("abcd")


def test_a_sheet_is_inert_and_can_be_added_to():
    factors = "--factor x=0:1 --factor 'code=007,=1+1,\x1b[2J' --model linear"
    assert "\x1b" not in run(f"{factors} --runs 6 -o first.csv").stdout
    assert {"007", "'=1+1"} <= set(pd.read_csv("first.csv").code)
    found = answer(f"{factors} --runs 1 --existing first.csv")
    assert (found["existing_runs"], len(found["runs"])) == (6, 1)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "either"),
        ("--factor temp", 2, "Cannot read"),
        ("--factor temp=80:20", 2, "must rise"),
        ("--factor temp=20:hot", 2, "Cannot read"),
        ("--factor x=0:1:1000000000000", 2, "levels"),
        (f"{FACTORS} --forbid heat=3", 2, "no factor 'heat'"),
        (f"{FACTORS} --budget 3", 2, "go together"),
        (f"{FACTORS} --cost catalyst --budget 3", 2, "needs a number"),
        (f"{FACTORS} --term '__import__(1)'", 2, "the factors are"),
        ("- --label name", 2, "name"),
        ("- --runs 3 --existing absent.csv", 2, "absent.csv"),
        (f"{FACTORS} --runs 5", 3, "at least 7 runs"),
        (f"{FACTORS} --runs 9 --cost 1 --cost catalyst=B:5 --budget 10", 3, "at least 19"),
        (f"{FACTORS} --levels 2", 3, "Intercept, temp^2"),
    ],
)
def test_failures_have_a_status_and_a_cause(arguments, status, message):
    done = run(arguments)
    assert done.exit_code == status
    assert message in done.stderr


@pytest.mark.parametrize(
    ("arguments", "text", "status", "message"),
    [
        ("- --runs 6", FILE.replace("0.5", "#DIV/0!"), 2, "data row 2 has '#DIV/0!'"),
        ("- --runs 6 --term x", FILE.replace("0.5", "0.5x"), 2, "data row 2 has '0.5x'"),
        ("- --runs 6 --term price", FILE.replace("0.5", "0.5x"), 0, "Model: Intercept, price"),
        ("- --runs 6", FILE.replace("0.5", ""), 2, "'x' is blank or infinite in data row 2"),
        ("- --runs 6", FILE + "Total,2.7,,10\n", 0, "from 4 candidates"),
        ("- --runs 6", "x,y\n1,2\n2,5\n3,1\nTotal,8\n", 2, "data row 4 has 'Total'"),
        ("--factor x=0,5:1,5", "", 2, "decimals with a point"),
        ("--factor x=1,2,4x", "", 0, "'4x' is no number"),
        ("--factor ratio=1:1,1:2", "", 0, "ratio[1:2]"),
        ("--factor x=0:1 --runs 11 --max-replicates 1", "", 3, "Raise it to 3"),
    ],
)
def test_a_slip_does_not_silently_change_the_model(arguments, text, status, message):
    done = run(arguments, text)
    assert done.exit_code == status
    assert message in done.output
