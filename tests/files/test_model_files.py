import dataclasses
import datetime
import hashlib
import io
import json
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse
from sklearn import linear_model
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.model_selection import KFold

import tightfit
from tightfit import Certificate, InputError, Lasso, LassoCV, load, save
from tightfit.files.models import classes

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.standard_normal((40, 3)), columns=["a", "b", "c"])
Y = (X.a - X.b + RNG.standard_normal(40)).to_numpy()
LABELS = np.where(Y > 0, "yes", "no")
PAIRS = pd.DataFrame({"user": [f"u{i % 8}" for i in range(40)], "item": np.arange(40) // 8})
METHODS = ["predict", "predict_proba", "decision_function", "transform", "mahalanobis"]
METHODS_WITHOUT_ROWS = ["summary", "edges", "complete"]
OPTIONS = {
    "LogisticRegression": {"C": np.inf},
    "TermCounter": {"terms": ["rate", "rate cut"]},
    "Separator": {"goal": "tradeoff"},
}


def public_estimators():
    public = [getattr(tightfit, name) for name in tightfit.__all__]
    return [each for each in public if isinstance(each, type) and issubclass(each, BaseEstimator)]


def example_for(model):
    """Return rows and a target that the estimator takes."""
    y = LABELS if is_classifier(model) or getattr(model, "family", "") == "binomial" else Y
    if hasattr(model, "knows"):
        return PAIRS, y
    if type(model).__name__ == "TermCounter":
        return ["a rate cut", "no rate"], None
    if type(model).__name__ == "HueSpectrum":
        return [RNG.integers(0, 256, (4, 4, 3), np.uint8) for _ in range(2)], None
    return X, y


def assert_same(a, b, where="model"):
    if isinstance(a, Certificate):
        assert (a, b.dual) == (b, None), where
    elif isinstance(a, BaseEstimator) or dataclasses.is_dataclass(a):
        assert type(a) is type(b), where
        assert_same(vars(a), vars(b), where)
    elif isinstance(a, dict):
        assert set(a) == set(b), where
        for key in a:
            assert_same(a[key], b[key], f"{where}.{key}")
    elif isinstance(a, list | tuple):
        assert (type(a), len(a)) == (type(b), len(b)), where
        for pair in zip(a, b, strict=True):
            assert_same(*pair, where)
    elif isinstance(a, pd.DataFrame):
        pd.testing.assert_frame_equal(a, b, obj=where)
    elif sparse.issparse(a):
        assert (type(a), (a != b).nnz) == (type(b), 0), where
    else:
        assert isinstance(a, type(b) | pd.Index), where
        np.testing.assert_array_equal(a, b, where, strict=not isinstance(a, str))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.tightfit"


@pytest.fixture(scope="module")
def lasso():
    return Lasso(0.1).fit(X, Y)


@pytest.fixture(scope="module")
def content(lasso, path):
    save(lasso, path)
    return path.read_bytes()


MODELS = [kind(**OPTIONS.get(kind.__name__, {})) for kind in public_estimators()]
MODELS += [
    tightfit.SVC(kernel="poly", probability=True, class_weight={"no": 2}, random_state=0),
    tightfit.MultipleKernelSVC([("linear", slice(0, 2)), ("rbf", ["c"])]),
    tightfit.GLMCV(family="binomial", cv=3),
    tightfit.BestSubset("cv"),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_every_estimator_comes_back_as_it_was(model, path):
    rows, y = example_for(model)
    with warnings.catch_warnings(action="ignore"):
        model.fit(rows, y)
    save(model, path)
    loaded = load(path)
    assert type(loaded) is type(model)
    assert_same(clone(model).get_params(), clone(loaded).get_params())
    fitted = {key: value for key, value in vars(model).items() if key.endswith("_")}
    assert_same(fitted, {key: getattr(loaded, key) for key in fitted})
    for names, arguments in (METHODS, [rows]), (METHODS_WITHOUT_ROWS, []):
        for name in filter(lambda name: hasattr(model, name), names):
            assert_same(getattr(model, name)(*arguments), getattr(loaded, name)(*arguments), name)


def test_a_path_of_fits_is_saved_without_what_it_has_cached(path):
    fits = tightfit.fit_path(X, Y, alphas=5)
    coefs = fits.coefs
    save(fits, path)
    loaded = load(path)
    assert "coefs" not in vars(loaded)
    assert_same(coefs, loaded.coefs)


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, -np.inf, np.nan, "\ud800é", np.float32(0.1), np.int64(3)],
        {1: (2, [3]), ("a", 4): {"type": "array"}, "set": {5}},
        [slice(1, None), range(3), datetime.date(2024, 1, 31), pd.Timestamp("2024-01-31 12:00")],
        [np.array([["a", None], [1, 2.5]], object), np.eye(3, 2, order="F"), np.empty((0, 2))],
        [sparse.csc_matrix(np.eye(2)), sparse.csr_array(np.eye(2, dtype=bool))],
        pd.DataFrame({"x": [1.5, 2], "word": ["a", None], 3: [1, 2]}, index=["p", "q"]),
        [pd.Index([(1, 2), "a"], tupleize_cols=False), pd.Series([1, 2], ["a", "b"], name="s")],
    ],
    ids=["scalars", "containers", "others", "arrays", "sparse", "frame", "labels"],
)
def test_plain_values_come_back(value, path):
    model = Lasso(0.1).fit(X, Y)
    model.extra_ = value
    save(model, path)
    assert_same(value, load(path).extra_)


def test_scipys_constraints_come_back(path):
    model = Lasso(0.1).fit(X, Y)
    model.extra_ = optimize.Bounds(0, [1, np.inf]), optimize.LinearConstraint([[1, 2]], ub=3)
    save(model, path)
    assert_same([vars(each) for each in model.extra_], [vars(each) for each in load(path).extra_])


def test_a_splitter_is_left_out(path):
    save(model := LassoCV(cv=KFold(3)).fit(X, Y), path)
    assert (load(path).cv, load(path).alpha_) == (LassoCV().cv, model.alpha_)


def test_what_cannot_be_saved_is_named(lasso, path):
    def my_kernel(a, b): ...

    class Lasso(tightfit.Lasso): ...

    for model, message in [
        (clone(lasso), "not fitted"),
        (linear_model.Lasso().fit(X, Y), "Cannot save a sklearn"),
        (Lasso().fit(X, Y), "tightfit's own estimators"),
        (clone(lasso).fit(X, Y).set_params(bounds=my_kernel), "bounds, the function my_kernel"),
        (clone(lasso).fit(X, Y).set_params(bounds=object()), "Lasso.bounds, which holds"),
    ]:
        with pytest.raises(InputError, match=message):
            save(model, path)


def test_an_interrupted_write_leaves_the_old_file_whole(lasso, content, tmp_path, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    (old := tmp_path / "old").write_bytes(content)
    monkeypatch.setattr(np, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save(lasso, old)
    assert (list(tmp_path.iterdir()), old.read_bytes()) == ([old], content)


def rewritten(content, path, change, sealed=True):
    """Write the file again with some members changed, and with a fitting checksum if sealed."""
    with zipfile.ZipFile(io.BytesIO(content)) as old:
        members = {name: old.read(name) for name in old.namelist()}
    manifest = json.loads(members.pop("format.json"))
    change(members, manifest)
    if sealed:
        manifest["sha256"] = hashlib.sha256(b"".join(members.values())).hexdigest()
    with zipfile.ZipFile(path, "w") as new:
        for name, member in (members | {"format.json": json.dumps(manifest)}).items():
            new.writestr(name, member)
    return path


def replacing(old, new):
    def change(members, manifest):
        assert old in members["model.json"]
        members["model.json"] = members["model.json"].replace(old, new)

    return change


def pickled(members, manifest):
    np.save(held := io.BytesIO(), np.array([print], object), allow_pickle=True)
    members["arrays/0.npy"] = held.getvalue()


@pytest.mark.parametrize(
    ("change", "sealed", "message"),
    [
        (lambda _, manifest: manifest.update(format=2), True, "format 2, which is newer"),
        (lambda members, _: members.pop("arrays/0.npy"), True, "damaged: it lacks arrays/0"),
        (replacing(b"0.1", b"0.2"), False, "damaged: it has changed"),
        (replacing(b'"Lasso"', b'"collections.Counter"'), True, "holds a collections.Counter"),
        (replacing(b'"Lasso"', b'"read_table"'), True, "holds a read_table"),
        (replacing(b'"alpha"', b'"predict"'), True, "predict is no attribute"),
        (pickled, True, "damaged: Object arrays"),
    ],
)
def test_a_file_that_is_not_format_1_is_refused(content, path, change, sealed, message):
    with pytest.raises(InputError, match=message):
        load(rewritten(content, path, change, sealed))


def test_a_parameter_that_the_file_lacks_keeps_its_default(content, path):
    assert load(rewritten(content, path, replacing(b'"alpha": 0.1, ', b""))).alpha == 1


def test_other_files_are_told_from_models(tmp_path):
    (tmp_path / "table").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="is not a model file"):
        load(tmp_path / "table")
    with pytest.raises(InputError, match="No such file"):
        load(tmp_path / "absent")


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.floats(0, 1), st.sampled_from([0, 1, 1, 4, 10**6]), st.binary(max_size=4))
def test_damaged_bytes_give_the_same_model_or_a_message(lasso, content, path, where, cut, insert):
    place = int(where * len(content))
    path.write_bytes(content[:place] + insert + content[place + cut :])
    try:
        loaded = load(path)
    except InputError:
        return
    assert_same(lasso, loaded)


JSON = st.recursive(
    st.none() | st.integers(-2, 3) | st.sampled_from(["object", "array", "dict", "Lasso", "x"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["type", "class", "number", "attributes", "items"]), inner
        )
    ),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(st.integers(0, 30), max_size=5), JSON)
def test_any_json_gives_one_of_our_classes_or_a_message(content, path, route, value):
    def change(members, manifest):
        node, key = (root := [json.loads(members["model.json"])]), 0
        for step in route:
            if isinstance(node[key], dict):
                node, key = node[key], list(node[key])[step % len(node[key])]
        node[key] = value
        members["model.json"] = json.dumps(root[0]).encode()

    try:
        loaded = load(rewritten(content, path, change))
    except InputError:
        return
    assert classes.name_of(type(loaded))
