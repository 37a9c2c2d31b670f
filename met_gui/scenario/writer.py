"""Writing what was flown, live or in a recording, or taught waypoints, as a scenario."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from itertools import chain
from pathlib import Path

from numpy.typing import ArrayLike

from met_gui.engine.commands import (
    Command,
    Disengage,
    EmergencyStop,
    Engage,
    Reset,
    SetEffortLimit,
    SetMode,
    SetMonitor,
    SetServo,
)
from met_gui.engine.commands.base import written_positions
from met_gui.engine.feature import Blueprint
from met_gui.engine.readback import Readback
from met_gui.engine.run_log import Journal
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError
from met_gui.features.cartesian.commands import Travel, Waypoint
from met_gui.features.cartesian.readback import read_flight
from met_gui.features.catalog import new_blueprint, new_engine
from met_gui.features.structure.commands import with_switches
from met_gui.features.teleoperation.commands import DisengageTool, EngageTool
from met_gui.files.places import relative_path
from met_gui.files.toml_document import Data
from met_gui.files.toml_file import LARGEST_FILE, require_modest_shape
from met_gui.files.toml_text import Inline, toml_text, write_toml_text
from met_gui.model.drive import SERVO_SETTINGS, Drive
from met_gui.model.geometry import Vector
from met_gui.model.loading import bundled_arms, example_models, read_model
from met_gui.model.manipulator import Manipulator
from met_gui.model.scene_file import holds_scene_of
from met_gui.recording.run import Run, readback_at
from met_gui.routing.route import THE_TOOL, Route
from met_gui.scenario.reader import parse_scenario
from met_gui.scenario.requirement_tables import written_requirement
from met_gui.scenario.requirements import Requirement
from met_gui.scenario.route_tables import written_route, written_stylus
from met_gui.scenario.scenario import CAPTION_EVENT, NO_CAPTION, ArmSource
from met_gui.scenario.schema import LONGEST_DURATION
from met_gui.scenario.waiting import foreseeable, watch
from met_gui.servo.defaults import complete
from met_gui.session import Session

_DUST = 1e-12  # [rad or m] as is left in the pose of an arm that has stood at home
_LONGEST_LEAD = 120.0  # [s] an arm that is at rest by then is taken to stay so until its first command


def _may_be_saved(command: Command, routes: list[Route]) -> bool:
    """Engaging real hardware is never replayed. A person may write it into the file."""
    if not isinstance(command, Engage | Disengage | EngageTool | DisengageTool):
        return True
    from met_gui.routing.specs import is_harmless

    joint = command.joint if isinstance(command, Engage | Disengage) else THE_TOOL
    return any(route.spec.joint == joint and is_harmless(route.asked) for route in routes)


def written_source(source: ArmSource, folder: Path) -> Data:
    """Return the keys that name a scenario's arm and its scene."""
    is_bundled = source.name_or_path.casefold() in bundled_arms() + example_models()
    return {
        "arm": source.name_or_path if is_bundled else relative_path(Path(source.name_or_path), folder),
        "scene": source.scene and relative_path(source.scene, folder),
        "packages": [relative_path(package, folder) for package in source.packages] or None,
        "arguments": Inline(source.arguments) or None,
        "base": source.base,
        "flexible": source.flexible,
        "solid": source.solid,
    }


@dataclass(frozen=True)
class Flown:
    """What was done to an arm since it was opened or last reset."""

    blueprint: Blueprint
    step: float
    start: Sequence[float]  # the joints' positions
    gravity: Vector
    settings: Sequence[Command]  # in force at the start
    commands: Sequence[tuple[int, Command]]
    ticks: range
    routes: Sequence[Route] = ()
    captions: Sequence[tuple[int, str]] = ()
    is_outdated: bool = False  # the arm or its scene has been edited since, and is wanted as it now is

    @classmethod
    def of(cls, session: Session) -> "Flown":
        engine, routes = session.engine, session.all_routes
        with engine.lock:
            engine.log.catch_up()
            start = engine.readback.state.start.tolist()
            return cls._from(engine.log.journal, engine.blueprint, engine.step, start, engine.tick, routes)

    @classmethod
    def recorded(cls, run: Run, model: Manipulator) -> "Flown":
        """``model`` is that of the arm's file. The recording's servos are set where they differ from it."""
        first, ticks = run.snapshots[0], run.telemetry.ticks
        state = readback_at(run, first)
        journal, start = Journal(ticks.start, state.gravity), state.state.plans["command"].tolist()
        journal.settings = list(_tuning(state, model))
        for command in journal.settings:
            journal.add(ticks.start, command)  # so that it outlasts a reset
        journal.commands = []
        for event in run.events:
            if event.command and (event.order > first.order or event.command.lasting_key() is not None):
                journal.add(max(event.tick, ticks.start), event.command)
                start = state.state.start.tolist() if isinstance(event.command, Reset) else start
        flown = cls._from(journal, new_blueprint(model), run.telemetry.step, start, ticks.stop, [])
        shown = [each for each in run.events if each.kind == CAPTION_EVENT and each.tick in flown.ticks]
        return replace(flown, captions=[(e.tick, "" if e.text == NO_CAPTION else e.text) for e in shown])

    @classmethod
    def _from(
        cls, journal: Journal, blueprint: Blueprint, step: float, start: list[float], end: int, routes: list[Route]
    ) -> "Flown":
        if journal.overflowed:
            raise MetError("there have been too many commands for one scenario; reset, and do the part to keep again")
        timed = [(tick, command) for tick, command in journal.commands if _may_be_saved(command, routes)]
        ticks = range(journal.first_tick, max(end, journal.first_tick + 1, *(tick + 1 for tick, _ in timed[-1:])))
        return cls(blueprint, step, start, journal.first_gravity, journal.settings, timed, ticks, routes)

    def covers(self, requirement: Requirement) -> bool:
        return requirement.is_at_end or requirement.ticks.start >= self.ticks.start

    def text(self, source: ArmSource, folder: Path, requirements: Sequence[Requirement] = ()) -> str:
        """Return it as a scenario that is to lie in ``folder``, with those of the requirements that it ``covers``."""
        if not (self.is_outdated or holds_scene_of(source.scene, self.blueprint.arm)):
            raise MetError("a scenario names its scene's file, and none holds the scene that ran; save the scene first")
        kept, origin, lead = list(filter(self.covers, requirements)), self.ticks.start, round(_LONGEST_LEAD / self.step)
        spans = [each.ticks for each in kept if not each.is_at_end]
        end = max([self.ticks.stop, *(span.stop for span in spans)])
        first = min([end, *(tick for tick, _ in (*self.commands[:1], *self.captions[:1])), *(s.start for s in spans)])
        if first - origin >= 2 * lead:  # an arm may have stood for hours, which would take minutes to simulate
            idle = replace(self, commands=(), captions=(), ticks=range(origin, origin + lead)).text(source, folder)
            if sum(map(len, watch(foreseeable(parse_scenario(idle, folder, "the run"))).rests)) > lead // 2:
                origin += ((first - origin) // lead - 1) * lead
        model, routes = self.blueprint.arm, self.routes
        saved = model if self.is_outdated else _as_saved(source, model)
        if (saved.base.kind, saved.flexible) != (model.base.kind, model.flexible):
            source = replace(source, base=model.base.kind, flexible=model.flexible)

        def seconds(tick: int) -> float:
            return round((tick - origin) * self.step, 9)

        if seconds(end) > LONGEST_DURATION:
            raise MetError("the run has lasted over a day, which no scenario may; reset, and do the part to keep again")
        starts = zip(model.moving_joints, self.start, model.home, strict=True)
        away = {joint.name: joint.clamp(at) for joint, at, home in starts if abs(at - home) > _DUST}
        settings = *_retuning({each.name: each.drive for each in model.moving_joints}, saved), *self.settings
        commands = [*((origin, command) for command in settings), *self.commands]
        text = toml_text(
            {
                **written_source(source, folder),
                "duration_s": seconds(end),
                "step_s": None if self.step == 0.001 else self.step,
                "gravity": None if self.gravity == saved.gravity else self.gravity,
                "start": {"joints": written_positions(away, model)} if away else None,
                "stylus": next((written_stylus(route, folder) for route in routes if route.leads_tool), None),
                "route": [written_route(route, model, folder) for route in routes if not route.leads_tool] or None,
                "command": [{"at_s": seconds(tick), **c.written(self.blueprint)} for tick, c in commands] or None,
                "cue": [{"at_s": seconds(tick), "caption": caption} for tick, caption in self.captions] or None,
                "requirement": [written_requirement(each, self.step, origin) for each in kept] or None,
            }
        )
        if len(text.encode(errors="replace")) > LARGEST_FILE:
            raise MetError(f"the scenario would be over {LARGEST_FILE // 10**6} MB; reset, and do a shorter part again")
        require_modest_shape(text)
        return text


def _as_saved(source: ArmSource, ran: Manipulator) -> Manipulator:
    """Return the arm as its file now has it. Tuning may have been saved there since the run began."""
    if Path(source.name_or_path).suffix.casefold() == ".toml":
        with suppress(MetError):  # the flight is worth keeping even if its arm's file has gone
            model = read_model(source.name_or_path, scene=source.scene)
            return complete(with_switches(model, source.base, source.flexible, source.solid))
    return ran


def _retuning(drives: Mapping[str, Drive], model: Manipulator) -> Iterator[Command]:
    """Yield the commands that give a model's drives the settings of others."""
    for joint in (each for each in model.moving_joints if each.has_motor and each.name in drives):
        drive, own = drives[joint.name], joint.drive
        values = {name: getattr(drive.servo, name) for name in SERVO_SETTINGS}
        if changed := {name: v for name, v in values.items() if v is not None and v != getattr(own.servo, name)}:
            yield SetServo(joint.name, changed)
        if drive.effort_limit is not None and drive.effort_limit != own.effort_limit:
            yield SetEffortLimit(joint.name, drive.effort_limit)
        yield from (SetMonitor(joint.name, *astuple(each)) for each in drive.monitors if each not in own.monitors)


def _tuning(state: Readback, model: Manipulator) -> Iterator[Command]:
    """Yield the commands that give a model's drives the settings and the modes of a state."""
    driven = [each for each in model.moving_joints if each.has_motor]
    yield from _retuning({joint.name: state.drive(joint.name) for joint in driven}, model)
    for joint in driven:
        if (mode := state.mode(joint.name)) != "position" and not state.stopped:
            yield SetMode(joint.name, mode)
    if state.stopped:
        yield EmergencyStop()


def recorded_scenario(
    run: Run,
    sources: Sequence[ArmSource],
    folder: Path,
    requirements: Sequence[Requirement] = (),
    progress: Progress = no_progress,
) -> str:
    """Return a recording as a scenario, on the first of the ``sources`` or the bundled arms that has its arm's name.

    It is simulated, and refused unless it ends where the recording does.
    """

    def model_of(source: ArmSource) -> Manipulator:
        text = toml_text({**written_source(source, folder), "duration_s": 1})
        return parse_scenario(text, folder, "the recording's arm").model

    bundled = (name for name in bundled_arms() + example_models() if read_model(name).name == run.model.name)
    flexible = run.model.flexible or None
    candidates = chain(sources, (ArmSource(name, flexible=flexible) for name in bundled))
    source, model = next(((s, m) for s in candidates if (m := model_of(s)).name == run.model.name), (None, None))
    if not (source and model):
        raise MetError(f"a scenario names its arm's file; open {run.model.name} first, and then the recording")
    if [each.name for each in model.obstacles] != [each.name for each in run.model.obstacles]:
        raise MetError(f"it has other obstacles; open {model.name} in its scene first, and then the recording")
    text = Flown.recorded(run, model).text(source, folder, requirements)
    remedy = "it began with a payload or in motion, or had a device or another scene; record from a reset"
    try:
        scenario = parse_scenario(text, folder, "the recording")
    except MetError as error:
        raise error.with_hint(f"perhaps {remedy}") from None
    if foreseeable(scenario).ticks == scenario.ticks:  # the user's code is not run unasked
        again = watch(scenario, progress)
        end = again.poses.get(scenario.ticks, again.tolerance * math.inf)
        for name, value, tolerance in zip(again.names, end, again.tolerance, strict=True):
            if name in run and abs(miss := run[name][-1] - value) > tolerance:
                where = f"{abs(miss):.2g} {run.units[name]} away in {name}"
                raise MetError(f"the recording's commands alone end {where}, so {remedy}")
    return text


def save_as_scenario(
    session: Session,
    source: ArmSource,
    path: Path,
    requirements: Sequence[Requirement] = (),
    *,
    overwrite: bool = False,
) -> None:
    """Write every command since the arm was opened or last reset, at its own time."""
    text = Flown.of(session).text(source, path.absolute().parent.resolve(), requirements)
    write_toml_text(text, path, overwrite=overwrite)


_LONGEST = 3600  # [s]


def save_waypoints(
    model: Manipulator,
    source: ArmSource,
    start: ArrayLike,
    waypoints: Sequence[Waypoint],
    path: Path,
    settings: Sequence[Command] = (),
    *,
    overwrite: bool = False,
) -> None:
    """Play them from the posture ``start`` to find how long they take, and write that run. It may take seconds."""
    engine = new_engine(model, start)
    engine.submit(*settings, Travel(tuple(waypoints)))
    for _ in range(_LONGEST):
        if not engine.advance(math.ceil(1.0 / engine.step)) or read_flight(model, engine.readback.parts).mode == "idle":
            break
    save_as_scenario(Session(engine), source, path, overwrite=overwrite)
