"""Is this story about an acquisition? Ten seeded draws from Reuters-21578.

Needs text/reuters21578.csv.gz under TIGHTFIT_DATA; docs/text.md describes it. Each draw trains on
1,000 stories of each kind and tests on 300 others of each. The words, their weights and C all come
from the training part.
"""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.metrics import precision_score, recall_score

import tightfit

path = Path(os.environ["TIGHTFIT_DATA"], "text", "reuters21578.csv.gz")
stories = pd.read_csv(path, keep_default_na=False).query("topics != ''")
y = np.array(["acq" in topics.split() for topics in stories.topics])
counts = CountVectorizer().fit_transform(stories.title + " " + stories.body)

results = []
for seed in range(10):
    rng = np.random.default_rng(seed)
    drawn = np.array([rng.permutation(np.flatnonzero(y == side))[:1300] for side in (0, 1)])
    train, test = drawn[:, :1000].ravel(), drawn[:, 1000:].ravel()
    seen = counts[:, np.unique(counts[train].indices)]
    weighting = TfidfTransformer(sublinear_tf=True).fit(seen[train])
    model = tightfit.SVCCV(kernel="linear").fit(weighting.transform(seen[train]), y[train])
    new = weighting.transform(seen[test])
    said = model.predict(new)
    results.append([100 * precision_score(y[test], said), 100 * recall_score(y[test], said)])
    print(f"draw {seed}: C {model.C_:.3g}, {model.certificate_.status}", np.round(results[-1], 2))

table = pd.DataFrame(results, columns=["precision", "recall"])
print(table.agg(["mean", "std", "min", "max"]).round(2))

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
left.scatter(table.recall, table.precision, label="draws")
left.scatter(95.81, 97.33, marker="*", s=150, label="published")
left.set(xlabel="recall (%)", ylabel="precision (%)", title="Is it about an acquisition?")
left.legend()
model.plot(new, y[test], ax=right).set(title="The last draw's test stories")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "reuters_acquisitions.png")
