"""Draw H-Ras's residue network beside how it moves: ``python examples/graph_hras.py [PICTURE]``.

4Q21 is the inactive protein and 6Q21 the active one (Milburn et al., 1990; Protein Data Bank). The
folder TIGHTFIT_DATA holds both. The graph comes from an elastic network model of 4Q21 alone, so it
reflects that model's contacts and is not an observation. Only the movement is observed.
"""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from tightfit.features.protein import Structure
from tightfit.features.residue_graph import residue_graph
from tightfit.files.structure import read_structure

folder = Path(os.environ.get("TIGHTFIT_DATA", "../shared/data")) / "graphical"
inactive, active = (read_structure(folder / name) for name in ("4Q21.pdb.gz", "6Q21_A.pdb.gz"))
model = residue_graph(inactive)
edges, names = model.edges(), inactive.residues
print(model.certificate_)

matching = active.coordinates[:, [active.residues.index(name) for name in names]]
before, after = Structure(names, np.vstack([inactive.coordinates, matching])).superposed()
residues = pd.DataFrame({"number": [int(name[5:]) for name in names], "region": "other"}, names)
switches = {"Switch I": (30, 38), "Switch II": (59, 76)}
for switch, span in switches.items():
    residues.loc[residues["number"].between(*span), "region"] = switch
residues["movement"] = np.linalg.norm(after - before, axis=1)
residues["edges"] = np.count_nonzero(model.precision_, axis=0) - 1
residues["contacts"] = np.bincount(inactive.contacts().ravel())
print(residues.groupby("region")[["movement", "edges", "contacts"]].mean().round(1))
print(residues[["movement", "edges", "contacts"]].corr("spearman").round(2))
place = {name: j for j, name in enumerate(names)}
pairs = set(zip(edges["source"].map(place), edges["target"].map(place), strict=True))
touching = len(pairs & set(map(tuple, inactive.contacts().tolist())))
ends = [edges[end].map(residues["region"]) for end in ("source", "target")]
print(f"{touching} of {len(edges)} edges are contacts", pd.crosstab(*ends), sep="\n")

layout = [["graph", "movement"], ["graph", "edges"]]
figure, axes = plt.subplot_mosaic(layout, figsize=(12, 6), layout="constrained")
flat = before @ np.linalg.svd(before)[2][:2].T
model.plot(
    axes["graph"],
    groups=residues["region"][residues["region"] != "other"],
    positions=dict(zip(names, flat, strict=True)),
)
axes["graph"].set_title("Elastic network model of 4Q21: not an observation")
for key, label in ("movement", "angstroms from 4Q21 to 6Q21"), ("edges", "edges in the graph"):
    axes[key].plot(residues["number"], residues[key], color="0.2")
    axes[key].set(xlabel="residue", ylabel=label)
    for k, span in enumerate(switches.values()):
        axes[key].axvspan(*span, color=f"C{k}", alpha=0.2)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "graph_hras.png")
