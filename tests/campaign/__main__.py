"""Run the campaign and print its findings. The exit status is 1 if any is a fault."""

import sys
from collections import defaultdict
from pathlib import Path

import click
import cloudpickle
import pandas as pd
from sklearn.base import BaseEstimator

from campaign.runner import FAMILIES, attempt, family_of, supervised


@click.command(help=__doc__)
@click.option("--problems", default=10_000, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--family", "families", multiple=True, type=click.Choice(list(FAMILIES)))
@click.option("--only", multiple=True, type=int, help="Run this problem alone, and show its calls.")
@click.option(
    "--save",
    type=click.Path(file_okay=False, exists=True, path_type=Path),
    help="With --only, a folder for a pickled list of (function, arguments, options).",
)
def main(problems, seed, families, only, save):
    if only:
        outcomes = (_shown(seed, index, save) for index in only)
    else:
        chosen = [i for i in range(problems) if family_of(i) in (families or FAMILIES)]
        outcomes = supervised(seed, chosen)
    counts = defaultdict(list)
    for outcome in outcomes:
        if outcome.findings:
            kinds = ", ".join(dict(outcome.findings))
            detail = (outcome.faults or outcome.findings)[0].detail
            print(f"problem {outcome.index} ({outcome.family}): {kinds}: {detail}", flush=True)
        faulty = bool(outcome.faults)
        counts[outcome.family].append(
            {"problems": 1}
            | {name: getattr(outcome, name) for name in _COUNTED}
            | {"stalled": int(bool(outcome.findings) and not faulty), "faults": int(faulty)}
        )
    table = pd.DataFrame({name: pd.DataFrame(rows).sum() for name, rows in counts.items()}).T
    table.loc["all"] = table.sum()
    print(table.round().astype(int).to_string(), _LEGEND, sep="\n")
    sys.exit(int(table.faults["all"] > 0))


def _shown(seed, index, folder):
    trial = attempt(seed, index)
    for function, arguments, options in trial.calls:
        owner = getattr(function, "__self__", None)
        parts = [*map(_brief, arguments), *(f"{k}={_brief(v)}" for k, v in options.items())]
        name = function.__name__ if owner is None else f"{_brief(owner)}.{function.__name__}"
        print(f"problem {index}: {name}({', '.join(parts)})")
    if folder:
        (folder / f"{seed}-{index}.pickle").write_bytes(cloudpickle.dumps(trial.calls))
    return trial.outcome


def _brief(value):
    if getattr(value, "shape", ()):
        return f"<{type(value).__name__} {getattr(value, 'dtype', '')}{list(value.shape)}>"
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_brief, value))}]"
    if isinstance(value, BaseEstimator):
        defaults = type(value)().get_params()
        given = {k: _brief(v) for k, v in value.get_params().items()}
        changed = (f"{k}={v}" for k, v in given.items() if v != _brief(defaults[k]))
        return f"{type(value).__name__}({', '.join(changed)})"
    return " ".join(str(value).split())


_COUNTED = "certificates", "matched", "stopped", "refusals", "seconds"
_LEGEND = """
matched: certificates whose answer the oracle equalled or beat, to within tol
refusals: problems without a solution, which raised the right error
stalled: problems that were honestly "stopped" or "suboptimal" though no limit was set"""

if __name__ == "__main__":
    main()
