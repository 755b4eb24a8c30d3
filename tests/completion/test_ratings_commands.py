import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from ratings_reference import as_matrix, simulate
from tightfit.cli.main import main

PAIRS, VALUES, _ = simulate(70, 50, share=0.5)
STARS = pd.DataFrame(PAIRS + 1).assign(rating=(VALUES + 3).round().clip(1, 5).astype(int), time=9)
CSV = STARS.to_csv(index=False, header=["userId", "movieId", "rating", "timestamp"])


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command, text, status=0):
    done = CliRunner().invoke(main, command.split(), input=text)
    assert done.exit_code == status, (done.stderr, done.exception)
    return done


@pytest.mark.parametrize("model", ["completion", "factorization --rank 3", "max-margin"])
def test_recommend_beats_the_baseline_and_writes_unrated_items(model):
    result = json.loads(run(f"recommend - --model {model} -n 3 -o top.csv --json", CSV).stdout)
    name, top = "error_rate" if model == "max-margin" else "rmse", pd.read_csv("top.csv")
    assert result["held_out"][name] < 0.6 * result["held_out"][f"baseline_{name}"]
    assert result["certificate"]["status"] in ("optimal", "local")
    assert list(top.columns) == ["user", "rank", "item", "score"]
    assert top["rank"].tolist() == [1, 2, 3] * 70
    assert top.merge(STARS, left_on=["user", "item"], right_on=[0, 1]).empty


def test_movielens_layouts_and_named_columns_agree():
    bare = STARS.to_csv(index=False, header=False)
    shuffled = STARS[["time", "rating", 1, 0]].to_csv(
        index=False, header=["t", "r", "movie", "who"]
    )
    expected = run("recommend - --alpha 3", CSV).stdout
    assert "baseline" in expected
    assert run("recommend - --alpha 3", bare.replace(",", "\t")).stdout == expected
    assert run("recommend - --alpha 3", bare.replace(",", "::")).stdout == expected
    assert run("recommend - --alpha 3 --user who --rating r", shuffled).stdout == expected


def test_ids_stay_as_typed_and_inert():
    text = "user,item,rating\n007,=A1,5\n7,\x1b[2J,4\n7,12345678901234567890123,3\n7,x,NA\n"
    done = run("recommend -", text)
    assert "\x1b" not in done.stdout
    assert "1 of 4 rows that have no rating" in done.stderr
    run("recommend - -o top.csv", text)
    top = pd.read_csv("top.csv", dtype=str)
    assert top["user"].tolist() == ["007", "007", "7"]
    assert {"'=A1", "12345678901234567890123"} < set(top["item"])


def test_the_helps_examples_run():
    assert "jam" in run("recommend -", "ann,tea,5\nann,jam,4\nbo,tea,5\nbo,ham,1\n").stdout
    done = run("complete - --alpha 0", "a,b,c\n1,2,3\n2,4,6\n3,6,9\n,2,3\n")
    assert done.stdout == "a,b,c\n1,2,3\n2,4,6\n3,6,9\n1,2,3\n"
    assert "optimal" in done.stderr


@pytest.mark.parametrize(
    ("command", "text", "message", "status"),
    [
        ("recommend -", "u,i,r\n1,1,5\n1,2,good\n2,1,4\n", "row 2 of column 'r'", 2),
        ("recommend -", "u,i\n1,2\n", "user, item and rating", 2),
        ("recommend - --rank 2", CSV, "--model factorization", 2),
        ("recommend - --model max-margin --like 9", CSV, "No ratings are likes", 2),
        ("recommend - --alpha 0", "u,i,r\na,b,1\na,b,2\n", "User 'a' rates item 'b'", 3),
        ("complete -", "a,b\n1,2\n3,four\n,5\n", "Row 2 of column 'b'", 2),
        ("complete -", "a,b\nx,y\nz,w\n", "no column of numbers", 2),
    ],
    ids=range(7),
)
def test_bad_input_is_named(command, text, message, status):
    assert message in run(command, text, status).stderr


@pytest.mark.parametrize("header", [True, False])
def test_complete_keeps_known_cells_and_empty_rows(header):
    pairs, values, truth = simulate(40, 30, noise=0)
    matrix = np.insert(as_matrix(pairs, values.round(12)), 3, np.nan, axis=0)
    text = pd.DataFrame(matrix).add_prefix("c").to_csv(index=False, header=header)
    result = json.loads(run("complete - --alpha 0 -o out.csv --json", text).stdout)
    filled = pd.read_csv("out.csv", header=0 if header else None).to_numpy()
    assert result["filled"] == np.isnan(matrix).sum()
    np.testing.assert_array_equal(filled[~np.isnan(matrix)], matrix[~np.isnan(matrix)])
    np.testing.assert_allclose(np.delete(filled, 3, axis=0), truth, atol=1e-7)


def test_complete_copies_labels_and_copes_with_mixed_units():
    pairs, values, truth = simulate(80, 12, share=0.8, noise=0)
    units = 10.0 ** np.arange(-6, 6)
    frame = pd.DataFrame((as_matrix(pairs, values) + 5) * units).add_prefix("c")
    frame.insert(0, "name", [f"row {i}" for i in range(80)])
    done = run("complete -", frame.to_csv())
    filled = pd.read_csv(io.StringIO(done.stdout), index_col=0)
    assert "standardised" in done.stderr
    assert filled.pop("name").equals(frame["name"])
    assert np.sqrt(np.mean((filled.to_numpy() / units - 5 - truth) ** 2)) < 0.1


def test_row_numbers_are_not_taken_for_users():
    text = STARS.iloc[:, :3].to_csv(header=["who", "what", "verdict"])
    assert run("recommend - --alpha 3", text).stdout == run("recommend - --alpha 3", CSV).stdout


def test_like_names_one_of_two_words():
    words = STARS.assign(rating=np.where(STARS.rating >= 4, "Liked", "not liked"))
    text = words.to_csv(index=False, header=["user", "item", "rating", "time"])
    command = "recommend - --model max-margin --C 0.3 --holdout 0 --like"
    assert run(f"{command} liked", text).stdout == run(f"{command} 4", CSV).stdout
    assert "one of the ratings" in run(f"{command} loved", text, 2).stderr
    assert "--like must be one" in run(f"{command} liked", CSV, 2).stderr


@pytest.mark.parametrize("command", ["recommend", "complete"])
def test_csv_is_not_written_under_a_workbook_s_name(command, tmp_path):
    assert "written as CSV" in run(f"{command} - -o out.xlsx", CSV, 2).stderr
    assert not list(tmp_path.iterdir())


def test_complete_keeps_the_spelling_of_known_cells():
    head = (
        "day,seen,a,b\n1 Mar 2024,TRUE,1.50,3e0\n2 Mar 2024,FALSE,2.0,+4\n3 Mar 2024,TRUE,3,6.00\n"
    )
    done = run("complete - --alpha 0", head + "4 Mar 2024,TRUE,NA,1.0\n")
    assert done.stdout == head + "4 Mar 2024,TRUE,0.5,1.0\n"
    done = run("complete - --alpha 0", "a;b\n1,50;3\n2;4\n3;6\n;1\n")
    assert done.stdout == "a,b\n1.5,3\n2,4\n3,6\n0.5,1\n"


@pytest.mark.parametrize("model", ["completion", "factorization --rank 3", "max-margin"])
def test_a_saved_model_predicts_what_was_recommended(model):
    run(f"recommend - --model {model} --holdout 0 -n 2 -o top.csv --save model", CSV)
    top = pd.read_csv("top.csv")
    asked = top[["item", "user"]].to_csv(index=False, header=["movieId", "userId"])
    found = pd.read_csv(io.StringIO(run("predict model -", asked).stdout))["prediction"]
    np.testing.assert_allclose(found, np.sign(top.score) if model == "max-margin" else top.score)
    assert "would replace" in run("recommend top.csv --save top.csv", "", 2).stderr
