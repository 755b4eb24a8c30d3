"""The sweep of logistic regression and the other GLMs. One NumPy function scores every answer."""

import functools
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import datasets, linear_model
from sklearn.model_selection import KFold

import tightfit
from benchmarks import problems
from benchmarks.contest import Contest
from benchmarks.harness import DATA
from benchmarks.likelihood.races import GLUM, INTELEX, golub, simulate
from benchmarks.paths import foreign
from benchmarks.paths.race import LOSSES
from benchmarks.paths.tuning import ADELIE_THREADS, GLMNET

TOLERANCES = 10.0 ** -np.arange(2, 11)
NO_LIMIT = 100_000


def simulated(family, rows, columns, layout=np.asarray):
    def load(seed):
        X, y = simulate(family, rows, columns, seed)
        return layout(X), y

    return load


def single(X):
    return X.astype(np.float32)


def thinned(X):
    return sparse.csr_array(X * (np.random.default_rng(0).random(X.shape) < 0.02))


def libsvm(name, dense=False):
    def load(_):
        X, y = datasets.load_svmlight_file(DATA / f"classification/{name}.svm.gz")
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        return X.toarray() if dense else X, np.unique(y, return_inverse=True)[1]

    return load


def bundled(name):
    return lambda _: getattr(datasets, f"load_{name}")(return_X_y=True)


def spam(_):
    X, y = problems.table("spam", "spam", "classification")
    return X[:, 1:], y


def bikes(_):
    """Return the weather, the hour and the season as indicators, and the rentals."""
    frame = pd.read_csv(DATA / "awkward/SeoulBikeData.csv", encoding="latin-1")
    columns = frame.drop(columns=["Date", "Functioning Day", "Rented Bike Count"])
    X = pd.get_dummies(columns.astype({"Hour": str}), drop_first=True, dtype=float)
    return X, frame["Rented Bike Count"].to_numpy(float)


_reuters = functools.cache(problems.reuters)


def reuters(_):
    return _reuters()


def scorer(X, y, family, alphas, l1_ratio):
    """Return the objective of a model, a path, or an array of steps x outputs x terms."""
    X = X if sparse.issparse(X) else np.asarray(X, np.float64)

    def objective(answer):
        if isinstance(answer, np.ndarray):
            levels, coefs = answer[:, :, 0], answer[:, :, 1:]
        elif isinstance(answer := getattr(answer, "path_", answer), tightfit.Path):
            levels, coefs = answer.intercepts, answer.coefs
        elif hasattr(answer, "params"):
            levels, coefs = answer.params[None, 0], answer.params[None, 1:]
        else:
            levels, coefs = [answer.intercept_], [answer.coef_]
        if len(coefs) < len(alphas):  # It gave up before the end of the path.
            return np.inf
        out = []
        for alpha, level, coef in zip(alphas, levels, coefs, strict=True):
            w = np.atleast_2d(coef).astype(np.float64)
            paid = l1_ratio * np.abs(w).sum() + (1 - l1_ratio) * np.square(w).sum() / 2
            out.append(LOSSES[family](y, X @ w.T + level) + alpha * paid)
        return np.array(out)

    return objective


def ladder(model, X, y, **options):
    for tol in TOLERANCES:
        yield partial(model(tol=tol, max_iter=NO_LIMIT, **options).fit, X, y)


def family_of(y):
    return "binomial" if y.max() == 1 else "multinomial"


def logistic(load, solvers, others=(), C=1.0, l1_ratio=0.0):
    def build(seed):
        (X, y), terms = load(seed), {"C": C, "l1_ratio": l1_ratio}
        family, alphas, peers = family_of(y), [1 / (C * len(y))], {}
        for solver in solvers.split():
            # liblinear penalises its intercept, which a large scaling all but undoes.
            more = {"intercept_scaling": 100.0} if solver == "liblinear" else {}
            model = partial(linear_model.LogisticRegression, solver=solver, **terms, **more)
            peers[f"scikit-learn's {solver}"] = ladder(model, X, y)
        for peer in others:
            plain = X if sparse.issparse(X) else np.asarray(X, np.float64)
            peers[peer.name] = foreign.calls(peer, plain, y, alphas, family)
        ours = partial(tightfit.LogisticRegression(**terms).fit, X, y)
        return Contest(ours, peers, scorer(X, y, family, alphas, l1_ratio))

    return build


def logistic_cv(load, solvers, Cs):
    def build(seed):
        (X, y), terms = load(seed), {"Cs": Cs, "scoring": "neg_log_loss", "l1_ratios": [0.0]}
        model = partial(linear_model.LogisticRegressionCV, n_jobs=-1, **terms)
        peers = {f"scikit-learn's {s}": ladder(model, X, y, solver=s) for s in solvers.split()}

        def objective(fitted):
            alphas = 1 / (np.ravel(fitted.C_)[:1] * len(y))
            answer = np.column_stack([fitted.intercept_, fitted.coef_])[None]
            return scorer(X, y, family_of(y), alphas, 0.0)(answer)

        return Contest(partial(tightfit.LogisticRegressionCV(**terms).fit, X, y), peers, objective)

    return build


def ridge_glm(load, family, alpha, others=()):
    def build(seed):
        X, y = load(seed)
        model = getattr(linear_model, f"{family.capitalize()}Regressor")
        peers = {
            f"scikit-learn's {solver}": ladder(model, X, y, alpha=alpha, solver=solver)
            for solver in ("newton-cholesky", "lbfgs")
        }
        peers |= {p.name: foreign.calls(p, np.asarray(X), y, [alpha], family) for p in others}
        ours = partial(tightfit.GLM(family, alpha, 0.0, standardize=False).fit, X, y)
        return Contest(ours, peers, scorer(X, y, family, [alpha], 0.0))

    return build


def summary(load):
    def build(seed):
        import statsmodels.api as sm

        X, y = load(seed)

        def theirs(model, *family):
            fitted = model(y, sm.add_constant(X), *family).fit(disp=False)
            fitted.conf_int()
            return fitted

        def ours():
            model = tightfit.GLM("binomial").fit(X, y)
            model.summary()
            return model

        peers = {
            "statsmodels' Logit": [partial(theirs, sm.Logit)],
            "statsmodels' GLM": [partial(theirs, sm.GLM, sm.families.Binomial())],
        }
        return Contest(ours, peers, scorer(X, y, "binomial", [0.0], 0.0))

    return build


def path(load, family, depth, others, steps=100, folds=0):
    """Race an l1 path on standardised columns, cross-validated if there are ``folds``."""

    def build(seed):
        X, y = load(seed)
        X = problems.standardized(X if sparse.issparse(X) else np.asarray(X))[0]
        top = tightfit.fit_path(X, y, family, alphas=1, standardize=False)
        alphas, outputs = top.alphas[0] * np.geomspace(1, depth, steps), top.intercepts.size
        terms = {"alphas": alphas, "standardize": False}
        ours = partial(tightfit.fit_path, X, y, family, **terms)
        if folds:
            ours = partial(tightfit.GLMCV(family, cv=KFold(folds), **terms).fit, X, y)
        peers = {p.name: foreign.calls(p, X, y, alphas, family, folds, outputs) for p in others}
        return Contest(ours, peers, scorer(X, y, family, alphas, 1.0))

    return build


def prediction(load, method, family=None):
    def build(seed):
        X, y = load(seed)
        ours, theirs = tightfit.LogisticRegression(), linear_model.LogisticRegression()
        if family:
            ours, theirs = tightfit.GLM(family, 1.0, 0.0), linear_model.PoissonRegressor()
        calls = [partial(getattr(m.fit(X[:2000], y[:2000]), method), X) for m in (ours, theirs)]
        return Contest(calls[0], {"scikit-learn": calls[1:]})

    return build


ALL = "lbfgs newton-cholesky newton-cg"
PATHS = [GLMNET, ADELIE_THREADS]
CASES = {
    "logistic, 100 x 10": logistic(simulated("binomial", 100, 10), ALL),
    "logistic, raw breast cancer": logistic(bundled("breast_cancer"), "newton-cholesky newton-cg"),
    "logistic, 20,000 x 200": logistic(simulated("binomial", 20_000, 200), ALL, [INTELEX]),
    "logistic, 200,000 x 30 frame": logistic(simulated("binomial", 200_000, 30, pd.DataFrame), ALL),
    "logistic, 1,000,000 x 20 float32, C=0.001": logistic(
        simulated("binomial", 1_000_000, 20, single), "lbfgs newton-cholesky", C=1e-3
    ),
    "logistic, 1,000 x 5,000 by columns, C=0.01": logistic(
        simulated("binomial", 1000, 5000, np.asfortranarray), "lbfgs newton-cg", C=0.01
    ),
    "logistic, a9a, C=100": logistic(libsvm("a9a"), "newton-cholesky lbfgs", C=100.0),
    "logistic, Reuters": logistic(reuters, "newton-cg lbfgs"),
    "logistic, raw digits": logistic(bundled("digits"), "newton-cg newton-cholesky"),
    "logistic, letter": logistic(libsvm("letter", dense=True), "newton-cholesky"),
    "logistic, 4 classes, 10,000 x 200": logistic(
        simulated("multinomial", 10_000, 200), "lbfgs newton-cg"
    ),
    "l1 logistic, raw spam": logistic(spam, "liblinear", [GLMNET], l1_ratio=1.0),
    "l1 logistic, Reuters, C=10": logistic(reuters, "liblinear", C=10.0, l1_ratio=1.0),
    "l1 logistic, 5,000 x 1,000, C=0.02": logistic(
        simulated("binomial", 5000, 1000), "liblinear", [GLMNET], C=0.02, l1_ratio=1.0
    ),
    "logistic CV, 5,000 x 100": logistic_cv(
        simulated("binomial", 5000, 100), "lbfgs", np.geomspace(1e-4, 1e2, 10)
    ),
    "logistic CV, dna": logistic_cv(libsvm("dna"), "lbfgs", np.geomspace(1e-3, 1e1, 6)),
    "logistic with summary, 2,000 x 15": summary(simulated("binomial", 2000, 15)),
    "Poisson, Seoul bikes frame": ridge_glm(bikes, "poisson", 0.0),
    "ridge Poisson, 20,000 x 1,000 sparse": ridge_glm(
        simulated("poisson", 20_000, 1000, thinned), "poisson", 1e-3
    ),
    "gamma, 100,000 x 40 by columns": ridge_glm(
        simulated("gamma", 100_000, 40, np.asfortranarray), "gamma", 0.0
    ),
    "logistic path, 200 x 20": path(simulated("binomial", 200, 20), "binomial", 1e-3, [GLMNET]),
    "logistic path, golub": path(lambda _: golub(), "binomial", 1e-2, [GLMNET]),
    "logistic path, 30,000 x 60": path(simulated("binomial", 30_000, 60), "binomial", 1e-3, PATHS),
    "logistic path, a9a": path(libsvm("a9a"), "binomial", 1e-2, [GLMNET], steps=50),
    "Poisson path, 500 x 3,000": path(simulated("poisson", 500, 3000), "poisson", 5e-2, PATHS),
    "3-class path, dna": path(libsvm("dna"), "multinomial", 1e-2, [GLMNET], steps=50),
    "gamma path, 2,000 x 100": path(simulated("gamma", 2000, 100), "gamma", 1e-2, [GLUM], steps=30),
    "logistic path CV, 1,000 x 300": path(
        simulated("binomial", 1000, 300), "binomial", 2e-2, [GLMNET], folds=5
    ),
    "probabilities, 200,000 x 50": prediction(simulated("binomial", 200_000, 50), "predict_proba"),
    "classes of digits": prediction(bundled("digits"), "predict"),
    "Poisson means, 5,000 x 20 frame": prediction(
        simulated("poisson", 5000, 20, pd.DataFrame), "predict", "poisson"
    ),
}
