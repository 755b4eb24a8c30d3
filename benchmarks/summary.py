"""Put the recorded sweeps into the manual: ``python -m benchmarks.summary``."""

import re
from statistics import geometric_mean

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from benchmarks.harness import ROOT
from benchmarks.sweep import ratio, recorded

PAGE, CHART = ROOT / "docs/benchmarks.md", ROOT / "docs/ratios.svg"
FAMILIES = {
    "lasso": "lasso, ridge, least squares",
    "likelihood": "logistic and other GLMs",
    "nonconvex": "MCP, SCAD, bridge",
    "noise": "quantiles and noise models",
    "subset": "best subsets, basis pursuit",
    "svm": "support vector machines",
    "graphical": "graphical lasso",
    "completion": "ratings",
    "design": "experiment design",
    "detection": "detectors",
    "transport": "transport",
    "reading": "commands and files",
    "cluster": "on a Dask cluster",
}
WIN, LOSS = "#3b7fb5", "#d9622b"


def ratios(suite):
    return np.array([ratio(row) for row in recorded(suite).values()])


def times(value):
    return f"{value:,.{0 if value >= 10 else 1 if value >= 1 else 2}f}x"


def table():
    """Return a row of Markdown for each family."""
    lines = ["| family | cases | geometric mean | slower than the peer | least |", "|---" * 5 + "|"]
    for suite, name in FAMILIES.items():
        found = ratios(suite)
        cells = [f"[{name}](../benchmarks/{suite}/sweep.csv)", len(found)]
        cells += [f"**{times(geometric_mean(found))}**", (found < 1).sum(), times(found.min())]
        lines.append("| " + " | ".join(map(str, cells)) + " |")
    return "\n".join(lines) + "\n"


def draw():
    """Draw a dot for each case, and a bar at each family's geometric mean."""
    figure = Figure(figsize=(8, 0.9 + 0.3 * len(FAMILIES)), layout="constrained")
    axes, means = figure.subplots(), []
    for place, suite in enumerate(FAMILIES):
        found = np.sort(ratios(suite))
        heights = place + 0.12 * (np.arange(len(found)) % 3 - 1)
        axes.scatter(found, heights, 14, np.where(found < 1, LOSS, WIN), alpha=0.75, linewidths=0)
        means.append(geometric_mean(found))
    places, ticks = range(len(means)), 10.0 ** np.arange(-1, 5)
    axes.plot(means, places, "k|", markersize=15, markeredgewidth=2)
    axes.axvline(1, color=LOSS, linewidth=0.8)
    axes.set(xscale="log", ylim=(len(means) - 0.4, -0.6))
    ticks = ticks[ticks < axes.get_xlim()[1]]
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.set_xlabel("the fastest peer's time over tightfit's: each case, and the geometric mean")
    axes.set_yticks(places, FAMILIES.values())
    axes.secondary_yaxis("right").set_ticks(places, [times(mean) for mean in means])
    with matplotlib.rc_context({"svg.hashsalt": "", "svg.fonttype": "none"}):
        figure.savefig(CHART, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    page = PAGE.read_text(encoding="utf-8")
    PAGE.write_text(re.sub(r"\| family \| cases \|.*\n(\|.*\n)*", table(), page), encoding="utf-8")
    draw()
