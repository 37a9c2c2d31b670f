"""`met run`, `met hmdp`, `met export` and `met report`: runs with no window, and their recordings."""

import contextlib
import signal
import time
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    compile_with_progress,
    open_recording,
    parse_arguments,
    progress_bar,
)
from met_gui.cli.logs import MappingFile, MoreFiles, open_log
from met_gui.errors import MetError, unknown_name
from met_gui.files.demos import demo_or_file, demos
from met_gui.terminal import print_err, print_out

if TYPE_CHECKING:
    from met_gui.analysis.report.page import StudySection
    from met_gui.engine.engine import Engine
    from met_gui.engine.events import Event


def run(
    scenario: Annotated[Path, typer.Argument(help="A scenario, a demo's name, or a recording to run again.")],
    record: Record = None,
    overwrite: Overwrite = False,
    allow_hardware: Annotated[bool, typer.Option("--allow-hardware", help="Let routes reach real devices.")] = False,
    allow_code: AllowCode = False,
) -> None:
    """Run a scenario with no window, or repeat a recording.

    The exit status is 1 if a requirement fails, the run faults or the repeat differs.
    """
    check_destination(record, ".mcap", overwrite=overwrite)
    scenario = Path(demo_or_file(str(scenario)))
    if not scenario.suffix:
        raise unknown_name("demo", str(scenario), (demo.name for demo in demos())).with_hint("or give a .toml file")
    compile_with_progress()
    if scenario.suffix.casefold() == ".mcap":
        raise typer.Exit(0 if _repeat(scenario, record, overwrite, allow_code) else 1)
    raise typer.Exit(0 if _play(scenario, record, overwrite, allow_hardware, allow_code) else 1)


def _report_faults(faults: "Collection[Event]") -> bool:
    """Print the faults that no command asked for, and return whether there were none."""
    for fault in faults:
        print_err(f"Fault at {fault.time:g} s: {fault.text}")
    return not faults


def _print_stop(engine: "Engine") -> None:
    """Print the measures of the last stop, if there has been one since the last reset."""
    from met_gui.engine.channels import STOP_MEASURES

    columns = [engine.telemetry.column(f"stop.{name}") for name in STOP_MEASURES]
    for detection, moving, distance, force, moment in engine.telemetry.read(engine.tick - 1, engine.tick, columns)[1]:
        if moving:
            print_out(
                f"The last stop: {f'detected in {detection:.4g} s; ' * bool(detection)}"
                f"the motors turned for {moving:.4g} s more, and the tool went {distance:.4g} m; "
                f"peak joint loads {force:.4g} N and {moment:.4g} N·m"
            )


def _play(path: Path, record: Path | None, overwrite: bool, allow_hardware: bool, allow_code: bool) -> bool:
    from met_gui.analysis.stability.required import find_margin
    from met_gui.scenario.player import ScenarioPlayer
    from met_gui.scenario.reader import read_scenario

    scenario = read_scenario(path)
    allow_code_if(allow_code, (command for _, command in scenario.commands))
    player = ScenarioPlayer(scenario)
    name, engine, verdicts = player.scenario.name, player.engine, player.verdicts
    player.connect(allow_hardware=allow_hardware)
    try:
        if record:
            player.session.record(record, overwrite=overwrite)
        with progress_bar(name) as show:
            player.run(show, find_margin)
    finally:
        for warning in player.session.close():
            print_err(warning)
    for event in engine.events_since(0)[0]:
        if event.kind == "notice":
            print_err(f"At {event.time:g} s: {event.text}")
    _print_stop(engine)
    for verdict in verdicts:
        print_out(verdict.describe())
    met = f"{sum(v.passed for v in verdicts)} of {len(verdicts)} requirements met" if verdicts else "no requirements"
    failure = f"; FAILED, since {touch.text}" if (touch := player.touch) else ""
    print_out(f"{name}: ran {engine.time:g} s; {met}{failure}")
    return _report_faults(player.faults) and player.passed


def _repeat(path: Path, record: Path | None, overwrite: bool, allow_code: bool) -> bool:
    from met_gui.recording.run import engine_to_repeat, largest_differences
    from met_gui.session import Session

    recorded = open_recording(path)
    allow_code_if(allow_code, (event.command for event in recorded.events))
    engine = engine_to_repeat(recorded)
    with Session(engine) as session, progress_bar(f"Repeating {path.name}") as show:
        if record:
            session.record(record, overwrite=overwrite)
        differences = largest_differences(recorded, engine, show)
    _print_stop(engine)
    for channel, difference in list(differences.items())[:20]:
        print_out(f"{channel} differs by up to {difference:.3g} {recorded.units[channel]}")
    if differences:
        print_out(f"{len(differences)} channels differ. A repeat is exact only on the same machine and version of MET.")
    else:
        print_out(f"Repeated {len(recorded.telemetry.ticks)} ticks: every simulated channel is the same, bit for bit")
    return _report_faults(engine.log.faults) and not differences


def hmdp(
    model: Annotated[str, typer.Argument(help="A bundled arm's name, or a model file.")],
    port: Annotated[
        int | None, typer.Option(help="The TCP port; 0 picks a free one. By default 3100, or none with --serial.")
    ] = None,
    host: Annotated[str, typer.Option(help="The interface. Whoever can reach it can move the arm.")] = "127.0.0.1",
    serial: Annotated[
        str | None, typer.Option(metavar="DEVICE", help="Serve this serial port; pty makes a pseudo-terminal.")
    ] = None,
    baud: Annotated[int, typer.Option(help="The serial port's rate.")] = 115_200,
    scene: SceneFile = None,
    package: Packages = None,
    arg: XacroArguments = None,
) -> None:
    """Serve HMDP for an arm simulated in real time.

    There is no window. Prints each address, one a line.
    """
    from met_gui.features.catalog import new_engine
    from met_gui.hmdp.server import SIMSPARK_PORT, Server
    from met_gui.model.loading import read_model
    from met_gui.servo.defaults import complete
    from met_gui.session import Session

    arm = read_model(model, packages=package or [], arguments=parse_arguments(arg), scene=scene)
    compile_with_progress()
    engine = new_engine(complete(arm))
    server, seen = Server(engine), 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), Session(engine), contextlib.ExitStack() as serving:
        serving.callback(server.stop)
        server.start(SIMSPARK_PORT if port is None and serial is None else port, host=host, serial=serial, baud=baud)
        engine.start()
        print_out(*server.addresses)
        print_err(f"Serving HMDP for a simulated {arm.name}. Ctrl-C ends it.")
        while True:
            time.sleep(0.1)
            alive = engine.running and server.addresses
            events, seen = engine.events_since(seen)
            for event in events:
                if event.kind != "command":
                    print_err(f"{event.time:.3f} s: {event.text}")
            if not alive:
                print_err(f"met: {'the line was lost' if engine.running else 'the run faulted'}")
                raise typer.Exit(1)


def export(
    recording: Annotated[Path, typer.Argument(metavar="FILE", help="An MCAP recording, a log, or a model.")],
    out: Annotated[
        Path, typer.Argument(help="A .csv or .mat file, a ROS 2 .mcap or ROS 1 .bag of JointState, or a model's .urdf.")
    ],
    overwrite: Overwrite = False,
    arm: Annotated[str | None, typer.Option(metavar="MODEL", help="The arm that a log is of.")] = None,
    mapping: MappingFile = None,
    more: MoreFiles = None,
    package: Packages = None,
    arg: XacroArguments = None,
) -> None:
    """Write a run as CSV, MATLAB or ROS bag, or a model as URDF."""
    from met_gui.logs.files import is_log
    from met_gui.model.loading import read_model
    from met_gui.recording.export import check_export_path, export_run, spreadsheet_warning

    if out.suffix.casefold() == ".urdf":
        from met_gui.model.urdf.writer import write_urdf

        if arm or mapping or more:
            raise MetError("--arm, --mapping and --with are for logs; to write a URDF, give only the model")
        given = read_model(recording, packages=package or [], arguments=parse_arguments(arg))
        left_out = write_urdf(given, out.expanduser(), overwrite=overwrite)
        print_out(f"Wrote {out}", *left_out)
        return
    check_export_path(out, overwrite=overwrite)
    sources, log = [recording, *(more or [])], None
    if is_log(recording) or arm or mapping or more:
        if out.exists() and any(each.exists() and out.samefile(each) for each in sources):
            raise MetError(f"cannot export to {out}: it is the log itself; choose another name")
        model = read_model(arm, packages=package or [], arguments=parse_arguments(arg)) if arm else None
        log = open_log(sources, model, mapping)
        for note in log.notes:
            print_err(note)
    run = log or open_recording(recording)
    with progress_bar(f"Writing {out.name}") as show:
        export_run(
            out, run.telemetry, run.events, show, overwrite=overwrite, origins=log.exported_origins if log else None
        )
    what = (
        f"{len(run.channels)} channels" if out.suffix.casefold() in (".csv", ".mat") else "the joints, as JointState,"
    )
    print_out(f"Wrote {len(run.telemetry.ticks)} samples of {what} to {out}")
    if warning := spreadsheet_warning(out, run.telemetry):
        print_err(warning)


def report(
    recording: Annotated[Path, typer.Argument(help="An MCAP recording.")],
    out: Annotated[Path, typer.Argument(help="The .html file to write.")],
    overwrite: Overwrite = False,
    allow_code: AllowCode = False,
    study: Annotated[
        Path | None, typer.Option(metavar="STUDY.toml", help="Include the findings of this study, once it has run.")
    ] = None,
    results: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where the study's results are, if not in NAME.results.")
    ] = None,
) -> None:
    """Write a self-contained page about a recording."""
    from met_gui.analysis.report.page import check_report_path, write_report
    from met_gui.features.controller.commands import controllers_among
    from met_gui.scene.portrait import draw_portrait

    check_report_path(out, overwrite)
    if results and not study:
        raise MetError("--results names the folder of a study's results; give --study too")
    run = open_recording(recording)
    compile_with_progress()
    section = _study_section(study, results) if study else None
    with progress_bar(f"Writing {out.name}") as show:
        allowed = controllers_among(event.command for event in run.events) if allow_code else []
        write_report(
            run, out, draw_portrait, show, recording=recording, overwrite=overwrite, allowed=allowed, study=section
        )
    print_out(f"Wrote {out}")


def _study_section(path: Path, folder: Path | None) -> "StudySection":
    from met_gui.analysis.studies.findings import read_findings
    from met_gui.analysis.studies.pages import report_section
    from met_gui.analysis.studies.results import results_folder
    from met_gui.analysis.studies.study import read_study

    study, folder = read_study(path), folder or results_folder(path)
    if not (findings := read_findings(study, folder)):
        raise MetError(f"{folder} has no results of {path.name} as it is now; run `met sweep {path}` first")
    return report_section(findings)
