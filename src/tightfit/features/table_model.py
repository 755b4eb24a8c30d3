"""An estimator together with the way in which a table became its matrix."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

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
        """Return a prediction for each row. ``on_note`` is that of ``Encoding.transform``."""
        return self.apply(["predict"], frame, on_note)[0]

    def predict_proba(self, frame: pd.DataFrame, on_note: Listener = None) -> AnyArray:
        """Return each row's probabilities of ``classes_``, if the estimator gives any."""
        return self.apply(["predict_proba"], frame, on_note)[0]

    def apply(self, methods: list[str], frame: pd.DataFrame, on_note: Listener) -> list[AnyArray]:
        """Encode the rows once, and return what each of the estimator's methods gives for them."""
        if not isinstance(frame, pd.DataFrame):
            frame = pd.DataFrame({name: np.asarray(frame[name]) for name in _columns(frame)})
        X = None if self.encoding is None else self.encoding.transform(frame, on_note)
        if self.weighting is not None:
            X = self.weighting.transform(X, select(frame, self._texts()))
        if hasattr(self.estimator, "feature_names_in_"):
            dense = X.toarray() if hasattr(X, "toarray") else X
            X = pd.DataFrame(dense, columns=self.estimator.feature_names_in_, copy=False)
        calls = [getattr(self.estimator, method) for method in methods]
        if self.offset is None:
            return [call(X) for call in calls]
        na = getattr(self.encoding, "na", ())
        offset = Encoding.of_numbers([self.offset], na).transform(frame)[:, 0]
        if "offset" in inspect.signature(calls[0]).parameters:
            return [call(X, offset=offset) for call in calls]
        return [call(X) + offset for call in calls]

    def _texts(self) -> list[str]:
        return [each.column for each in getattr(self.weighting, "vocabularies", ())]


def _columns(frame: Any) -> list[str]:
    names = frame if isinstance(frame, dict) else getattr(frame, "columns", None)
    if names is None:
        raise InputError("This model finds its columns by name, so it needs a frame.")
    return list(names)
