"""Reading a scenario file. All of it is checked against its arm before anything runs."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from met_gui.devices.driver import EMULATOR
from met_gui.engine.commands import ClearStop, Command, Context, EmergencyStop
from met_gui.engine.commands.base import read_positions
from met_gui.engine.commands.set_points import named_pose
from met_gui.engine.engine import Engine
from met_gui.engine.feature import Blueprint
from met_gui.errors import MetError, unknown_name, within
from met_gui.features.cartesian.commands import Travel, Waypoint
from met_gui.features.catalog import new_engine
from met_gui.features.structure.commands import with_switches
from met_gui.files.parameters import checked_number
from met_gui.files.places import is_file, resolve
from met_gui.files.toml_file import parse_toml, read_measure, read_toml_text, toml_kind
from met_gui.logs.trajectory import read_trajectory
from met_gui.model.geometry import Vector
from met_gui.model.loading import read_model
from met_gui.model.manipulator import Manipulator
from met_gui.routing.route import THE_TOOL
from met_gui.scenario.requirement_tables import read_requirement
from met_gui.scenario.route_tables import read_route, read_source, read_stylus
from met_gui.scenario.scenario import OVERLAYS, ArmSource, CameraMove, Cue, Cues, PlannedRoute, Scenario
from met_gui.scenario.schema import (
    LONGEST_DURATION,
    SPELLINGS,
    CameraTable,
    CommandTable,
    CueTable,
    ScenarioFile,
    StartTable,
)
from met_gui.servo.defaults import complete


def read_scenario(path: Path) -> Scenario:
    if is_file(path) and toml_kind(path) != "scenario":
        raise MetError(f"{path} is not a scenario; choose a .toml file that has arm and duration_s")
    return parse_scenario(read_toml_text(path, kind="scenario"), path.absolute().parent, str(path))


def parse_scenario(text: str, folder: Path, source_name: str) -> Scenario:
    """Its paths start from ``folder``. ``source_name`` is that of its file, for messages and as its default title."""
    file = parse_toml(text, ScenarioFile, kind="scenario", source_name=source_name)
    with within(source_name):
        duration = checked_number("duration_s", file.duration_s, file.step_s, LONGEST_DURATION, "s")
        packages = tuple(resolve(package, folder) for package in file.packages)
        scene = None if file.scene is None else resolve(file.scene, folder)
        source = ArmSource(
            read_source(file.arm, folder), packages, file.arguments, file.base, file.flexible, file.solid, scene
        )
        model = read_model(source.name_or_path, packages=packages, arguments=file.arguments, scene=scene)
        model = complete(with_switches(model, file.base, file.flexible, file.solid))
        start = _start(file.start or StartTable(), model)
        gravity = model.gravity if file.gravity is None else file.gravity
        engine = new_engine(model, start, gravity, file.step_s)
        routes = _routes(file, engine, folder)
        commands, engagements = _commands(file, engine.context(), folder)
        units = {channel.name: channel.unit for channel in engine.telemetry.channels}
        cues = read_cues(file, model, units)
        requirements, ticks = [], round(duration / engine.step)
        for number, table in enumerate(file.requirement, 1):
            with within(f"requirement {table.name!r}" if table.name else f"requirement number {number}"):
                requirements.append(read_requirement(table, model, units, range(ticks), engine.step))
    return Scenario(
        name=Path(source_name).stem if file.name is None else file.name,
        source=source,
        model=model,
        ticks=ticks,
        step=engine.step,
        start=start,
        gravity=gravity,
        commands=commands,
        requirements=tuple(requirements),
        description=file.description,
        routes=routes,
        engagements=engagements,
        cables=_cables(file),
        cues=cues,
    )


def _start(table: StartTable, model: Manipulator) -> tuple[float, ...]:
    joints = read_positions("start", table.joints, model)
    with within("start"):
        positions = model.positions(named_pose(table.pose or "home", model) | joints)
    return tuple(joints.get(joint.name, at) for joint, at in zip(model.moving_joints, positions, strict=True))


def _routes(file: ScenarioFile, engine: Engine, folder: Path) -> tuple[PlannedRoute, ...]:
    routes: dict[str, PlannedRoute] = {}
    for table in file.route:
        with within(f"the route of {table.joint}"):
            if table.joint in routes:
                raise MetError("it is given twice; keep one")
            routes[table.joint] = read_route(table, engine, folder)
    if file.stylus:
        with within("stylus"):
            routes[THE_TOOL] = read_stylus(file.stylus, folder)
    return tuple(routes.values())


def _commands(
    file: ScenarioFile, context: Context, folder: Path
) -> tuple[tuple[tuple[int, Command], ...], tuple[tuple[int, str], ...]]:
    """Return the commands, and the joints to engage, each with its tick."""
    timed, engagements, stopped = [], [], False
    emulated = {route.joint for route in file.route if route.resource == EMULATOR}
    for number, table in sorted(enumerate(file.command, 1), key=lambda entry: entry[1].at_s):
        with within(f"command number {number}, at {table.at_s:g} s"):
            tick = round(checked_number("at_s", table.at_s, 0.0, file.duration_s, "s") / context.step)
            if tick >= round(file.duration_s / context.step):
                raise MetError("the scenario has ended by then; give it earlier, or raise duration_s")
            given = table.given
            for joint in {table.engage, vars(table)["disengage"]} - {None, *(route.joint for route in file.route)}:
                raise MetError(f"{joint} has no [[route]]; add one")
            if given & {"engage_tool", "disengage_tool"} and not file.stylus:
                raise MetError('no device leads the tool; add a [stylus] with profile = "virtual-phantom"')
            engages = given in ({"at_s", "engage"}, {"at_s", "engage_tool"})
            if table.cable and table.cable.joint not in emulated:
                raise MetError(f'{table.cable.joint} has no [[route]] with resource = "emulator", so no cable to pull')
            of_device = engages or given == {"at_s", "cable"}
            commands = [] if of_device else _read_command(table, context.blueprint, folder)
            if stopped and (engages or any(command.refused_while_stopped for command in commands)):
                raise MetError("the arm is stopped then; add `clear_stop = true` before it")
            if engages:
                engagements.append((tick, table.engage or THE_TOOL))
            for command in (each.settled(context) for each in commands):
                command.encode(context)
                stopped = isinstance(command, EmergencyStop) or (stopped and not isinstance(command, ClearStop))
                timed.append((tick, command))
    return tuple(timed), tuple(engagements)


def _read_command(table: CommandTable, blueprint: Blueprint, folder: Path) -> list[Command]:
    keys = sorted(table.given - {"at_s"})
    if len(keys) > 1:
        raise MetError(f"{keys[0]} and {keys[1]} are both given; give each its own [[command]]")
    if not keys:
        raise MetError(f"it does nothing; add one of {', '.join(sorted(vars(table).keys() - {'at_s'}))}")
    if table.trajectory is not None:
        return [read_trajectory(resolve(table.trajectory, folder), blueprint.arm)]
    found = SPELLINGS[keys[0]].read(getattr(table, keys[0]), blueprint, folder)
    return found if isinstance(found, list) else [found]


def _cables(file: ScenarioFile) -> tuple[tuple[int, str, bool], ...]:
    tables = sorted(file.command, key=lambda table: table.at_s)
    return tuple((round(each.at_s / file.step_s), each.cable.joint, each.cable.pulled) for each in tables if each.cable)


_MOST_CUES, _LONGEST_CAPTION = 500, 300
_MOST_PLOTS, _MOST_TRACES = 8, 28
_FARTHEST = 1e6  # [m]


def read_cues(file: ScenarioFile, model: Manipulator, units: Mapping[str, str]) -> Cues:
    """``units`` has every channel."""
    if len(file.cue) > _MOST_CUES:
        raise MetError(f"there are {len(file.cue)} cues; keep at most {_MOST_CUES}")
    cues, moves = [Cue()], []
    for number, table in sorted(enumerate(file.cue, 1), key=lambda entry: entry[1].at_s):
        with within(f"cue number {number}, at {table.at_s:g} s"):
            tick = round(checked_number("at_s", table.at_s, 0.0, file.duration_s, "s") / file.step_s)
            if table.speed not in (None, 1.0) and (file.route or file.stylus):
                raise MetError("a scenario with devices runs in real time; leave the speed out")
            cues.append(replace(_after(cues[-1], table, model, units), tick=tick))
            if table.camera:
                moves.append(_move(table.camera, tick, file))
    return Cues(tuple(cues[1:]), tuple(moves))


def _after(cue: Cue, table: CueTable, model: Manipulator, units: Mapping[str, str]) -> Cue:
    if table.caption is not None:
        caption = " ".join(table.caption.split())
        if len(caption) > _LONGEST_CAPTION:
            raise MetError(
                f"the caption has {len(caption)} characters; split it into cues of {_LONGEST_CAPTION} at most"
            )
        cue = replace(cue, caption=caption)
    if table.select is not None:
        model.joint_index(table.select)
        cue = replace(cue, select=table.select)
    if table.plots is not None:
        cue = replace(cue, plots=_plots(table.plots, units))
    if table.plot_span_s is not None:
        cue = replace(cue, plot_span=checked_number("plot_span_s", table.plot_span_s, 0.5, 60.0, "s"))
    if table.exaggeration is not None:
        cue = replace(cue, exaggeration=checked_number("the exaggeration", table.exaggeration, 1.0, 1000.0))
    if table.speed is not None:
        cue = replace(cue, speed=checked_number("the speed", table.speed, 0.01, 1000.0, "× real time"))
    for name in table.overlays:
        if name not in OVERLAYS:
            raise unknown_name("overlay", name, OVERLAYS)
    return replace(cue, overlays={**cue.overlays, **table.overlays})


def _plots(plots: list[list[str]], units: Mapping[str, str]) -> tuple[tuple[str, ...], ...]:
    if not 1 <= len(plots) <= _MOST_PLOTS or not all(1 <= len(plot) <= _MOST_TRACES for plot in plots):
        raise MetError(f"give 1 to {_MOST_PLOTS} plots, each a list of 1 to {_MOST_TRACES} channels")
    for plot in plots:
        for channel in plot:
            if channel not in units:
                raise unknown_name("channel", channel, units)
            if units[channel] != units[plot[0]]:
                raise MetError(f"{plot[0]} and {channel} have different units; give each a plot of its own")
    return tuple(tuple(dict.fromkeys(plot)) for plot in plots)


def _move(table: CameraTable, tick: int, file: ScenarioFile) -> CameraMove:
    to: dict[str, float | Vector] = {}
    for name, turns in (("azimuth", 100.0), ("elevation", 0.25)):
        if (angle := read_measure(table, name + "_{}")) is not None:
            checked_number(f"the {name}", math.degrees(angle), -360.0 * turns, 360.0 * turns, "°")
            to[name] = angle
    if table.span_m is not None:
        to["span"] = checked_number("span_m", table.span_m, 1e-3, _FARTHEST, "m")
    if table.look_at is not None:
        checked_number("look_at", max(map(abs, table.look_at)), 0.0, _FARTHEST, "m")
        to["look_at"] = table.look_at
    seconds = checked_number("move_s", table.move_s, 0.0, file.duration_s, "s")
    return CameraMove(tick, round(seconds / file.step_s), to)


def read_waypoints(path: Path) -> list[Waypoint]:
    """Return those of a scenario's lines and sequences, in order."""
    travels = [command for _, command in read_scenario(path).commands if isinstance(command, Travel)]
    if not travels:
        raise MetError(f"{path} has no waypoints; choose a scenario with a line or waypoints command")
    return [waypoint for travel in travels for waypoint in travel.waypoints]
