"""`met console`, and `met doctor` for when it does not start."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from met_gui.cli.common import (
    AllowCode,
    Overwrite,
    Packages,
    Record,
    SceneFile,
    XacroArguments,
    allow_code_if,
    check_destination,
    open_recording,
    parse_arguments,
)
from met_gui.errors import MetError
from met_gui.files.demos import demo_or_file
from met_gui.terminal import print_out


def _commands_in(path: Path) -> Iterator[object]:
    from met_gui.files.toml_file import toml_kind
    from met_gui.scenario.reader import read_scenario

    if path.suffix.casefold() == ".mcap":
        yield from (event.command for event in open_recording(path).events)
    elif toml_kind(path) == "scenario":
        yield from (command for _, command in read_scenario(path).commands)
    elif toml_kind(path) == "study":
        from met_gui.analysis.studies.study import read_scenario_of

        yield from (command for _, command in read_scenario_of(path).commands)


def console(
    file: Annotated[
        str, typer.Argument(help="An arm's or a demo's name; a model, scenario, study or recording.")
    ] = "ssrms",
    quit_after: Annotated[float | None, typer.Option(metavar="SECONDS", help="Quit after running this long.")] = None,
    screenshot: Annotated[Path | None, typer.Option(metavar="OUT.png", help="Save the window on quitting.")] = None,
    record: Record = None,
    overwrite: Overwrite = False,
    scene: SceneFile = None,
    package: Packages = None,
    arg: XacroArguments = None,
    allow_code: AllowCode = False,
) -> None:
    """Open the console."""
    if quit_after is not None and not 0.0 <= quit_after <= 1e6:
        raise MetError(f"--quit-after cannot be {quit_after:g}; choose 0 to 1000000 seconds")
    check_destination(record, ".mcap", overwrite=overwrite)
    check_destination(screenshot, ".png", overwrite=overwrite)
    allow_code_if(allow_code, _commands_in(Path(demo_or_file(file))))
    from met_gui.console.startup.launch import launch

    status = launch(
        demo_or_file(file),
        packages=package or [],
        arguments=parse_arguments(arg),
        scene=scene and scene.absolute(),
        quit_after=quit_after,
        screenshot=screenshot,
        record=record and record.absolute(),
        overwrite=overwrite,
    )
    raise typer.Exit(status)


def doctor() -> None:
    """Say what this computer lacks, and how to get it.

    No instrument is contacted. The exit status is 1 if anything essential is missing.
    """
    from met_gui.doctor.checks import CHECKS, examine

    width, missing = max(map(len, CHECKS)), []
    for name, finding in examine():
        print_out(f"{finding.status:7}  {name:{width}}  {finding.text}")
        if finding.remedy:
            print_out(f"{'':7}  {'':{width}}  {finding.remedy}")
        if finding.status == "missing":
            missing.append(name)
    print_out("", f"Essential, and not in order: {', '.join(missing)}." if missing else "Nothing essential is missing.")
    raise typer.Exit(1 if missing else 0)
