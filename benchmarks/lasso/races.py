"""Race tightfit against its peers at equal accuracy.

Every answer is scored by one objective function. A peer's tolerance is tightened from its default
until its worst step is within ``ACCURACY`` of the best objective known.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import problems
from peers.exchange import least_time, write_problem

import tightfit

ACCURACY = 1e-6
SECONDS = 2.0  # Each contestant repeats for this long, and its least time counts.
OUT_OF_THE_RACE = 3  # A peer this many times slower than the best accurate one is cut off.

HERE = Path(__file__).parent
ENVIRONMENTS = HERE.parent / ".bench"


@dataclass(frozen=True)
class Peer:
    name: str
    command: list
    default_tolerance: float


def _python_peer(name, function, tolerance, python=sys.executable):
    return Peer(name, [python, HERE / "peers/lasso.py", function], tolerance)


GLMNET = Peer("glmnet", [ENVIRONMENTS / "r/bin/Rscript", HERE / "peers/lasso.R"], 1e-7)
ADELIE = _python_peer("adelie, 1 thread", "adelie", 1e-7, ENVIRONMENTS / "adelie/bin/python")
ADELIE_THREADS = _python_peer("adelie", "adelie_threads", 1e-7, ENVIRONMENTS / "adelie/bin/python")
SCIKIT_LEARN = _python_peer("scikit-learn", "scikit_learn", 1e-4)
CELER = _python_peer("celer", "celer", 1e-6)
# The likely winner goes first, so that the others can be cut off early.
WIDE_PEERS = [ADELIE_THREADS, ADELIE, GLMNET, SCIKIT_LEARN, CELER]
SMALL_PEERS = [GLMNET, ADELIE, ADELIE_THREADS, SCIKIT_LEARN, CELER]
TALL_PEERS = [SCIKIT_LEARN, GLMNET, ADELIE_THREADS, ADELIE, CELER]


@dataclass(frozen=True)
class Race:
    title: str
    load: Callable
    depth: float
    goal: float
    peers: list
    folds: int = 0
    standardize: bool = True

    def fit(self, X, y):
        """Return tightfit's path, at its default accuracy."""
        options = {"eps": self.depth, "standardize": self.standardize}
        if self.folds:
            return tightfit.LassoCV(cv=self.folds, **options).fit(X, y).path_
        return tightfit.fit_path(X, y, **options)


def _wide(seed, **options):
    return lambda: problems.simulate(600, 20_000, seed, **options)


def _tall():
    return problems.simulate(100_000, 400, seed=11)


def _table(name, target):
    return lambda: problems.table(name, target)


RACES = {
    "wide": Race("600 x 20,000", _wide(11), 1e-2, 6, WIDE_PEERS),
    "wide-noisy": Race(
        "600 x 20,000, noisier",
        _wide(12, correlation=0.7, signal_to_noise=1.5),
        1e-2,
        6,
        WIDE_PEERS,
    ),
    "reuters": Race("Reuters, tf-idf", problems.reuters, 5e-3, 2, WIDE_PEERS, standardize=False),
    "reuters-standardised": Race("Reuters, standardised", problems.reuters, 5e-3, 2, WIDE_PEERS),
    "tall": Race("100,000 x 400", _tall, 1e-4, 1.2, TALL_PEERS),
    "tall-cv": Race("100,000 x 400, 10 folds", _tall, 1e-4, 10, TALL_PEERS, folds=10),
    "riboflavin": Race("riboflavin", _table("riboflavin", "y"), 1e-2, 2, SMALL_PEERS),
    "gasoline": Race("gasoline_nir", _table("gasoline_nir", "octane"), 1e-2, 2, SMALL_PEERS),
    "diabetes64": Race("diabetes64", _table("diabetes64", "y"), 1e-4, 2, SMALL_PEERS),
}


@dataclass
class Entry:
    """A peer's times. ``seconds`` is None if it was cut off, and then ``at_least`` holds."""

    name: str
    default_seconds: float | None = None
    default_excess: float | None = None
    seconds: float | None = None
    tolerance: float | None = None
    at_least: float = 0.0


@dataclass
class Outcome:
    race: Race
    seconds: float
    peers: list = field(default_factory=list)

    @property
    def rival(self):
        return min((each for each in self.peers if each.seconds), key=lambda each: each.seconds)

    @property
    def ratio(self):
        return self.rival.seconds / self.seconds


def objectives(X, y, alphas, coefs):
    """Score each step, at its best intercept."""
    return (y[:, None] - X @ coefs.T).var(axis=0) / 2 + alphas * np.abs(coefs).sum(axis=1)


def run(race):
    """Give the peers prepared data in their own layout, and tightfit the raw data."""
    X, y = race.load()
    race.fit(X, y)
    seconds, path = least_time(lambda: race.fit(X, y), SECONDS)
    prepared, scale = problems.standardized(X) if race.standardize else (X, 1.0)
    alphas, centred = path.alphas[:100], y - y.mean()
    best = objectives(prepared, centred, alphas, path.coefs[:100] * scale)
    bounds = np.array([each.bound for each in path.certificates[:100]])
    assert (best - bounds <= ACCURACY * best).all(), "tightfit missed its own accuracy"

    outcome = Outcome(race, seconds)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_problem(folder, prepared, centred, alphas, race.folds)

        def excess():
            coefs = np.fromfile(folder / "coefs").reshape(-1, X.shape[1])
            if len(coefs) < len(alphas):  # It gave up before the end of the path.
                return np.inf
            return np.nanmax(objectives(prepared, centred, alphas, coefs) / best - 1)

        for peer in race.peers:
            finished = [each.seconds for each in outcome.peers if each.seconds]
            limit = OUT_OF_THE_RACE * min(finished, default=100)
            outcome.peers.append(_tune(peer, folder, excess, limit))
    return outcome


def _tune(peer, folder, excess, limit):
    """Find the loosest accurate tolerance, to a factor of 1.8, and time the peer there."""
    entry = Entry(peer.name)

    def attempt(tolerance, seconds=0.2):
        command = [*peer.command, folder, str(tolerance), str(seconds)]
        try:  # Starting, reading the data and warming up are allowed for, but not timed.
            subprocess.run(command, check=True, timeout=2 * limit + 15)
        except subprocess.TimeoutExpired:
            return None, np.inf
        return np.fromfile(folder / "seconds")[0], excess()

    tolerance = peer.default_tolerance
    seconds, error = entry.default_seconds, entry.default_excess = attempt(tolerance)
    while seconds is not None and error > ACCURACY and seconds < limit and tolerance > 1e-16:
        tolerance /= 10
        seconds, error = attempt(tolerance)
    if seconds is None or error > ACCURACY:
        entry.at_least = seconds or limit
        return entry
    if seconds < limit:
        step = 10.0 if tolerance == peer.default_tolerance else 10**0.25
        while tolerance < 1e-2 and attempt(tolerance * step)[1] <= ACCURACY:
            tolerance *= step
        seconds = attempt(tolerance, SECONDS)[0]
    entry.seconds, entry.tolerance = seconds, tolerance
    return entry
