"""Rebalance a fleet of hire bicycles on a map: ``python examples/rebalance_stock.py [PICTURE]``.

The stations are simulated. By evening the bicycles have gathered in the centre, and by morning
they must be spread out again.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import tightfit

rng = np.random.default_rng(0)
stations = rng.normal(size=(150, 2)) * [2.5, 1.6]  # Kilometres from the centre.
pull = np.exp(-np.hypot(*stations.T) / 1.5)
evening = rng.multinomial(1500, pull / pull.sum())
morning = np.full(len(stations), 10)

# A bicycle that is wanted where it stands need not move.
spare, lacking = (evening - morning).clip(min=0), (morning - evening).clip(min=0)
result = tightfit.transport_points(stations, stations, spare, lacking, metric="euclidean")
print(result.certificate)

figure, ax = plt.subplots(figsize=(9, 6), layout="constrained")
result.plot(ax)
ax.set(xlabel="km east", ylabel="km north")
ax.set_title(f"{spare.sum()} bicycles move {result.cost:,.0f} km in all")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "rebalance_stock.png")
