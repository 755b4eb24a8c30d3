"""``tightfit fit --scheduler``: Parquet files that the workers of a Dask cluster read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tightfit.cli.output import note
from tightfit.cli.request import Request
from tightfit.core.cluster.connection import connected
from tightfit.core.errors import InputError

_MODELS = ("lasso", "elastic-net", "ridge", "mcp", "scad", "ols", "logistic", "glm")


class ClusterRequest(Request):
    """A request whose ``frame`` is Dask's."""

    def rows(
        self, classes: bool | None, unpenalised: bool = False, aside: Sequence[str] = ()
    ) -> Any:
        from tightfit.features.partitioned import split_partitions

        rows = split_partitions(self.frame, self.roles(aside), classes, unpenalised)
        for line in rows.notes:
            note(line)
        return rows

    def folds(self, rows: Any) -> Any:
        from sklearn.model_selection import KFold, StratifiedKFold

        count = min(self.options["folds"], len(rows.y))
        if rows.groups is not None:
            return count
        kind = StratifiedKFold if rows.has_classes else KFold
        return kind(count, shuffle=True, random_state=self.options["seed"])


@contextmanager
def on_cluster(data: str, address: str, options: dict[str, Any]) -> Iterator[Request]:
    """Yield the request for some Parquet files, for as long as the cluster is in use."""
    if options["model"] not in _MODELS:
        raise InputError(
            f"--model {options['model']} cannot work on partitions, and does not gather them. "
            f"--scheduler takes --model {', '.join(_MODELS)}."
        )
    with connected(address):
        from dask.dataframe import read_parquet

        try:
            frame = read_parquet(data, index=False)
            found = len(frame.columns)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {data} as Parquet files: {error}") from None
        if not found:
            raise InputError(f"{data} names no Parquet file, which --scheduler needs.")
        try:
            yield ClusterRequest(frame, options)
        except OSError as error:
            raise InputError(f"A worker cannot read {data}: {error}") from None
