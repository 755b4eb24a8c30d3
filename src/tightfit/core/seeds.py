"""The user's ``random_state``, as a generator."""

from typing import Any

import numpy as np

from tightfit.core.errors import InputError


def check_seed(random_state: Any) -> np.random.Generator:
    """Return a generator from a whole number, a generator, a ``RandomState`` or None."""
    if isinstance(random_state, np.random.RandomState):  # Its own stream cannot spawn others.
        random_state = random_state.randint(2**31 - 1)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            "random_state must be a whole number of at least 0, a generator or None, "
            f"not {random_state!r}."
        ) from None
