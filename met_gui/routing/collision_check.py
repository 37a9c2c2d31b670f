"""Refusing a move that would collide, while a device is engaged."""

from collections.abc import Sequence
from itertools import takewhile

from met_gui.engine.commands import (
    Command,
    Disengage,
    EmergencyStop,
    Engagement,
    SetMode,
    SetSignal,
    SetVelocity,
    Sweep,
)
from met_gui.engine.engine import Engine
from met_gui.errors import ErrorCode, MetError
from met_gui.features.cartesian.commands import Fly, Follow, Jog, Swing
from met_gui.features.cartesian.readback import read_flight
from met_gui.features.contact.foresight import foresee, has_solids
from met_gui.features.harmonic.commands import EndMotion, SetAmplitudes
from met_gui.features.harmonic.hmdp_update import RemoteUpdate
from met_gui.features.teleoperation.commands import DisengageTool


def _starts_motion(command: Command, engine: Engine) -> bool:
    """A command that only ends a motion is never refused, since the arm would then go on."""
    match command:
        case Engagement() | SetSignal(shape="off") | Sweep(amplitude=0) | SetVelocity(rate=0) | Jog(rate=0):
            return False
        case SetMode(mode=mode):
            return mode == "position"  # in which the joint goes to a target that was waiting
        case Fly() | Jog() | Swing() | Follow():
            is_moving = not isinstance(command, Fly) or any((*command.linear, *command.angular))
            return is_moving and not read_flight(engine.model, engine.readback.parts).guarded  # or it stops short
        case RemoteUpdate():
            return bool(command.patterns or command.zero or command.clock or command.limits)
    return command.refused_while_stopped or isinstance(command, SetAmplitudes | EndMotion)


def refuse_collision(engine: Engine, commands: Sequence[Command]) -> None:
    """Refuse commands that would make the arm hit something."""
    if not (any(_starts_motion(command, engine) for command in commands) and has_solids(engine)):
        return
    start, hit = engine.readback.positions, foresee(engine, *commands).hit
    if hit:
        raise MetError(
            f"{hit.describe(engine.model, start)}, and a device is engaged; choose another way, or disengage first",
            ErrorCode.IMPOSSIBLE_NOW,
        )


def refuse_collision_ahead(engine: Engine) -> None:
    """Before a device is engaged: refuse if the motion under way, or what a scenario has scheduled, would hit."""
    if not has_solids(engine) or engine.readback.stopped:
        return
    ends = Disengage | DisengageTool | EmergencyStop
    scheduled = list(takewhile(lambda timed: not isinstance(timed[1], ends), engine.log.timetable))
    start, hit = engine.readback.positions, foresee(engine, scheduled=scheduled).hit
    if hit:
        raise MetError(f"{hit.describe(engine.model, start)}; end that motion first", ErrorCode.IMPOSSIBLE_NOW)
