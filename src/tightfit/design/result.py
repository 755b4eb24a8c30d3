"""The answer of ``optimal_design``."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.certificate import Certificate
from tightfit.core.checks import check_finite, check_floats, check_number
from tightfit.core.display import frame_html
from tightfit.core.ellipsoid import Ellipsoid
from tightfit.core.errors import InputError
from tightfit.core.seeds import check_seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


@dataclass(frozen=True, eq=False)
class Design:
    """How to share an experiment among the candidates.

    Attributes
    ----------
    criterion : str
    weights : ndarray
        Each candidate's share. They total 1.
    counts : ndarray or None
        Each candidate's number of runs, if whole runs were asked for.
    covariance : ndarray
        Of the estimated coefficients, for noise of variance 1: ``M^-1``, divided by ``n_runs``.
    efficiency : float
        A proven lower bound. At 0.9, no allowed design is as precise with under 90% of the runs.
    cost : float or None
        What the design takes from the budget.
    certificate : Certificate
    terms : list of str
        The names of the coefficients.
    settings : DataFrame or ndarray
        The candidates, as they were given.
    information_root : ndarray
        R with ``R'R`` the inverse of ``covariance``.
    """

    criterion: str
    weights: FloatArray = field(repr=False)
    counts: IndexArray | None = field(repr=False)
    covariance: FloatArray = field(repr=False)
    efficiency: float
    cost: float | None
    certificate: Certificate
    terms: list[str] = field(repr=False)
    settings: Any = field(repr=False)
    information_root: FloatArray = field(repr=False)

    def to_frame(self) -> "DataFrame":
        """Return the candidates in use, with their ``weight`` and, for whole runs, ``count``."""
        used = np.flatnonzero(self.weights)
        frame = self._settings_of(used)
        frame[unused_name("weight", frame)] = self.weights[used]
        if self.counts is not None:
            frame[unused_name("count", frame)] = self.counts[used]
        return frame

    def run_sheet(self, random_state: Any = 0) -> "DataFrame":
        """Return one row for each run, in random order, numbered from 1 in the column ``run``."""
        order = self.run_order(random_state)
        frame = self._settings_of(order)
        frame.insert(0, unused_name("run", frame), np.arange(1, len(order) + 1))
        return frame.reset_index(drop=True)

    def run_order(self, random_state: Any = 0) -> IndexArray:
        """Return the candidate of each run, in random order."""
        if self.counts is None:
            raise InputError("A run sheet needs whole runs. Pass n_runs to optimal_design.")
        runs = np.repeat(np.arange(len(self.counts)), self.counts)
        return check_seed(random_state).permutation(runs)

    def confidence_ellipsoid(
        self, level: float = 0.95, sigma: float = 1.0, center: Any = None
    ) -> Ellipsoid:
        """Return where the estimate falls with probability ``level``, under Gaussian noise.

        ``sigma`` is the noise's standard deviation. The default ``center`` is 0, for the error.
        """
        from scipy.special import gammaincinv

        if not 0 < check_number("level", level, 0, 1) < 1 or not check_number("sigma", sigma, 0):
            raise InputError("level must be between 0 and 1, and sigma must be above 0.")
        dimension = len(self.terms)
        middle = np.zeros(dimension) if center is None else check_floats("center", center)
        if middle.shape != (dimension,):
            raise InputError(f"center must have {dimension} entries, not shape {middle.shape}.")
        check_finite("center", middle)
        radius = sigma * np.sqrt(2 * gammaincinv(dimension / 2, level))
        names = None if self.terms == numbered_terms(dimension) else self.terms
        return Ellipsoid(middle, self.information_root / radius, names=names)

    def plot(self, ax: "Axes | None" = None, columns: Any = None) -> "Axes":
        """Draw the candidates and the chosen runs on two ``columns``: the first two that vary."""
        from tightfit.design.plots import plot_design

        settings = self._settings_of(np.arange(len(self.weights)))
        amounts = self.weights if self.counts is None else self.counts
        return plot_design(settings, amounts, columns, ax)

    def _repr_html_(self) -> str:
        runs = None if self.counts is None else self.counts.sum()
        facts = {"runs": runs, "efficiency at least": self.efficiency, "cost": self.cost}
        title = f"Design by the {self.criterion} criterion"
        return frame_html(title, facts, self.to_frame(), self.certificate)

    def _settings_of(self, rows: IndexArray) -> "DataFrame":
        import pandas as pd

        if isinstance(self.settings, pd.DataFrame):
            return self.settings.iloc[rows].copy()
        return pd.DataFrame(self.settings[rows], index=rows, columns=self.terms)


def numbered_terms(count: int) -> list[str]:
    """Return what messages call columns that have no names."""
    return [f"column {j}" for j in range(count)]


def unused_name(name: str, frame: "DataFrame") -> str:
    """Return a name for a new column, which overwrites none of the user's."""
    while name in frame.columns:
        name += "_"
    return name
