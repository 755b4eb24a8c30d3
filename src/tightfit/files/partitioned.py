"""Many files as one Dask frame, whose partitions the workers read."""

import functools
import glob
import os
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd
from dask.utils import natural_sort_key

from tightfit.core.errors import InputError
from tightfit.core.wording import listed
from tightfit.features.cells import Style
from tightfit.features.totals import without_totals
from tightfit.files.table import read_table, with_codes_missing


def read_partitions(data: str, reading: dict[str, Any]) -> tuple[Any, list[str]]:
    """Return the frame, and each partition's file if each has its own.

    Dask reads Parquet, also from a folder or a URL. Any other file is a partition, which
    ``read_table`` reads with the options ``reading``.
    """
    remote = "://" in data
    paths = [data] if os.path.exists(data) else sorted(glob.glob(data), key=natural_sort_key)
    if not (remote or paths):
        raise InputError(f"No file matches {data}. On a cluster, DATA is like 'data/*.parquet'.")
    if remote or os.path.isdir(paths[0]) or _is_parquet(paths[0]):
        frame = _parquet(data, Style(na=tuple(code.strip() for code in reading["na"])))
        return frame, paths * (frame.npartitions == len(paths) and not os.path.isdir(paths[0]))
    options = {name: value for name, value in reading.items() if name != "on_note"}
    places = [os.path.abspath(path) for path in paths]
    names = dask.delayed(_names)(places[0], options).compute()
    if isinstance(names, InputError):
        raise names
    read = functools.partial(_read, options, names)
    meta = pd.DataFrame(columns=names, dtype=float)  # Only the names are relied on.
    return dd.from_map(read, places, meta=meta, enforce_metadata=False), paths


def _is_parquet(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(4) == b"PAR1"
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _parquet(data: str, style: Style) -> Any:
    try:
        frame = dd.read_parquet(data, index=False)
        if not len(frame.columns):
            raise ValueError("there is none")
    except (OSError, ValueError, ImportError) as error:
        raise InputError(f"Cannot read {data} as Parquet files: {error}") from None
    if "__index_level_0__" in frame.columns:
        frame = frame.drop(columns="__index_level_0__")
    if not style.na:
        return frame
    return frame.map_partitions(with_codes_missing, style, meta=frame._meta, enforce_metadata=False)


def _names(path: str, options: dict[str, Any]) -> list[str] | InputError:
    try:
        return read_table(path, **options).columns.tolist()
    except InputError as error:  # As a result, it spares the workers' logs a traceback.
        return error


def _read(options: dict[str, Any], names: list[str], path: str) -> pd.DataFrame:
    notes: list[str] = []
    try:
        frame = without_totals(read_table(path, on_note=notes.append, **options), notes.append)
    except InputError as error:  # The partition is named in front of the message.
        raise InputError(str(error).replace(path, "the file")) from None
    if odd := sorted(set(names) ^ set(frame.columns)):
        raise InputError(f"Its columns differ from the first file's in {listed(odd)}.")
    frame.attrs = {"notes": notes}
    return frame
