"""A peer in another process or language, as the calls that a ``Contest`` takes."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.contest import SECONDS, STARTING, Timed
from benchmarks.paths.exchange import write_problem
from benchmarks.paths.tuning import started


def calls(peer, X, y, alphas, family="gaussian", folds=0, outputs=1):
    """Yield a call for each tolerance, from ten times the default down by factors of ten.

    Its answer is steps x outputs x terms, with the intercept first.
    """

    def call(tolerance):
        seconds = attempt(tolerance, SECONDS)
        return Timed(seconds, np.fromfile(folder / "coefs").reshape(-1, outputs, X.shape[1] + 1))

    with tempfile.TemporaryDirectory() as name:
        write_problem(folder := Path(name), X, y, np.asarray(alphas, dtype=float), folds)
        with started(peer, folder, family, STARTING) as attempt:
            for power in range(1, -9, -1) if peer.tunable else [0]:
                yield partial(call, peer.default_tolerance * 10.0**power)
