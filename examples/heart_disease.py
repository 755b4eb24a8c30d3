"""Fit the risk of coronary heart disease: ``python examples/heart_disease.py [PICTURE]``.

The study of 462 South African men is by Rousseauw and others (1983), as published with The Elements
of Statistical Learning. It is read from the folder that TIGHTFIT_DATA names.
"""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import tightfit

folder = Path(os.environ.get("TIGHTFIT_DATA", "../shared/data"))
men = tightfit.read_table(folder / "classification/saheart.csv.gz")
X = men.drop(columns="chd").assign(famhist=men["famhist"] == "Present").astype(float)
model = tightfit.GLM("binomial").fit(X, men["chd"])
summary = model.summary()
print(summary.round(4), model.certificate_, sep="\n")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
odds = np.exp(summary.loc[X.columns, ["lower", "coef", "upper"]].mul(X.std(), axis=0))
odds = odds.sort_values("coef")
left.hlines(odds.index, odds["lower"], odds["upper"])
left.plot(odds["coef"], odds.index, "o")
left.axvline(1, color="0.6")
left.set(xlabel="odds ratio per standard deviation, with 95% interval")

ages = np.arange(20, 65)
for history, label in (0, "no family history"), (1, "family history"):
    typical = pd.DataFrame([X.median()] * len(ages)).assign(age=ages, famhist=history)
    right.plot(ages, model.predict(typical), label=label)
    right.fill_between(ages, *model.predict_interval(typical).T, alpha=0.2)
right.set(xlabel="age, with the rest at their medians", ylabel="share with the disease")
right.legend()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "heart_disease.png")
