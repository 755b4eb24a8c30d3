"""Small invented files, for the manual's commands that name a file of the reader's own."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from reference import ROOT


def make(words):
    """Write the files that a command names, unless the page has made them."""
    for word in words:
        if word in _MAKERS and not Path(word).exists():
            _MAKERS[word](word)


def _houses(seed=0):
    rng = np.random.default_rng(seed)
    area, rooms = rng.uniform(40, 200, 80).round(1), rng.integers(1, 7, 80)
    words = {"town": rng.choice(["Leeds", "York"], 80), "agent": rng.choice(["north", "south"], 80)}
    price = (2000 * area + 9000 * rooms + rng.normal(0, 2e4, 80)).round()
    return pd.DataFrame({"id": range(80), "area": area, "rooms": rooms, **words, "price": price})


def _parquet(_pattern):
    Path("data").mkdir(exist_ok=True)
    for seed in 0, 1:
        _houses(seed).drop(columns="id").to_parquet(f"data/{seed}.parquet")


def _scores():
    rng = np.random.default_rng(0)
    scores = 3 + rng.normal(size=(30, 2)) @ rng.normal(size=(2, 12))
    table = pd.DataFrame(scores.round().clip(1, 5), columns=[f"q{j}" for j in range(12)])
    return table.mask(rng.random(table.shape) < 0.3)


def _ratings():
    known = _scores().stack().dropna().reset_index()
    return known.set_axis(["user", "item", "rating"], axis=1)


def _movielens(path):
    ratings = _ratings().assign(item=lambda table: table["item"].str[1:], time=881250949)
    ratings.to_csv(path, sep="\t", header=False, index=False)


def _news(path):
    rng, verdicts = np.random.default_rng(0), ["deal", "earnings"] * 20
    usual = {"deal": "merger takeover stake bid", "earnings": "profit dividend loss revenue"}
    stories = [" ".join(rng.choice(f"{usual[v]} said firm".split(), 8)) for v in verdicts]
    pd.DataFrame({"story": stories, "verdict": verdicts}).to_csv(path, index=False)


def _picture(path, hue=10):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("HSV", (8, 8), (hue, 200, 200)).convert("RGB").save(path)


def _photos(folder):
    for k in range(12):
        _picture(f"{folder}/{['dusk', 'forest', 'sea'][k // 4]}/{k}.png", 70 * (k // 4) + 5 * k)


_MAKERS = {
    "houses.csv": lambda path: _houses().to_csv(path, index=False),
    "new.csv": lambda path: _houses(1).drop(columns="price").to_csv(path, index=False),
    "data/*.parquet": _parquet,
    "ratings.csv": lambda path: _ratings().to_csv(path, index=False),
    "u.data": _movielens,
    "survey.csv": lambda path: _scores().to_csv(path, index=False),
    "news.csv": _news,
    "terms.txt": lambda path: shutil.copy(ROOT / "examples" / "financial_terms.txt", path),
    "photos": _photos,
    "sunset.jpg": _picture,
    "new/": lambda folder: _picture(f"{folder}one.png"),
}
