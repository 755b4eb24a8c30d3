"""The sweep of the support vector machines, the separators and the term counter."""

import copy
import functools
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import datasets, svm
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics.pairwise import laplacian_kernel, pairwise_kernels
from sklearn.preprocessing import scale

import tightfit
from benchmarks.contest import Contest, Timed
from benchmarks.harness import DATA
from benchmarks.separation import contests as separators
from benchmarks.svm import inputs
from benchmarks.svm.races import ACCURACY, peer
from tightfit.svm.audit import objective

TOLERANCES = [1e-1, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6, 1e-7]
reuters = functools.cache(inputs.reuters)


def fitted(model, X, y):
    return model.fit(X, y)


def local(kind, X, y, tolerances=TOLERANCES, **options):
    """Yield scikit-learn's fits from the loosest to the tightest."""
    return (partial(fitted, kind(tol=tol, **options), X, y) for tol in tolerances)


def foreign(name, X, y, options, new=None, tolerances=TOLERANCES[1:]):
    """Yield the fits of a peer in its own environment, or else its prediction of ``new``."""

    def call(request):
        answer = ask(request)
        return Timed(answer.pop("seconds"), answer)

    with peer(name, X, y, options, new) as ask:
        if new is not None:
            ask(1e-2)
        yield from (partial(call, each) for each in (tolerances if new is None else ["predict"]))


def intelex(X, y, options, new=None):
    """It is faster on dense rows."""
    X, new = (each.toarray() if sparse.issparse(each) else each for each in (X, new))
    yield from foreign("intelex", X, y, options, new)


def kernel(X, y, *names, **options):
    model = tightfit.SVC(**options)

    def value(answer):
        if isinstance(answer, dict):
            theirs = copy.copy(model)
            vars(theirs).update(answer)
            return objective(theirs, X, y)
        return objective(answer, X, y)

    peers = {
        "intelex": intelex(X, y, options),
        "LIBSVM": local(svm.SVC, X, y, TOLERANCES[1:], cache_size=2000, **options),
    }
    return Contest(partial(model.fit, X, y), {n: peers[n] for n in names}, value, ACCURACY)


def laplacian(X, y):
    """LIBSVM has no such kernel, and takes the matrix."""
    model = tightfit.SVC(kernel="laplacian", gamma=0.05)

    def theirs(tol):
        return svm.SVC(kernel="precomputed", tol=tol).fit(laplacian_kernel(X, gamma=0.05), y)

    def value(answer):
        return objective(answer, X if answer is model else laplacian_kernel(X, gamma=0.05), y)

    peers = {"LIBSVM": [partial(theirs, tol) for tol in TOLERANCES[1:]]}
    return Contest(partial(model.fit, X, y), peers, value, ACCURACY)


def prediction(name, X, y, new, *others):
    ours, theirs = (getattr(module, name)().fit(X, y) for module in (tightfit, svm))
    peers = {other: intelex(X, y, {}, new) for other in others}
    return Contest(
        partial(ours.predict, new), peers | {"scikit-learn": [partial(theirs.predict, new)]}
    )


def search(X, y):
    """The peer keeps its default tolerance, which is less accurate than tightfit's."""
    grid = {"C": [0.1, 1, 10, 100, 1000], "gamma": [0.001, 0.003, 0.01, 0.03, 0.1]}
    peers = {"GridSearchCV": foreign("GridSearchCV", X, y, grid, tolerances=[1e-3])}
    return Contest(partial(tightfit.SVCCV(*grid.values()).fit, X, y), peers)


def linear(X, y, *names, loss="squared_hinge", C=1.0):
    """The peers penalise the intercept, so they are scored against that objective's optimum."""
    model = tightfit.LinearSVC(loss=loss, C=C)

    @functools.cache
    def optimum():
        join = partial(sparse.hstack, format="csr") if sparse.issparse(X) else np.hstack
        exact = tightfit.LinearSVC(loss=loss, C=C, fit_intercept=False, tol=1e-6)
        return exact.fit(join([X, np.ones((len(y), 1))]), y).certificate_.objective

    def value(answer):
        if answer is model:
            return 1.0
        found = answer if isinstance(answer, dict) else vars(answer)
        W, b = np.atleast_2d(found["coef_"]), np.ravel(found["intercept_"])
        signs = np.where(y[:, None] == model.classes_[-len(W) :], 1, -1)
        losses = np.maximum(1 - signs * (np.asarray(X @ W.T) + b), 0) ** (1 + (loss != "hinge"))
        return (((W**2).sum() + b @ b) / 2 + C * losses.sum()) / optimum()

    options = {"loss": loss, "C": C, "max_iter": 10**6, "random_state": 0}
    peers = {
        "LIBLINEAR": local(svm.LinearSVC, X, y, [1.0, 0.3, *TOLERANCES], dual=True, **options),
        "LIBLINEAR, primal": local(svm.LinearSVC, X, y, dual=False, **options),
        "ReHLine": foreign("ReHLine", X, y, {"C": C}),
    }
    return Contest(partial(model.fit, X, y), {n: peers[n] for n in names}, value, ACCURACY)


def mixing(X, y):
    """The peer alternates LIBSVM with the closed-form weights of Xu and others (2010)."""
    groups = [(name, part) for name in ("linear", "rbf") for part in np.split(np.arange(20), 4)]
    model, signs = (
        tightfit.MultipleKernelSVC([({"kernel": n, "gamma": 0.2}, c) for n, c in groups]),
        2 * y - 1,
    )

    def alternate(rounds):
        parts = [
            pairwise_kernels(X[:, c], metric=n, filter_params=True, gamma=0.2) for n, c in groups
        ]
        parts = np.array([K / K.diagonal().mean() for K in parts])
        weights, coef = np.full(len(parts), 1 / len(parts)), np.zeros(len(y))
        for _ in range(rounds):
            machine = svm.SVC(kernel="precomputed", tol=1e-4).fit(
                np.tensordot(weights, parts, 1), y
            )
            coef[:], coef[machine.support_] = 0, machine.dual_coef_[0]
            products = parts @ coef
            values, sizes = weights @ products, weights * np.sqrt(products @ coef)
            weights = sizes / sizes.sum()
        return coef @ values / 2 + np.maximum(1 - signs * (values + machine.intercept_), 0).sum()

    peers = {"LIBSVM, alternating": [partial(alternate, round(8 * 1.4**k)) for k in range(14)]}
    return Contest(lambda: model.fit(X, y).certificate_.objective, peers, float, ACCURACY)


def terms(count, words, seed):
    stories = pd.read_csv(DATA / "text" / "reuters21578.csv.gz", keep_default_na=False).body
    texts = stories.sample(count, random_state=seed).tolist()
    common = CountVectorizer(ngram_range=(1, 1 + (words > 100)), max_features=words)
    chosen = common.fit(texts[:300]).get_feature_names_out().tolist()
    theirs = CountVectorizer(ngram_range=common.ngram_range, vocabulary=chosen)
    ours = partial(tightfit.TermCounter(chosen).fit_transform, texts)
    return Contest(ours, {"CountVectorizer": [partial(theirs.fit_transform, texts)]})


def curved(rows, columns, seed, store=np.asarray):
    X, y = inputs.simulate(rows, columns, seed, curved=True)
    return store(X), y


def flat(rows, columns, seed, store=np.asarray):
    X, y = inputs.simulate(rows, columns, seed, curved=False)
    return store(X), y


def stories(count, seed):
    X, y = reuters()
    chosen = np.random.default_rng(seed).permutation(len(y))[:count]
    return X[chosen], y[chosen]


def wine():
    X, y = datasets.load_wine(return_X_y=True)
    return scale(X), y


PRIMAL, DUAL = "LIBLINEAR, primal", "LIBLINEAR"
CASES = {
    "SVC, 100 x 10": lambda seed: kernel(*curved(100, 10, seed), "LIBSVM"),
    "SVC, iris frame, 3 classes": lambda seed: kernel(
        *datasets.load_iris(return_X_y=True, as_frame=True), "LIBSVM"
    ),
    "SVC, 2,000 x 20 float32, C 1,000": lambda seed: kernel(
        *curved(2000, 20, seed, np.float32), "LIBSVM", "intelex", C=1e3
    ),
    "SVC, 8,000 x 200 by columns, C 0.01": lambda seed: kernel(
        *curved(8000, 200, seed, np.asfortranarray), "intelex", C=0.01
    ),
    "SVC, a third of w8a, sparse": lambda seed: kernel(
        *(each[::3] for each in inputs.public("w8a")), "intelex"
    ),
    "SVC, 2,000 Reuters stories, sparse": lambda seed: kernel(*stories(2000, seed), "LIBSVM"),
    "SVC, cubic, digits, 10 classes": lambda seed: kernel(
        *datasets.load_digits(return_X_y=True), "LIBSVM", "intelex", kernel="poly"
    ),
    "SVC, linear, golub": lambda seed: kernel(*inputs.golub(), "LIBSVM", kernel="linear"),
    "SVC, linear, spam": lambda seed: kernel(*inputs.spam(), "intelex", "LIBSVM", kernel="linear"),
    "SVC, Laplacian, 3,000 x 20": lambda seed: laplacian(*curved(3000, 20, seed)),
    "SVC, probabilities, 2,000 x 20": lambda seed: kernel(
        *curved(2000, 20, seed), "LIBSVM", probability=True
    ),
    "SVC.predict, one row": lambda seed: prediction(
        "SVC", *curved(1000, 20, seed), curved(2, 20, seed)[0][:1]
    ),
    "SVC.predict, 50,000 x 20": lambda seed: prediction(
        "SVC", *curved(2000, 20, seed), curved(50_000, 20, seed)[0], "intelex"
    ),
    "SVC.predict, Reuters, sparse": lambda seed: prediction(
        "SVC", *stories(1000, seed), stories(1000, seed + 1)[0]
    ),
    "SVCCV, wine, 3 classes": lambda seed: search(*wine()),
    "SVCCV, 1,000 x 20": lambda seed: search(*curved(1000, 20, seed)),
    "MultipleKernelSVC, 8 kernels, 600 x 20": lambda seed: mixing(*curved(600, 20, seed)),
    "LinearSVC, 100 x 10": lambda seed: linear(*flat(100, 10, seed), PRIMAL, DUAL),
    "LinearSVC, hinge, 100 x 10": lambda seed: linear(*flat(100, 10, seed), DUAL, loss="hinge"),
    "LinearSVC, 2,000,000 x 20 float32": lambda seed: linear(
        *flat(2_000_000, 20, seed, np.float32), PRIMAL
    ),
    "LinearSVC, 50,000 x 100 frame, C 100": lambda seed: linear(
        *flat(50_000, 100, seed, pd.DataFrame), PRIMAL, C=100.0
    ),
    "LinearSVC, hinge, 2,000 x 1,000, C 0.01": lambda seed: linear(
        *flat(2000, 1000, seed), DUAL, "ReHLine", loss="hinge", C=0.01
    ),
    "LinearSVC, a9a, sparse": lambda seed: linear(*inputs.public("a9a"), PRIMAL, DUAL),
    "LinearSVC, letter, 26 classes": lambda seed: linear(*inputs.public("letter", True), PRIMAL),
    "LinearSVC, Reuters, sparse": lambda seed: linear(*reuters(), DUAL, PRIMAL),
    "LinearSVC, golub": lambda seed: linear(*inputs.golub(), DUAL, PRIMAL),
    "LinearSVC.predict, Reuters, sparse": lambda seed: prediction(
        "LinearSVC", *stories(2000, seed), reuters()[0]
    ),
    "LinearSVC.predict, 200,000 x 60 float32": lambda seed: prediction(
        "LinearSVC", *flat(2000, 60, seed), flat(200_000, 60, seed, np.float32)[0]
    ),
    **separators.CASES,
    "TermCounter, 20 stories, 10 words": partial(terms, 20, 10),
    "TermCounter, 5,000 stories, 1,000 words and pairs": partial(terms, 5000, 1000),
}
