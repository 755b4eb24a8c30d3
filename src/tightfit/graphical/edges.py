"""A precision matrix as a table of named pairs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

if TYPE_CHECKING:
    import pandas as pd


def default_names(count: int) -> list[str]:
    """Return the names of columns that had none."""
    return [f"x{j}" for j in range(count)]


def edge_table(precision: Any, names: Sequence[str]) -> "pd.DataFrame":
    """Return the pairs whose entry is not zero, from the strongest partial correlation."""
    import pandas as pd

    upper, scale = sparse.triu(sparse.coo_array(precision), 1), precision.diagonal() ** -0.5
    partial = -upper.data * scale[upper.row] * scale[upper.col]
    order, labels = np.argsort(-np.abs(partial), kind="stable"), np.array(names, dtype=object)
    return pd.DataFrame(
        {
            "source": labels[upper.row[order]],
            "target": labels[upper.col[order]],
            "partial_correlation": partial[order],
        }
    )
