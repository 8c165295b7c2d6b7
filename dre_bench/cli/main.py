"""The commands. Exit codes: 0 done; 1 errors or time-outs; 2 bad usage or input; 130 interrupted."""

import io
import logging
import os
import sys
from typing import Annotated, Any

import typer

import dre_bench
from dre_bench.cli import bench, weighting

app = typer.Typer(
    help="Benchmark density-ratio estimators, and use them on your own data.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_COMMANDS: dict[str, Any] = {**bench.COMMANDS, **weighting.COMMANDS}
for name, command in _COMMANDS.items():
    app.command(name)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"dre_bench {dre_bench.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    logging.basicConfig(format="Note: %(message)s")
    if os.getcwd() not in sys.path:  # as `python -m` has it, so that both commands find the user's modules
        sys.path.insert(0, os.getcwd())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows code page has no α
    try:
        app()
    except dre_bench.InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
