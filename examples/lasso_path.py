"""Draw a lasso path beside its validation curve: ``python examples/lasso_path.py [PICTURE]``.

The table is that of Efron, Hastie, Johnstone and Tibshirani (2004), which scikit-learn bundles.
"""

import sys

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes
from sklearn.model_selection import KFold

import tightfit

X, y = load_diabetes(return_X_y=True, as_frame=True)
model = tightfit.LassoCV(cv=KFold(10, shuffle=True, random_state=0)).fit(X, y)
print(model.certificate_)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), sharex=True, layout="constrained")
model.path_.plot(left)
results = model.cv_results_
right.errorbar(results["alpha"], results["mean_mse"], results["standard_error"], ecolor="0.8")
right.axvline(model.alpha_min_, color="black", label="least error")
right.axvline(model.alpha_1se_, color="black", linestyle=":", label="one standard error")
right.set(xlabel="alpha", ylabel="held-out mean squared error")
right.legend()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "lasso_path.png")
