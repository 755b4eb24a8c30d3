"""How exact and how long the next sweep's steps are, and when a certificate is worth its cost."""

import math

_MOST_OVERSHOOT = 0.9
_LEAST_ACCURACY = 1e-13


class Pace:
    """Reads the mean squared move of each sweep, which shrinks in step with the relative gap.

    A pace that is not ``bold`` solves each column almost exactly and never overshoots.
    """

    def __init__(self, aim: float, bold: bool) -> None:
        self.aim = aim
        self.bold = bold
        self.accuracy = 0.1 if bold else 1e-6
        self.overshoot = 0.0
        self._changes: list[float] = []
        self._gap_per_change = 0.025
        self._least_gap = math.inf
        self._futile = 0  # Certificates in a row that were no better than the best.
        self._idle = 0  # Sweeps since the least change.

    def record(self, change: float) -> None:
        """Take note of a sweep, and set the next one's accuracy and overshoot."""
        self._idle = 0 if change < min(self._changes, default=math.inf) else self._idle + 1
        self._changes.append(change)
        self.accuracy = max(min(self.accuracy, 0.03 * math.sqrt(change)), _LEAST_ACCURACY)
        if not self.bold:
            return
        if len(self._changes) == 1:
            self.overshoot = 0.2
        elif self._idle > 2:
            self.overshoot *= 0.7
        elif 0 < change < self._changes[-2]:
            # Young's theory turns the rate at this overshoot into the best overshoot.
            rate, omega = math.sqrt(change / self._changes[-2]), 1 + self.overshoot
            if rate > self.overshoot**0.75:
                plain = (rate + omega - 1) ** 2 / (rate * omega**2)
                best = 2 / (1 + math.sqrt(max(1 - plain, 0.0))) - 1
                self.overshoot = min(best, self.overshoot + 0.15, _MOST_OVERSHOOT)

    def missed(self, gap: float) -> None:
        """Learn from a certificate whose relative gap was too wide."""
        self._futile = self._futile + 1 if 0.99 * self._least_gap <= gap < math.inf else 0
        self._least_gap = min(self._least_gap, gap)
        if math.isfinite(gap) and self._changes[-1] > 0:
            self._gap_per_change = min(0.8 * gap / self._changes[-1], 1e3 * self._gap_per_change)
        else:
            self._gap_per_change *= 10

    @property
    def share_done(self) -> float:
        """A guess of how much of the way the sweeps have come, from 0 to 1."""
        way = math.log1p(self._gap_per_change * self._changes[0] / max(self.aim, _LEAST_ACCURACY))
        left = math.log1p(self._gap_per_change * self._changes[-1] / max(self.aim, _LEAST_ACCURACY))
        return 1 - left / way if left < way < math.inf else 0.0

    @property
    def is_due(self) -> bool:
        """Whether the gap is likely to be closed."""
        return self._gap_per_change * self._changes[-1] <= self.aim

    @property
    def diverged(self) -> bool:
        """Whether W has lost definiteness, or the sweeps go nowhere although they move far."""
        return bool(self._changes) and (
            not math.isfinite(self._changes[-1]) or (self._idle > 30 and min(self._changes) > 1e-12)
        )

    @property
    def stalled(self) -> bool:
        """Whether more sweeps are of no use, which at a plain pace only rounding can cause."""
        still = bool(self._changes) and self._changes[-1] < _LEAST_ACCURACY**2
        return still or self.diverged or self._idle > 30 or self._futile > 30
