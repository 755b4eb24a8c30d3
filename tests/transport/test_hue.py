"""A spectrum depends on the colours alone."""

import colorsys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.metrics import silhouette_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from tightfit import HueSpectrum, InputError
from tightfit.transport.likeness import mean_silhouette

PIXELS = np.random.default_rng(0).integers(0, 128, (12, 20, 3), dtype=np.uint8) * 2
FLAG = Image.fromarray(np.uint8([[[255, 0, 0], [0, 255, 0], [0, 255, 0], [90, 90, 90]]]))


def spectrum(picture, bins=36):
    return HueSpectrum(bins).fit_transform([picture])[0]


def test_it_agrees_with_colorsys():
    pixels = np.random.default_rng(0).random((10, 10, 3))
    hue, saturation, _ = np.transpose(
        [colorsys.rgb_to_hsv(*each) for each in pixels.reshape(-1, 3)]
    )
    weights = np.histogram(hue, 36, (0, 1), weights=saturation)[0]
    np.testing.assert_allclose(spectrum(pixels), weights / weights.sum())


@pytest.mark.parametrize(
    "changed",
    [
        PIXELS.repeat(70, axis=0).repeat(70, axis=1),
        np.rot90(PIXELS),
        PIXELS // 2,
        PIXELS / 255 * 0.3,
        PIXELS.astype(np.float32) / 255,
        PIXELS.astype(np.uint16) * 257,
        PIXELS.tolist(),
        Image.fromarray(PIXELS),
        np.vstack([PIXELS, np.full_like(PIXELS, 77)]),
    ],
    ids=["larger", "turned", "darker", "float", "float32", "16-bit", "list", "image", "grey"],
)
def test_size_rotation_brightness_and_type_do_not_matter(changed):
    np.testing.assert_allclose(spectrum(changed), spectrum(PIXELS), rtol=1e-5)


@pytest.mark.parametrize(
    ("mode", "suffix"), [("RGB", "bmp"), ("RGBA", "png"), ("P", "gif"), ("CMYK", "tiff")]
)
def test_colour_modes_agree(mode, suffix, tmp_path):
    picture = FLAG.quantize() if mode == "P" else FLAG.convert(mode)
    picture.save(path := tmp_path / f"flag.{suffix}")
    np.testing.assert_allclose(spectrum(path, 3), [1 / 3, 2 / 3, 0])


def test_a_broken_profile_falls_back_on_the_plain_formula():
    picture = FLAG.convert("CMYK")
    picture.info["icc_profile"] = b"not a profile"
    np.testing.assert_allclose(spectrum(picture, 3), [1 / 3, 2 / 3, 0])


def test_transparent_pixels_count_for_nothing(tmp_path):
    palette = FLAG.quantize()
    palette.save(tmp_path / "p.png", transparency=palette.getpixel((0, 0)))
    assert spectrum(str(tmp_path / "p.png"), 3).tolist() == [0, 1, 0]
    faint = np.uint8([[[255, 0, 0, 50], [0, 0, 255, 150], [0, 255, 0, 0]]])
    assert spectrum(faint, 3).tolist() == [0.25, 0, 0.75]


@pytest.mark.parametrize("mode", ["1", "L", "LA", "I", "I;16", "F", "RGB", "RGBA"])
def test_a_picture_without_colour_is_flat(mode):
    assert spectrum(Image.new(mode, (3, 2)), 4).tolist() == [0.25] * 4


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (PIXELS, r"\[picture\]"),
        ("flag.png", r"\[picture\]"),
        (FLAG, r"\[picture\]"),
        (["no such file.png"], "no such file.png"),
        ([__file__], "not a picture"),
        ([PIXELS, None], "Picture 1 must be"),
        ([PIXELS * np.nan], "NaN"),
        ([PIXELS - 300.0], "negative"),
    ],
)
def test_bad_pictures_are_named(X, message):
    with pytest.raises(InputError, match=message):
        HueSpectrum().transform(X)


def test_it_works_in_a_pipeline_on_a_column_of_paths(tmp_path):
    FLAG.save(tmp_path / "flag.png")
    pipeline = clone(make_pipeline(HueSpectrum(3))).set_output(transform="pandas")
    frame = pipeline.fit_transform(pd.DataFrame({"path": [str(tmp_path / "flag.png")]}))
    assert frame.columns.tolist() == ["hue_0", "hue_120", "hue_240"]


@pytest.mark.parametrize(
    "check",
    [
        "estimator_cloneable",
        "estimator_repr",
        "no_attributes_set_in_init",
        "get_params_invariance",
        "set_params",
        "parameters_default_constructible",
        "valid_tag_types",
    ],
)
def test_the_estimator_checks_that_need_no_table(check):
    getattr(estimator_checks, f"check_{check}")("HueSpectrum", HueSpectrum())


def test_the_silhouette_is_that_of_scikit_learn():
    x = np.random.default_rng(0).integers(0, 6, 30) * 1.0
    distances, groups = np.abs(x[:, None] - x), np.append(np.arange(29) % 3, 3)
    expected = silhouette_score(distances, groups, metric="precomputed")
    assert mean_silhouette(distances, groups) == pytest.approx(expected)
