import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import metrics, svm
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svm.machine_oracles import classes
from tightfit.cli.main import main
from tightfit.features.text import TextTable


def run(*arguments):
    return CliRunner().invoke(main, ["fit", *map(str, arguments)])


def result(*arguments):
    done = run(*arguments, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


@pytest.fixture
def news(tmp_path):
    """A story is good if it tells of a rise or its price went up."""
    rng = np.random.default_rng(0)
    rose, change = rng.random(120) < 0.3, rng.choice([-1, -1, 1], 120) + rng.normal(0, 0.1, 120)
    filler = [" ".join(rng.choice(["the", "firm", "said", "today"], 3)) for _ in rose]
    stories = [
        f"{words}, profit\n{'rose' if up else 'fell'}"
        for words, up in zip(filler, rose, strict=True)
    ]
    frame = pd.DataFrame({"story": stories, "change": 1000 * change})
    frame["verdict"] = np.where(rose | (change > 0), "good", "bad")
    frame.to_csv(tmp_path / "news.csv", index=False)
    (tmp_path / "terms.txt").write_text("# Results\nprofit rose\n\nProfit  Rose\nprofit fell\n")
    return [tmp_path / "news.csv", "--target", "verdict", "--folds", 4]


@pytest.mark.parametrize("model", ["svm", "linear-svm"])
@pytest.mark.parametrize("dictionary", [False, True])
def test_text_and_numbers_together_beat_either(news, model, dictionary):
    asked = [*news, "--model", model]
    text = ["--text", "story", *["--dictionary", news[0].with_name("terms.txt")] * dictionary]
    both = result(*asked, *text)
    assert both["certificate"]["status"] == "optimal"
    assert min(both["precision"], both["recall"]) > 0.97
    assert result(*asked, *text, "--drop", "change", "-C", 1)["accuracy"] < 0.9
    if dictionary and model == "linear-svm":
        assert list(both["coefficients"]) == ["change", "story: profit rose", "story: profit fell"]


@pytest.mark.parametrize(
    ("arguments", "peer"),
    [
        (["svm", "--kernel-gamma", 0.5], svm.SVC(gamma=0.5, tol=1e-8)),
        (["linear-svm", "--loss", "hinge"], svm.SVC(kernel="linear", tol=1e-8)),
    ],
)
def test_held_out_rows_take_no_part_in_scaling(tmp_path, arguments, peer):
    X, y = classes(25, 2)
    X = X * [1, 500] + [0, 3000]
    X[0, 0] = 60
    pd.DataFrame(X, columns=["a", "b"]).assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    found = result(
        tmp_path / "t.csv", "--target", "y", "--folds", 25, "-C", 1, "--model", *arguments
    )
    pipeline = make_pipeline(StandardScaler(), peer)
    said = cross_val_predict(pipeline, X, y, cv=LeaveOneOut())
    assert found["confusion_matrix"] == metrics.confusion_matrix(y, said).tolist()
    assert found["precision"] == pytest.approx(metrics.precision_score(y, said))
    if "coefficients" in found:
        values = X @ list(found["coefficients"].values()) + found["intercept"]
        np.testing.assert_allclose(values, pipeline.fit(X, y).decision_function(X), atol=1e-3)


def test_a_folds_words_are_weighted_by_its_training_rows_alone():
    frame = pd.DataFrame({"t": ["oil oil up", "oil down", "gas up", "unseen oil gas", None]})
    weighting, X = TextTable(None, frame, ["t"], None, None).learn(np.arange(3))
    expected = TfidfVectorizer(sublinear_tf=True).fit(frame.t[:3]).transform(frame.t.fillna(""))
    np.testing.assert_allclose((X @ X.T).toarray(), (expected @ expected.T).toarray())
    np.testing.assert_allclose(weighting.transform(None, frame).toarray(), X.toarray())


@pytest.mark.parametrize("model", ["svm", "linear-svm"])
def test_each_of_many_classes_is_reported(model):
    done = run("example:iris", "--model", model, "--folds", 3, "--balanced")
    assert done.exit_code == 0
    for word in "precision", "recall", "Certificate: optimal":
        assert word in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--dictionary", "x"], "needs --text"),
        (["--text", "story", "--dictionary", "absent.txt"], "absent.txt"),
        (["--text", "stroy"], "Did you mean 'story'"),
        (["--text", "change"], "holds no text"),
        (["--text", "verdict"], "is the target"),
        (["--degree", 2], "--kernel poly"),
        (["--loss", "hinge"], "needs --model linear-svm"),
        (["-C", "nan"], "-C must be a finite number"),
        (["--kernel-gamma", "nan"], "--kernel-gamma must be a finite number"),
    ],
)
def test_a_bad_request_is_named(news, arguments, message):
    done = run(*news, "--model", "svm", *arguments)
    assert done.exit_code == 2
    assert message in done.stderr
