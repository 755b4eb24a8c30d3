"""Run suites or single races: ``python -m benchmarks.run lasso/wide transport``."""

import sys
from importlib import import_module

from benchmarks.harness import ROOT, Figure, Ratio, duration


def table(header, rows):
    if rows:
        lines = [header, ["---"] * len(header), *rows]
        print("\n" + "\n".join("| " + " | ".join(cells) + " |" for cells in lines), flush=True)


def ratio_cells(each):
    rival = f"{each.rival} {duration(each.rival_seconds)}"
    ratio = f"**{each.ratio:.1f}x**"
    return [each.title, duration(each.seconds), rival, ratio, f"{each.goal:g}x", each.remarks]


def chosen_races(names):
    suites = sorted(path.parent.name for path in ROOT.glob("benchmarks/*/races.py"))
    for name in names:
        suite, _, race = name.partition("/")
        if suite not in suites:
            sys.exit(f"There is no suite {suite}. Choose from: {' '.join(suites)}")
        races = import_module(f"benchmarks.{suite}.races").RACES
        if race and race not in races:
            sys.exit(f"There is no race {name}. Choose from: {' '.join(races)}")
        yield from ((f"{suite}/{key}", races[key]) for key in ([race] if race else races))


def main(names):
    results = []
    for name, race in list(chosen_races(names)):
        try:
            results += (found := race())
            print(name, *found, sep="\n  ", file=sys.stderr, flush=True)
        except FileNotFoundError as error:
            print(f"{name}: skipped, as {error.filename} is missing", file=sys.stderr)
    ratios = [each for each in results if isinstance(each, Ratio)]
    figures = [each for each in results if isinstance(each, Figure)]
    header = ["race", "tightfit", "fastest peer", "ratio", "goal", "remarks"]
    table(header, [ratio_cells(each) for each in ratios])
    table(
        ["what", "measured", "goal"], [[each.title, each.measured, each.goal] for each in figures]
    )


if __name__ == "__main__":
    main(sys.argv[1:])
