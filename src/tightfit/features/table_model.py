"""An estimator together with the way in which a table became its matrix."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier

from tightfit.core.arrays import AnyArray
from tightfit.core.errors import InputError
from tightfit.features.encoding import Encoding, select

Listener = Callable[[str], Any] | None


@dataclass(frozen=True)
class TableModel:
    """A model that predicts from a frame, whose columns it finds by name.

    Its fitted attributes, such as ``certificate_`` and ``coef_``, are those of the estimator.

    Attributes
    ----------
    estimator : estimator
    target : str
        The column that it explains.
    encoding : Encoding or None
        The columns of numbers, dates and categories. ``encoding.names`` names the matrix's.
    weighting : Weighting or None
        For a support vector machine, the scaling of those columns and the words of its texts.
    offset : str or None
        The column that is added to the linear predictor.
    """

    estimator: Any
    target: str
    encoding: Encoding | None
    weighting: Any = None
    offset: str | None = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not name.endswith("_"):
            raise AttributeError(f"'TableModel' object has no attribute {name!r}")
        return getattr(self.estimator, name)

    @property
    def text_columns(self) -> list[str]:
        """The columns that are words to the model, even where they look like numbers."""
        return [each.name for each in getattr(self.encoding, "categories", ())] + self._texts()

    def predict(self, frame: pd.DataFrame, on_note: Listener = None) -> AnyArray:
        """Return a number or a class for each row. ``on_note`` hears of cells that were filled."""
        return self.outputs(frame, on_note)[0]

    def predict_proba(self, frame: pd.DataFrame, on_note: Listener = None) -> AnyArray:
        """Return each row's probabilities of ``classes_``."""
        if (probabilities := self.outputs(frame, on_note)[1]) is None:
            raise InputError(f"This {type(self.estimator).__name__} gives no probabilities.")
        return probabilities

    def outputs(self, frame: pd.DataFrame, on_note: Listener) -> tuple[AnyArray, AnyArray | None]:
        """Return the predictions and any probabilities, from one encoding of the rows."""
        if not isinstance(frame, pd.DataFrame):
            frame = pd.DataFrame({name: np.asarray(frame[name]) for name in _columns(frame)})
        model, X = self.estimator, self._matrix(frame, on_note)
        if self.offset is None:
            values = model.predict(X)
        else:
            na = getattr(self.encoding, "na", ())
            offset = Encoding.of_numbers([self.offset], na).transform(frame)[:, 0]
            takes_it = "offset" in inspect.signature(model.predict).parameters
            values = model.predict(X, offset=offset) if takes_it else model.predict(X) + offset
        if hasattr(model, "classes_") and not is_classifier(model):  # A GLM predicts the mean.
            probabilities = np.column_stack([1 - values, values]) if values.ndim == 1 else values
            return model.classes_[probabilities.argmax(axis=1)], probabilities
        return values, model.predict_proba(X) if hasattr(model, "predict_proba") else None

    def _matrix(self, frame: pd.DataFrame, on_note: Listener) -> Any:
        X: Any = None if self.encoding is None else self.encoding.transform(frame, on_note)
        if self.weighting is not None:
            X = self.weighting.transform(X, select(frame, self._texts()))
        if (names := getattr(self.estimator, "feature_names_in_", None)) is None:
            return X
        return pd.DataFrame(X.toarray() if sparse.issparse(X) else X, columns=names, copy=False)

    def _texts(self) -> list[str]:
        return [each.column for each in getattr(self.weighting, "vocabularies", ())]


def _columns(frame: Any) -> list[str]:
    names = frame if isinstance(frame, dict) else getattr(frame, "columns", None)
    if names is None:
        raise InputError("This model finds its columns by name, so it needs a frame.")
    return list(names)
