"""Compare three ways to select: ``python examples/bias_and_false_selections.py [PICTURE]``.

Each of 20 simulated tables has 100 rows and 30 correlated columns, of which 5 have an effect of 1.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import tightfit

rng = np.random.default_rng(0)
root = np.linalg.cholesky(0.5 ** np.abs(np.subtract.outer(range(30), range(30))))
true = np.arange(30) % 6 == 0
tables = [
    (X := rng.standard_normal((100, 30)) @ root.T, X @ true + rng.normal(size=100))
    for _ in range(20)
]
MODELS = {
    "lasso": tightfit.LassoCV(alphas=30, eps=0.02),
    "MCP": tightfit.MCPRegressionCV(alphas=30, eps=0.02),
    "best subset": tightfit.BestSubset("bic"),
}
coefs = {name: np.array([model.fit(*t).coef_ for t in tables]) for name, model in MODELS.items()}
estimates = {name: each[:, true].mean(axis=1) for name, each in coefs.items()}
false = {name: np.count_nonzero(each[:, ~true], axis=1) for name, each in coefs.items()}
for name in MODELS:
    print(f"{name}: mean estimate {estimates[name].mean():.2f}, {false[name].mean():.1f} false")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
left.boxplot(list(estimates.values()), tick_labels=list(MODELS))
left.axhline(1, color="0.6")
left.set(ylabel="mean estimate of the true effects")
right.boxplot(list(false.values()), tick_labels=list(MODELS))
right.set(ylabel="false columns selected")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "bias_and_false_selections.png")
