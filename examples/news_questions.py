"""Answer yes/no questions about news from a small dictionary, with leave-one-out recall.

Needs text/reuters21578.csv.gz under TIGHTFIT_DATA; docs/text.md describes it. The stories and their
topics are real. Each question gets 150 stories whose answer is yes, and 150 others with a topic.
"""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

import tightfit

QUESTIONS = {
    "earnings?": {"earn"},
    "a deal?": {"acq"},
    "energy?": {"crude", "nat-gas", "gas", "heat", "fuel"},
    "money?": {"money-fx", "interest", "dlr", "yen"},
    "grain?": {"grain", "wheat", "corn"},
    "trade?": {"trade"},
}
lines = Path(__file__).with_name("financial_terms.txt").read_text().splitlines()
counter = tightfit.TermCounter([line for line in lines if line and not line.startswith("#")])
path = Path(os.environ["TIGHTFIT_DATA"], "text", "reuters21578.csv.gz")
stories = pd.read_csv(path, keep_default_na=False).query("topics != ''")

rng, rows = np.random.default_rng(0), {}
for question, topics in QUESTIONS.items():
    answers = np.array([bool(topics & set(each.split())) for each in stories.topics])
    drawn = np.r_[*(rng.choice(np.flatnonzero(answers == a), 150, replace=False) for a in (0, 1))]
    texts = stories.title.iloc[drawn] + "\n" + stories.body.iloc[drawn]
    X = normalize(counter.transform(texts).log1p())
    # Nothing is tuned, so the rows that are left out judge the machine fairly.
    model = tightfit.SVCCV(Cs=[1], gammas=[1], cv="loo").fit(X, answers[drawn])
    rows[question] = {name: 100 * model.cv_results_[name][0] for name in ("recall", "precision")}
    print(question, model.certificate_)

table = pd.DataFrame(rows).T
print(f"{len(counter.terms)} terms", table.round(1), sep="\n")
figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
ax.plot(table.recall, table.index, "o", label="recall")
ax.plot(table.precision, table.index, "D", markersize=9, fillstyle="none", label="precision")
ax.set(xlabel="leave-one-out (%)", title="Is this story about ...")
ax.grid(axis="y")
ax.legend()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "news_questions.png")
