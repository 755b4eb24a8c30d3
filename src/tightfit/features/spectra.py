"""Tally a picture's pixels by their hue."""

import os
from typing import Any

import numpy as np
from PIL import Image

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.errors import InputError
from tightfit.core.jit import inlined, kernel
from tightfit.features.pictures import in_colour, opened

_STRIP = 2**19  # Pixels that are converted at a time.
_RUN = 512  # Pixels whose hues are found before they are tallied.


def hue_weights(picture: Any, bins: int, position: int = 0) -> FloatArray:
    """Return the weight of a picture's pixels in each bin. All are 0 if it has no colour."""
    if isinstance(picture, str | os.PathLike | Image.Image):
        with opened(picture) as image:
            pixels = np.asarray(in_colour(image))
    else:
        pixels = _check_pixels(picture, position)
    if pixels.ndim == 2 or pixels.shape[2] < 3:
        return np.zeros(bins)
    epsilon = min(float(np.finfo(pixels.dtype).eps), 2.0**-23) if pixels.dtype.kind == "f" else 0.0
    height, kind = (
        _STRIP // max(pixels.shape[1], 1) + 1,
        np.uint8 if pixels.dtype == np.uint8 else float,
    )

    def weigh(top: int) -> FloatArray:
        strip = np.ascontiguousarray(pixels[top : top + height], kind).reshape(-1)
        strip.flags.writeable = False  # One flag, so that the kernel compiles once a type.
        weights = np.zeros(bins)
        _add_hues(strip, pixels.shape[2], epsilon, weights)
        return weights

    return sum(threads.run(weigh, range(0, len(pixels), height)), np.zeros(bins))


def as_spectra(weights: FloatArray) -> FloatArray:
    """Scale each row to total 1. A row without weight becomes flat."""
    weights = np.where(weights.any(axis=1, keepdims=True), weights, 1.0)
    return weights / weights.sum(axis=1, keepdims=True)


def _check_pixels(picture: Any, position: int) -> AnyArray:
    try:
        pixels = np.asarray(picture)
    except ValueError:
        pixels = np.empty(0)
    shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)
    if not (shaped and pixels.size and pixels.dtype.kind in "fiub"):
        raise InputError(
            f"Picture {position} must be a path, a Pillow image or an array of height x width x "
            f"channels, not {type(picture).__name__} of shape {pixels.shape}."
        )
    if pixels.dtype.kind in "fi" and not (pixels.min() >= 0 and float(pixels.max()) < 1e100):
        raise InputError(f"Picture {position} has a value that is negative, NaN or above 1e100.")
    return pixels


@kernel
def _add_hues(values: AnyArray, channels: int, epsilon: float, weights: FloatArray) -> None:
    """Add pixels to their bins. ``epsilon`` is the relative rounding of their values."""
    bins = len(weights)
    slots, shares = np.empty(_RUN, np.uint32), np.empty(_RUN)
    # Neighbours often share a bin. With four tallies, an addition seldom waits for the last.
    tallies = np.zeros((bins + 1, 4))
    for start in range(0, len(values), channels * _RUN):
        run = values[start : start + channels * _RUN]
        count = len(run) // channels
        if channels == 3:  # With a constant stride, each loop vectorises.
            for k in range(count):
                slots[k], shares[k] = _hue(
                    run[3 * k], run[3 * k + 1], run[3 * k + 2], epsilon, bins
                )
        else:
            for k in range(count):
                slots[k], share = _hue(run[4 * k], run[4 * k + 1], run[4 * k + 2], epsilon, bins)
                shares[k] = share * run[4 * k + 3]
        for k in range(count):
            tallies[slots[k], k & 3] += shares[k]
    for slot in range(bins + 1):
        for k in range(4):
            weights[slot % bins] += tallies[slot, k]


@inlined
def _hue(red: Any, green: Any, blue: Any, epsilon: float, bins: int) -> tuple[Any, float]:
    """Return a pixel's bin, which is ``bins`` for a full turn, and its saturation."""
    r, g, b = np.float64(red), np.float64(green), np.float64(blue)
    top, bottom = (r, g) if r > g else (g, r)
    top, bottom = top if top > b else b, bottom if bottom < b else b
    chroma, rounding = top - bottom, 8 * epsilon * top
    # The hue, times 6 * chroma. Whole numbers keep it exact on the edge of a bin.
    hue = b - r + 2 * chroma if top == g else r - g + 4 * chroma
    hue = g - b + (6 * chroma if g < b else 0.0) if top == r else hue
    slot, saturation = (hue + rounding) * bins / (6 * chroma), chroma / top
    return np.uint32(slot if slot < bins else bins), saturation if chroma > rounding else 0.0
