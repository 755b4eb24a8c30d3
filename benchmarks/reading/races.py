"""``read_table`` against ``pandas.read_csv``, on generated files of 1 GB and on a wide table."""

import gzip
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import DATA, Figure, Ratio, duration, least_time, peak_megabytes
from tightfit import read_table
from tightfit.features.table import encode

SIZE = 10**9
ROWS = 200_000
GOAL = 1 / 1.5


def numbers(rng, first):
    return pl.DataFrame(rng.standard_normal((ROWS, 50)).round(6))


def mixed(rng, first):
    """Ids that never repeat, two categories, whole numbers, and measurements with gaps."""
    values = rng.normal(100, 20, (ROWS, 10)).round(3)
    values[rng.random(values.shape) < 0.02] = np.nan
    return pl.DataFrame(values, nan_to_null=True).with_columns(
        id="order-" + pl.Series(first + np.arange(ROWS)).cast(str),
        city=pl.Series([f"City {j}" for j in range(300)]).gather(rng.integers(0, 300, ROWS)),
        paid=pl.Series(["yes", "no"]).gather(rng.integers(0, 2, ROWS)),
        count=rng.poisson(30, ROWS),
    )


def timed(rng, first):
    moments = (1_600_000_000 + 7 * (first + np.arange(ROWS))) * 1000
    return mixed(rng, first).with_columns(when=moments.astype("datetime64[ms]"))


def write(path, block, size=SIZE, seed=0):
    rng, first = np.random.default_rng(seed), 0
    with path.open("wb") as stream:
        while stream.tell() < size:
            stream.write(block(rng, first).write_csv(include_header=not first).encode())
            first += ROWS


def best_of(call, repeats=2):
    return min(least_time(call, 0)[0] for _ in range(repeats))


def large(title, block, **options):
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "table.csv"), block)
        ours, theirs = partial(read_table, path), partial(pd.read_csv, path, **options)
        (our_peak, frame), (their_peak, expected) = map(peak_megabytes, (ours, theirs))
        pd.testing.assert_frame_equal(frame[::997], expected[::997], check_dtype=False)
        del frame, expected
        remarks = f"peak memory {our_peak:,.0f} MB against {their_peak:,.0f} MB"
        if options:
            remarks += (
                f"; pandas without parse_dates {duration(best_of(partial(pd.read_csv, path)))}"
            )
        return [Ratio(title, best_of(ours), "pandas", best_of(theirs), GOAL, remarks)]


def in_memory():
    """Files that cannot be parsed where they lie. pandas gets the one without the footnote."""
    with tempfile.TemporaryDirectory() as folder:
        clean, noted, packed = (Path(folder, name) for name in ("a.csv", "b.csv", "c.csv.gz"))
        write(clean, mixed, SIZE // 4)
        noted.write_bytes(clean.read_bytes() + b"\nSource: a survey\n")
        packed.write_bytes(gzip.compress(clean.read_bytes(), 1))
        races = {"250 MB above a footnote": (noted, clean), "250 MB in gzip": (packed, packed)}
        return [
            Ratio(
                title,
                best_of(partial(read_table, a)),
                "pandas",
                best_of(partial(pd.read_csv, b)),
                GOAL,
            )
            for title, (a, b) in races.items()
        ]


def wide():
    (path := DATA / "regression" / "riboflavin.csv.gz").stat()
    seconds, frame = least_time(partial(read_table, path), 1)
    theirs = least_time(partial(pd.read_csv, path), 1)[0]
    return [
        Ratio("riboflavin, 71 x 4,089, gzip", seconds, "pandas", theirs, GOAL),
        Figure("encoding riboflavin", duration(least_time(partial(encode, frame), 0.5)[0])),
    ]


RACES = {
    "numbers": partial(large, "1 GB, 50 columns of numbers", numbers),
    "mixed": partial(large, "1 GB with ids, categories and gaps", mixed),
    "timestamps": partial(large, "1 GB with timestamps too", timed, parse_dates=["when"]),
    "in-memory": in_memory,
    "wide": wide,
}
