"""Fit one table under three laws of the noise: ``python examples/stack_loss.py [PICTURE]``.

The table is Brownlee's (1960): 21 days of a plant that oxidises ammonia. It is ``stackloss`` in R's
datasets, and is read from ``regression/stackloss.csv.gz`` under the folder TIGHTFIT_DATA.
"""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt

import tightfit

folder = Path(os.environ.get("TIGHTFIT_DATA", "../shared/data"))
X = tightfit.read_table(folder / "regression" / "stackloss.csv.gz")
y = X.pop("stack.loss")

figure, axes = plt.subplots(1, 3, figsize=(11, 3.6), sharey=True, layout="constrained")
for noise, ax in zip(["gaussian", "laplace", "uniform"], axes, strict=True):
    model = tightfit.MaximumLikelihoodRegressor(noise).fit(X, y)
    print(f"{noise:8} {model.intercept_:8.3f} {model.coef_.round(3)} {model.certificate_}")
    model.plot(X, y, ax).set_title(f"{noise}: log-likelihood {model.log_likelihood_:.1f}")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "stack_loss.png")
