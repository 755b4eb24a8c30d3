"""The group of commands, and how their failures end the program."""

import pkgutil
import warnings
from importlib import import_module
from typing import Any

import click

from tightfit import __version__
from tightfit.cli import commands
from tightfit.cli.destinations import checking_destinations
from tightfit.cli.output import note
from tightfit.core.errors import InputError, NoSolutionError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = import_module(f"{commands.__name__}.{cmd_name}")
        return checking_destinations(getattr(module, cmd_name))

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            try:
                return super().invoke(ctx)
            except (InputError, NoSolutionError) as error:
                note(f"Error: {error}")
                ctx.exit(2 if isinstance(error, InputError) else 3)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tightfit")
def main() -> None:
    """Fit statistical models, with a proof of how near each answer is to the optimum.

    \b
    Example:
      tightfit fit example:diabetes
    """
