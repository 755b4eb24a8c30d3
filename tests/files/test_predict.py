import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import tightfit
from tightfit.cli.main import main
from tightfit.cli.models import models

RNG = np.random.default_rng(0)
HOUSES = pd.DataFrame(
    {
        "id": [f"{i:03}" for i in range(60)],
        "area": RNG.normal(90, 20, 60).round(1),
        "zip": RNG.choice(["0150", "1200", "8000"], 60),
        "sold": pd.Timestamp("2024-01-13") + pd.to_timedelta(RNG.integers(0, 300, 60), "D"),
    }
)
HOUSES["price"] = 3 * HOUSES.area + 40 * (HOUSES.zip == "1200") + RNG.normal(0, 30, 60)
NUMBERS = HOUSES[["area"]].assign(noise=RNG.standard_normal(60))


def run(*arguments, table=None):
    text = table if table is None or isinstance(table, str) else table.to_csv(index=False)
    return CliRunner().invoke(main, list(map(str, arguments)), input=text)


def predicted(path, table, *options):
    done = run("predict", path, "-", *options, table=table)
    assert done.exit_code == 0, done.output
    return pd.read_csv(io.StringIO(done.stdout), dtype={"id": str}), done.stderr


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    path = tmp_path_factory.mktemp("predict") / "houses.tightfit"
    options = "--target", "price", "--alpha", 0.01, "--na", -999, "--json", "-o", path
    done = run("fit", "-", *options, table=HOUSES)
    assert done.exit_code == 0, done.output
    return path, json.loads(done.stdout)


def by_hand(answer, frame):
    coef = answer["coefficients"]
    days = (frame.sold - pd.Timestamp(0)).dt.days
    levels = frame.zip.map(lambda code: coef[f"zip={code}"])
    return answer["intercept"] + coef["area"] * frame.area + coef["sold"] * days + levels


def test_predictions_follow_the_printed_coefficients(fitted):
    path, answer = fitted
    new = HOUSES[HOUSES.zip != "0150"].iloc[::-1, ::-1].drop(columns="price")
    result, _ = predicted(path, new.rename(columns=str.upper), "--keep", "id")
    assert result.id.tolist() == new.id.tolist()
    np.testing.assert_allclose(result.prediction, by_hand(answer, new))
    model = tightfit.load(path)
    np.testing.assert_allclose(model.predict(new), result.prediction)
    assert model.certificate_.objective == answer["certificate"]["objective"]


def test_every_row_is_kept_and_what_was_filled_is_said(fitted):
    path, answer = fitted
    table = "area,zip,sold\n-999,1200,2024-05-01\n,,\n80,9999,2024-05-01\n"
    result, notes = predicted(path, table)
    usual = pd.DataFrame({"area": [HOUSES.area.median()], "zip": "1200"})
    expected = by_hand(answer, usual.assign(sold=pd.Timestamp("2024-05-01")))[0]
    assert (len(result), result.prediction[0]) == (3, pytest.approx(expected))
    assert "'zip' has '(missing)', '9999', which the fit never saw" in notes
    assert "Filled 3 missing numbers" in notes


def test_json_and_a_file_hold_the_same_predictions(fitted, tmp_path):
    done = run("predict", fitted[0], "-", "--json", "-o", tmp_path / "out.csv", table=HOUSES)
    answer = json.loads(done.stdout)
    np.testing.assert_allclose(answer["prediction"], pd.read_csv(tmp_path / "out.csv").prediction)
    assert answer["certificate"]["status"] == "optimal"


def test_copied_text_is_no_formula(fitted):
    assert predicted(fitted[0], HOUSES[:1].assign(id="=1+1"), "--keep", "id")[0].id[0] == "'=1+1"


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (HOUSES.drop(columns="area"), [], "needs the column 'area'"),
        (HOUSES.assign(area=[*range(59), "big"]), [], "data row 60 has 'big'"),
        (HOUSES, ["--keep", "name"], "--keep names the column 'name'"),
    ],
)
def test_bad_rows_exit_with_2_and_their_cause(fitted, table, options, message):
    done = run("predict", fitted[0], "-", *options, table=table)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize("name", sorted(models()))
def test_every_model_of_the_command_predicts_its_own_rows(name, tmp_path):
    path, table = tmp_path / "model", HOUSES.drop(columns="sold")
    options = ["--target", "price", "--model", name, "-o", path]
    if is_classes := name in ("logistic", "svm", "linear-svm", "separator", "lda"):
        table["price"] = np.where(table.area > 90, "high", "low")
        if name != "separator":
            table.loc[:2, "price"] = table.price[:3].map({"high": "low", "low": "high"})
    done = run("fit", "-", *options, table=table)
    assert done.exit_code == 0, done.output
    result, _ = predicted(path, table)
    if is_classes:
        assert (result.prediction == table.price).mean() > 0.8
    else:
        assert np.corrcoef(result.prediction, table.price)[0, 1] > 0.8


def test_an_estimator_from_python_finds_its_columns_by_name_or_position(tmp_path):
    for X in NUMBERS, NUMBERS.to_numpy():
        tightfit.save(model := tightfit.Lasso(0.1).fit(X, HOUSES.price), path := tmp_path / "m")
        new = HOUSES.join(NUMBERS.noise).iloc[:, ::-1] if X is NUMBERS else NUMBERS
        np.testing.assert_allclose(predicted(path, new)[0].prediction, model.predict(X))
    expected = model.predict(np.array([[0, 5.0], [2, 0]]))
    np.testing.assert_allclose(predicted(path, "0 2:5\n0 1:2\n")[0].prediction, expected)
    assert "2 columns without names" in run("predict", path, "-", table=HOUSES).stderr
    assert "missing in data row 2" in run("predict", path, "-", table="a,b\n1,2\n3,\n").stderr


def test_a_model_that_predicts_nothing_says_so(tmp_path):
    tightfit.save(tightfit.GraphicalLasso(0.1).fit(NUMBERS), tmp_path / "m")
    assert "makes no predictions" in run("predict", tmp_path / "m", "-", table=NUMBERS).stderr


def test_a_poisson_model_keeps_its_offset(tmp_path):
    table = NUMBERS.assign(exposure=RNG.uniform(0, 2, 60), claims=RNG.poisson(3, 60))
    options = "--model", "glm", "--family", "poisson", "--alpha", 0, "--offset", "exposure"
    run("fit", "-", "--target", "claims", *options, "-o", tmp_path / "m", table=table)
    # At the likelihood's maximum, the fitted counts total the observed ones.
    assert predicted(tmp_path / "m", table)[0].prediction.sum() == pytest.approx(table.claims.sum())


@pytest.mark.parametrize("labels", [["no", "yes"], ["a", "b", "c"]])
def test_classes_come_with_their_probabilities(labels, tmp_path):
    table = NUMBERS.assign(kind=RNG.choice(labels, 60))
    run("fit", "-", "--target", "kind", "--alpha", 0.01, "-o", tmp_path / "m", table=table)
    result = predicted(tmp_path / "m", table)[0]
    chances = result[[f"probability={label}" for label in labels]].to_numpy()
    assert result.prediction.tolist() == [labels[j] for j in chances.argmax(axis=1)]
    shares = table.kind.value_counts(normalize=True)[labels]
    np.testing.assert_allclose(chances.mean(axis=0), shares, atol=1e-3)


def test_ratings_are_predicted_from_the_first_two_columns(tmp_path):
    pairs = pd.DataFrame({"user": np.arange(60) % 10, "item": np.arange(60) // 10})
    model = tightfit.MatrixCompletion(alpha=0.1).fit(pairs, NUMBERS.noise)
    tightfit.save(model, tmp_path / "m")
    new = pd.DataFrame({"user": [3, 99], "item": [2, 2]})
    result, notes = predicted(tmp_path / "m", new)
    np.testing.assert_allclose(result.prediction, model.predict(new))
    assert "never saw the user or the item of 1 row, first in data row 2" in notes


@pytest.mark.parametrize(
    ("fitted_as", "header"), [(["who", "what"], "What,day,Who"), (None, "movieId,day,userId")]
)
def test_a_user_and_an_item_are_found_by_name(tmp_path, fitted_as, header):
    pairs = pd.DataFrame(np.argwhere(np.ones((10, 6))), columns=fitted_as)
    model = tightfit.MatrixCompletion(alpha=0.1).fit(pairs, NUMBERS.noise)
    tightfit.save(model, tmp_path / "m")
    result = predicted(tmp_path / "m", f"{header}\n2,1,3\n0,1,5\n")[0]
    np.testing.assert_allclose(result.prediction, model.predict([(3, 2), (5, 0)]))


def test_a_classifier_of_text_keeps_its_words(tmp_path):
    texts = [f"{'good' if i % 2 else 'poor'} item number{i % 7}" for i in range(60)]
    table = pd.DataFrame({"Review": texts, "liked": ["no", "yes"] * 30})
    options = "--model", "linear-svm", "--text", "Review", "-C", 1, "-o", tmp_path / "m"
    run("fit", "-", "--target", "liked", *options, table=table)
    result = predicted(tmp_path / "m", "review\nquite good\nrather poor\n")[0]
    assert result.prediction.tolist() == ["yes", "no"]


@pytest.mark.parametrize(("fitted_as", "asked_as"), [("", ".0"), (".0", "")])
def test_a_whole_id_is_known_with_or_without_a_decimal_point(tmp_path, fitted_as, asked_as):
    users = [f"{user}{fitted_as}" for user in (1, 1, 2, 2)]
    pairs = list(zip(users, "abab", strict=True))
    model = tightfit.MatrixCompletion(0.1).fit(pairs, [5.0, 4.0, 2.0, 1.0])
    tightfit.save(model, tmp_path / "m")
    done = run(
        "predict",
        str(tmp_path / "m"),
        "-",
        table=pd.DataFrame({"user": [f"1{asked_as}"], "item": ["a"]}),
    )
    assert float(done.stdout.split()[-1]) == pytest.approx(model.predict(pairs[:1])[0])


def test_a_shift_is_known_however_its_time_is_spelled(tmp_path):
    table = pd.DataFrame({"shift": ["06:00", "14:00", "22:00"] * 8, "y": [10.5, 40, 70] * 8})
    run("fit", "-", "--target", "y", "--model", "ols", "-o", str(tmp_path / "m"), table=table)
    new = pd.DataFrame({"shift": ["6:00", "2:00 PM", "22:00:00"]})
    assert predicted(tmp_path / "m", new)[0]["prediction"].tolist() == pytest.approx([10.5, 40, 70])


def test_a_pattern_is_said_to_need_a_scheduler(tmp_path):
    assert "--scheduler" in run("fit", str(tmp_path / "*.csv"), "--target", "y").stderr
