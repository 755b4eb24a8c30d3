"""abess at one size: ``python -m benchmarks.subset.peers FOLDER K SECONDS``."""

import sys
from pathlib import Path

import numpy as np
from abess import LinearRegression
from benchmarks.exchange import read_problem

from benchmarks.harness import least_time


def main(folder, k, seconds):
    X, y, _, _ = read_problem(folder)
    runs = []
    for layout in X, np.ascontiguousarray(X):  # The best of its layouts and threads counts.
        for threads in 1, 0:
            model = LinearRegression(support_size=[k], thread=threads)
            runs.append(least_time(lambda m=model, X=layout: m.fit(X, y).coef_, seconds / 4))
    best, coef = min(runs, key=lambda run: run[0])
    coef.astype(float).tofile(folder / "coefs")
    np.array([best]).tofile(folder / "seconds")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
