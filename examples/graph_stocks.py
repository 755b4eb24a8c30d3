"""Draw stocks, coloured by sector: ``python examples/graph_stocks.py [PICTURE]``.

The daily closes of 2003 to 2008 are Yahoo Finance's, as the R package huge collects them. The
folder TIGHTFIT_DATA holds them.
"""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import tightfit

folder = Path(os.environ.get("TIGHTFIT_DATA", "../shared/data")) / "graphical"
returns = np.log(pd.read_csv(folder / "sp500_prices.csv.gz")).diff().dropna()
sectors = pd.read_csv(folder / "sp500_sectors.csv", index_col="symbol")["sector"]

# The prices are not adjusted for splits, which look like crashes.
model = tightfit.GraphicalLasso(0.3, standardize=True).fit(returns.mask(returns.abs() > 0.4, 0))
strongest = model.edges().head(1000)
inside = (strongest["source"].map(sectors) == strongest["target"].map(sectors)).mean()
print(model.certificate_)
print(f"{len(model.edges()):,} edges; {inside:.0%} of the strongest 1,000 stay inside a sector")

figure, ax = plt.subplots(figsize=(12, 8), layout="constrained")
model.plot(ax, groups=sectors)
ax.set_title("The 1,000 strongest partial correlations of daily returns")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "graph_stocks.png")
