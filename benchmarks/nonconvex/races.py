"""The MCP path against picasso and skglm. Local answers differ, so each runs at its defaults."""

from functools import partial

from benchmarks import problems
from benchmarks.paths.race import Race
from benchmarks.paths.tuning import python_peer

PEERS = [
    python_peer("picasso", "picasso", 1e-7, "regression", tunable=False),
    python_peer("skglm", "skglm", 1e-4, "regression", tunable=False),
]
_wide = partial(problems.simulate, 600, 10_000, 11)
_noisy = partial(problems.simulate, 600, 10_000, 12, correlation=0.7, signal_to_noise=1.5)
RACES = {
    "mcp": Race("MCP path, 600 x 10,000", _wide, 5e-2, 5, PEERS, penalty="mcp", memory=True),
    "mcp-noisy": Race("the same, noisier", _noisy, 5e-2, 5, PEERS, penalty="mcp"),
}
