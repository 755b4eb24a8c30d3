"""Check where a command will write, before it does any work."""

import copy
import os
from typing import Any

import click

from tightfit.core.errors import InputError

_READ = ("dictionary", "existing")  # Options that name an input, as every argument does.
_WRITTEN = ("output", "curve", "plot", "map_file", "report", "save")


def checking_destinations(command: click.Command) -> click.Command:
    """Return the command, made to refuse a result that would be lost or would replace its input."""

    def checked(**options: Any) -> Any:
        assert command.callback is not None
        given = [(each, options.get(str(each.name))) for each in command.params]
        taken = {
            path: "the input"
            for each, path in given
            if path not in (None, "-") and (isinstance(each, click.Argument) or each.name in _READ)
        }
        for each, path in given:
            if path is not None and each.name in _WRITTEN:
                _check(path, taken)
                taken[path] = f"the result of {max(each.opts, key=len)}"
        return command.callback(**options)

    guarded = copy.copy(command)
    guarded.callback = checked
    return guarded


def _check(path: str, taken: dict[str, str]) -> None:
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        raise InputError(f"Cannot write {path}: there is no folder {folder!r}.")
    for other, what in taken.items():
        if _is_same_file(path, other):
            raise InputError(f"Writing {path} would replace {what}. Choose another name.")


def _is_same_file(path: str, other: str) -> bool:
    if os.path.exists(path) and os.path.exists(other):  # A device can take any number of results.
        return os.path.isfile(path) and os.path.samefile(path, other)
    return os.path.realpath(path) == os.path.realpath(other)
