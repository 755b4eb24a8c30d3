"""Follow a page of the manual as a reader would, block by block, in the current folder."""

import itertools
import re
import shlex
import subprocess
import textwrap
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from click.testing import CliRunner

import stand_ins
from reference import ROOT, data_file
from tightfit.cli.main import main

RSCRIPT = ROOT / ".bench" / "glmnet" / "bin" / "Rscript"
CLUSTER = "tcp://HEAD:8786"
_FENCE = re.compile(r'^( *)```(\w*)(?: title="(.+?)")?\n(.*?)^\1```$', re.MULTILINE | re.DOTALL)
# These install, build or test the project, or start a cluster that never ends.
_SET_UP = re.compile(r"(pip install|git clone|cd|make|dask (scheduler|worker)) |python3? -m venv ")
_COMMAND = re.compile(r"(?:printf '(?P<input>[^']*)' \| )?tightfit (?P<words>.*)")


@dataclass(frozen=True)
class Block:
    language: str
    title: str
    code: str


def blocks_of(text):
    found = [Block(*each[1:3], textwrap.dedent(each[3])) for each in _FENCE.findall(text)]
    assert 2 * len(found) == len(re.findall(r"^ *```", text, re.MULTILINE)), "a malformed fence"
    return found


def is_command(line):
    return bool(_COMMAND.fullmatch(line))


class Reader(ExitStack):
    """Python blocks share their names, and all blocks share their files."""

    def __init__(self):
        super().__init__()
        self.names = {"__name__": "__main__"}

    def follow(self, block):
        code = block.code
        if "TIGHTFIT_DATA" in code:
            data_file("README.md")
        match block.language:
            case "python" | "py":
                exec(self._with_cluster(code), self.names)
            case "sh":
                for line in code.replace("\\\n", " ").splitlines():
                    if line.strip() and not _SET_UP.match(line):
                        self.command(line)
            case "console":
                for entry in re.split(r"^\$ ", code, flags=re.MULTILINE)[1:]:
                    line, _, shown = entry.partition("\n")
                    assert shown.strip() in self.command(line).stdout
            case "r":  # `make bench` installs R. Without it, the page gives what R wrote.
                if RSCRIPT.exists():
                    subprocess.run([RSCRIPT, "-"], input=code, text=True, check=True)
            case "text" | "csv" if block.title:
                if not Path(block.title).exists():
                    Path(block.title).write_text(code, encoding="utf-8")
            case _:
                assert block.language == "text", f"Name this block's language:\n{code}"
                assert not any(map(is_command, code.splitlines())), f"Mark this as sh:\n{code}"

    def command(self, line):
        found = _COMMAND.fullmatch(self._with_cluster(line))
        assert found, f"The tests can neither run this nor tell that it only sets up: {line}"
        words = shlex.split(found["words"], comments=True)
        stand_ins.make(words)
        typed = found["input"] and found["input"].replace("\\n", "\n")
        done = CliRunner().invoke(main, words, typed, catch_exceptions=False)
        assert done.exit_code == 0, f"{line}\n{done.output}"
        assert done.output.strip(), line
        assert not re.search("Certificate: stopped|Warning:", done.output), done.output
        for flag, path in itertools.pairwise(words):
            if flag in ("-o", "--report", "--map", "--plot", "--curve"):
                assert Path(path).stat().st_size
        return done

    def _with_cluster(self, code):
        return code.replace(CLUSTER, self._address) if CLUSTER in code else code

    @cached_property
    def _address(self):
        """A cluster of threads on loopback, which stands in for the reader's own."""
        from distributed import LocalCluster

        where = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
        cluster = LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **where)
        return self.enter_context(cluster).scheduler_address
