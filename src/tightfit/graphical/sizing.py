"""The alpha that gives a graph of a wanted size, for a covariance with no rows to judge it by."""

import math
from typing import Any

from tightfit.core import threads
from tightfit.core.stopping import StoppingRule
from tightfit.graphical.covariance import covariance_of
from tightfit.graphical.walk import Walk

_LEAST_ALPHA = 1e-3


def alpha_for_edges(
    correlations: Any, wanted: int, time_limit: float | None, n_jobs: int | None
) -> float:
    """Return the alpha, to three digits, whose graph came nearest to ``wanted`` edges."""
    stop = StoppingRule(time_limit=time_limit)
    with threads.using(n_jobs), covariance_of(correlations, None, "precomputed", False, stop) as S:
        walk, counts = Walk.of(S, False, False), {}
        too_many, too_few, alpha = 0.0, 1.0, 0.7
        while alpha not in counts and alpha >= _LEAST_ALPHA:
            counts[alpha] = (len(walk.step(alpha, stop).precision.values) - len(walk.units)) // 2
            if abs(counts[alpha] - wanted) <= wanted // 200 or stop.out_of_time():
                break
            too_many, too_few = (alpha, too_few) if counts[alpha] > wanted else (too_many, alpha)
            alpha = float(f"{math.sqrt(too_many * too_few) or 0.7 * alpha:.3g}")
    return min(counts, key=lambda each: abs(counts[each] - wanted))
