"""Mix an article's words with the returns before it, to tell good news from bad.

Everything here is simulated: the articles, the prices and the link between them. The day's return
follows the article's tone and the last five days' trend. Real markets are not so obliging.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import tightfit

ARTICLES, TRAINED, WINDOW = 900, 600, 5
blocks = Path(__file__).with_name("financial_terms.txt").read_text().split("# ")[1:]
themes = {block.splitlines()[0]: block.strip().splitlines()[1:] for block in blocks}
terms = [term for theme in themes.values() for term in theme]

rng = np.random.default_rng(0)
returns = rng.normal(0, 1, ARTICLES * (WINDOW + 1))  # In per cent. Every sixth day has an article.
days = np.arange(WINDOW, len(returns), WINDOW + 1)
before = np.array([returns[day - WINDOW : day] for day in days])
tones = rng.choice([-1, 1], ARTICLES)
returns[days] = 1.5 * tones + 0.7 * before.sum(axis=1) + rng.normal(0, 0.6, ARTICLES)
articles = [
    ", ".join([*rng.choice(terms, 4), *rng.choice(themes[mood], 3)])
    for mood in np.where(tones > 0, "Good news", "Bad news")
]

X = np.hstack([tightfit.TermCounter(terms).transform(articles).toarray(), before])
good = returns[days] > 0
text, prices = ("linear", slice(0, len(terms))), ("rbf", slice(len(terms), None))
for name, kernels in {"text": [text], "prices": [prices], "both": [text, prices]}.items():
    model = tightfit.MultipleKernelSVC(kernels).fit(X[:TRAINED], good[:TRAINED])
    said = model.predict(X[TRAINED:])
    accuracy = np.mean(said == good[TRAINED:])
    print(f"{name}: {accuracy:.1%} of later articles; weights {model.kernel_weights_.round(2)}")
print(model.certificate_)

shown, called = days[TRAINED:][:50], said[:50]
span = np.arange(shown[0] - WINDOW, shown[-1] + 1)
figure, ax = plt.subplots(figsize=(10, 4), layout="constrained")
ax.axhline(0, color="0.3", linewidth=0.6)
ax.plot(span, returns[span], color="0.65", linewidth=0.8)
ax.plot(shown[called], returns[shown[called]], "^", color="C0", label="called good news")
ax.plot(shown[~called], returns[shown[~called]], "v", color="C3", label="called bad news")
ax.set(xlabel="day", ylabel="return (%)", title="Simulated returns after the training period")
ax.legend(ncols=2)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "news_and_prices.png")
