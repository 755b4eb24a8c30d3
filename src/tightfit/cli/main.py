"""The group of commands, and how their failures end the program."""

import warnings
from typing import Any

import click

from tightfit import __version__
from tightfit.cli.fit import fit
from tightfit.cli.output import note
from tightfit.core.errors import InputError, NoSolutionError


class _Commands(click.Group):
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


main.add_command(fit)
