"""Files that release 0.1.0 wrote, from made-up rows. They stand for users': never renew them."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from tightfit import load
from tightfit.cli.main import main

FOLDER = Path(__file__).parent / "format1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_an_old_file_predicts_what_it_did(name):
    files = [str(FOLDER / each) for each in (f"{name}.tightfit", "rows.csv")]
    done = CliRunner().invoke(main, ["predict", *files, "--json"])
    assert done.exit_code == 0, done.output
    answer, expected = json.loads(done.stdout), EXPECTED[name]
    for column, values in expected["columns"].items():
        is_text = isinstance(values[0], str)
        assert answer[column] == (values if is_text else pytest.approx(values, rel=1e-9))
    for field in ("status", "objective"):
        assert answer["certificate"][field] == expected[field]


def test_an_old_file_keeps_its_path_and_its_standard_errors():
    lasso, ols = (load(FOLDER / f"{name}.tightfit") for name in ("lasso", "ols"))
    step = lasso.path_.alphas.tolist().index(lasso.alpha_)
    assert lasso.path_.coefs[step] == pytest.approx(lasso.coef_)
    summary = ols.estimator.summary()
    assert summary["coef"].tolist() == pytest.approx([ols.intercept_, *ols.coef_])
    assert (summary["std_err"] > 0).all()
