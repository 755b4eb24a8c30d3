"""Draw three machines on simulated points, and the search that chose the last one."""

import sys

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons

import tightfit

X, y = make_moons(300, noise=0.25, random_state=0)
models = {
    "linear": tightfit.LinearSVC(loss="hinge"),
    "Laplacian kernel": tightfit.SVC(kernel="laplacian"),
    "Gaussian kernel, cross-validated": tightfit.SVCCV(),
}
figure, axes = plt.subplots(2, 2, figsize=(9, 7), layout="constrained")
for (title, model), ax in zip(models.items(), axes.flat, strict=False):
    model.fit(X, y).plot(X, y, ax=ax).set_title(title)
    print(f"{title}: {len(model.support_)} support vectors; {model.certificate_}")
model.plot(ax=axes[1, 1]).set_title("the search")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "svm_kernels.png")
