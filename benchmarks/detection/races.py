"""Time detectors on a million outcomes against one sort of their likelihood ratios."""

import numpy as np
from scipy import stats

import tightfit
from benchmarks.harness import Figure, duration, least_time, peak_megabytes

SIZE = 1_000_000
SECONDS = 0.2


def _normalised(*masses):
    return [mass / mass.sum() for mass in masses]


def _pairs():
    rng, x = np.random.default_rng(0), np.linspace(-6, 7, SIZE)
    yield "uniform masses", _normalised(*rng.random((2, SIZE)))
    yield "log-normal masses", _normalised(*rng.lognormal(0, 3, (2, SIZE)))
    yield "counts with zeros and ties", _normalised(*rng.poisson(2, (2, SIZE)))
    yield "two Gaussians on a grid", _normalised(stats.norm.pdf(x), stats.norm.pdf(x, 1))


def two():
    """The yardstick is always a sort of a million shuffled, distinct numbers."""
    tightfit.detector_tradeoff([1], [1])  # This loads the code.
    keys = np.random.default_rng(1).random(SIZE)
    sort = least_time(lambda: np.sort(keys), SECONDS)[0]
    argsort = least_time(lambda: np.argsort(keys), SECONDS)[0]
    found = [Figure("np.sort; np.argsort", f"{duration(sort)}; {duration(argsort)}")]
    goals = {
        "minimax": {},
        "Neyman-Pearson": {"max_false_positive": 0.05},
        "weighted": {"weight": 2},
    }
    for title, (p, q) in _pairs():
        for goal, options in goals.items():
            seconds, detector = least_time(
                lambda: tightfit.optimal_detector(p, q, **options),  # noqa: B023
                SECONDS,
            )
            assert detector.certificate.status == "optimal"
            measured = f"{duration(seconds)}, {seconds / sort:.1f} sorts"
            found.append(Figure(f"{goal}, {title}", measured, "3 sorts"))
        seconds = least_time(lambda: tightfit.detector_tradeoff(p, q), SECONDS)[0]  # noqa: B023
        found.append(Figure(f"whole curve, {title}", duration(seconds)))
    megabytes = peak_megabytes(lambda: tightfit.optimal_detector(p, q))[0]
    return [*found, Figure("peak memory of minimax, with its 16 MB answer", f"{megabytes:.0f} MB")]


def many():
    tightfit.optimal_detector([1], [1], [1])  # This loads the code.
    found = []
    for count, size in ((3, SIZE), (10, 100_000)):
        rows = _normalised(*np.random.default_rng(0).random((count, size)) ** 2)
        for goal, options in ("minimax", {}), ("least cost", {"cost": 1 - np.eye(count)}):
            seconds, detector = least_time(
                lambda: tightfit.optimal_detector(*rows, **options),  # noqa: B023
                SECONDS,
            )
            assert detector.certificate.status == "optimal"
            found.append(
                Figure(f"{goal}, {count} hypotheses, {size:,} outcomes", duration(seconds))
            )
    return found


RACES = {"two": two, "many": many}
