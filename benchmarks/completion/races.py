"""Ratings and matrix completion, against softImpute, cmfrec, LIBMF, Surprise and CVXPY."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.completion import problems
from benchmarks.harness import ENVIRONMENTS, ROOT, Figure, Ratio, duration, least_time
from tightfit import MatrixCompletion, MatrixFactorization, MaxMarginFactorization

HERE = Path(__file__).parent
ACCURACY = 1e-4  # How far a peer's objective may be above tightfit's.
EQUAL_ERROR = 1e-3  # How far a peer's held-out error may be above tightfit's.


@contextmanager
def peers(pairs, values, held=None):
    """Yield a function that runs a peer on these ratings, and returns its time and its answer."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder, running = Path(name), {}
        pairs.astype("<i4").tofile(folder / "pairs")
        values.astype(float).tofile(folder / "values")
        (pairs[:1] if held is None else held).astype("<i4").tofile(folder / "held")

        def run(peer, *in_order, **named):
            if in_order:
                command = [ENVIRONMENTS / "softimpute/bin/Rscript", HERE / "peers.R", folder, peer]
            else:
                command = [ENVIRONMENTS / "ratings/bin/python", HERE / "peers.py", folder, peer]
            if peer not in running:
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
                running[peer] = stack.enter_context(subprocess.Popen(command, **pipes))
            print(*in_order or [json.dumps(named)], file=running[peer].stdin, flush=True)
            return float(running[peer].stdout.readline()), np.fromfile(folder / "answer")

        yield run


def timed_fit(model, *data):
    model.fit(*data)
    return least_time(lambda: model.fit(*data), 1.5)[0]


def rmse(predictions, truth):
    return float(np.sqrt(np.mean((predictions - truth) ** 2)))


def nuclear(alpha):
    """softImpute is told the rank, and gets the loosest threshold that is accurate enough."""
    pairs, values = problems.uniform(3000, 1500, 240_000, rank=10, noise=0.5, seed=1)
    model = MatrixCompletion(alpha, fit_effects=False)
    seconds, found, remarks = timed_fit(model, pairs, values), {}, []
    with peers(pairs, values) as run:
        for kind, loosest in (("als", -5), ("svd", -4)):
            for threshold in 10 ** np.arange(loosest, -10, -0.5):
                taken, answer = run("softImpute", kind, alpha, model.rank_ + 2, threshold)
                objective = np.sum((values - answer[1:]) ** 2) / 2 + alpha * answer[0]
                accurate = objective <= (1 + ACCURACY) * model.certificate_.objective
                if accurate or taken > min(found.values(), default=np.inf):
                    break
            if accurate:
                found[kind] = taken
            over = "" if accurate else "over "
            remarks.append(f"{kind} {over}{duration(taken)} at thresh {threshold:.0e}")
    title = f"nuclear norm, 3,000 x 1,500, alpha {alpha}, rank {model.rank_}"
    return [Ratio(title, seconds, "softImpute", min(found.values()), 5, "; ".join(remarks))]


def rank_32(alpha, ladder):
    """Each peer gets the fewest iterations that reach tightfit's held-out error."""
    train, (held, truth) = problems.split(*problems.stars(30_000, 8000, 3_600_000, seed=2), 0.1)
    model = MatrixFactorization(32, alpha)
    seconds, error = timed_fit(model, *train), rmse(model.predict(held), truth)
    lambdas = [*model.shrinkage_, *[alpha] * 4]
    with peers(*train, held) as run:
        options = {"k": 32, "lambda_": lambdas, "finalize_chol": False}
        rivals = {
            "cmfrec": (
                lambda n: run("cmfrec", niter=n, **options),
                ladder,
            ),
            "LIBMF": (lambda n: run("LIBMF", 32, 0.05, 0.1, n), (10, 13, 16, 20, 40)),
        }
        found, remarks = {}, [f"held-out RMSE {error:.4f}"]
        for name, (fit, counts) in rivals.items():
            for iterations in counts:
                taken, answer = fit(iterations)
                if rmse(answer, truth) <= (1 + EQUAL_ERROR) * error:
                    found[name] = taken = min(taken, fit(iterations)[0])
                    break
            reached = f"{rmse(answer, truth):.4f} after {iterations} iterations"
            remarks.append(f"{name} {reached}, {duration(taken)}")
    title = f"rank 32, {len(train[1]) / 1e6:.1f} million ratings, alpha {alpha}"
    if not found:
        return [Figure(title, f"{duration(seconds)}; {'; '.join(remarks)}", "2x")]
    rival = min(found, key=found.get)
    return [Ratio(title, seconds, rival, found[rival], 2, "; ".join(remarks))]


def max_margin(rows, columns, entries, C=0.3):
    """SCS gets the loosest accurate tolerance. Only its own time counts, not CVXPY's set-up."""
    import cvxpy as cp

    pairs, values = problems.uniform(rows, columns, entries, rank=4, noise=0.5, seed=3)
    signs, model = np.sign(values), MaxMarginFactorization(C)
    seconds = timed_fit(model, pairs, signs)
    X = cp.Variable((rows, columns))
    objective = cp.normNuc(X) + C * cp.sum(cp.pos(1 - cp.multiply(signs, X[tuple(pairs.T)])))
    for eps in 10 ** np.arange(-3 if rows < 200 else -4, -8, -0.5):
        problem = cp.Problem(cp.Minimize(objective))
        problem.solve("SCS", eps=eps)
        if objective.value <= (1 + ACCURACY) * model.certificate_.objective:
            break
    title, taken = f"max margin, {rows} x {columns}", problem.solver_stats.solve_time
    return [Ratio(title, seconds, "CVXPY with SCS", taken, 100, f"eps {eps:.0e}")]


def max_margin_films():
    pairs, values = problems.real("films")
    MaxMarginFactorization(1).fit(pairs[:999], values[:999] >= 4)
    figures = []
    for C in ("auto", 0.1, 1):
        model = MaxMarginFactorization(C)
        seconds = least_time(partial(model.fit, pairs, values >= 4), 0)[0]
        measured = f"{duration(seconds)}, rank {model.rank_}, {model.certificate_.status}"
        figures.append(Figure(f"max margin on the film ratings, C {C}", measured, "under 60 s"))
    return figures


def quality(name, lambdas, penalties):
    """The peers are tuned on the very ratings that score them, and tightfit is not."""
    train, (held, truth) = problems.split(*problems.real(name), 0.2)
    measured = []
    for model in (MatrixCompletion(), MatrixFactorization()):
        error = rmse(model.fit(*train).predict(held), truth)
        measured.append(f"{type(model).__name__} {error:.4f}")
    grids = {
        "cmfrec": [
            {"k": k, "lambda_": [5, 5, *[each] * 4], "niter": 15}
            for k in (16, 64)
            for each in lambdas
        ],
        "surprise": [{"n_factors": 100, "n_epochs": 50} | each for each in penalties],
    }
    with peers(*train, held) as run:
        best = {
            peer: min(rmse(run(peer, **options)[1], truth) for options in grid)
            for peer, grid in grids.items()
        }
    goal = ", ".join(f"{peer} {error:.4f}" for peer, error in best.items())
    return [Figure(f"held-out RMSE, {name}", ", ".join(measured), goal)]


def _sgd(rates, penalties):
    return [{"lr_all": rate, "reg_all": penalty} for rate in rates for penalty in penalties]


def hundred_million():
    """Run in a process of its own, whose peak memory includes the input."""
    command = [sys.executable, "-m", "benchmarks.completion.races"]
    measured = subprocess.run(command, check=True, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    return [Figure("rank 32, 100 million ratings", measured.stdout.strip(), "6 GB")]


def _fit_hundred_million(held=200_000):
    pairs, values = problems.stars(480_000, 17_770, 100_000_000 + held, seed=4, distinct=False)
    model = MatrixFactorization(32, 12.0)
    model.fit(pairs[:9999], values[:9999])
    start = time.perf_counter()
    model.fit(pairs[held:], values[held:])
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    error = rmse(model.predict(pairs[:held]), values[:held])
    print(
        f"{duration(seconds)}, {peak * 1024e-9:.1f} GB with the input, "
        f"{model.certificate_.status}, held-out RMSE {error:.4f}"
    )


RACES = {
    "nuclear": partial(nuclear, 15),
    "nuclear-high-rank": partial(nuclear, 10),
    "rank-32": partial(rank_32, 12, (10, 20, 25, 30, 40)),
    "rank-32-strong": partial(rank_32, 25, (10, 16, 20, 25)),
    "max-margin-small": partial(max_margin, 60, 40, 1000),
    "max-margin": partial(max_margin, 200, 150, 9000),
    "max-margin-large": partial(max_margin, 500, 350, 25_000),
    "max-margin-films": max_margin_films,
    "films": partial(quality, "films", (9, 12, 15, 20), _sgd((0.005, 0.01), (0.05, 0.1, 0.15))),
    "insteval": partial(
        quality, "insteval", (12, 16, 20, 30), _sgd((0.002, 0.005), (0.1, 0.2, 0.4))
    ),
    "jester1": partial(quality, "jester1", (150, 230, 320), _sgd((0.001,), (0.2, 0.5, 1.0))),
    "hundred-million": hundred_million,
}

if __name__ == "__main__":
    _fit_hundred_million()
