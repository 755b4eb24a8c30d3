"""From the options of ``tightfit detect`` to a rule in words."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from tightfit.cli.detectors.table import distributions
from tightfit.cli.output import certificate_lines, say, say_json, shows_progress, table_lines
from tightfit.cli.reporting import write_report
from tightfit.cli.tables import read_table
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.design.result import unused_name
from tightfit.detection.optimal import optimal_detector
from tightfit.detection.result import Detector
from tightfit.detection.tradeoff import detector_tradeoff
from tightfit.files.writing import write_csv
from tightfit.report.pictures import of_detector

_LISTED = 20


def find_and_show(options: dict[str, Any]) -> None:
    """Solve, write the files that were asked for, and print the rule."""
    typed = () if options["outcome"] is None else [options["outcome"]]
    table = read_table(options["distributions"], text=typed, **options["reading"])
    table = distributions(table, options["outcome"], options["hypotheses"])
    names = list(table.columns)
    for option in ("weight", "max_false_positive", "curve"):
        if options[option] is not None and len(names) > 2:
            raise InputError(
                f"--{option.replace('_', '-')} is for two hypotheses, but there are "
                f"{', '.join(names)}. Pick two with --hypothesis."
            )
    columns = [table[name] for name in names]
    detector = optimal_detector(
        *columns,
        weight=options["weight"],
        max_false_positive=options["max_false_positive"],
        prior=None if options["prior"] is None else _read_prior(options["prior"], names),
        cost=_read_costs(options["costs"], names) if options["costs"] else None,
        verbose=shows_progress(),
    )
    if options["curve"] is not None:
        write_csv(detector_tradeoff(*columns).to_frame(), options["curve"])
    if options["output"] is not None:
        rule = detector.to_frame().reset_index(drop=True)
        rule.insert(0, unused_name(table.index.name, rule), table.index)
        write_csv(rule, options["output"])
    lines = [_title(detector, options), "", *_rule_lines(detector, table.index.name), ""]
    lines += _rate_lines(detector)
    write_report(lines, detector.certificate, of_detector(detector, columns))
    if options["as_json"]:
        fields = "goal hypotheses outcomes matrix detection_probabilities errors false_positive"
        fields += " false_negative threshold certificate"
        say_json({name: getattr(detector, name) for name in fields.split()})
    else:
        say(*lines, "", *certificate_lines(detector.certificate, "rule"))


def _read_prior(text: str, names: list[str]) -> FloatArray:
    try:
        prior = np.array([float(part) for part in text.split(",")])
    except ValueError:
        prior = np.zeros(0)
    if len(prior) != len(names) or not ((prior >= 0) & (prior < 1e300)).all() or not prior.any():
        raise InputError(
            f"--prior needs a probability or a count for each of {', '.join(names)}, with commas "
            f"between them, not {text}."
        )
    return prior / prior.sum()


def _read_costs(entries: Sequence[tuple[str, str, float]], names: list[str]) -> FloatArray:
    costs = 1 - np.eye(len(names))
    for decided, true, amount in entries:
        if unknown := [name for name in (decided, true) if name not in names]:
            raise InputError(f"--cost names {unknown[0]!r}, not one of {', '.join(names)}.")
        costs[names.index(decided), names.index(true)] = amount
    return costs


def _title(detector: Detector, options: dict[str, Any]) -> str:
    if detector.goal == "weighted":
        return f"The rule with the least false positives + {options['weight']:g} x false negatives"
    if detector.goal == "neyman-pearson":
        limit = options["max_false_positive"]
        return f"The rule with the least false negatives for false positives of at most {limit:g}"
    least = "worst error (minimax)" if detector.goal == "minimax" else "expected cost"
    return f"The rule with the least {least}"


def _rule_lines(detector: Detector, subject: str) -> list[str]:
    labels, matrix, mixed = detector.outcomes or [], detector.matrix, detector.randomised
    lines = []
    for name, shares in zip(detector.hypotheses, matrix, strict=True):
        if (sure := np.flatnonzero((shares > 0) & ~mixed)).size:
            lines.append(f"Decide {name} if {subject} is {_listing(labels, sure)}.")
        elif not shares.any():
            lines.append(f"Never decide {name}.")
    places = np.flatnonzero(mixed)
    mixtures, kinds = np.unique(matrix[:, places].T, axis=0, return_inverse=True)
    for kind, mixture in enumerate(mixtures):
        *firsts, last = np.flatnonzero(mixture)
        odds = (f"{detector.hypotheses[i]} with probability {mixture[i]:.6g}" for i in firsts)
        lines.append(
            f"If {subject} is {_listing(labels, places[kinds.ravel() == kind])}, draw lots: "
            f"decide {', '.join(odds)}, and otherwise {detector.hypotheses[last]}."
        )
    return lines


def _listing(labels: list[Any], places: IndexArray) -> str:
    """Name outcomes. A long stretch of numbers that are neighbours in value becomes a range."""
    parts = [str(labels[k]) for k in places[: _LISTED + 1]]
    if all(isinstance(label, int | float) for label in labels):
        values = np.sort(labels)
        ranks = np.sort(np.searchsorted(values, np.array(labels)[places])).tolist()
        parts = []
        for _, stretch in groupby(enumerate(ranks), lambda each: each[1] - each[0]):
            found = [f"{values[rank]:.15g}" for _, rank in stretch]
            parts += [f"from {found[0]} to {found[-1]}"] if len(found) > 3 else found
    if len(parts) > _LISTED:
        return f"one of {len(places):,} outcomes, such as {', '.join(parts[:5])} (-o lists them)"
    return " or ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _rate_lines(detector: Detector) -> list[str]:
    names = detector.hypotheses
    if len(names) == 2:
        null, other = names
        return [
            f"False positives: {detector.false_positive:.6g} (deciding {other} under {null})",
            f"False negatives: {detector.false_negative:.6g} (deciding {null} under {other})",
        ]
    rows = zip(names, detector.detection_probabilities.tolist(), strict=True)
    body = [[f"decide {name}", *row] for name, row in rows] + [["error", *detector.errors.tolist()]]
    return table_lines(["under", *names], body)
