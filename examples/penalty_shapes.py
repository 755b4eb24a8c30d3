"""Draw the penalties and their effects: ``python examples/penalty_shapes.py [PICTURE]``."""

import sys

import matplotlib.pyplot as plt
import numpy as np

import tightfit

t = np.linspace(0, 5, 201)
PENALTIES = {
    "ridge": (t**2 / 2, tightfit.BridgeRegression(0.5, 2)),
    "lasso": (t, tightfit.Lasso(1)),
    "SCAD": (
        np.minimum(t, 3.7) - np.clip(t - 1, 0, 2.7) ** 2 / 5.4,
        tightfit.SCADRegression(1, 3.7),
    ),
    "MCP": (np.minimum(t, 3) - np.minimum(t, 3) ** 2 / 6, tightfit.MCPRegression(1, 3)),
    "square root": (np.sqrt(t), tightfit.BridgeRegression(1, 0.5)),
    "count": (1.0 * (t > 0), tightfit.BridgeRegression(1, 0)),
}

# One standardised column, and a target for each least-squares estimate.
x = np.array([[-1.0], [1.0]])
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
right.plot(t, t, color="0.85", linewidth=5)
for name, (paid, model) in PENALTIES.items():
    left.plot(t, paid, label=name)
    right.plot(t, model.fit(x, x * t).coef_[:, 0])
    print(name, model.certificate_.status)
left.set(xlabel="size of the coefficient", ylabel="penalty", ylim=(0, 4))
right.set(xlabel="least-squares estimate", ylabel="penalised estimate")
left.legend()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "penalty_shapes.png")
