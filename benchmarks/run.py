"""Run the named races and ``limits``, or all: ``python benchmarks/run.py [NAME ...]``.

It prints Markdown tables, and draws the ratios in ``build/ratios.svg``.
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import limits
import races

PICTURE = Path("build/ratios.svg")


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def duration(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.1 else f"{seconds:.3g} s"


def describe(peer):
    return duration(peer.seconds) if peer.seconds else f"over {duration(peer.at_least)}"


def report(outcomes):
    header("race", "tightfit", "fastest peer", "ratio", "goal")
    for each in outcomes:
        rival = f"{each.rival.name} {duration(each.rival.seconds)}"
        row(
            each.race.title,
            duration(each.seconds),
            rival,
            f"**{each.ratio:.1f}x**",
            f"{each.race.goal}x",
        )
    names = [peer.name for peer in races.WIDE_PEERS]
    header("at equal accuracy (at its default: time, excess)", *names)
    for each in outcomes:
        cells = {
            peer.name: describe(peer)
            + (
                f" ({duration(peer.default_seconds)}, {max(peer.default_excess, 0):.0e})"
                if peer.default_seconds
                else ""
            )
            for peer in each.peers
        }
        row(each.race.title, *(cells[name] for name in names))


def draw(outcomes):
    figure = Figure(figsize=(7, 1 + 0.35 * len(outcomes)), layout="constrained")
    axes, places = figure.subplots(), range(len(outcomes))
    bars = axes.barh(places, [each.ratio - 1 for each in outcomes], left=1, color="#7fb2d6")
    axes.bar_label(bars, [f"{each.ratio:.1f}x {each.rival.name}" for each in outcomes], padding=4)
    axes.plot([each.race.goal for each in outcomes], places, "k|", markersize=14, label="goal")
    axes.set_yticks(places, [each.race.title for each in outcomes])
    axes.set(xscale="log", xlabel="the fastest peer's time over tightfit's, at equal accuracy")
    axes.set_xlim(0.8, 8 * max(each.ratio for each in outcomes))
    axes.invert_yaxis()
    axes.legend(loc="upper right")
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE, metadata={"Date": None})


def main(names):
    known = [*races.RACES, "limits"]
    if unknown := set(names) - set(known):
        sys.exit(f"There is no race {unknown.pop()}. Choose from: {' '.join(known)}")
    outcomes, names = [], names or known
    for name in (name for name in names if name != "limits"):
        try:
            outcomes.append(races.run(races.RACES[name]))
            print(f"{name}: {outcomes[-1].ratio:.1f}x", file=sys.stderr)
        except FileNotFoundError as error:
            print(f"{name}: skipped, as {error.filename} is missing", file=sys.stderr)
    if outcomes:
        report(outcomes)
        draw(outcomes)
    if "limits" in names:
        header("what", "measured", "goal")
        for cells in limits.measure():
            row(*cells)


if __name__ == "__main__":
    main(sys.argv[1:])
