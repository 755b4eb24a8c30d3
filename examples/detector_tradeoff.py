"""Draw a trade-off curve and its minimax rule: ``python examples/detector_tradeoff.py [PICTURE]``.

A counter sees 2 particles on average from the background, and 5 when a source is present.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import poisson

import tightfit


def counts(mean, name):
    chances = np.append(poisson.pmf(range(9), mean), poisson.sf(8, mean))
    return pd.Series(chances, [*range(9), "9+"], name=name)


curve = tightfit.detector_tradeoff(counts(2, "background"), counts(5, "source"))
print(curve.certificate)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.5), layout="constrained")
curve.plot(left).set_title("Every best compromise")
curve.minimax.plot(right).set(title="The minimax rule", xlabel="particles counted")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "detector_tradeoff.png")
