"""Draw what ridge trades: ``python examples/ridge_bias_variance.py [PICTURE]``."""

import sys

import matplotlib.pyplot as plt
import numpy as np

import tightfit

rng = np.random.default_rng(0)
X = rng.standard_normal((50, 30)) + rng.standard_normal((50, 1))
coef, sigma = rng.normal(0, 0.3, 30), 1.5
errors = tightfit.ridge_bias_variance(X, coef, sigma, np.geomspace(0.05, 5000, 100))
chosen = tightfit.RidgeCV().fit(X, X @ coef + sigma * rng.standard_normal(50))
print(
    f"The least error is at {errors['mse'].idxmin():.3g}. Leave-one-out picks {chosen.alpha_:.3g}."
)

figure, ax = plt.subplots(figsize=(6, 4), layout="constrained")
ax.plot(errors, label=["squared bias", "variance", "their sum"])
ax.axvline(chosen.alpha_, color="black", linestyle=":", label="leave-one-out, on one sample")
ax.set(xscale="log", xlabel="alpha", ylabel="squared error of the coefficients")
ax.legend()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "ridge_bias_variance.png")
