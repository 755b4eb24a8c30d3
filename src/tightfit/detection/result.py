"""The answer of ``optimal_detector``."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from tightfit.core.arrays import BoolArray, FloatArray, IndexArray
from tightfit.core.certificate import Certificate
from tightfit.core.display import result_html
from tightfit.core.errors import InputError
from tightfit.core.seeds import check_seed
from tightfit.detection.problem import error_rates

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


@dataclass(frozen=True, eq=False)
class Detector:
    """A rule that decides among hypotheses from one outcome.

    Attributes
    ----------
    goal : "minimax", "weighted", "neyman-pearson" or "least-cost"
    matrix : ndarray
        The probability of deciding each hypothesis (row) on seeing each outcome (column).
    detection_probabilities : ndarray
        The probability of deciding each hypothesis (row) when each one (column) is true.
    threshold : float or None
        For a test of two hypotheses, the ``q / p`` above which it decides the second.
    certificate : Certificate
    hypotheses : list of str
    outcomes : list or None
        The labels of the outcomes, if the distributions had any.
    """

    goal: str
    matrix: FloatArray = field(repr=False)
    detection_probabilities: FloatArray
    threshold: float | None
    certificate: Certificate
    hypotheses: list[str] = field(repr=False)
    outcomes: list[Any] | None = field(repr=False)

    @property
    def errors(self) -> FloatArray:
        """The probability of a wrong decision under each hypothesis."""
        return error_rates(self.detection_probabilities)

    @property
    def false_positive(self) -> float:
        """The probability of rejecting the first hypothesis when it is true."""
        return float(self.errors[0])

    @property
    def false_negative(self) -> float:
        """The probability of deciding the first hypothesis under the second, or the worst other."""
        return float(self.detection_probabilities[0, 1:].max())

    @property
    def randomised(self) -> BoolArray:
        """For each outcome, whether the decision is left to chance."""
        return np.count_nonzero(self.matrix, axis=0) > 1

    def decide(self, outcomes: Any, random_state: Any = None) -> IndexArray:
        """Return the number of the hypothesis decided on for each outcome, where 0 is the first.

        Outcomes are positions, or labels if the distributions had labels.
        """
        places = self._places(outcomes)
        draws = check_seed(random_state).random(places.shape)
        limits = np.cumsum(self.matrix[:, places], axis=0)
        return np.sum(draws * limits[-1] >= limits[:-1], axis=0)

    def _places(self, outcomes: Any) -> IndexArray:
        size = self.matrix.shape[1]
        if self.outcomes is not None:
            import pandas as pd

            seen = np.asarray(outcomes, dtype=object)
            labels = pd.Index(self.outcomes, dtype=object, tupleize_cols=False)
            places = labels.get_indexer(seen.ravel()).reshape(seen.shape)
            if (places < 0).any():
                raise InputError(f"{seen[places < 0].tolist()[0]!r} is none of the outcomes.")
            return places
        seen = np.asarray(outcomes)
        known = np.zeros(seen.shape, bool)
        if seen.dtype.kind in "fiub":
            known = (seen >= 0) & (seen < size) & (seen == np.floor(seen * 1.0))
        if not known.all():
            raise InputError(
                f"An outcome is a whole number from 0 to {size - 1}, "
                f"not {seen[~known].tolist()[0]!r}."
            )
        return seen.astype(np.intp)

    def to_frame(self) -> "DataFrame":
        """Return the probability of each decision (column) for each outcome (row)."""
        import pandas as pd

        return pd.DataFrame(self.matrix.T, index=self.outcomes, columns=self.hypotheses)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw, for each outcome, the probability of each decision."""
        from tightfit.detection.plots import plot_rule

        return plot_rule(self.matrix, self.hypotheses, self.outcomes, ax)

    def _repr_html_(self) -> str:
        facts = {"false positives": self.false_positive, "false negatives": self.false_negative}
        header = ["outcome", *(f"decide {name}" for name in self.hypotheses)]
        count = self.matrix.shape[1]
        outcomes = range(count) if self.outcomes is None else self.outcomes
        rows = ([name, *shares] for name, shares in zip(outcomes, self.matrix.T, strict=True))
        return result_html(f"Detector ({self.goal})", facts, header, rows, count, self.certificate)
