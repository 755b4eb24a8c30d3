"""Draw a design and what it gains: ``python examples/experiment_design.py [PICTURE]``.

The candidates are simulated measurements of two unknowns.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import tightfit

rng = np.random.default_rng(3)
V = pd.DataFrame(rng.standard_normal((40, 2)) @ [[1.0, 0.5], [0.0, 0.7]], columns=["a", "b"])
made = V.iloc[:6]
before = tightfit.optimal_design(made, n_runs=6, bounds=(1, 1))
after = tightfit.optimal_design(V, n_runs=6, existing=made)
alone = tightfit.optimal_design(V, n_runs=12)
print(after.certificate)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.5), layout="constrained")
alone.plot(left)
ellipse = tightfit.enclosing_ellipsoid(V, centered=True)
left.plot(*ellipse.outline().T, color="C1", label="smallest centred ellipse")
left.set_title("The best 12 runs lie on the ellipse")
left.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=3)
for design, label in ((before, "6 runs by chance"), (after, "with 6 chosen runs added")):
    right.plot(*design.confidence_ellipsoid(0.95).outline().T, label=label)
right.set(xlabel="error in a", ylabel="error in b", title="95% confidence ellipses")
right.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=2)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "experiment_design.png")
