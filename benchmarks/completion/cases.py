"""The sweep of ratings, against softImpute, cmfrec, LIBMF, SCS, SciPy and scikit-learn.

softImpute is told the rank, and gets what tightfit's effects leave. A factorization, or a choice of
alpha, is judged on held-out ratings. There cmfrec is told the penalties that tightfit chose, and
its time counts once for each fold and penalty that was tried.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.sparse.linalg import svds
from sklearn.utils.extmath import randomized_svd

from benchmarks.completion.problems import real, split, stars, uniform
from benchmarks.completion.races import ACCURACY, EQUAL_ERROR, peers, rmse
from benchmarks.contest import Contest, Timed
from benchmarks.graphical.problems import factors, stock_returns
from tightfit import MatrixCompletion, MatrixFactorization, MaxMarginFactorization, low_rank


def as_pairs(pairs, values):
    return pairs, values


def as_matrix(pairs, values, dtype=float, order="C"):
    matrix = np.full(pairs.max(axis=0) + 1, np.nan, dtype, order)
    matrix[tuple(pairs.T)] = values
    return (matrix,)


def as_sparse(pairs, values):
    return (sparse.csr_array((values, tuple(pairs.T))),)


def as_words(pairs, values):
    return pd.DataFrame(pairs, columns=["user", "item"]).map("id{:07}".format), pd.Series(values)


def foreign(run, fits, peer, *in_order, **named):
    """Return the least time of a peer's calls, if they are short, counted for so many fits."""
    seconds, answer = run(peer, *in_order, **named)
    for _ in range(2 if seconds < 0.05 else 0):
        seconds = min(seconds, run(peer, *in_order, **named)[0])
    return Timed(fits * seconds, answer)


def nuclear(data, alpha, form=as_pairs, effects=False):
    pairs, values = data
    pairs = np.column_stack([np.unique(side, return_inverse=True)[1] for side in pairs.T])
    fit = partial(MatrixCompletion(alpha, effects).fit, *form(pairs, values))
    model = fit()
    left = values - model.mean_ - model.user_effects_[pairs[:, 0]]
    left -= model.item_effects_[pairs[:, 1]]

    def objective(answer):
        if answer is model:
            return model.certificate_.objective
        return np.sum((left - answer[1:]) ** 2) / 2 + alpha * answer[0]

    rank = min(model.rank_ + 2, pairs.max(axis=0).min())
    excesses = []

    def call(run, kind, threshold):
        found = foreign(run, 1, "softImpute", kind, alpha, rank, threshold)
        excesses.append(objective(found.answer) / objective(model) - 1)
        return found

    def ladder(kind):
        threshold = 1e-3
        with peers(pairs, left) as run:
            while threshold > 1e-12:
                yield partial(call, run, kind, threshold)
                # The excess falls no faster than the threshold.
                threshold /= max(3.2, excesses[-1] / ACCURACY)

    kinds = ["svd", "als"] if len(values) < 10_000 else ["als"]
    return Contest(fit, {f"softImpute, {k}": ladder(k) for k in kinds}, objective, ACCURACY)


def fits_of(model, ratings):
    """Return the number of fits in a model's search, with the last one."""
    return 1 + max(len(model.cv_results_) - 1, 0) * min(-(-15_000 // ratings), 10)


def held_out(model, data, form=as_pairs):
    train, (held, truth) = split(*data, 0.1)
    fit = partial(model.fit, *form(*train))
    asked = form(held, truth)[0] if form is as_words else held
    rank, fits = max(fit().rank_, 1), fits_of(model, len(train[1]))

    def cmfrec():
        options = {"k": rank, "lambda_": [*model.shrinkage_, *[model.alpha_] * 4]}
        options |= {"finalize_chol": False, "nthreads": 1 if len(truth) < 2000 else -1}
        with peers(*train, held) as run:
            for count in (2, 4, 7, 12, 20, 40):
                yield partial(foreign, run, fits, "cmfrec", niter=count, **options)

    def libmf():
        with peers(*train, held) as run:
            for count in (5, 10, 20):
                yield partial(foreign, run, fits, "LIBMF", rank, 0.05, 0.1, count)

    ladders = {"cmfrec": cmfrec()} | ({"LIBMF": libmf()} if fits == 1 else {})

    def error(answer):
        return rmse(model.predict(asked) if answer is model else answer, truth)

    return Contest(fit, ladders, error, EQUAL_ERROR)


def conic(model, data):
    """Race SCS on the hinge loss or on exact completion. CVXPY's set-up is not counted."""
    import cvxpy as cp

    (pairs, values), hinge = data, isinstance(model, MaxMarginFactorization)
    fit = partial(model.fit, pairs, np.sign(values) if hinge else values)
    X = cp.Variable(tuple(pairs.max(axis=0) + 1))
    known, goal = X[tuple(pairs.T)], cp.normNuc(X)

    def call(C, eps):
        paid = C * cp.sum(cp.pos(1 - cp.multiply(np.sign(values), known))) if hinge else 0
        problem = cp.Problem(cp.Minimize(goal + paid), [] if hinge else [known == values])
        problem.solve("SCS", eps=eps)
        return Timed(
            fits_of(model, len(values)) * problem.solver_stats.solve_time, problem.objective.value
        )

    C = getattr(fit(), "C_", None)
    ladder = [partial(call, C, 10 ** (-k / 2)) for k in range(6, 16)]
    return Contest(
        fit, {"SCS": ladder}, lambda x: x.certificate_.objective if x is model else x, ACCURACY
    )


def truncated(M, rank):
    values = M.to_numpy() if isinstance(M, pd.DataFrame) else M
    exact = values.astype(float)
    total = (exact * exact).sum()

    def error(answer):
        U = answer[0][:, :rank] if isinstance(answer, tuple) else answer.left
        return total - np.square(exact.T @ linalg.orth(U.astype(float))).sum()

    rounds = (0, 1, 2, 4, 7, 12, 20, 40)
    ladders = {
        "randomized_svd": [
            partial(randomized_svd, values, rank, n_iter=n, random_state=0) for n in rounds
        ],
        "ARPACK": [partial(svds, values, rank, tol=tol, rng=0) for tol in (0.1, 1e-2, 1e-3, 0)],
    }
    if sparse.issparse(M):
        del ladders["randomized_svd"]  # It needs tens of rounds where the spectrum has no gap.
    elif min(M.shape) < 500:
        ladders["LAPACK"] = [partial(np.linalg.svd, values, full_matrices=False)]
    return Contest(partial(low_rank, M, rank), ladders, error)


def using(method, seed):
    """Race the few lines of NumPy that would use the same factors."""
    pairs, values = stars(10_000, 3000, 500_000, seed)
    model = MatrixFactorization(32, 8.0).fit(pairs, values)
    P, Q = model.user_factors_, model.item_factors_
    b, c = model.user_effects_ + model.mean_, model.item_effects_

    def predict():
        users, items = model.users_.get_indexer(pairs[:, 0]), model.items_.get_indexer(pairs[:, 1])
        return np.einsum("ij,ij->i", P[users], Q[items]) + b[users] + c[items]

    def complete():
        return P @ Q.T + b[:, None] + c

    def recommend_all():
        (scores := complete())[model.rated_.nonzero()] = -np.inf
        return np.argpartition(scores, -10, axis=1)[:, -10:]

    ours = partial(getattr(model, method), *([pairs] if method == "predict" else []))
    return Contest(ours, {"NumPy": [locals()[method]]})


def words(rows, columns, seed):
    """Return sparse counts with a few common columns and many rare ones."""
    pairs = stars(rows, columns, 40 * rows, seed)[0]
    return sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)))


def jester(users):
    pairs, values = real("jester1")
    return pairs[pairs[:, 0] < users], values[pairs[:, 0] < users]


CASES = {
    "completion, 30 x 20, alpha 1": lambda s: nuclear(uniform(30, 20, 300, 2, 0.5, s), 1),
    "completion, 200 x 100 with NaN, alpha 0.3": lambda s: nuclear(
        uniform(200, 100, 6000, 5, 0.3, s), 0.3, as_matrix
    ),
    "completion, 60 x 3,000 by columns, alpha 25": lambda s: nuclear(
        uniform(60, 3000, 90_000, 4, 0.5, s), 25, partial(as_matrix, order="F")
    ),
    "completion, sparse 1,000 x 800, alpha 20": lambda s: nuclear(
        uniform(1000, 800, 40_000, 3, 0.5, s), 20, as_sparse
    ),
    "completion, 8,000 x 6,000, alpha 20": lambda s: nuclear(
        uniform(8000, 6000, 800_000, 3, 0.5, s), 20
    ),
    "completion, films with text ids, alpha 25": lambda s: nuclear(
        real("films"), 25, as_words, True
    ),
    "completion, lectures, alpha 18": lambda s: nuclear(real("insteval"), 18, effects=True),
    "completion, 3,000 of Jester's users, alpha 120": lambda s: nuclear(
        jester(3000), 120, as_matrix, True
    ),
    "completion, auto, 100 x 60": lambda s: held_out(
        MatrixCompletion(), uniform(100, 60, 2500, 3, 0.5, s)
    ),
    "completion, auto, lectures": lambda s: held_out(MatrixCompletion(), real("insteval")),
    "exact completion, 60 x 50": lambda s: conic(
        MatrixCompletion(0, False), uniform(60, 50, 1500, 3, 0, s)
    ),
    "rank 3, 50 x 40, alpha 2": lambda s: held_out(
        MatrixFactorization(3, 2.0), uniform(50, 40, 1000, 3, 0.5, s)
    ),
    "rank 10, films with text ids, alpha 12": lambda s: held_out(
        MatrixFactorization(10, 12.0), real("films"), as_words
    ),
    "rank 64, 300,000 stars, alpha 12": lambda s: held_out(
        MatrixFactorization(64, 12.0), stars(4000, 1500, 350_000, s)
    ),
    "rank 8, 2 million ratings, alpha 1": lambda s: held_out(
        MatrixFactorization(8, 1.0), uniform(20_000, 2000, 2_000_000, 8, 0.5, s)
    ),
    "rank 16, auto, 5,000 of Jester's users, float32": lambda s: held_out(
        MatrixFactorization(16), jester(5000), partial(as_matrix, dtype=np.float32)
    ),
    "max margin, 20 x 15, C 1": lambda s: conic(
        MaxMarginFactorization(1.0), uniform(20, 15, 150, 2, 0.5, s)
    ),
    "max margin, 40 x 160, C 0.1": lambda s: conic(
        MaxMarginFactorization(0.1), uniform(40, 160, 3000, 3, 0.5, s)
    ),
    "max margin, auto, 80 x 50": lambda s: conic(
        MaxMarginFactorization(), uniform(80, 50, 2000, 3, 0.5, s)
    ),
    "low_rank 2 of 100 x 10": lambda s: truncated(factors(100, 10, s), 2),
    "low_rank 5 of 100,000 x 100, float32": lambda s: truncated(
        factors(100_000, 100, s).astype(np.float32), 5
    ),
    "low_rank 10 of 3,000 x 2,000": lambda s: truncated(factors(3000, 2000, s, 10), 10),
    "low_rank 50 of 400 x 5,000 by columns": lambda s: truncated(
        np.asfortranarray(factors(400, 5000, s, 20)), 50
    ),
    "low_rank 10 of a frame of stock returns": lambda s: truncated(
        pd.DataFrame(stock_returns()), 10
    ),
    "low_rank 10 of sparse 20,000 x 3,000": lambda s: truncated(words(20_000, 3000, s), 10),
    "low_rank 20 of sparse 30,000 x 20,000": lambda s: truncated(words(30_000, 20_000, s), 20),
    "predict, 450,000 pairs": partial(using, "predict"),
    "recommend_all, 10,000 x 3,000": partial(using, "recommend_all"),
    "complete, 10,000 x 3,000": partial(using, "complete"),
}
