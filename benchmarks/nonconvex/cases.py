"""The sweep of MCP, SCAD and the bridge penalty.

Local answers differ, so every peer runs at its default tolerance, whatever its objective.
"""

import numpy as np

import tightfit
from benchmarks import problems
from benchmarks.contest import Contest
from benchmarks.lasso.contests import Data, fitting, simulated, table
from benchmarks.paths.tuning import python_peer


def _peer(name, function, tolerance):
    return python_peer(name, function, tolerance, "regression", tunable=False)


PEERS = {
    "mcp": [_peer("picasso", "picasso", 1e-7), _peer("skglm", "skglm", 1e-4)],
    "scad": [_peer("picasso", "picasso_scad", 1e-7)],
    "bridge": [_peer("skglm", "skglm_root", 1e-4)],
}


def _standardized(load, seed):
    X, y = load(seed)
    return X, y, Data(problems.standardized(np.array(X, float))[0], y)


def path(load, depth, penalty="mcp", folds=0):
    def build(seed):
        X, y, data = _standardized(load, seed)
        alphas = data.largest * np.geomspace(1, depth, 100)
        if folds:
            kind = tightfit.MCPRegressionCV if penalty == "mcp" else tightfit.SCADRegressionCV
            ours = fitting(kind(alphas=alphas, cv=folds), X, y)
            return Contest(ours, data.elsewhere(PEERS[penalty][:1], alphas, folds))
        peers = data.elsewhere(PEERS[penalty], alphas)
        return Contest(lambda: tightfit.fit_path(X, y, penalty=penalty, alphas=alphas), peers)

    return build


def single(load, share, kind, penalty):
    """The peers take the same short steps down to the alpha, to keep out of poor valleys."""

    def build(seed):
        X, y, data = _standardized(load, seed)
        steps = 1 + int(np.ceil(np.log(share) / np.log(0.85)))
        alphas = data.largest * np.geomspace(1, share, steps)
        return Contest(fitting(kind(alphas[-1]), X, y), data.elsewhere(PEERS[penalty], alphas))

    return build


MCP, SCAD, BRIDGE = tightfit.MCPRegression, tightfit.SCADRegression, tightfit.BridgeRegression
CASES = {
    "MCP, 100 x 10": single(simulated(100, 10), 0.1, MCP, "mcp"),
    "MCP, 300 x 5,000, by columns, strong": single(simulated(300, 5000, "F"), 0.3, MCP, "mcp"),
    "MCP, 200,000 x 50, frame": single(simulated(200_000, 50, "frame"), 0.01, MCP, "mcp"),
    "SCAD, 1,000 x 2,000, float32": single(simulated(1000, 2000, "float32"), 0.05, SCAD, "scad"),
    "bridge, 500 x 2,000": single(simulated(500, 2000), 0.05, BRIDGE, "bridge"),
    "MCP path, 200 x 30": path(simulated(200, 30), 1e-3),
    "MCP path, 200 x 100,000": path(simulated(200, 100_000), 0.1),
    "MCP path, 5,000 x 1,000, weak": path(simulated(5000, 1000, correlation=0.8), 5e-3),
    "MCP path, riboflavin": path(table("riboflavin", "y"), 0.05),
    "SCAD path, 500 x 8,000": path(simulated(500, 8000), 0.05, "scad"),
    "SCAD path, diabetes64": path(table("diabetes64", "y"), 1e-2, "scad"),
    "MCPRegressionCV, 300 x 3,000": path(simulated(300, 3000), 0.05, folds=5),
    "SCADRegressionCV, 10,000 x 100": path(simulated(10_000, 100), 1e-3, "scad", folds=10),
}
