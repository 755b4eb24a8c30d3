"""Draw a margin, an ellipsoid and a quartic: ``python examples/separators.py [PICTURE]``.

The points are simulated.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import tightfit

rng = np.random.default_rng(3)
cloud = rng.uniform(-2, 2, (260, 2))
u, v = cloud.T


def apart(level, gap):
    """Return the points that are clear of a curve, and which are inside it."""
    clear = np.abs(level) > gap
    return cloud[clear], np.where(level[clear] < 0, "inside", "around")


blobs = np.vstack([rng.normal((-1.2, -0.6), 0.6, (30, 2)), rng.normal((1.2, 0.8), 0.6, (30, 2))])
panels = {
    "widest margin, and the hulls": (tightfit.Separator(), blobs, np.repeat(["a", "b"], 30)),
    "ellipsoid": (tightfit.Separator(basis="ellipsoid"), *apart(u**2 + u * v + v**2 - 1.4, 0.35)),
    "quartic": (
        tightfit.Separator(basis="polynomial", degree=4),
        *apart((u**2 + v**2) ** 2 - 3 * (u**2 - v**2) - 0.6, 0.5),
    ),
}
figure, axes = plt.subplots(1, 3, figsize=(12, 4.2), layout="constrained")
for ax, (title, (model, X, y)) in zip(axes, panels.items(), strict=True):
    model.fit(X, y).plot(X, y, ax).set(title=title, aspect="equal")
    print(f"{title}: margin {model.margin_:.3f}, {model.certificate_}")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "separators.png")

try:
    tightfit.Separator().fit(*panels["ellipsoid"][1:])
except tightfit.InfeasibleError as error:
    print(error)
