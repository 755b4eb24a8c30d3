"""The sweep of graphs, against R's glassoFast and scikit-learn.

glassoFast takes a covariance, so NumPy's time to make that is added to its own. To choose alpha it
is told the values that tightfit tried, and its held-out scores are not counted.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import covariance, datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import check_cv

from benchmarks.contest import Contest, Timed
from benchmarks.graphical.problems import chain, correlations, factors, random_graph, stock_returns
from benchmarks.graphical.races import ACCURACY, excess, glasso_fast
from benchmarks.harness import DATA, least_time
from tightfit import GraphicalLasso, GraphicalLassoCV, SparseDiscriminant
from tightfit.graphical.path import graphical_lasso_path


def scatter(X, y=None):
    """Return the covariance, about the class means if any, in units of each column's deviation."""
    if sparse.issparse(X):
        means = X.mean(axis=0)
        S = (X.T @ X).toarray() / X.shape[0] - np.outer(means, means)
        return S * (scale := S.diagonal() ** -0.5) * scale[:, None]
    X = np.asarray(X, float)
    means = X.mean(0) if y is None else np.array([X[y == k].mean(0) for k in range(y.max() + 1)])[y]
    centred = X - means
    S = centred.T @ centred / len(X)
    scale = S.diagonal() ** -0.5 if y is None else 1 / X.std(axis=0)
    return S * scale * scale[:, None]


def contest(ours, matrices, alphas, bounds, precisions_of, diagonal=False):
    """``ours`` is judged on the first of ``matrices()``, whose steps have those bounds."""
    making, all_S = least_time(matrices, 0.02)
    S, errors = all_S[0], [0.0]

    def objective(answer):
        found = answer if isinstance(answer, np.ndarray) else precisions_of(answer)
        return 1 + excess(S, found, alphas, bounds, diagonal)

    def call(start, threshold):
        seconds, found = glasso_fast(all_S, alphas, diagonal, start, threshold, 0.03)
        errors.append(objective(found) - 1)
        return Timed(making + seconds, found)

    def ladder(start):
        threshold = 0.1
        while threshold > 1e-9:
            yield partial(call, start, threshold)
            # The excess falls about as the threshold's square, so its cube root is a short step.
            threshold /= max(3.2, np.nan_to_num(errors[-1] / ACCURACY, posinf=0) ** (1 / 3))

    starts = ["cold"] if len(alphas) == 1 else ["warm", "cold"]
    return Contest(ours, {f"glassoFast, {each}": ladder(each) for each in starts}, objective)


def _scaled(precisions, X):
    if sparse.issparse(X):
        deviations = np.sqrt((X * X).mean(axis=0) - X.mean(axis=0) ** 2)
    else:
        deviations = np.asarray(X, float).std(axis=0)
    dense = (P.toarray() if sparse.issparse(P) else P for P in precisions)
    return [P * deviations * deviations[:, None] for P in dense], 2 * np.log(deviations).sum()


def from_rows(model, X, y=None):
    """Race a standardised fit. A search's peer solves every fold at every alpha."""
    model.fit(X, y)
    shift, parts = _scaled([], X)[1], [slice(None)]
    tried = list(getattr(model, "cv_results_", {}).get("alphas", []))
    if tried and getattr(model, "criterion", "cv") == "cv":
        parts += [train for train, _ in check_cv(5, y, classifier=y is not None).split(X, y)]

    def matrices():
        return [scatter(X[rows] if tried else X, None if y is None else y[rows]) for rows in parts]

    alphas, bounds = tried or [model.alpha], [model.certificate_.bound - shift]
    if hasattr(model, "path_"):
        bounds = [each.bound - shift for each in model.path_.certificates]
    elif tried:
        path = graphical_lasso_path(matrices()[0], tried, covariance="precomputed")
        bounds = [each.bound for each in path.certificates]

    def precisions_of(fit):
        if tried and not hasattr(fit, "path_"):  # A discriminant keeps only its best step.
            return [P.toarray() for P in path.precisions]
        return _scaled(fit.path_.precisions if tried else [fit.precision_], X)[0]

    fit = partial(model.fit, X, y)
    return contest(fit, matrices, alphas, bounds, precisions_of, model.penalize_diagonal)


def lasso(X, alpha, **options):
    return from_rows(GraphicalLasso(alpha, standardize=True, **options), X)


def chosen(X, criterion):
    return from_rows(GraphicalLassoCV(criterion=criterion, standardize=True), X)


def discriminant(X, y, alpha):
    return from_rows(SparseDiscriminant(alpha), X, y)


def given(X, alpha, order="C"):
    S = np.asarray(correlations(X), order=order)
    fit = partial(GraphicalLasso(alpha, covariance="precomputed").fit, S)
    bounds = [fit().certificate_.bound]
    return contest(fit, lambda: [S], [alpha], bounds, lambda model: [model.precision_])


def path(X, steps):
    S = correlations(X)
    solve = partial(graphical_lasso_path, S, steps, covariance="precomputed")
    found = solve()
    bounds = [each.bound for each in found.certificates]
    return contest(
        solve, lambda: [S], found.alphas, bounds, lambda x: [P.toarray() for P in x.precisions]
    )


def scoring(X, method):
    model, peer = GraphicalLasso(0.2).fit(X[:2000]), covariance.EmpiricalCovariance()
    peer.fit(X[:2000]).precision_ = model.precision_
    calls = [partial(getattr(each, method), X) for each in (model, peer)]
    return Contest(calls[0], {"scikit-learn": calls[1:]})


def predicting(X, y, method):
    models = SparseDiscriminant(0.3), LinearDiscriminantAnalysis()
    calls = [partial(getattr(each.fit(X[:2000], y[:2000]), method), X) for each in models]
    return Contest(calls[0], {"scikit-learn": calls[1:]})


def classes(rows, columns, count, seed):
    random = np.random.default_rng(seed)
    y = np.arange(rows) % count
    return chain(rows, columns, seed) + 0.3 * random.standard_normal((count, columns))[y], y


def counts(rows, columns, seed):
    """Return sparse rows in which neighbouring columns tend to occur together."""
    return sparse.csr_array(np.maximum(chain(rows, columns, seed, 0.8) - 2, 0))


def table(name):
    return pd.read_csv(DATA / f"{name}.csv.gz")


def golub(columns):
    frame = table("classification/golub")
    y = frame.pop("class").factorize()[0]
    return frame.to_numpy(float)[:, :columns], y


CASES = {
    "100 x 10, alpha 0.1": lambda s: lasso(chain(100, 10, s), 0.1),
    "breast cancer frame, 569 x 30, alpha 0.01": lambda s: lasso(
        datasets.load_breast_cancer(as_frame=True).data, 0.01
    ),
    "Sachs frame, 7,466 x 11, alpha 0.05": lambda s: lasso(np.log(table("graphical/sachs")), 0.05),
    "40 x 100, five factors, alpha 0.05": lambda s: lasso(factors(40, 100, s), 0.05),
    "200,000 x 100 float32, alpha 0.02": lambda s: lasso(
        chain(200_000, 100, s).astype(np.float32), 0.02
    ),
    "20,000 x 300 by columns, random graph, alpha 0.02": lambda s: lasso(
        np.asfortranarray(random_graph(20_000, 300, s)), 0.02
    ),
    "sparse 20,000 x 600, alpha 0.05": lambda s: lasso(counts(20_000, 600, s), 0.05),
    "100 x 1,500, alpha 0.3, diagonal penalised": lambda s: lasso(
        chain(100, 1500, s), 0.3, penalize_diagonal=True
    ),
    "500 x 3,000, alpha 0.25": lambda s: lasso(chain(500, 3000, s), 0.25),
    "riboflavin, 71 x 2,000, alpha 0.9": lambda s: lasso(
        table("regression/riboflavin").to_numpy()[:, 1:2001], 0.9
    ),
    "infrared spectra, 60 x 200, alpha 0.3": lambda s: lasso(
        table("regression/gasoline_nir").to_numpy()[:, 1:401:2], 0.3
    ),
    "covariance of 50, alpha 0.2": lambda s: given(random_graph(200, 50, s), 0.2),
    "covariance of 200 by columns, alpha 0.01": lambda s: given(chain(1000, 200, s), 0.01, "F"),
    "covariance of 1,000, almost no edges": lambda s: given(random_graph(500, 1000, s), 0.5),
    "covariance of 452 stocks, alpha 0.25": lambda s: given(stock_returns(), 0.25),
    "path of 20, 30 variables": lambda s: path(factors(100, 30, s), 20),
    "path of 10, 500 variables": lambda s: path(random_graph(1000, 500, s), 10),
    "cross-validation, wine, 178 x 13": lambda s: chosen(datasets.load_wine().data, "cv"),
    "cross-validation, 300 x 150": lambda s: chosen(random_graph(300, 150, s), "cv"),
    "cross-validation, 50,000 x 60": lambda s: chosen(chain(50_000, 60, s), "cv"),
    "extended BIC, 400 x 400": lambda s: chosen(chain(400, 400, s), "ebic"),
    "discriminant, wine, alpha 0.1": lambda s: discriminant(
        *datasets.load_wine(return_X_y=True), 0.1
    ),
    "discriminant, 30,000 x 200, 20 classes": lambda s: discriminant(
        *classes(30_000, 200, 20, s), 0.05
    ),
    "discriminant, Golub, 72 x 500, alpha 0.3": lambda s: discriminant(*golub(500), 0.3),
    "discriminant, cross-validation, 200 x 60": lambda s: discriminant(
        *classes(200, 60, 3, s), "cv"
    ),
    "predict, 100,000 x 100, 5 classes": lambda s: predicting(
        *classes(100_000, 100, 5, s), "predict"
    ),
    "predict_proba, 100 x 10": lambda s: predicting(*classes(100, 10, 2, s), "predict_proba"),
    "score, 20,000 x 300": lambda s: scoring(chain(20_000, 300, s), "score"),
    "mahalanobis, 5,000 x 200": lambda s: scoring(chain(5000, 200, s), "mahalanobis"),
}
