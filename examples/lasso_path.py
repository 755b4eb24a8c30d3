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
model.plot(right)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "lasso_path.png")
