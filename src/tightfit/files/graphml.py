"""Write a network as GraphML, which Cytoscape, Gephi, igraph and NetworkX read."""

import os
import re
from collections.abc import Sequence
from xml.sax.saxutils import escape, quoteattr

import pandas as pd

from tightfit.files.writing import replacing

_HEAD = """\
<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
  <key id="description" for="graph" attr.name="description" attr.type="string"/>
  <key id="partial_correlation" for="edge" attr.name="partial_correlation" attr.type="double"/>
  <graph edgedefault="undirected">
"""
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_graphml(
    names: Sequence[str], edges: pd.DataFrame, description: str, path: str | os.PathLike[str]
) -> None:
    """Replace a file by every node, and the rows of source, target and partial correlation."""
    ids = {name: quoteattr(_legal(name)) for name in names}
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(f'{_HEAD}    <data key="description">{escape(_legal(description))}</data>\n')
        file.writelines(f"    <node id={each}/>\n" for each in ids.values())
        file.writelines(
            f"    <edge source={ids[source]} target={ids[target]}>"
            f'<data key="partial_correlation">{float(value)!r}</data></edge>\n'
            for source, target, value in edges.itertuples(index=False)
        )
        file.write("  </graph>\n</graphml>\n")


def _legal(text: str) -> str:
    """Spell out the characters that XML cannot hold."""
    return _NOT_XML.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
