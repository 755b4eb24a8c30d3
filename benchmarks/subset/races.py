"""Race best subsets and basis pursuit on the shapes that have goals, with ``cases.py``."""

import time

import numpy as np

import tightfit
from benchmarks import problems
from benchmarks.harness import Figure, duration, peak_megabytes
from benchmarks.noise.races import race
from benchmarks.subset.cases import ask, residual_squares, simulated, subset


def proven():
    """Both sides prove every size up to 10, and leaps is not cut off."""
    contest = subset("leaps", 10, simulated(500, 50))
    return race("best 10 of 500 x 50", contest, 10)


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


def quality():
    """Compare the residuals of unproven subsets with abess's, on seeded problems of many kinds."""
    rng, shares = np.random.default_rng(5), []
    for seed in range(90):
        rows, columns = rng.choice([40, 70, 100, 200, 300]), rng.choice([350, 500, 1000, 2500])
        k = int(min(rng.choice([4, 6, 10, 20]), rows // 4))
        kind = (
            rng.choice([0, 0.5, 0.7, 0.9]),
            rng.choice([k // 2, k, 2 * k]),
            rng.choice([1, 3, 10]),
        )
        X, y = problems.simulate(rows, columns, seed, *kind)
        models = [
            tightfit.BestSubset(k, restarts=each, time_limit=1).fit(X, y) for each in (None, 10)
        ]
        theirs = residual_squares(X, y, ask("abess", X, y, k).answer)
        shares.append([residual_squares(X, y, model) / theirs for model in models])
    return [
        Figure(
            f"residual over abess's, {name}",
            f"geometric mean {np.exp(np.log(each).mean()):.3f}; less in {sum(each < 1 - 1e-9)} and "
            f"more in {sum(each > 1 + 1e-9)} of {len(each)}, at most {each.max():.3f}",
        )
        for name, each in zip(["default", "restarts=10"], np.transpose(shares), strict=True)
    ]


def memory():
    def figure(title, X, call):
        call()
        peak, _ = peak_megabytes(call)
        return Figure(f"memory, {title}", f"{peak:.0f} MB", f"under {X.nbytes / 2e6 + 100:.0f} MB")

    X, y = problems.simulate(600, 10_000, 31)
    T, t = problems.simulate(200_000, 50, 27)
    A = np.random.default_rng(41).standard_normal((500, 5000))
    b = A[:, :150].sum(axis=1)
    return [
        figure("40 of 600 x 10,000", X, lambda: tightfit.BestSubset(40).fit(X, y)),
        figure("10 of 200,000 x 50", T, lambda: tightfit.BestSubset(10).fit(T, t)),
        figure("basis pursuit, 500 x 5,000", A, lambda: tightfit.basis_pursuit(A, b)),
    ]


RACES = {
    "leaps": proven,
    "reach-diabetes64": lambda: reach("diabetes64", lambda: problems.table("diabetes64", "y")),
    "reach-100": lambda: reach("500 x 100", lambda: problems.simulate(500, 100, 28)),
    "abess": quality,
    "memory": memory,
}
