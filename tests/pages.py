"""Run a command with ``--report``, and read its page back."""

import base64
import shlex
from html.parser import HTMLParser
from xml.etree import ElementTree

from click.testing import CliRunner

from tightfit.cli.main import main

# Markup to a browser, matplotlib (a pair of dollars too), rich and a spreadsheet.
NAMES = ["<b>", "$x_{", "[/red]", "=1+1", "$x_{$", "_基\x1b[1m"]
FILES = ["<b>", "$x_{$", "=1+1"]


def run(command, *more, status=0, **options):
    done = CliRunner().invoke(
        main, [*shlex.split(command), *map(str, more)], catch_exceptions=False, **options
    )
    assert done.exit_code == status, done.output
    return done


class Page(HTMLParser):
    """``tags`` are those that occur, ``cells`` the tables' and ``drawn`` the pictures' texts.

    ``loaded`` are those of the ``addresses`` that a browser fetches without a click.
    """

    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.pictures, self.cells = set(), [], {}, []
        self.text, self._tag, self.loaded = "", None, []
        self.feed(html)

    @classmethod
    def at(cls, path):
        return cls(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        named, self._tag = dict(attributes), tag
        self.tags.add(tag)
        self.addresses += (own := [named[key] for key in ("src", "href") if key in named])
        self.loaded += own if tag != "a" else []
        if tag == "img" and named["src"].startswith("data:"):
            self.pictures[named["alt"]] = base64.b64decode(named["src"].partition(",")[2])

    def handle_endtag(self, tag):
        self._tag = None

    def handle_data(self, text):
        self.text += text if self._tag != "style" else ""
        if self._tag in ("td", "th"):
            self.cells.append(text)

    @property
    def drawn(self):
        roots = [ElementTree.fromstring(svg) for svg in self.pictures.values() if svg[:1] == b"<"]
        return {each.text for root in roots for each in root.findall(".//{*}text")}
