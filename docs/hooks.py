"""Give the site the pages that come from outside ``docs/``, so that links serve a git host too."""

import re
from pathlib import Path

import click
from mkdocs.structure.files import File

from tightfit.cli.main import main

ROOT = Path(__file__).parent.parent
_LINK = re.compile(
    r"(?<=\]\()(?:\.\./)?(?:docs/|(?=benchmarks/)|examples/(\w+)\.\w+|(?=[A-Z]+(?:\.md|[)#])))"
)


def on_files(files, config):
    pages = {name: (ROOT / name).read_text("utf-8") for name in ("CONTRIBUTING.md", "CHANGELOG.md")}
    pages |= {"examples.md": _examples(), "reference/commands.md": _commands()}
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    for sweep in ROOT.glob("benchmarks/*/sweep.csv"):
        name = sweep.relative_to(ROOT).as_posix()
        files.append(File.generated(config, name, abs_src_path=str(sweep)))
    return files


def on_page_markdown(markdown, **_):
    """Point links between ``docs/`` and the repository's root at the site's own pages."""
    return _LINK.sub(lambda found: f"examples.md#{found[1]}" if found[1] else "", markdown)


def on_page_content(html, **_):
    """Drop the marks of reStructuredText that docstrings have, which Markdown leaves as text."""
    return re.sub(r":(?:class|func|meth|attr):(?=<code>)|:(?=:</p>)", "", html)


def _examples():
    text = (
        "# Examples\n\nThese are the files in `examples/`. Each script draws a picture, as in "
        "`python examples/lasso_path.py path.png`.\n"
    )
    for path in sorted((ROOT / "examples").glob("*.*")):
        language = "python" if path.suffix == ".py" else "text"
        text += f"\n## {path.stem}\n\n```{language}\n{path.read_text('utf-8')}```\n"
    return text


def _commands():
    text = "# Commands\n\nThis is what `tightfit COMMAND --help` prints.\n"
    group = click.Context(main, info_name="tightfit", terminal_width=88)
    for name in main.list_commands(group):
        usage = click.Context(main.get_command(group, name), group, name).get_help()
        text += f"\n## tightfit {name}\n\n```text\n{usage}\n```\n"
    return text
