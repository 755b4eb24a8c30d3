"""Draw measured ratios beside their goals."""

from matplotlib.figure import Figure


def draw(races, picture):
    """Draw a bar for each title, ratio and goal."""
    titles, ratios, goals = zip(*races, strict=True)
    figure = Figure(figsize=(8, 1 + 0.22 * len(races)), layout="constrained")
    axes, places = figure.subplots(), range(len(races))
    colours = ["#7fb2d6" if ratio >= goal else "#e3a86b" for _, ratio, goal in races]
    bars = axes.barh(places, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:,.1f}x" for ratio in ratios], padding=4, fontsize=8)
    axes.plot(goals, places, "k|", markersize=10, label="goal")
    axes.set_yticks(places, titles, fontsize=8)
    axes.set(xscale="log", xlabel="the fastest peer's time over tightfit's, at equal accuracy")
    axes.set(xlim=(min(0.8, 0.4 * min(ratios)), 4 * max(ratios)), ylim=(len(races), -1))
    axes.legend(loc="upper right")
    picture.parent.mkdir(exist_ok=True)
    figure.savefig(picture, metadata={"Date": None})
