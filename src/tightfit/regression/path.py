"""The fits for a whole range of penalties."""

import functools
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tightfit.core import checks
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.certificate import Certificate
from tightfit.core.cluster.lazy import lazily
from tightfit.core.display import ROWS, result_html
from tightfit.core.prediction import product
from tightfit.regression.prediction import check_columns, mean_response, warn_of_missing_offset
from tightfit.regression.sample import check_offset
from tightfit.regression.setting import Setting

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Path:
    """The fits for a falling sequence of alphas, in the user's units.

    Attributes
    ----------
    alphas : ndarray of shape (steps,)
    coefs : ndarray of shape (steps, columns), or (steps, targets, columns)
        The middle axis is there for a 2-D y, and for the classes of the multinomial family.
    intercepts : ndarray of shape (steps,) or (steps, targets)
    certificates : list of Certificate
        One for each step. With several targets it is for the sum of their objectives.
    columns : ndarray
        The columns that are not zero at every step.
    values : ndarray
        ``coefs[..., columns]``, which on wide data is much smaller than ``coefs``.
    classes : ndarray or None
        The labels, if y held classes. The binomial family models the second.
    has_offset : bool
        Whether it was fitted with an offset. If so, predicting without one warns.
    """

    alphas: FloatArray
    intercepts: FloatArray
    certificates: list[Certificate]
    columns: IndexArray
    values: FloatArray
    names: list[str] | None
    l1_ratio: float
    setting: Setting
    classes: AnyArray | None = None
    has_offset: bool = False

    @property
    def n_columns(self) -> int:
        """The number of columns of X."""
        return len(self.setting.lower)

    @functools.cached_property
    def coefs(self) -> FloatArray:
        """The coefficients of all columns at each step."""
        return self.coef_at(slice(None))

    def coef_at(self, step: int | slice) -> FloatArray:
        """Return ``coefs[step]`` without building the other steps."""
        values = self.values[step]
        coefs = np.zeros((self.n_columns, *values.shape[-2::-1]))  # Few of its pages get touched.
        coefs[self.columns] = values.T
        return coefs.T

    @lazily
    def predict(self, X: Any, offset: Any = None) -> FloatArray:
        """Return the mean response, of shape (rows, steps) or (rows, steps, targets)."""
        return mean_response(self.setting.form, self.decision_function(X, offset))

    @lazily
    def decision_function(self, X: Any, offset: Any = None) -> FloatArray:
        """Return the linear predictor, in the shape of ``predict``."""
        X = check_columns(X, self.n_columns, self.names, "The path")
        values = self.values.reshape(self.intercepts.size, len(self.columns))
        checks.check_finite("X", X, self.names)
        used = X[:, self.columns] if len(self.columns) else np.empty((X.shape[0], 0))
        fitted = product(used, values, None).reshape(X.shape[0], *self.intercepts.shape)
        fitted += self.intercepts
        if offset is not None:
            offset = check_offset(offset, (len(fitted), self.intercepts[0].size))
            fitted += offset if fitted.ndim == 2 else offset[:, None]
        elif self.has_offset:
            warn_of_missing_offset(stacklevel=3)
        return fitted

    def to_frame(self) -> "pd.DataFrame":
        """Return ``Intercept`` and the coefficients, indexed by alpha and, if several, target."""
        import pandas as pd

        index = pd.Index(self.alphas, name="alpha")
        if self.intercepts.ndim == 2:
            targets = range(self.intercepts.shape[1])
            index = pd.MultiIndex.from_product([self.alphas, targets], names=["alpha", "target"])
        table = np.column_stack([self.intercepts.ravel(), self.coefs.reshape(len(index), -1)])
        labels = ["Intercept", *map(self.label, range(self.n_columns))]
        return pd.DataFrame(table, index=index, columns=labels)

    def plot(self, ax: "Axes | None" = None, target: int = 0) -> "Axes":
        """Draw one target's coefficients against alpha, and return the axes."""
        from tightfit.regression.plots import plot_path

        values = self.values if self.values.ndim == 2 else self.values[:, target]
        return plot_path(self.alphas, values, [self.label(j) for j in self.columns], ax)

    def label(self, column: int) -> str:
        """Return a column's name, or ``x0``, ``x1``, ... if X had none."""
        return self.names[column] if self.names else f"x{column}"

    def followed_by(self, later: "Path") -> "Path":
        """Return this path continued by one on the same data."""
        columns = np.union1d(self.columns, later.columns)
        values = np.zeros(
            (len(self.alphas) + len(later.alphas), *self.values.shape[1:-1], len(columns))
        )
        first, second = np.split(values, [len(self.alphas)])
        first[..., np.searchsorted(columns, self.columns)] = self.values
        second[..., np.searchsorted(columns, later.columns)] = later.values
        return replace(
            self,
            alphas=np.concatenate([self.alphas, later.alphas]),
            intercepts=np.concatenate([self.intercepts, later.intercepts]),
            certificates=self.certificates + later.certificates,
            columns=columns,
            values=values,
        )

    def _repr_html_(self) -> str:
        steps = np.unique(np.linspace(0, len(self.alphas) - 1, ROWS).round().astype(int))
        used = [np.atleast_2d(self.values[k]).any(axis=0).sum() for k in steps]
        rows = [
            (k, self.alphas[k], count, self.certificates[k].objective, self.certificates[k].status)
            for k, count in zip(steps, used, strict=True)
        ]
        header = ["step", "alpha", "columns", "objective", "status"]
        return result_html(repr(self), {"l1_ratio": self.l1_ratio}, header, rows, len(rows))

    def __repr__(self) -> str:
        claim = "optimal" if self.certificates[0].stationarity is None else "local"
        proven = sum(each.status == claim for each in self.certificates)
        return (
            f"Path({len(self.alphas)} alphas from {self.alphas[0]:.4g} to {self.alphas[-1]:.4g}, "
            f"{len(self.columns)} of {self.n_columns} columns used, {proven} steps {claim})"
        )
