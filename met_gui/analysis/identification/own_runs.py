"""What a run of MET's own knows beyond its channels: its gravity, its payloads, its loads and its benches."""

from dataclasses import replace

import numpy as np

from met_gui.analysis.conditions.structure import NO_PAYLOAD, Structure, changes_structure, readback_after, with_payload
from met_gui.analysis.identification.bench import BenchRun, is_bench
from met_gui.devices.driver import Traits
from met_gui.devices.profiles import traits_of
from met_gui.engine.commands import Engage, Push, Reset, SetEffortLimit, SetGravity, SetServo
from met_gui.engine.commands.servos import changed_drive
from met_gui.engine.facts import EngagedBefore
from met_gui.errors import MetError
from met_gui.features.structure.readback import structure_of
from met_gui.model.drive import Drive
from met_gui.model.geometry import Vector
from met_gui.model.manipulator import Manipulator
from met_gui.recording.run import Run, readback_at


def _gravity(run: Run) -> Vector:
    """Return the run's gravity, unless the run has loads that no channel shows."""
    start, ticks = run.snapshots[0].state, run.telemetry.ticks
    gravity, pushed = tuple(start.run["gravity"][0].tolist()), bool((start.pushes["end_tick"] > ticks.start).any())
    for event in run.events:
        if ticks.start <= event.tick < ticks.stop:
            pushed |= isinstance(event.command, Push) and any((*event.command.force, *event.command.moment))
            if isinstance(event.command, SetGravity) and event.tick > ticks.start:
                raise MetError("gravity changes during this run; record one in which it does not")
            gravity = event.command.gravity if isinstance(event.command, SetGravity) else gravity
    if pushed:
        raise MetError("the arm is pushed during this run, which would be taken for friction; record one without")
    return gravity


def as_it_ran(model: Manipulator, run: Run, *, with_tool_load: bool) -> Manipulator:
    """Return the model with the run's gravity and loads, unless more than the joints' motion makes their efforts."""
    ticks = run.telemetry.ticks
    during = [event for event in run.events if ticks.start < event.tick < ticks.stop]
    first = readback_after(run, ticks.start)
    space, structure = structure_of(first), Structure.of(first, gravity=_gravity(run))
    restarts = bool(space.payloads or any(payload.held for payload in model.payloads) or model.constraints)
    obstacles = {
        "the base floats": structure.floats,
        "the base moves along its rail": space.base.kind == "rail" and abs(np.subtract(*space.travel)) > 1e-9,
        "the links bend": structure.bends,
        "solids press on each other": "collision.force" in run and bool(run["collision.force"].any()),
        "a constraint bears on the arm": len(space.constraints) > len(structure.carried),
        "the base, the links, a payload or a constraint changes": any(
            changes_structure(event) or (restarts and isinstance(event.command, Reset)) for event in during
        ),
    }
    if found := [words for words, present in obstacles.items() if present]:
        raise MetError(
            f"in this run {' and '.join(found)}, which would be taken for the drive's inertia and friction; "
            "identification needs rigid links in an open chain on a still base, with at most a payload held throughout"
        )
    for holder, load in structure.loads(structure.at_tool if with_tool_load else NO_PAYLOAD):
        model = with_payload(model, load, holder)
    return replace(model, gravity=structure.gravity_at_base, payloads=())


def _drives_in_force(run: Run, joint: str) -> list[tuple[int, Drive]]:
    """Return a joint's drive at the start and after each change, with the row from which it holds."""
    start = run.snapshots[0]
    drives = [(0, readback_at(run, start).drive(joint))]
    for event in run.events:
        command, drive = event.command, drives[-1][1]
        if isinstance(command, SetServo | SetEffortLimit) and command.joint == joint and event.order > start.order:
            if isinstance(command, SetServo):
                drive = changed_drive(joint, drive, command.settings, run.model)
            else:
                drive = replace(drive, effort_limit=command.limit)
            drives.append((max(event.tick - run.telemetry.ticks.start, 0), drive))
    return drives


def _bench_traits(device: str) -> Traits | None:
    """Return a device's traits if it is a servo bench. Raises if MET cannot tell."""
    if not (traits := traits_of(device)):
        raise MetError(
            f"MET does not know how {device} runs its servo, which decides what its torque readings mean; "
            "connect it first, with no need to engage it"
        )
    return traits if is_bench(traits) else None


def bench_of(run: Run, joint: str) -> BenchRun | None:
    """Return what a joint's device was sent and what it read, if it is a servo bench. Raises if that is not known."""
    told = (each for event in run.events for each in (event.command, event.facts))
    found = {(e.device, e.role) for e in told if isinstance(e, Engage | EngagedBefore) and e.joint == joint}
    if not found:
        raise MetError(f"the run does not say which device had {joint}")
    if not (traits := next(filter(None, [_bench_traits(device) for device, _ in found]), None)):
        return None
    if len(found) > 1:
        raise MetError(f"{joint} has more than one device or role in this run; record one in which it keeps them")
    ((_, role),), model, drives = found, run.model, _drives_in_force(run, joint)
    if role == "joint":  # the load that it was sent is the simulated arm's
        model = as_it_ran(model, run, with_tool_load=True).with_drives({joint: drives[-1][1]})
    return BenchRun.of(run.__getitem__, run.telemetry.step, model, joint, role, traits, drives)
