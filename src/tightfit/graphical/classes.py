"""Class means with their pooled covariance, from which a precision matrix makes a linear rule."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tightfit.core import checks
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.wording import listed
from tightfit.graphical.covariance import Covariance, Sample
from tightfit.graphical.walk import Walk

_FLOOR = 1e-6  # Of its whole variance, for a column that has none inside the classes.


def check_classes(y: Any, weights: FloatArray) -> tuple[AnyArray, IndexArray]:
    """Return the classes that have weight, and each row's place among them, or -1."""
    if y is None:
        raise InputError("A discriminant requires y to be passed, but the target y is None.")
    y = checks.check_labels(checks.check_single_target(y), len(weights))
    classes, places = np.unique(y[weights > 0], return_inverse=True)
    if len(classes) < 2:
        raise InputError("y has only one class with weight. A discriminant needs at least two.")
    codes = np.full(len(y), -1)
    codes[weights > 0] = places
    return classes, codes


@dataclass(frozen=True)
class Pooled:
    """The covariance about the class means. Its ``location`` is the mean of all rows.

    ``offsets`` holds each class's mean less that, and ``variances`` those of the whole columns.
    """

    covariance: Covariance
    offsets: FloatArray
    shares: FloatArray
    variances: FloatArray
    separators: list[str]

    @classmethod
    def of(cls, sample: Sample, codes: IndexArray, count: int, repeats: Any = 1) -> Self:
        """Measure ``count`` classes, each about its own mean, with each row taken so often."""
        d = sample.rows.n_columns
        S, means, shares = np.zeros((d, d)), np.zeros((count, d)), np.zeros(count)
        for k in np.flatnonzero(np.bincount(codes + 1, sample.weights * repeats)[1:]):
            sums = sample.moments(sample.part((codes == k) * repeats), centered=True)
            own = Covariance.of(sums, True, sample.labels)
            S += np.multiply(own.matrix, sums.weight, out=own.matrix)
            means[k], shares[k] = own.location, sums.weight
            del sums, own
        S /= shares.sum()
        shares /= shares.sum()
        anchor = means[shares.argmax()]  # It keeps a constant column's offsets exactly zero.
        location = anchor + shares @ (means - anchor)
        offsets = (means - location) * (shares > 0)[:, None]
        variances = S.diagonal() + shares @ offsets**2
        # A constant column gets no coefficient, whatever variance it is given.
        flat, constant = S.diagonal() <= 0, variances <= 0
        variances[constant] = 1.0
        np.fill_diagonal(S, S.diagonal() + flat * variances * np.where(constant, 1.0, _FLOOR))
        separators = [sample.labels[j] for j in np.flatnonzero(flat & ~constant)]
        return cls(Covariance(S, location, sample.labels), offsets, shares, variances, separators)

    def warn_of_separators(self) -> None:
        """Name the columns that differ between the classes and inside none."""
        if self.separators:
            warnings.warn(
                f"A column that is constant inside each class decides alone between those that it "
                f"tells apart: {listed(self.separators)}. Drop it if it only repeats the target.",
                stacklevel=3,
            )

    @property
    def means(self) -> FloatArray:
        """Each class's mean."""
        return self.covariance.location + self.offsets

    def walk(self, standardize: bool, penalize_diagonal: bool) -> Walk:
        """Return the graphical lasso on the pooled covariance."""
        return Walk.of(self.covariance, standardize, penalize_diagonal, self.variances)

    def rule(self, precision: Any, priors: FloatArray | None) -> tuple[FloatArray, FloatArray]:
        """Return each class's coefficients and intercept, whose softmax is the posterior."""
        coef = np.ascontiguousarray((precision @ self.offsets.T).T)
        with np.errstate(divide="ignore"):  # A fold may lack a class.
            logs = np.log(self.shares if priors is None else priors * (self.shares > 0))
        return coef, logs - (coef * self.offsets).sum(axis=1) / 2 - coef @ self.covariance.location
