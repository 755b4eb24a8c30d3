"""Where least l1 stops finding the sparsest solution: ``python examples/l1_recovery.py [PICTURE]``.

Every solve is proven optimal, so a failure is that of the l1 norm and not of the solver.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import norm

import tightfit

UNKNOWNS, TRIALS = 100, 8
rng = np.random.default_rng(0)


def trial(equations, nonzeros):
    """Return a sparse vector, and the least-l1 solution of Gaussian equations that it meets."""
    truth = np.zeros(UNKNOWNS)
    truth[rng.choice(UNKNOWNS, nonzeros, replace=False)] = rng.standard_normal(nonzeros)
    A = rng.standard_normal((equations, UNKNOWNS))
    result = tightfit.basis_pursuit(A, A @ truth)
    assert result.certificate.status == "optimal"
    return truth, result


def recovered(equations, nonzeros):
    truth, result = trial(equations, nonzeros)
    return np.allclose(result.coef, truth, atol=1e-6)


def predicted_equations(nonzeros):
    """Return the statistical dimension of the l1 norm's descent cone, which predicts the edge."""
    t = np.linspace(0, 4, 400)[:, None]
    tails = 2 * ((1 + t**2) * norm.sf(t) - t * norm.pdf(t))
    return (nonzeros * (1 + t**2) + (UNKNOWNS - nonzeros) * tails).min(axis=0)


equations, nonzeros = np.arange(10, 81, 7), np.arange(2, 51, 4)
shares = [
    [np.mean([recovered(m, k) for _ in range(TRIALS)]) if k <= m else 0 for m in equations]
    for k in nonzeros
]

figure, axes = plt.subplot_mosaic("ab;ac", figsize=(11, 4.5), layout="constrained")
mesh = axes["a"].pcolormesh(equations, nonzeros, shares, cmap="Blues")
figure.colorbar(mesh, label="share recovered exactly")
edge = np.arange(1, 48)
axes["a"].plot(predicted_equations(edge), edge, color="tab:orange", label="predicted edge")
axes["a"].set(xlabel="equations", ylabel=f"nonzeros among {UNKNOWNS} unknowns")
axes["a"].legend(loc="upper left")
for name, count in ("b", 8), ("c", 22):
    truth, result = trial(40, count)
    ax, used = result.plot(axes[name]), truth.nonzero()[0]
    ax.plot(used, truth[used], "o", color="tab:orange", fillstyle="none", label="truth")
    norms = f"l1 norm {result.certificate.objective:.2f}, truth's {np.abs(truth).sum():.2f}"
    ax.set_title(f"40 equations, {count} nonzeros: {norms}", fontsize="medium")
    print(f"{count} nonzeros: {result.certificate}")
axes["b"].legend()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "l1_recovery.png")
