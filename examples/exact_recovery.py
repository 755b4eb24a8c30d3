"""Draw recovery against the fraction seen: ``python examples/exact_recovery.py [PICTURE]``.

Above a sharp threshold, the least nuclear norm that matches the known cells is the hidden matrix.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import tightfit

SIZE, TRIALS = 50, 3
fractions = np.linspace(0.1, 0.7, 9)
random = np.random.default_rng(0)

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
for rank in (1, 3, 6):
    errors = np.empty((len(fractions), TRIALS))
    for step, trial in np.ndindex(errors.shape):
        hidden = random.standard_normal((SIZE, rank)) @ random.standard_normal((rank, SIZE))
        seen = np.where(random.random(hidden.shape) < fractions[step], hidden, np.nan)
        model = tightfit.MatrixCompletion(alpha=0, fit_effects=False).fit(seen)
        errors[step, trial] = np.linalg.norm(model.complete() - hidden) / np.linalg.norm(hidden)
    (line,) = ax.semilogy(fractions, np.median(errors, axis=1), label=f"rank {rank}")
    ax.plot(fractions, errors, ".", color=line.get_color(), alpha=0.5)
print(model.certificate_)

ax.set(xlabel=f"fraction of the {SIZE} x {SIZE} cells observed", ylabel="relative error")
ax.legend()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "exact_recovery.png")
