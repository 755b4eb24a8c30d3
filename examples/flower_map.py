"""Draw a map of flowers by colour: ``python examples/flower_map.py [PICTURE]``.

It reads ``images/flowers/KIND/*.jpg`` under the folder that TIGHTFIT_DATA names: a sample of the
TensorFlow team's flower_photos, taken by Flickr's users (CC BY 2.0). If you publish the map,
credit the photographers.
"""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from sklearn.neighbors import KNeighborsClassifier

import tightfit
from tightfit.transport.plots import plot_thumbnails

folder = Path(os.environ.get("TIGHTFIT_DATA", "."), "images/flowers")
paths = sorted(folder.glob("*/*.jpg"))
if not paths:
    sys.exit(f"There are no pictures in the subfolders of {folder}. Set TIGHTFIT_DATA.")
kinds = np.array([path.parent.name for path in paths])
pictures = [Image.open(path) for path in paths]

distances = tightfit.pairwise_emd(tightfit.HueSpectrum().transform(pictures), period=360)
model = KNeighborsClassifier(5, weights="distance", metric="precomputed").fit(distances, kinds)
accuracy = np.mean(model.predict(None) == kinds)  # Without X, no picture is its own neighbour.
chance = np.unique(kinds, return_counts=True)[1].max() / len(kinds)
print(title := f"Leave-one-out accuracy by hue alone: {accuracy:.1%}; chance: {chance:.1%}")

figure, ax = plt.subplots(figsize=(13, 8.5), layout="constrained")
plot_thumbnails(distances, pictures, kinds, ax).set_title(title)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "flower_map.png")
