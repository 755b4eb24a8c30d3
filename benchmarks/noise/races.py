"""Race the noise models on the shapes that have goals. ``cases.py`` builds each contest."""

from functools import partial

import tightfit
from benchmarks.harness import Figure, Ratio, peak_megabytes
from benchmarks.noise.cases import pinball, simulated, uniform


def race(title, build, goal):
    seconds, peer = build(3).race()
    remark = "" if peer.finished else "the peer was cut off, or was less accurate"
    return [Ratio(title, seconds, peer.peer, peer.seconds, goal, remark)]


def laplace(rows, columns, methods):
    contest = pinball(simulated(rows, columns), methods)
    return partial(race, f"Laplace noise, {rows:,} x {columns}", contest, 2)


def memory():
    figures = []
    for noise in "laplace", "uniform":
        for rows in 200_000, 2_000_000:
            X, y = simulated(rows, 20, noise)(3)
            model = tightfit.MaximumLikelihoodRegressor(noise).fit(X[:20_000], y[:20_000])
            peak = peak_megabytes(partial(model.fit, X, y))[0]
            size = (X.nbytes + y.nbytes) / 1e6
            title = f"extra memory, {noise} noise, {rows:,} x 20"
            figures.append(Figure(title, f"{peak:.0f} MB", f"under {size / 2 + 100:.0f} MB"))
    return figures


RACES = {
    "laplace": laplace(200_000, 20, "pfn pfnb"),
    "laplace-tiny": laplace(100, 10, "br fnb"),
    "uniform": partial(
        race, "uniform noise, 5,000 x 100", uniform(simulated(5000, 100, "uniform")), 10
    ),
    "memory": memory,
}
