"""When a solve ends, and what its certificate may then claim."""

import math
import time
import warnings
from collections.abc import Sequence

from tightfit.core import compiling, threads
from tightfit.core.certificate import Certificate, Status, relative_gap
from tightfit.core.checks import check_integer, check_number


class StoppingRule:
    """The accuracy that was asked for and the limits on work. Its clock starts when it is made."""

    def __init__(
        self, tol: float = 1e-6, max_iter: int | None = None, time_limit: float | None = None
    ) -> None:
        self.tol = check_number("tol", tol, 0)
        self.max_iter = math.inf if max_iter is None else check_integer("max_iter", max_iter, 1)
        self.deadline = math.inf
        if time_limit is not None and time_limit != math.inf:
            self.deadline = time.perf_counter() + check_number("time_limit", time_limit, 0)

    @property
    def deadline(self) -> float:
        """The reading of ``time.perf_counter`` at which time runs out. Compiling postpones it."""
        return self._deadline + compiling.seconds()

    @deadline.setter
    def deadline(self, reading: float) -> None:
        self._deadline = reading - compiling.seconds()

    def __getstate__(self) -> tuple[float, float, float]:
        return self.tol, self.max_iter, self.deadline - time.perf_counter()

    def __setstate__(self, state: tuple[float, float, float]) -> None:
        self.tol, self.max_iter, left = state  # Another machine has another clock.
        self.deadline = time.perf_counter() + left

    def out_of_time(self) -> bool:
        """Say whether the time limit has passed. In a worker, also pass on an interrupt."""
        threads.checkpoint()
        return time.perf_counter() >= self.deadline

    def assess(
        self, objective: float, bound: float, size: float, iterations: int, seconds: float
    ) -> Certificate:
        """Return the certificate that holds if the solve ends here."""
        proven = relative_gap(objective, bound, size) <= self.tol
        status = Status.OPTIMAL if proven else Status.STOPPED
        return Certificate(status, objective, bound, size, iterations, seconds)

    def assess_locally(
        self, objective: float, stationarity: float, size: float, iterations: int, seconds: float
    ) -> Certificate:
        """Do the same for a nonconvex problem, which has no bound."""
        status = Status.LOCAL if stationarity <= self.tol else Status.STOPPED
        return Certificate(
            status, objective, -math.inf, size, iterations, seconds, stationarity=stationarity
        )

    def warn_if_stopped(self, certificates: Sequence[Certificate], stacklevel: int = 3) -> None:
        """Give one warning for all the solves that a limit ended, and name that limit."""
        stopped = [each for each in certificates if each.status is Status.STOPPED]
        if not stopped:
            return
        from tightfit.core.convergence import ConvergenceWarning

        worst = max(stopped, key=lambda each: each.stationarity or each.relative_gap)
        measure = "stationarity residual" if worst.stationarity else "relative gap"
        if worst.iterations >= self.max_iter:
            cause = f"max_iter={self.max_iter} was reached. Raise it, or set it to None"
        elif self.out_of_time():
            cause = "time_limit was reached. Raise it, or set it to None"
        else:
            cause = (
                "float64 rounding, or the size of the problem, allows no tighter proof. Raise tol "
                "or any penalty, or leave out what is nearly redundant"
            )
        many = len(certificates) > 1
        subject = f"{len(stopped)} of {len(certificates)} fits" if many else "The fit"
        warnings.warn(
            f"{subject} stopped with a {measure} of up to "
            f"{worst.stationarity or worst.relative_gap:.1e}, above tol={self.tol:g}: {cause}.",
            ConvergenceWarning,
            stacklevel=stacklevel,
        )
