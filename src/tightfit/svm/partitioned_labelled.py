"""The partitioned rows, classes and weights that a classifier is fitted to."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.checks import check_class_weights
from tightfit.core.cluster.classes import Census, codes_of
from tightfit.core.cluster.partitions import Partitions
from tightfit.core.errors import InputError
from tightfit.core.matrix.partitioned import PartitionedRows

_MOST_COLUMNS = 5000


@dataclass(frozen=True)
class PartitionedLabelled:
    """Rows whose target is the place of their class, and whose weight includes the class's."""

    rows: PartitionedRows
    classes: AnyArray
    class_weights: FloatArray
    census: Census


def check_partitions(X: Any, y: Any, sample_weight: Any, class_weight: Any) -> PartitionedLabelled:
    """Find the classes, in a pass that does not read X."""
    if y is None:
        raise InputError("A classifier requires y to be passed, but the target y is None.")
    partitions = Partitions(X=X, y=y, sample_weight=sample_weight)
    if (width := PartitionedRows(partitions).n_columns) > _MOST_COLUMNS:
        raise InputError(
            f"X has {width:,} columns, and on partitions LinearSVC takes {_MOST_COLUMNS:,}. "
            "LogisticRegression takes any number."
        )
    census = Census.of(partitions)
    assert census is not None
    labels = census.labels
    factors = check_class_weights(class_weight, labels, census.weights)
    present = census.present(factors)
    places = np.searchsorted(present, np.arange(len(labels))).astype(float)

    def read(values: dict[str, Any], weights: FloatArray) -> tuple[FloatArray, FloatArray, None]:
        codes = codes_of(values["y"], labels)
        return places[codes, None], weights * factors[codes], None

    rows = PartitionedRows(partitions, read, 1)
    return PartitionedLabelled(rows, labels[present], factors[present], census)
