"""What a flight is doing and why, in words, and the speeds that a hand controller commands."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from met_gui.dynamics.mechanism import Mechanism
from met_gui.engine.feature import Parts
from met_gui.features.cartesian import state as r
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator
from met_gui.model.structure import PAYLOAD_FRAMES
from met_gui.motion.ik.goals import GOALS
from met_gui.motion.ik.linkage import build_axes, carrying_joints, typical_size
from met_gui.motion.ik.task import METHODS

_STANDING = 1e-3  # of the commanded speed


@dataclass(frozen=True, slots=True, eq=False)
class Flight:
    mode: str  # "idle", "rate", "swing", "jog", "follow" or "line"
    pace: float  # the share of the commanded speed that the limits allow
    reason: str  # for going slower, or for how the last flight ended; empty if there is none
    joint: str | None  # that the reason is about
    text: str  # the reason as a sentence
    miss: float  # [m] from the commanded tool to its target
    waypoint: int | None  # the one ahead, from 0
    solution: Array | None  # the posture that a target is followed to: the nearest, if it is out of reach
    goal: str
    locked: tuple[str, ...]
    method: str
    tracked: str | None  # the payload whose fixture the tool moves with
    guarded: bool  # hand flying stops short of structure
    accommodation: tuple[float, float]  # the damping with which the tool yields [N·s/m, N·m·s/rad]; 0 if it does not


def cause(model: Manipulator, reason: int, joint: int) -> str:
    """Return a reason as a clause. ``joint`` is -1 for none."""
    name = model.moving_joints[joint].name if joint >= 0 else ""
    return (
        "",
        f"{name} is at its rate limit",
        f"{name} is at its acceleration limit",
        f"{name} is near the end of its travel",
        "the arm is near a singularity",
        "the arm cannot move that way from this posture; move a joint, or unlock one",
        "the target is out of reach" + (f" with {name} at the end of its travel" if name else ""),
        f"{name} did not follow its command, and the tool left its path",
        "the arm or its payload is near structure",
    )[reason]


def sentence(model: Manipulator, pace: float, reason: int, joint: int) -> str:
    """Say why the tool is slow. From the channels, ``joint`` is ``flying.joint`` less one."""
    text = cause(model, reason, joint)
    if reason in (r.UNHINDERED, r.OUT_OF_REACH):
        return text[:1].upper() + text[1:]
    lead = (
        "Stopped"
        if pace < _STANDING or reason == r.OFF_PATH
        else "Slowed"
        if pace > 0.995
        else f"Slowed to {max(100 * pace, 1):.0f} %"
    )
    return f"{lead}: {text}"


def read_flight(model: Manipulator, parts: Parts) -> Flight:
    """``parts`` are a Readback's."""
    flight, names = parts["flying.flight"].copy()[0], [joint.name for joint in model.moving_joints]
    mode, reason, pace = int(flight["mode"]), int(flight["reason"]), float(flight["pace"])
    if reason < r.JOINT_LIMIT and (flight["halting"] or not mode):
        reason = r.UNHINDERED
    joint = int(flight["joint"]) if reason else -1
    linear, angular = flight["admittance"].tolist()
    return Flight(
        mode=r.MODES[mode],
        pace=pace if mode else 0.0,
        reason=r.REASONS[reason],
        joint=names[joint] if joint >= 0 else None,
        text=sentence(model, pace, reason, joint),
        miss=float(flight["miss"]),
        waypoint=int(flight["waypoint"]) if mode == r.TRAVELLING else None,
        solution=parts["flying.postures"][r.SOLVED].copy() if mode == r.FOLLOWING else None,
        goal=GOALS[flight["goal"]],
        locked=tuple(name for name, locked in zip(names, parts["flying.lanes"]["locked"], strict=True) if locked),
        method=METHODS[flight["method"]],
        tracked=PAYLOAD_FRAMES[flight["tracked"] - 1] if flight["tracked"] and mode else None,
        guarded=not flight["unguarded"],
        accommodation=(linear and 1.0 / linear, angular and 1.0 / angular),
    )


_VERNIER_SHARE = 0.2
_MASS_AT_TOOL = 1 / 3  # of an arm's, as for a rod that swings about its end


class Speeds(NamedTuple):
    linear: float  # [m/s]
    angular: float  # [rad/s], also for a swing


def hand_speeds(mechanism: Mechanism, vernier: bool = False, load: float = 0.0) -> Speeds:
    """Return speeds that the slowest joint can keep up in most postures.

    With a ``load`` [kg] they are lower, so that it and the arm have no more kinetic energy than the arm alone would.
    """
    model, tool = mechanism.manipulator, mechanism.frame_index(None)
    axes = build_axes(model)
    size = typical_size(mechanism.tree, axes, tool)
    joints = [model.moving_joints[j] for j in carrying_joints(mechanism.tree, axes, tool)]
    rates = [j.drive.rate_limit / (size if j.unit == "m" else 1.0) for j in joints if j.drive.rate_limit]
    rate = min(rates, default=1.0) * (_VERNIER_SHARE if vernier else 1.0)
    if own := _MASS_AT_TOOL * float(mechanism.tree.bodies["mass"][1:].sum()):
        rate *= math.sqrt(own / (own + load))
    return Speeds(rate * size, 0.5 * rate)
