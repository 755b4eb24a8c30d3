"""``solve_transport``: the cheapest plan for given costs."""

from typing import Any

from tightfit.core.checks import check_flag
from tightfit.core.stopping import StoppingRule
from tightfit.transport.inputs import check_problem
from tightfit.transport.planning import make_plan
from tightfit.transport.problem import EXACT
from tightfit.transport.result import TransportPlan


def solve_transport(
    supply: Any,
    demand: Any,
    cost: Any,
    allow_surplus: bool = False,
    *,
    tol: float = EXACT,
    max_iter: int | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> TransportPlan:
    """Find the cheapest way to meet every demand from the supplies.

    Minimises, over amounts ``X >= 0``::

        sum_ij cost_ij X_ij    where    sum_j X_ij = supply_i,    sum_i X_ij = demand_j

    Whole-number stock gives a whole-number plan.

    Parameters
    ----------
    supply, demand : array, Series or dict
        The stock that each supplier has and each customer needs. Totals that differ only by the
        rounding of their type count as equal.
    cost : array, DataFrame, sparse matrix or route list
        The cost of one unit, suppliers by customers. It may be negative, and ``inf`` forbids a
        route. In a sparse matrix only the stored entries, zeros included, are routes. A route list
        is a frame with the columns ``source``, ``destination`` and ``cost``, or a Series or dict
        keyed by pairs. Labels are matched by name.
    allow_surplus : bool
        Let suppliers ship less than they have.
    tol : float
        The relative gap that counts as optimal. The solve is exact whatever its value.
    max_iter, time_limit : int, float or None
        End early, at the first round of pricing after which a complete plan is known.
    n_jobs : int or None
        Threads. None means all cores.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    TransportPlan

    Raises
    ------
    InfeasibleError
        If some demand cannot be met. Its ``proof`` holds those ``customers``, all the
        ``suppliers`` of stock that can reach them, and the ``shortfall``.

    Examples
    --------
    >>> result = solve_transport([1, 2, 4], [2, 3, 2], [[0, 1, 2], [1, 0, 1], [2, 1, 0]])
    >>> result.cost, str(result.certificate.status)
    (3.0, 'optimal')
    """
    stop = StoppingRule(tol, max_iter, time_limit)
    request = check_problem(supply, demand, cost, check_flag("allow_surplus", allow_surplus))
    return make_plan(request, stop, n_jobs, verbose)
