"""A folder of pictures for trying ``tightfit images``, with nothing to download."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_SIDE = 106  # Four rows of six fit in each photograph.


@contextmanager
def example_tiles() -> Iterator[str]:
    """Yield a temporary folder, with the tiles of each of two photographs in a subfolder."""
    from PIL import Image
    from sklearn.datasets import load_sample_image

    with tempfile.TemporaryDirectory(prefix="tightfit") as folder:
        for name in "china", "flower":
            pixels = load_sample_image(f"{name}.jpg")
            Path(folder, name).mkdir()
            for row, column in itertools.product(range(4), range(6)):
                tile = pixels[row * _SIDE :, column * _SIDE :][:_SIDE, :_SIDE]
                Image.fromarray(tile).save(Path(folder, name, f"{row}{column}.png"))
        yield folder
