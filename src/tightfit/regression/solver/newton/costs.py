"""What a Hessian costs beside a pass, which decides whether and how often one is taken.

The constants are nanoseconds on a recent core. Only their ratios matter.
"""

import math
from typing import NamedTuple

from tightfit.core.arrays import FloatArray
from tightfit.regression.losses.likelihood import Likelihood
from tightfit.regression.solver.newton.restriction import Restriction

_LARGEST_FACTOR = 6000
_MOST_FREE = 320  # Variables that every Hessian of partitioned rows holds anyway.
_LIFE = 0.55  # The fall in the logarithm of alpha that one Hessian serves.


class Costs(NamedTuple):
    """A new factor's cost in steps, and the factored method's cost for one alpha in passes."""

    price: float
    worth: float


def has_cheap_hessian(loss: Likelihood) -> bool:
    """Say whether the Hessian of all variables costs about as little as a few passes."""
    rows, m = loss.data.rows, len(loss.columns)
    if rows.is_partitioned:
        return loss.has_free_hessians and m <= _MOST_FREE
    return m**3 <= 8 * rows.n_values * loss.n_outputs and 10 * m <= rows.n_rows


def costs(part: Restriction, alphas: FloatArray, sampled: bool, coasts: bool) -> Costs:
    """Estimate the costs for some alphas. Steps that coast in a kernel have little overhead."""
    if part.loss.has_free_hessians:
        return Costs(-1.0, 0.0)
    rows, m, count = part.loss.data.rows, len(part.variables), len(alphas)
    one_pass = 25e3 + part.n_values * (1.2 if rows.is_sparse else 0.15 if part.single else 0.2)
    one_pass += 3 * rows.n_rows * part.loss.n_outputs
    if rows.is_partitioned:  # A pass waits for the scheduler, and may read every column afresh.
        one_pass += 5e7 + rows.n_values
    factor = part.sparse_cost
    if part.may_be_rough and not rows.is_sparse:
        factor = (part.sampled_rows if sampled else rows.n_rows) * m * (m / 110 + 1)
    factor = min(factor, part.dense_cost) + 1e5 + m * m * (m / 150 + 4)
    factor += 1.5 * one_pass * (not rows.is_partitioned)
    step = one_pass + 0.3 * m * m - 2e4 * coasts
    hessians, steps = 2.0, 10
    if count > 1:
        fall = math.log(alphas[0] / alphas[-1]) / (count - 1) if alphas[-1] > 0 else math.inf
        hessians, steps = min(max(fall / _LIFE, 1 / count), 1.0), 6
    worth = (factor * hessians + steps * step) / (one_pass + 5e4)
    price = min(factor / step * (1.5 if count > 1 else 1), 40.0)
    return Costs(price, worth if m <= _LARGEST_FACTOR else math.inf)
