"""``HueSpectrum``: the distribution of a picture's hues."""

import os
from typing import Any, Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.checks import check_integer
from tightfit.core.errors import InputError
from tightfit.core.jit import kernel
from tightfit.features.pictures import in_colour, opened

_STRIP = 2**20  # Pixels that are converted at a time.


class HueSpectrum(TransformerMixin, BaseEstimator):
    """Turn each picture into a histogram of its hues that totals 1.

    A pixel counts by its saturation times its opacity, so grey and transparent pixels count for
    nothing, and size, rotation and brightness do not matter. A picture without any colour has no
    hue to prefer, and gets the flat spectrum. Hue is circular: compare spectra with
    ``pairwise_emd(spectra, period=360)``.

    Parameters
    ----------
    bins : int
        Bin j starts at the hue ``j / bins`` of a turn. Red is at 0, green at 1/3 and blue at 2/3.
    n_jobs : int or None
        Threads. None means all cores.

    Examples
    --------
    >>> red_and_blue = np.array([[[255, 0, 0], [0, 0, 40]]], np.uint8)
    >>> HueSpectrum(bins=3).fit_transform([red_and_blue])
    array([[0.5, 0. , 0.5]])
    """

    def __init__(self, bins: int = 64, *, n_jobs: int | None = None) -> None:
        self.bins = bins
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters. There is nothing to learn."""
        check_integer("bins", self.bins, 1)
        return self

    def transform(self, X: Any) -> FloatArray:
        """Return one row for each path, Pillow image or array of height x width x RGB or RGBA."""
        bins, pictures = check_integer("bins", self.bins, 1), _as_list(X)
        for picture in pictures:
            if isinstance(picture, Image.Image):  # Two threads must not decode the same one.
                with opened(picture):
                    picture.load()
        with threads.using(self.n_jobs):
            rows = threads.run(lambda k: hue_weights(pictures[k], bins, k), range(len(pictures)))
        return as_spectra(np.reshape(rows, (len(rows), bins)))

    def get_feature_names_out(self, input_features: Any = None) -> AnyArray:
        """Name each bin by the degree at which it starts."""
        return np.array([f"hue_{360 * j / self.bins:g}" for j in range(self.bins)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags


def hue_weights(picture: Any, bins: int, position: int = 0) -> FloatArray:
    """Return the weight of a picture's pixels in each bin. All are 0 if it has no colour."""
    if isinstance(picture, str | os.PathLike | Image.Image):
        with opened(picture) as image:
            pixels = np.asarray(in_colour(image))
    else:
        pixels = _check_pixels(picture, position)
    weights = np.zeros(bins)
    if pixels.ndim == 2 or pixels.shape[2] < 3:
        return weights
    epsilon = min(float(np.finfo(pixels.dtype).eps), 2.0**-23) if pixels.dtype.kind == "f" else 0.0
    height = _STRIP // max(pixels.shape[1], 1) + 1
    for top in range(0, len(pixels), height):
        strip = np.ascontiguousarray(
            pixels[top : top + height], np.uint8 if pixels.dtype == np.uint8 else float
        )
        strip = strip.reshape(-1, pixels.shape[2])
        strip.flags.writeable = False  # One flag, so that the kernel compiles once a type.
        _add_hues(strip, epsilon, weights)
    return weights


def as_spectra(weights: FloatArray) -> FloatArray:
    """Scale each row to total 1. A row without weight becomes flat."""
    weights = np.where(weights.any(axis=1, keepdims=True), weights, 1.0)
    return weights / weights.sum(axis=1, keepdims=True)


def _as_list(X: Any) -> list[Any]:
    shape: Any = getattr(X, "shape", ())
    if len(shape) == 2 and shape[1] == 1:  # One column of a table.
        return list(np.asarray(X)[:, 0])
    alone = len(shape) == 2 or (len(shape) == 3 and shape[2] in (3, 4))
    if alone or isinstance(X, str | bytes) or not hasattr(X, "__iter__"):
        raise InputError("X must be a list or one column of pictures. For one, pass [picture].")
    return list(X)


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
    if not (pixels.min() >= 0 and float(pixels.max()) < 1e100):
        raise InputError(f"Picture {position} has a value that is negative, NaN or above 1e100.")
    return pixels


@kernel
def _add_hues(pixels: AnyArray, epsilon: float, weights: FloatArray) -> None:
    """Add pixels to their bins. ``epsilon`` is the relative rounding of their values."""
    bins = len(weights)
    for k in range(len(pixels)):
        red, green, blue = (
            np.float64(pixels[k, 0]),
            np.float64(pixels[k, 1]),
            np.float64(pixels[k, 2]),
        )
        top = max(red, green, blue)
        chroma, rounding = top - min(red, green, blue), 8 * epsilon * top
        if chroma <= rounding:
            continue
        # The hue, times 6 * chroma. Whole numbers keep it exact on the edge of a bin.
        if top == red:
            hue = green - blue + (6 * chroma if green < blue else 0.0)
        else:
            hue = blue - red + 2 * chroma if top == green else red - green + 4 * chroma
        slot = int((hue + rounding) * bins / (6 * chroma))
        opacity = np.float64(pixels[k, 3]) if pixels.shape[1] == 4 else 1.0
        weights[slot if slot < bins else 0] += chroma / top * opacity
