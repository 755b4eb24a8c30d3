"""The penalties. A curved one is one module here, and an entry in ``CURVED``."""

from tightfit.regression.penalties.bridge import Bridge
from tightfit.regression.penalties.curved import Curved
from tightfit.regression.penalties.mcp import MCP
from tightfit.regression.penalties.scad import SCAD

CURVED: dict[str, type[Curved]] = {"mcp": MCP, "scad": SCAD, "bridge": Bridge}
