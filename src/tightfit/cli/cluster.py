"""``tightfit fit --scheduler``: files that the workers of a Dask cluster read."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from tightfit.cli.output import note
from tightfit.cli.request import Request
from tightfit.core.cluster.connection import connected, has_room
from tightfit.core.errors import InputError
from tightfit.features.cells import Style

_MODELS = ("lasso", "elastic-net", "ridge", "mcp", "scad", "ols", "logistic", "glm", "linear-svm")
_OTHER_FOLDS = (
    "On a cluster the rows fall into other folds, and the table is prepared once for them all. So "
    "the held-out scores and the chosen penalty may differ a little."
)


@dataclass(frozen=True)
class ClusterRequest(Request):
    """A request whose ``frame`` is Dask's. ``saves`` says that the model will meet new rows."""

    reading: dict[str, Any]
    saves: bool

    def rows(
        self, classes: bool | None, unpenalised: bool = False, aside: Sequence[str] = ()
    ) -> Any:
        import dask

        from tightfit.features.partitioned import split_partitions

        style = Style(na=self.reading["na"])
        how = unpenalised, style, self.reading["keep_codes"], self.saves
        rows = split_partitions(self.frame, self.roles(aside), classes, *how)
        for line in rows.notes:
            note(line)
        # A machine keeps a scaled copy as well.
        if not has_room(rows.table.X.nbytes * (1 + (self.options["model"] == "linear-svm"))):
            return rows
        X, y, *rest = dask.persist(rows.table.X, rows.y, rows.weights, rows.offset, rows.groups)
        others = dict(zip(("weights", "offset", "groups"), rest, strict=True))
        return replace(rows, table=replace(rows.table, X=X, is_kept=True), y=y, **others)

    def folds(self, rows: Any) -> Any:
        from sklearn.model_selection import KFold, StratifiedKFold

        rows.notes.append(_OTHER_FOLDS)
        note(_OTHER_FOLDS)
        count = min(self.options["folds"], len(rows.y))
        if rows.groups is not None:
            return count
        kind = StratifiedKFold if rows.has_classes else KFold
        return kind(count, shuffle=True, random_state=self.options["seed"])


@contextmanager
def on_cluster(
    data: str, reading: dict[str, Any], options: dict[str, Any], saves: bool
) -> Iterator[Request]:
    """Yield the request for some files, for as long as the cluster is in use."""
    if options["model"] not in _MODELS:
        raise InputError(
            f"--model {options['model']} cannot work on partitions, and does not gather them. "
            f"--scheduler takes --model {', '.join(_MODELS)}."
        )
    if options["text"]:
        raise InputError("--text cannot work on partitions. Leave out --text or --scheduler.")
    with connected(options["scheduler"]):
        from tightfit.files.partitioned import read_partitions

        frame, paths = read_partitions(data, reading)
        try:
            yield ClusterRequest(frame, options, reading, saves)
        except OSError as error:
            raise InputError(f"A worker cannot read {data}: {error}") from None
        except InputError as error:
            if not paths:
                raise
            named = re.sub(r"\b([Ii]n) partition (\d+)", _naming(paths), str(error))
            raise InputError(named) from None


def _naming(paths: list[str]) -> Any:
    return lambda found: f"{found[1]} {paths[int(found[2])]}"
