"""Draw a signalling network beside its consensus: ``python examples/graph_sachs.py [PICTURE]``.

The measurements are those of Sachs, Perez, Pe'er, Lauffenburger and Nolan (2005), and the consensus
edges come from the literature. The folder TIGHTFIT_DATA holds both.
"""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import tightfit

folder = Path(os.environ.get("TIGHTFIT_DATA", "../shared/data")) / "graphical"
levels = np.log(pd.read_csv(folder / "sachs.csv.gz"))
consensus = {frozenset(pair) for pair in pd.read_csv(folder / "sachs_edges.csv").to_numpy()}

model = tightfit.GraphicalLassoCV(criterion="ebic", standardize=True).fit(levels)
edges = model.edges()
strongest = {frozenset(pair) for pair in edges.head(len(consensus)).to_numpy()[:, :2]}
shared = len(strongest & consensus)
print(model.certificate_)
print(f"{len(edges)} edges; {shared} of the strongest {len(strongest)} are in the consensus")

angles = np.linspace(0, 2 * np.pi, levels.shape[1], endpoint=False)
circle = dict(zip(levels, np.column_stack([np.sin(angles), np.cos(angles)]), strict=True))
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 5.5), layout="constrained")
model.plot(left, positions=circle, max_edges=len(consensus))
left.set_title(f"The {len(strongest)} strongest edges (red: negative)")
model.plot(right, positions=circle, max_edges=0)
for pair in consensus:
    style = {"color": "tab:blue"} if pair in strongest else {"color": "0.6", "linestyle": ":"}
    right.plot(*np.transpose([circle[name] for name in pair]), zorder=1, **style)
right.set_title(f"The consensus: {shared} found (blue), {len(consensus) - shared} missed (dotted)")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "graph_sachs.png")
