"""The `shapevote` command. Each subcommand is a module that imports the library only when it runs."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from shapevote import __version__
from shapevote.core.errors import ShapevoteError
from shapevote.io.quiet import quieten_libraries

_COMMANDS = (
    "train",
    "annotate",
    "merge",
    "evaluate",
    "measure",
    "shape",
    "convert",
    "track",
    "view",
    "simulate",
    "info",
)
_NO_LIBRARIES = "OpenCV lacks a system library. On Debian or Ubuntu: apt install libgl1 libglib2.0-0"


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        return getattr(import_module(f"shapevote.cli.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ShapevoteError as error:
            raise click.ClickException(str(error)) from error
        except ImportError as error:
            if "libGL" not in str(error) and "libg" not in str(error):
                raise
            raise click.ClickException(_NO_LIBRARIES) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Place landmarks on images. For research only: this is not a medical device."""
    quieten_libraries()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack a letter of a name or a credit
        sys.stdout.reconfigure(errors="backslashreplace")
