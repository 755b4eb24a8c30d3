"""Open pictures of any colour mode as red, green, blue and opacity."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from tightfit.core.errors import InputError

# Pillow knows others too, but it hands some of them, such as EPS, to outside programs.
_FORMATS = (
    "JPEG",
    "PNG",
    "GIF",
    "BMP",
    "TIFF",
    "WEBP",
    "AVIF",
    "JPEG2000",
    "PPM",
    "ICO",
    "QOI",
    "TGA",
)


@contextmanager
def opened(picture: Any) -> Iterator[Image.Image]:
    """Yield a path's picture, or a Pillow image. A failure to decode it is an ``InputError``."""
    is_path = not isinstance(picture, Image.Image)
    name = os.fspath(picture) if is_path else getattr(picture, "filename", "") or "the picture"
    try:
        if is_path:
            Image.init()
            with Image.open(
                picture, formats=[each for each in _FORMATS if each in Image.OPEN]
            ) as image:
                yield image
        else:
            yield picture
    except UnidentifiedImageError:
        raise InputError(f"Cannot read {name}: it is not a picture in a known format.") from None
    except Exception as error:  # The decoders of a damaged file raise errors of every kind.
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        raise InputError(f"Cannot read {name}: {cause}.") from None


def in_colour(image: Image.Image) -> Image.Image:
    """Return an image in mode RGB, or RGBA if some of it may be transparent."""
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        # Pillow would clip these greys at 255.
        levels = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(min=0)
        image = Image.fromarray((levels * (255 / (levels.max(initial=0) or 1))).astype(np.uint8))
    elif image.mode == "La":
        image = image.convert("LA")
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        image = _through_profile(image, profile)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _through_profile(image: Image.Image, profile: bytes) -> Image.Image:
    """Real inks are far from ideal ones, so a printer's profile moves the hues."""
    with suppress(ImportError):
        from PIL import ImageCms

        with suppress(ImageCms.PyCMSError, OSError):
            inks, screen = (
                ImageCms.ImageCmsProfile(io.BytesIO(profile)),
                ImageCms.createProfile("sRGB"),
            )
            return ImageCms.profileToProfile(image, inks, screen, outputMode="RGB") or image
    return image


def thumbnail(path: str | os.PathLike[str], side: int) -> Image.Image:
    """Return the middle square of a picture, upright and on white."""
    with opened(path) as image:
        image.draft(None, (side, side))
        with suppress(Exception):  # A damaged note on the orientation leaves the pixels good.
            image = ImageOps.exif_transpose(image)
        square = ImageOps.fit(in_colour(image), (side, side)).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", square.size, "white"), square).convert("RGB")
