"""Save what ``tightfit fit`` found."""

import os

from tightfit.cli.models import Outcome
from tightfit.features.table_model import TableModel
from tightfit.features.target import find_column
from tightfit.files.models.archive import save


def save_outcome(outcome: Outcome, path: str | os.PathLike[str], offset: str | None = None) -> None:
    """Write the estimator with its columns' encoding. ``offset`` is the value of ``--offset``."""
    rows, fitted = outcome.rows, outcome.estimator
    assert (offset is None) == (rows.offset is None)
    model = TableModel(
        getattr(fitted, "classifier", fitted),
        rows.target,
        None if rows.encoded is None else rows.encoded.encoding,
        getattr(fitted, "weighting", None),
        None if offset is None else find_column(rows.frame, offset),
    )
    save(model, path)
