"""Sweep a family beside its peers: ``python -m benchmarks.sweep SUITE [WORD ...]``.

A suite's ``cases.py`` has ``CASES``, which maps a title to a function of a seed that returns a
``Contest``. Words choose the cases whose titles hold any of them.
"""

import argparse
import cProfile
import csv
import pstats
import warnings
from importlib import import_module
from statistics import geometric_mean

from benchmarks.harness import ROOT, duration, least_time
from tightfit import GridEdgeWarning

FIELDS = ["case", "seed", "seconds", "peer", "peer_seconds", "peer_finished"]


def recorded(suite):
    """Return the rows of a suite's ``sweep.csv``, by case."""
    path = ROOT / "benchmarks" / suite / "sweep.csv"
    lines = path.read_text().splitlines() if path.exists() else []
    return {row["case"]: row for row in csv.DictReader(lines)}


def record(suite, rows):
    with (ROOT / "benchmarks" / suite / "sweep.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, FIELDS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def ratio(row):
    return float(row["peer_seconds"]) / float(row["seconds"])


def describe(row):
    over = "" if row["peer_finished"] == "yes" else "over "
    ours, theirs = (duration(float(row[field])) for field in ("seconds", "peer_seconds"))
    return f"{ratio(row):8.2f}x  {row['case']}: {ours}, {row['peer']} {over}{theirs}"


def race(title, seed, contest):
    seconds, peer = contest.race()
    cells = [title, seed, f"{seconds:.4g}", peer.peer, f"{peer.seconds:.4g}"]
    return dict(zip(FIELDS, [*cells, "yes" if peer.finished else "no"], strict=True))


def profile(contest):
    contest.ours()
    with cProfile.Profile() as profiler:
        least_time(contest.ours, 0.3)
    pstats.Stats(profiler).strip_dirs().sort_stats("tottime").print_stats(20)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite")
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    modes = parser.add_mutually_exclusive_group()
    for flag, meaning in {
        "--record": "write the results to the suite's sweep.csv",
        "--ours": "time tightfit alone, and compare with the recorded times of the peers",
        "--warm": "only call tightfit once, which compiles it",
        "--profile": "profile tightfit",
    }.items():
        modes.add_argument(flag, action="store_true", help=meaning)
    options = parser.parse_intermixed_args()
    warnings.simplefilter("ignore", GridEdgeWarning)  # The peers get the same grid.
    cases = import_module(f"benchmarks.{options.suite}.cases").CASES
    known, ratios = recorded(options.suite), []
    for title, build in cases.items():
        if options.words and not any(word in title for word in options.words):
            continue
        try:
            contest = build(options.seed)
        except FileNotFoundError as error:
            print(f"{title}: skipped, as {error.filename} is missing")
            continue
        if options.warm or options.profile:
            print(title, flush=True)
            profile(contest) if options.profile else contest.ours()
            continue
        if options.ours:
            known[title]["seconds"] = contest.time_ours()[0]
        else:
            known[title] = race(title, options.seed, contest)
        print(describe(known[title]), flush=True)
        ratios.append(ratio(known[title]))
        if options.record:
            record(options.suite, [known[title] for title in cases if title in known])
    if ratios:
        print(f"{geometric_mean(ratios):8.2f}x  the geometric mean of {len(ratios)} cases")


if __name__ == "__main__":
    main()
