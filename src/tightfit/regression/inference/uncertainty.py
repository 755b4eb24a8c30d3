"""What a fit keeps of its data to give standard errors later."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tightfit.core import checks
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError


class Spread(NamedTuple):
    """A root R of the covariance ``R'R`` of the variables, and the factor in a response's variance.

    ``freedom`` is that of the t distribution, and infinite where the normal one applies.
    """

    root: FloatArray
    dispersion: float
    freedom: float


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The curvature of one fit, in coefficients on ``x - means`` and the predictor at the means.

    Variable ``k * (p + 1) + j`` is output k's coefficient on column j, or its level if j is p.
    """

    variables: IndexArray
    means: FloatArray
    root: FloatArray
    """A root of the inverse of the summed expected information."""
    robust: list[FloatArray]
    """Roots of the sandwich for weights that count rows and, if they differ, for the others."""
    collinear: dict[str, list[str]]
    """For each term that the data cannot determine, the terms that it depends on."""
    weight: float
    rows: int
    whole_weights: bool
    squares: float | None
    """The weighted sum of squared Pearson residuals, if the family has a scale."""
    exact: bool
    """Whether the noise is Gaussian, so that t and F distributions apply."""

    def spread(self, robust: Any, weights: Any) -> Spread:
        """Return the covariance for a kind of standard error and a meaning of the weights."""
        if weights is None and not self.whole_weights:
            raise InputError(
                "The weights are not whole numbers, so say what they mean: weights='frequency' "
                "(counts of rows), 'precision' (inverse variances) or 'sampling' (survey weights)."
            )
        kinds = ["frequency", "precision", "sampling"]
        weights = checks.check_choice("weights", weights or "frequency", kinds)
        if not isinstance(robust, bool | np.bool_):
            checks.check_choice("robust", robust, ["HC0", "HC1"])
        count = self.weight if weights == "frequency" else self.rows
        freedom, sandwich = count - len(self.root), robust or weights == "sampling"
        if freedom <= 0 and (sandwich or self.squares is not None):
            raise InputError(
                f"{count:g} rows leave no degrees of freedom beyond {len(self.root)} coefficients, "
                "so there are no standard errors."
            )
        dispersion = 1.0 if self.squares is None else self.squares / freedom
        if not sandwich:
            return Spread(
                self.root * dispersion**0.5, dispersion, freedom if self.exact else np.inf
            )
        if not self.robust:
            raise InputError(
                "On data this large, robust standard errors cost more than the fit, which did not "
                "compute them. Fit again with robust=True."
            )
        root = self.robust[0 if weights == "frequency" else -1]
        if weights == "sampling":  # Such weights say nothing of a row's variance.
            dispersion *= 1.0 if self.squares is None else self.rows / self.weight
        return Spread(
            root * (1.0 if robust == "HC0" else count / freedom) ** 0.5, dispersion, np.inf
        )

    def by_term(self, root: FloatArray, outputs: int) -> FloatArray:
        """Return a root as rows x outputs x terms, with the intercept as the first term."""
        table = self.by_column(root, outputs)
        intercepts = table[:, :, -1:] - table[:, :, :-1] @ self.means[:, None]
        return np.concatenate([intercepts, table[:, :, :-1]], axis=2)

    def by_column(self, root: FloatArray, outputs: int) -> FloatArray:
        """Return a root as rows x outputs x columns, with the level last."""
        table = np.zeros((len(root), outputs * (len(self.means) + 1)))
        table[:, self.variables] = root
        return table.reshape(len(root), outputs, -1)
