"""``HueSpectrum``: the distribution of a picture's hues."""

from typing import Any, Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.checks import check_integer
from tightfit.core.errors import InputError
from tightfit.features.pictures import opened
from tightfit.features.spectra import as_spectra, hue_weights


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


def _as_list(X: Any) -> list[Any]:
    shape: Any = getattr(X, "shape", ())
    if len(shape) == 2 and shape[1] == 1:  # One column of a table.
        return list(np.asarray(X)[:, 0])
    alone = len(shape) == 2 or (len(shape) == 3 and shape[2] in (3, 4))
    if alone or isinstance(X, str | bytes) or not hasattr(X, "__iter__"):
        raise InputError("X must be a list or one column of pictures. For one, pass [picture].")
    return list(X)
