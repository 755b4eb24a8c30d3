"""abess: ``python -m benchmarks.subset.peers FOLDER K SECONDS``, as ``peers.R`` describes."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from abess import LinearRegression
from scipy import sparse

from benchmarks.harness import least_time
from benchmarks.paths.exchange import read_problem


def main(folder, k, seconds):
    X, y, _, _ = read_problem(folder)
    # It chooses among the sizes that tightfit first tries.
    sizes = range(min(int(len(y) / np.log(X.shape[1] + 2)), 30) + 1)
    choices = {"bic": {"ic_type": "ebic"}, "cv": {"cv": 5}}
    options = {"support_size": sizes, **choices[k]} if k in choices else {"support_size": [int(k)]}
    runs = []
    # The best of its layouts and threads counts.
    for layout in [X] if sparse.issparse(X) else [X, np.ascontiguousarray(X)]:
        for threads in 1, 0:
            fit = partial(LinearRegression(thread=threads, **options).fit, layout, y)
            runs.append(least_time(fit, seconds / 2))
    best, model = min(runs, key=lambda run: run[0])
    np.append(best, model.coef_ != 0).tofile(folder / "answer")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]))
