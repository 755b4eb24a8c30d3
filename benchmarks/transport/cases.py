"""The sweep of transport: plans, points, histograms and pictures. Every peer's cost is exact."""

from functools import partial

import numpy as np
import ot
import pandas as pd
from ot.lp.solver_circle import wasserstein1_circle
from PIL import Image
from scipy import sparse, stats
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.metrics.pairwise import haversine_distances

import tightfit
from benchmarks.contest import Contest
from benchmarks.harness import DATA
from benchmarks.transport.races import emd2


def contest(ours, **peers):
    """Each answer is a plan, a cost, or an array of costs."""
    calls = {name.replace("_", " "): [call] for name, call in peers.items()}
    return Contest(ours, calls, lambda answer: getattr(answer, "cost", answer), 1e-9)


def masses(rng, *sizes):
    return [rng.dirichlet(np.ones(size)) for size in sizes]


def table(n, m, metric, seed, form=np.asarray):
    rng = np.random.default_rng(seed)
    a, b = masses(rng, n, m)
    cost = rng.random((n, m))
    cost = form(cdist(rng.random((n, 2)), rng.random((m, 2)), metric) if metric else cost)
    return contest(
        partial(tightfit.solve_transport, a, b, cost),
        POT=lambda: emd2(a, b, np.ascontiguousarray(cost, float)),
    )


def assignment(cost):
    ones = np.ones(len(cost))
    return contest(
        partial(tightfit.solve_transport, ones, ones, cost),
        SciPy=lambda: cost[linear_sum_assignment(cost)].sum(),
        POT=partial(emd2, ones, ones, cost),
    )


def library_assignment(seed):
    numbers = np.array((DATA / "transport/orlib_assign100.txt").read_text().split(), float)
    return assignment(numbers[1:].reshape(100, 100))


def with_surplus(supply, demand, cost):
    """POT needs balanced totals, so it gets a customer for the surplus."""
    spare = np.append(demand, supply.sum() - demand.sum())
    padded = np.ascontiguousarray(np.column_stack([cost, np.zeros(len(supply))]))
    return contest(
        partial(tightfit.solve_transport, supply, demand, cost, allow_surplus=True),
        POT=partial(emd2, supply, spare, padded),
    )


def warehouses(seed):
    numbers = np.array((DATA / "transport/orlib_cap41.txt").read_text().split(), float)
    customers = numbers[34:].reshape(50, 17)
    return with_surplus(
        numbers[2:34:2].copy(), customers[:, 0], customers[:, 1:].T / customers[:, 0]
    )


def depots(seed):
    rng = np.random.default_rng(seed)
    cost = cdist(rng.random((200, 2)), rng.random((3000, 2)))
    return with_surplus(rng.integers(100, 300, 200) * 1.0, rng.integers(1, 20, 3000) * 1.0, cost)


def routes(n, each, seed):
    rng = np.random.default_rng(seed)
    ends = np.arange(n).repeat(each), rng.integers(n, size=n * each)
    amounts = sparse.csr_array((rng.integers(1, 9, n * each) * 1.0, ends), (n, n))
    a, b, cost = amounts.sum(axis=1), amounts.sum(axis=0), sparse.coo_matrix(amounts)
    cost.data = rng.random(cost.nnz)
    return contest(partial(tightfit.solve_transport, a, b, cost), POT=partial(emd2, a, b, cost))


def nearly_equal(seed):
    rng = np.random.default_rng(seed)
    x, a = rng.random((500, 2)), rng.integers(10**8, 10**9, 500) * 1.0
    change, cost = rng.integers(0, 9, 500), cdist(x, x)
    a, b = a + change, a + rng.permutation(change)
    return contest(partial(tightfit.solve_transport, a, b, cost), POT=partial(emd2, a, b, cost))


def clouds(n, m, dimensions, metric, seed, form=np.asarray):
    rng = np.random.default_rng(seed)
    x, z = form(rng.normal(size=(n, dimensions))), form(rng.uniform(-2, 2, (m, dimensions)))
    a, b = masses(rng, n, m)

    def theirs():
        name = "cityblock" if metric == "manhattan" else metric
        return emd2(a, b, ot.dist(np.asarray(x, float), np.asarray(z, float), name))

    return contest(partial(tightfit.transport_points, x, z, a, b, metric), POT=theirs)


def samples(n, seed):
    x, z = np.random.default_rng(seed).normal(size=(2, n)) * [[1], [2]]
    return contest(
        partial(tightfit.transport_points, x, z),
        POT=lambda: ot.emd_1d(x, z, dense=False, log=True)[1]["cost"],
    )


def cities(seed):
    places = pd.read_csv(DATA / "transport/cities15000.csv.gz", keep_default_na=False)
    sides = [places.sample(size, random_state=seed + size) for size in (2000, 1500)]
    x, z = (side[["latitude", "longitude"]] for side in sides)
    a, b = (side["population"] / side["population"].sum() for side in sides)
    return contest(
        partial(tightfit.transport_points, x, z, a, b, "great_circle"),
        POT=lambda: (
            6371.0088
            * emd2(np.array(a), np.array(b), haversine_distances(*map(np.radians, (x, z))))
        ),
    )


def pictures(seed):
    files = (DATA / f"transport/dotmark/ClassicImages/data32_100{k}.csv.gz" for k in (1, 2))
    a, b = (pd.read_csv(file, header=None).to_numpy(float).ravel() for file in files)
    grid = np.indices((32, 32)).reshape(2, -1).T * 1.0
    return contest(
        partial(tightfit.emd, a, b, positions=grid),
        POT=lambda: emd2(a / a.sum(), b / b.sum(), ot.dist(grid, grid, "euclidean")),
    )


def one_pair(side, metric, seed):
    grid = np.indices((side, side)).reshape(2, -1).T
    (a, b), cost = masses(np.random.default_rng(seed), side**2, side**2), cdist(grid, grid, metric)
    return contest(partial(tightfit.emd, a, b, cost), POT=partial(emd2, a, b, cost))


def on_line(bins, power, seed):
    a, b = masses(np.random.default_rng(seed), bins, bins)
    x, metric = np.arange(bins) * 1.0, ["euclidean", "sqeuclidean"][power - 1]
    peers = {"SciPy": partial(stats.wasserstein_distance, x, x, a, b)} if power == 1 else {}
    return contest(
        partial(tightfit.emd, a, b, metric=metric),
        **peers,
        POT=partial(ot.wasserstein_1d, x, x, a, b, power, require_sort=False),
        POT_emd_1d=partial(ot.emd2_1d, x, x, a, b, metric, dense=False),
    )


def on_circle(seed):
    (a, b), x = masses(np.random.default_rng(seed), 360, 360), np.arange(360) / 360
    return contest(
        partial(tightfit.emd, a, b, period=1),
        POT=lambda: wasserstein1_circle(x, x, a, b, require_sort=False)[0],
    )


def pairs_on_line(seed):
    H = np.random.default_rng(seed).dirichlet(np.ones(256), 2000)
    return contest(
        partial(tightfit.pairwise_emd, H),
        SciPy=lambda: squareform(pdist(H.cumsum(axis=1), "cityblock")),
    )


def pairs_on_circle(seed):
    H, G = (np.random.default_rng(seed + n).dirichlet(np.ones(24), n) for n in (30, 1000))
    x, frames = np.tile(np.arange(24)[:, None] / 24, 1000), map(pd.DataFrame, (H, G))
    return contest(
        partial(tightfit.pairwise_emd, *frames, period=1),
        POT=lambda: np.array(
            [wasserstein1_circle(x, x, np.tile(h, (1000, 1)).T, G.T, require_sort=False) for h in H]
        ),
    )


def pairs_of_digits(seed):
    from sklearn.datasets import load_digits

    H = np.random.default_rng(seed).permutation(load_digits().data)[:80]
    H, grid = H / H.sum(axis=1, keepdims=True), np.indices((8, 8)).reshape(2, -1).T
    cost = cdist(grid, grid, "sqeuclidean")
    return contest(
        partial(tightfit.pairwise_emd, H[:20], H[20:], cost),
        POT=lambda: np.array([[emd2(h, g, cost) for g in H[20:]] for h in H[:20]]),
    )


def documents(seed):
    """Word mover's distances: 40 of 3,000 words each, which POT gets picked out."""
    rng = np.random.default_rng(seed)
    words, H = rng.normal(size=(3000, 50)), np.zeros((40, 3000))
    used = [rng.choice(3000, 40, replace=False) for _ in H]
    for row, own in zip(H, used, strict=True):
        row[own] = rng.dirichlet(np.ones(40))

    def pair(i, j):
        return emd2(H[i, used[i]], H[j, used[j]], cdist(words[used[i]], words[used[j]]))

    return contest(
        partial(tightfit.pairwise_emd, H, positions=words),
        POT=lambda: squareform([pair(i, j) for i, j in zip(*np.triu_indices(40, 1), strict=True)]),
    )


def hues(pictures):
    """OpenCV rounds hue and saturation to 8 bits, so its spectra are only near the exact ones."""
    import cv2

    def spectrum(picture):
        is_array = isinstance(picture, np.ndarray)
        code = cv2.COLOR_RGB2HSV_FULL if is_array else cv2.COLOR_BGR2HSV_FULL
        hsv = cv2.cvtColor(picture if is_array else cv2.imread(str(picture)), code)
        weights = cv2.calcHist([hsv], [0, 1], None, [64, 256], [0, 256, 0, 256]) @ np.arange(256.0)
        return weights / weights.sum()

    ours = partial(tightfit.HueSpectrum().transform, pictures)
    return Contest(ours, {"OpenCV": [lambda: [spectrum(each) for each in pictures]]})


def flowers():
    if not (files := sorted(DATA.glob("images/flowers/*/*.jpg"))):
        raise FileNotFoundError(2, "No such folder", DATA / "images/flowers")
    return files


def photograph(seed):
    return hues([np.asarray(Image.open(flowers()[seed % 150]).resize((4000, 3000)))])


def single(values):
    return values.astype(np.float32)


CASES = {
    "plan 5 x 5, random costs": partial(table, 5, 5, None),
    "plan 20 x 20, squared distances": partial(table, 20, 20, "sqeuclidean"),
    "plan 64 x 64, distances": partial(table, 64, 64, "euclidean"),
    "plan 100 x 60, frame": partial(table, 100, 60, None, form=pd.DataFrame),
    "plan 300 x 300, random costs, float32": partial(table, 300, 300, None, form=single),
    "plan 2,000 x 1,500, Fortran order": partial(
        table, 2000, 1500, "cityblock", form=np.asfortranarray
    ),
    "plan 10,000 x 10, tall": partial(table, 10_000, 10, "euclidean"),
    "plan 30 x 8,000, wide": partial(table, 30, 8000, None),
    "plan 200 x 3,000, surplus": depots,
    "plan 16 x 50, OR-Library warehouses": warehouses,
    "plan 500 x 500, nearly equal stock": nearly_equal,
    "assignment 100, OR-Library": library_assignment,
    "assignment 1,500": lambda seed: assignment(np.random.default_rng(seed).random((1500, 1500))),
    "routes 50 x 50, 5 each": partial(routes, 50, 5),
    "routes 10,000 x 10,000, 10 each": partial(routes, 10_000, 10),
    "points 30 x 30, 2-D": partial(clouds, 30, 30, 2, "sqeuclidean"),
    "points 2,500 x 2,500, 3-D, float32": partial(clouds, 2500, 2500, 3, "euclidean", form=single),
    "points 800 x 500, 6-D, frames": partial(clouds, 800, 500, 6, "manhattan", form=pd.DataFrame),
    "points 1,000 x 1,000, 500-D": partial(clouds, 1000, 1000, 500, "sqeuclidean"),
    "points 500,000 on a line": partial(samples, 500_000),
    "points 2,000 x 1,500 cities": cities,
    "emd 16 bins, distances": partial(one_pair, 4, "euclidean"),
    "emd 64 bins, squared distances": partial(one_pair, 8, "sqeuclidean"),
    "emd 32 x 32 DOTmark pictures": pictures,
    "emd 32 bins on a line": partial(on_line, 32, 1),
    "emd 1,000,000 bins on a line": partial(on_line, 1_000_000, 1),
    "emd 2,000 bins on a line, squared": partial(on_line, 2000, 2),
    "emd 360 bins on a circle": on_circle,
    "pairwise 2,000 x 256 on a line": pairs_on_line,
    "pairwise 30 x 1,000 on a circle, frames": pairs_on_circle,
    "pairwise 20 x 60 digits": pairs_of_digits,
    "pairwise 40 documents of 3,000 words": documents,
    "hues of 150 flower files": lambda seed: hues(flowers()),
    "hues of 12 million pixels": photograph,
}
