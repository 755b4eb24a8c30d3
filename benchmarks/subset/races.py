"""Race best subsets against leaps and abess, and basis pursuit against HiGHS and LARS."""

import functools
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from benchmarks.exchange import write_problem
from scipy import optimize, sparse
from sklearn.linear_model import lars_path

import tightfit
from benchmarks import problems
from benchmarks.harness import (
    ENVIRONMENTS,
    ROOT,
    Figure,
    Ratio,
    duration,
    least_time,
    peak_megabytes,
)

SECONDS = 0.4  # Each contestant repeats for this long, and its least time counts.
LIMIT = 20  # A peer is cut off after this long.
LEAPS = [ENVIRONMENTS / "leaps/bin/Rscript", Path(__file__).with_name("peers.R")]
ABESS = [ENVIRONMENTS / "subsets/bin/python", "-m", "benchmarks.subset.peers"]


def warm_time(call):
    call()
    return least_time(call, SECONDS)


def residual_squares(X, y, coef):
    """Score a subset by a fresh least-squares fit."""
    columns = np.column_stack([np.ones(len(y)), X[:, coef != 0]])
    return ((y - columns @ np.linalg.lstsq(columns, y)[0]) ** 2).sum()


def ask(peer, X, y, k):
    """Return a peer's time and its subset's score, which is None if it was cut off."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_problem(folder, X, y, np.empty(0), 0)
        try:  # Starting and reading the data are allowed for, but not timed.
            command = [*peer, folder, str(k), str(SECONDS)]
            subprocess.run(command, check=True, cwd=ROOT, timeout=LIMIT + 2)
        except subprocess.TimeoutExpired:
            return LIMIT, None
        coef = np.fromfile(folder / "coefs")
        return np.fromfile(folder / "seconds")[0], residual_squares(X, y, coef)


def noise(rows, columns, seed):
    """Return a target that no column explains, which leaves many subsets nearly tied."""
    X, _ = problems.simulate(rows, columns, seed)
    return X, np.random.default_rng(seed + 1).standard_normal(rows)


def diabetes64():
    return problems.table("diabetes64", "y")


def proven(title, X, y, k):
    """Both sides prove every size up to k."""
    seconds, model = warm_time(lambda: tightfit.BestSubset(k, all_sizes=True).fit(X, y))
    assert all(each.certificate.status == "optimal" for each in model.subsets_.values())
    theirs, score = ask(LEAPS, X, y, k)
    assert score is None or residual_squares(X, y, model.coef_) <= score * (1 + 1e-6)
    remark = "leaps was cut off" if score is None else ""
    return Ratio(f"best {k} of {title}", seconds, "leaps", theirs, 10, remark)


def leaps():
    return [
        proven("500 x 50", *problems.simulate(500, 50, 21), 10),
        proven("500 x 50, 5 true", *problems.simulate(500, 50, 22, true_columns=5), 10),
        proven("500 x 50, noise", *noise(500, 50, 23), 10),
        proven("diabetes64", *diabetes64(), 7),
        proven("200 x 30", *problems.simulate(200, 30, 24), 15),
        proven("100 x 10", *problems.simulate(100, 10, 25), 5),
        proven("100,000 x 30", *problems.simulate(100_000, 30, 26), 10),
    ]


def reach(title, load):
    """Give all sizes one minute together, and count those that are proven."""
    X, y = load()
    tightfit.BestSubset(3).fit(X, y)
    start = time.perf_counter()
    model = tightfit.BestSubset(X.shape[1], all_sizes=True, time_limit=60).fit(X, y)
    seconds = time.perf_counter() - start
    proofs = {size: each.certificate for size, each in model.subsets_.items()}
    unproven = [size for size, each in proofs.items() if each.status != "optimal"]
    measured = f"all in {duration(seconds)}"
    if unproven:
        worst = max(each.relative_gap for each in proofs.values())
        measured = f"1 to {unproven[0] - 1} and from {unproven[-1] + 1}; other gaps to {worst:.1%}"
    return [Figure(f"sizes proven in 60 s, {title}", measured)]


def wide(title, X, y, k):
    seconds, model = warm_time(lambda: tightfit.BestSubset(k).fit(X, y))
    theirs, score = ask(ABESS, X, y, k)
    remark = "abess was cut off"
    if score is not None:
        remark = f"residual {residual_squares(X, y, model.coef_) / score:.3f} of abess's"
    if score is not None and seconds > theirs:
        hurried, model = warm_time(lambda: tightfit.BestSubset(k, time_limit=theirs / 2).fit(X, y))
        share = residual_squares(X, y, model.coef_) / score
        remark += f"; hurried, {share:.3f} in {duration(hurried)}"
    return Ratio(f"{k} of {title}", seconds, "abess", theirs, 1, remark)


def abess():
    X, y = problems.simulate(600, 10_000, 31)
    return [
        wide("600 x 10,000", X, y, 10),
        wide("600 x 10,000", X, y, 40),
        wide("600 x 10,000", X, y, 100),
        wide("200 x 2,000", *problems.simulate(200, 2000, 32, 0.7, true_columns=10), 10),
        wide("100 x 500", *problems.simulate(100, 500, 33, true_columns=10), 10),
        wide("2,000 x 5,000", *problems.simulate(2000, 5000, 34, true_columns=100), 100),
        wide("riboflavin", *problems.table("riboflavin", "y"), 10),
        wide("gasoline_nir", *problems.table("gasoline_nir", "octane"), 10),
    ]


def system(rows, columns, used, density=1.0):
    """Return Gaussian equations that a vector with ``used`` nonzeros solves."""
    rng = np.random.default_rng(41)
    A, w = rng.standard_normal((rows, columns)), np.zeros(columns)
    if density < 1:
        A = sparse.csc_array(A * (rng.random(A.shape) < density))
    w[rng.choice(columns, used, replace=False)] = rng.standard_normal(used)
    return A, A @ w


def pursuit(rows, columns, used, density=1.0):
    """The faster of HiGHS's two methods counts. LARS follows the lasso path to its end."""
    A, b = system(rows, columns, used, density)
    seconds, result = warm_time(lambda: tightfit.basis_pursuit(A, b))
    assert result.certificate.status == "optimal"

    def is_accurate(w):
        excess = np.abs(w).sum() / result.certificate.objective - 1
        return excess <= 1e-6 and np.linalg.norm(A @ w - b) <= 1e-6 * np.linalg.norm(b)

    split, times, remarks = sparse.hstack([sparse.csc_array(A), -sparse.csc_array(A)]), [], []
    for method in "highs-ipm", "highs-ds":
        # Presolve finds nothing in dense equations, and takes long to do so.
        options = {"time_limit": min([LIMIT, *times]), "presolve": density < 1}
        program = {"A_eq": split, "b_eq": b, "method": method, "options": options}
        solve = functools.partial(optimize.linprog, np.ones(2 * columns), **program)
        theirs, answer = least_time(solve, SECONDS)
        if answer.success and is_accurate(answer.x[:columns] - answer.x[columns:]):
            times.append(theirs)
    if not times:
        remarks.append("HiGHS was cut off")
    if density == 1:
        # LARS stops at an absolute penalty of 1e-7, which a large b makes negligible.
        path = functools.partial(lars_path, A, 1e6 * b, method="lasso", max_iter=100 * rows)
        with warnings.catch_warnings(action="ignore"):
            theirs, (_, _, w) = least_time(lambda: path(return_path=False), SECONDS)
        verdict = "" if is_accurate(w / 1e6) else ", not accurate"
        remarks.append(f"scikit-learn's LARS {duration(theirs)}{verdict}")
    title = f"basis pursuit, {rows:,} x {columns:,}, {used} true{', sparse' * (density < 1)}"
    return [Ratio(title, seconds, "HiGHS", min(times, default=LIMIT), 10, "; ".join(remarks))]


def memory():
    def figure(title, X, call):
        call()
        peak, _ = peak_megabytes(call)
        return Figure(f"memory, {title}", f"{peak:.0f} MB", f"under {X.nbytes / 2e6:.0f} MB")

    X, y = problems.simulate(600, 10_000, 31)
    T, t = problems.simulate(200_000, 50, 27)
    A, b = system(500, 5000, 150)
    return [
        figure("40 of 600 x 10,000", X, lambda: tightfit.BestSubset(40).fit(X, y)),
        figure("10 of 200,000 x 50", T, lambda: tightfit.BestSubset(10).fit(T, t)),
        figure("basis pursuit, 500 x 5,000", A, lambda: tightfit.basis_pursuit(A, b)),
    ]


RACES = {
    "leaps": leaps,
    "reach-diabetes64": lambda: reach("diabetes64", diabetes64),
    "reach-100": lambda: reach("500 x 100", lambda: problems.simulate(500, 100, 28)),
    "abess": abess,
    "pursuit": lambda: pursuit(500, 5000, 50),
    "pursuit-dense": lambda: pursuit(500, 5000, 150),
    "pursuit-others": lambda: pursuit(50, 200, 10) + pursuit(1000, 10_000, 60, density=0.01),
    "memory": memory,
}
