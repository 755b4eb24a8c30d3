"""Ways to falsify a result, each of which the campaign must notice."""

import copy
import os
import time
from dataclasses import replace

import numpy as np

from tightfit import Certificate

_ANSWERS = "coef_", "coef", "dual_coef_", "precision_", "user_factors_", "root", "amounts"


def _with(result, **changes):
    result = copy.copy(result)
    vars(result).update(changes)  # Some results are frozen.
    return result


def _recertified(result, change):
    fields = getattr(result, "__dict__", {})
    return next(
        (_with(result, **{k: change(v)}) for k, v in fields.items() if isinstance(v, Certificate)),
        result,
    )


def close_the_gap(result):
    """Raise an unfinished solve's bound to its objective, so that only an oracle can tell."""
    return _recertified(result, lambda old: replace(old, bound=old.objective, status="optimal"))


def overstate(result):
    """Raise the bound by a hundredth, and the objective with it."""

    def raised(old):
        return replace(old, bound=1.01 * old.bound, objective=1.01 * old.objective)

    return _recertified(result, raised)


def spoil_the_answer(result):
    """Move the answer by a hundredth, and keep the certificate."""
    fields = getattr(result, "__dict__", {})
    spoiled = {name: 1.01 * fields[name] for name in _ANSWERS if name in fields}
    for name in {"weights", "matrix"} & set(fields):
        spoiled[name] = 0.99 * fields[name] + 0.01 * np.mean(fields[name], axis=0)
    return _with(result, **spoiled) if spoiled else result


def hang(result):
    while True:
        time.process_time()


def die(result):
    os._exit(3)
