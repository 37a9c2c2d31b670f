"""Saving an engine's commands and requirements, or taught waypoints, as a scenario."""

import math
from collections.abc import Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from met_gui.engine.commands import Command, Disengage, Engage
from met_gui.engine.commands.base import written_positions
from met_gui.errors import MetError
from met_gui.features.cartesian.commands import Travel, Waypoint
from met_gui.features.cartesian.readback import read_flight
from met_gui.features.catalog import new_engine
from met_gui.features.teleoperation.commands import DisengageTool, EngageTool
from met_gui.files.places import relative_path
from met_gui.files.toml_file import LARGEST_FILE, require_modest_shape
from met_gui.files.toml_text import Inline, toml_text, write_toml_text
from met_gui.model.loading import bundled_arms, example_models
from met_gui.model.manipulator import Manipulator
from met_gui.model.scene_file import holds_scene_of
from met_gui.routing.route import THE_TOOL, Route
from met_gui.scenario.requirement_tables import written_requirement
from met_gui.scenario.requirements import Requirement
from met_gui.scenario.route_tables import written_route, written_stylus
from met_gui.scenario.scenario import ArmSource
from met_gui.scenario.schema import LONGEST_DURATION
from met_gui.session import Session

_LONGEST_LEAD = 1.0  # [s] of waiting before the first command; the rest of it is cut


def _may_be_saved(command: Command, routes: list[Route]) -> bool:
    """Engaging real hardware is never replayed. A person may write it into the file."""
    if not isinstance(command, Engage | Disengage | EngageTool | DisengageTool):
        return True
    from met_gui.routing.specs import is_harmless

    joint = command.joint if isinstance(command, Engage | Disengage) else THE_TOOL
    return any(route.spec.joint == joint and is_harmless(route.asked) for route in routes)


def save_as_scenario(
    session: Session,
    source: ArmSource,
    path: Path,
    requirements: Sequence[Requirement] = (),
    *,
    overwrite: bool = False,
) -> list[Requirement]:
    """Write every command since the arm was opened or last reset, after the settings that were in force then.

    Return the requirements that are left out, since they begin before that reset.
    """
    engine, routes = session.engine, session.all_routes
    if not holds_scene_of(source.scene, engine.model):
        raise MetError("a scenario names its scene's file, and none holds the scene that has run; save the scene first")
    with engine.lock:
        engine.log.catch_up()
        journal, end = engine.log.journal, engine.tick
        settings, timed, origin = journal.settings, list(journal.commands), journal.first_tick
        if journal.overflowed:
            raise MetError("there have been too many commands for one scenario; reset, and do the part to keep again")
    timed = [(tick, command) for tick, command in timed if _may_be_saved(command, routes)]
    kept = [each for each in requirements if each.is_at_end or each.ticks.start >= origin]
    spans = [each.ticks for each in kept if not each.is_at_end]
    end = max([end, *(span.stop for span in spans)])
    if timed:
        lead, first = round(_LONGEST_LEAD / engine.step), min([timed[0][0], *(span.start for span in spans)])
        origin += max(0, (first - origin) // lead - 1) * lead  # whole seconds keep slower servos in phase
    model, folder = engine.model, path.absolute().parent.resolve()

    def seconds(tick: int) -> float:
        return round((tick - origin) * engine.step, 9)

    if seconds(end + 1) > LONGEST_DURATION:
        raise MetError("the run has lasted over a day, the limit for a scenario; reset, and do the part to keep again")
    starts = zip(model.moving_joints, engine.readback.state.start.tolist(), model.home, strict=True)
    away = {joint.name: at for joint, at, home in starts if at != home}
    is_bundled = source.name_or_path.casefold() in bundled_arms() + example_models()
    commands = [(origin, command) for command in settings] + timed
    text = toml_text(
        {
            "arm": source.name_or_path if is_bundled else relative_path(Path(source.name_or_path), folder),
            "scene": source.scene and relative_path(source.scene, folder),
            "packages": [relative_path(package, folder) for package in source.packages] or None,
            "arguments": Inline(source.arguments) or None,
            "duration_s": seconds(max(end, origin + 1, *(tick + 1 for tick, _ in timed[-1:]))),
            "step_s": None if engine.step == 0.001 else engine.step,
            "gravity": None if journal.first_gravity == model.gravity else journal.first_gravity,
            "base": source.base,
            "flexible": source.flexible,
            "solid": source.solid,
            "start": {"joints": written_positions(away, model)} if away else None,
            "stylus": next((written_stylus(route, folder) for route in routes if route.leads_tool), None),
            "route": [written_route(route, model, folder) for route in routes if not route.leads_tool] or None,
            "command": [{"at_s": seconds(tick), **c.written(engine.blueprint)} for tick, c in commands] or None,
            "requirement": [written_requirement(each, engine.step, origin) for each in kept] or None,
        }
    )
    if len(text.encode(errors="replace")) > LARGEST_FILE:
        raise MetError(f"the scenario would be over {LARGEST_FILE // 10**6} MB; reset, and do a shorter part again")
    require_modest_shape(text)
    write_toml_text(text, path, overwrite=overwrite)
    return [each for each in requirements if each not in kept]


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
