import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from tightfit.cli.main import main


def run(*arguments):
    return CliRunner().invoke(main, ["fit", *map(str, arguments), "--model", "subset"])


@pytest.fixture
def table(tmp_path):
    """A target that only ``dose`` explains, a category, and a column with gaps."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((80, 3)), columns=["dose", "age", "odd\x1b[31m"])
    frame["site"], frame["flat"] = rng.choice(["a", "b", "c"], 80), 1
    frame["y"] = 3 * frame["dose"] + 0.1 * rng.standard_normal(80)
    frame.loc[:5, "age"] = np.nan
    frame.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv", "--target", "y"


def test_json_holds_the_best_of_every_size():
    result = json.loads(run("example:diabetes", "-k", 6, "--json").stdout)
    used = [name for name, value in result["coefficients"].items() if value]
    assert used == result["subsets"][6]["columns"] == ["sex", "bmi", "bp", "s1", "s2", "s5"]
    assert result["certificate"]["objective"] == pytest.approx(1271493.997 / 2 / 442)
    assert [each["certificate"]["status"] for each in result["subsets"]] == ["optimal"] * 7


@pytest.mark.parametrize("way", [["--rule", "1se"], ["--k", "BIC", "--max-k", 3]])
def test_the_size_is_chosen_on_a_table_with_gaps_and_text(table, way):
    result = json.loads(run(*table, *way, "--json").stdout)
    assert (result["k"], result["rows_used"]) == (1, 80)
    assert result["coefficients"]["dose"] == pytest.approx(3, abs=0.05)


def test_keeping_a_category_keeps_its_indicators(table):
    result = json.loads(run(*table, "-k", 5, "--keep", "Site", "--keep", "age", "--json").stdout)
    assert result["subsets"][-1]["columns"] == ["dose", "age", "site=a", "site=b", "site=c"]


def test_the_text_shows_each_size_and_no_control_characters(table):
    text = run(*table, "-k", 6).stdout
    assert "+dose" in text
    assert "Certificate: optimal" in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-k", "-1"], "not a whole number"),
        (["-k", "2.5"], "not a whole number"),
        (["-k", 1, "--keep", "site"], "less than the 3 columns to keep"),
        (["--keep", "doze"], "Did you mean 'dose'"),
        (["--keep", "flat"], "cannot be kept"),
        (["-k", 2, "--max-k", 3], "--max-k needs"),
        (["--alpha", 1], "--alpha needs"),
    ],
)
def test_bad_usage_is_explained(table, arguments, message):
    done = run(*table, *arguments)
    assert done.exit_code == 2
    assert message in done.stderr
