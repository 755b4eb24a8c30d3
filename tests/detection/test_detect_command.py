"""``tightfit detect``."""

import json
import shlex

import pandas as pd
import pytest
from click.testing import CliRunner

from tightfit.cli.main import main

COUNTS = "test,well,ill\nlow,70,10\nmid,20,10\nhigh,5,70\nodd,5,10\n"


def run(arguments="", text=COUNTS):
    command = ["detect", "-", *shlex.split(arguments)]
    return CliRunner().invoke(main, command, input=text, catch_exceptions=False)


def answer(arguments="", text=COUNTS):
    return json.loads(run(f"{arguments} --json", text).stdout)


def test_the_rule_is_put_in_words():
    text = run().stdout
    assert "Decide ill if test is high or odd." in text
    assert "If test is mid, draw lots: decide well with probability 0.666667" in text
    assert "False negatives: 0.166667" in text


@pytest.mark.parametrize(
    ("arguments", "errors"),
    [
        ("--weight 1", [0.1, 0.2]),
        ("--max-false-positive 0.2", [0.2, 0.15]),
        ("--prior 9,1 --cost well ill 20", [0.3, 0.1]),
        ("--hypothesis ill --hypothesis well --max-false-positive 0.1", [0.1, 0.3]),
    ],
)
def test_each_goal_has_its_error_rates(arguments, errors):
    assert answer(arguments)["errors"] == pytest.approx(errors)


@pytest.mark.parametrize(
    ("text", "hypotheses", "outcomes"),
    [
        ("p,q\n0.7,0.1\n0.3,0.9\n", ["p", "q"], [1, 2]),
        ("p,q,r\n0.7,0.1,0.5\n0.3,0.9,0.5\n", ["p", "q", "r"], [1, 2]),
        ("hits,p,q\n0,7,1\n1,2,1\n2,1,8\n", ["p", "q"], [0, 1, 2]),
        ("dose,p,q\n5,0.7,0.1\n50,0.3,0.9\n", ["p", "q"], [5, 50]),
        ("p,q,name\n7,1,a\n3,9,b\n10,10,Total\n", ["p", "q"], ["a", "b"]),
    ],
)
def test_the_column_of_outcomes_is_found(text, hypotheses, outcomes):
    found = answer(text=text)
    assert (found["hypotheses"], found["outcomes"]) == (hypotheses, outcomes)


def test_neighbouring_numbers_become_a_range():
    text = "score,a,b,c\n" + "".join(
        f"{k},{(30 - k) ** 2},{k * (30 - k)},{k * k}\n" for k in range(31)
    )
    assert "Decide a if score is from 0 to " in run(text=text).stdout


def test_files_hold_the_rule_and_the_curve_as_inert_text(tmp_path):
    rule, curve = tmp_path / "rule.csv", tmp_path / "curve.csv"
    done = run(f"-o '{rule}' --curve '{curve}'", COUNTS.replace("low", "=1+1\x1b[2J"))
    assert "\x1b" not in done.stdout
    assert pd.read_csv(rule).test[0].startswith("'=")
    assert pd.read_csv(rule).ill.tolist() == pytest.approx([0, 1 / 3, 1, 1])
    assert pd.read_csv(curve).deterministic.tolist() == [True, True, True, False, True, True]


def test_the_example_in_the_help_runs():
    table = main.get_command(None, "detect").help.split("'")[-2].replace("\\n", "\n")
    assert "optimal" in run(text=table).stdout


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        ("", "test,well\na,1\nb,2\n", "at least two"),
        ("", COUNTS.replace("20", "-20"), "'well' is -20 for the outcome 'mid'"),
        ("", COUNTS.replace("20", ""), "'well' is missing for the outcome 'mid'"),
        ("", COUNTS.replace("mid", "low"), "more than one row"),
        ("", "test,a,b\nx,0,1\ny,0,1\n", "'a' is 0"),
        ("--outcome grade", COUNTS, "grade"),
        ("--prior 1,2,3", COUNTS, "--prior needs"),
        ("--cost well sick 2", COUNTS, "'sick'"),
        ("--weight nan", COUNTS, "weight"),
        ("--weight 1 --prior 1,1", COUNTS, "only one"),
        ("--weight 1", "t,a,b,c\nx,1,2,3\ny,3,2,1\n", "two hypotheses"),
    ],
)
def test_bad_input_is_named(arguments, text, message):
    done = run(arguments, text)
    assert done.exit_code == 2
    assert message in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "o,a,b,Total\nx,70,10,80\ny,30,90,120\nTotal,100,100,200\n",
        "o,All,a,b\nAll,200,100,100\nx,80,70,10\ny,120,30,90\n",
        "o,a,b,Remarks\nx,70,10,checked\ny,30,90,\n",
    ],
)
def test_margins_and_remarks_are_no_hypotheses(text):
    assert answer(text=text)["hypotheses"] == ["a", "b"]
    assert answer(text=text)["certificate"]["objective"] == pytest.approx(0.25)
