import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from pages import FILES, NAMES

matplotlib.use("Agg")


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    """A folder with an input for each command, in which every name is one of ``NAMES``."""
    folder, random = tmp_path_factory.mktemp("inputs"), np.random.default_rng(0)
    names = pd.Index(NAMES)
    X = random.normal(size=(90, len(names))) + random.normal(size=(90, 1))
    score = X @ np.linspace(1, 2, len(names))
    table = pd.DataFrame(X.round(3), columns=names)
    noisy = score + 4 * random.normal(size=90)
    ratings = 3 + np.outer(random.normal(size=40), np.linspace(-1, 1, len(names)))
    users = [*names, *(f"user {k}" for k in range(40 - len(names)))]
    rated = pd.DataFrame(ratings.round(2), users, names).stack().reset_index()
    costs = pd.DataFrame(random.integers(1, 9, (len(names),) * 2), names, names).assign(supply=2)
    costs.loc["demand"] = 1
    tables = {
        "numbers": table.assign(target=noisy.round(2)),
        "two": table.assign(target=names[2 + (noisy > 0)]),
        "apart": table.iloc[:, 3:5].assign(target=names[4 * (X[:, 3] > X[:, 4])]),
        "many": table.assign(target=names[noisy.argsort().argsort() % len(names)]),
        "ratings": rated.set_axis(["user", "item", "rating"], axis=1).sample(
            frac=0.7, random_state=0
        ),
        "matrix": table.mask(random.random(X.shape) < 0.1),
        "candidates": table.iloc[:, 1:].assign(**{NAMES[0]: np.resize(names, 90)}),
        "chances": pd.DataFrame(random.integers(1, 9, costs.shape[1:] * 2)[1:, 1:], names, names)
        .rename_axis("outcome")
        .reset_index(),
        "costs": costs.rename_axis("from").reset_index(),
        "places": pd.DataFrame(X[: len(names), :2], columns=["x", "y"]).assign(
            name=names, before=range(len(names)), after=range(len(names))[::-1]
        ),
    }
    for name, frame in tables.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    for k, name in enumerate(FILES):
        (folder / "album" / name).mkdir(parents=True)
        for shade in 0, 1:
            colour = Image.new("HSV", (8, 8), (50 * k + 5 * shade, 200, 200)).convert("RGB")
            colour.save(folder / "album" / name / f"{shade}.png")
    return folder


@pytest.fixture
def among_inputs(inputs, monkeypatch):
    monkeypatch.chdir(inputs)
