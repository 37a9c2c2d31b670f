"""The `met` command. Exit status: 0 done; 1 a requirement or a check failed, or the run faulted; 2 bad input."""

import sys
from pathlib import Path

import typer

from met_gui.cli.check import check
from met_gui.cli.console import console, doctor
from met_gui.cli.controllers import controllers
from met_gui.cli.emulate import emulate
from met_gui.cli.gains import gains
from met_gui.cli.identify import identify
from met_gui.cli.run import export, hmdp, report, run
from met_gui.cli.serve_phantom import serve_phantom
from met_gui.cli.tune import sweep, tune
from met_gui.errors import MetError
from met_gui.files.demos import demo_or_file
from met_gui.terminal import guard_terminal, print_err, print_out
from met_gui.version import __version__

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
_FOR_FILES = console, check, run, export, identify, tune, gains, sweep, report
for command in (*_FOR_FILES, controllers, emulate, serve_phantom, hmdp, doctor):
    app.command()(command)


@app.callback(invoke_without_command=True)
def met(context: typer.Context, version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """MET, the Manipulator Emulator Testbed. With no command, opens the console on the space station arm."""
    if version:
        print_out(f"MET {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        console()


def _refuse_a_file_as_a_command(word: str) -> None:
    if word.startswith("-") or word in typer.main.get_group(app).commands:
        return
    from met_gui.model.loading import bundled_arms

    if Path(demo_or_file(word)).suffix or word.casefold() in bundled_arms():
        raise MetError(f"{word} is not a command; to open it, run: met console {word}")


def main() -> None:
    guard_terminal()
    try:
        if sys.argv[1:]:
            _refuse_a_file_as_a_command(sys.argv[1])
        app(prog_name="met")
    except MetError as error:
        print_err(f"met: {error}")
        sys.exit(2)
