"""Natural frequencies and mode shapes, without damping, for the pose, payloads, base and constraints in force."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from met_gui.analysis.blas import one_blas_thread
from met_gui.analysis.conditions.idle_law import why_law_is_idle
from met_gui.analysis.conditions.links import Links, displaced, drive_coordinates, gear_stiffness, motions_left
from met_gui.analysis.conditions.structure import Structure, require_few_coordinates
from met_gui.analysis.servo_probe import refresh_tunings
from met_gui.dynamics.mechanism import Mechanism
from met_gui.engine.readback import Readback
from met_gui.errors import MetError, unknown_name
from met_gui.jit.compiling import Records
from met_gui.model.geometry import Array
from met_gui.model.structure import PAYLOAD_FRAMES

HeldBy = Literal["brakes", "servos"]
MOST_COORDINATES = 1000
_SLOWEST = 1e-6  # [1/s²] under this a motion is that of a rigid body
_SWING = 0.1  # of the arm's size, or [rad]: the most that a shape moves or turns any frame


@dataclass(frozen=True, slots=True, eq=False)
class Mode:
    frequency: float  # [Hz]
    words: str  # what strains most: "upper_boom bends"
    shape: Array = field(repr=False)  # over the assembly's coordinates, large enough to see
    _about: tuple[Mechanism, Array] = field(repr=False)

    def coordinates(self, swing: float) -> Array:
        """Return the assembly's coordinates at a share of the shape, from −1 to 1."""
        return displaced(*self._about, swing * self.shape)


def natural_modes(readback: Readback, held_by: HeldBy = "brakes", count: int | None = None) -> list[Mode]:
    """Return the slowest ``count`` modes, or all, but for motions that nothing resists or that topple.

    Each motor is held by its brake, or by a spring of its servo's stiffness. Passive joints are free.
    """
    if held_by not in ("brakes", "servos"):
        raise unknown_name("way to hold the joints", held_by, ("brakes", "servos"))
    if held_by == "servos":
        _require_servos_hold(readback)
    structure = Structure.of(readback)
    structure.require_no_contact()
    require_few_coordinates(structure, MOST_COORDINATES, "finding natural frequencies")
    settings, joints = readback.parts["settings"].copy(), structure.assembly.base_at
    tunings = readback.state.tunings.copy()
    refresh_tunings(tunings)
    with one_blas_thread():
        links = Links(structure, structure.coordinates[:joints], structure.at_tool)
        inertia, stiffness, motions = _with_drives(links, settings, tunings, held_by)
        squares, vectors = _solve(motions.T @ inertia @ motions, motions.T @ stiffness @ motions)
        squares, vectors = squares[:count], motions @ vectors[:, :count]
        strains = vectors * (stiffness @ vectors)
        shapes = np.zeros((structure.assembly.size, len(squares)))
        shapes[links.free] = vectors[: len(links.free)]
        about = structure.mechanism(structure.at_tool, assembled=True), structure.coordinates
        _move_carried(structure, about[0], shapes)
        shapes = _visible(*about, shapes)
    return [
        Mode(math.sqrt(square) / math.tau, _describe(links, settings, strain), shape, about)
        for square, strain, shape in zip(squares.tolist(), strains.T, shapes.T, strict=True)
    ]


def _require_servos_hold(readback: Readback) -> None:
    for joint, tuning in zip(readback.blueprint.arm.moving_joints, readback.state.tunings, strict=True):
        if tuning["controller_hz"]:
            raise MetError(f"a controller of your own has {joint.name}, so its servo does not hold it; use the brakes")
        if joint.has_motor and (
            why := why_law_is_idle(joint.name, readback.mode(joint.name), readback.engaged.get(joint.name))
        ):
            raise MetError(why)


def _with_drives(links: Links, s: Records, tunings: Records, held_by: HeldBy) -> tuple[Array, Array, Array]:
    """Return the inertia, the stiffness and the possible motions, with a last coordinate for each geared rotor."""
    link, output, motor = drive_coordinates(links, s)
    elastic, rotors = s["gear_compliance"] > 0.0, link.shape[1] - len(links.free)
    twist = motor - output
    inertia = np.pad(links.inertia, (0, rotors)) + (motor.T * s["rotor_inertia"]) @ motor
    stiffness = np.pad(links.stiffness + np.diag(links.beam_stiffness), (0, rotors))
    stiffness += (twist.T * gear_stiffness(s)) @ twist
    held = link[s["jammed"] > 0.0]
    if held_by == "brakes":
        held = np.vstack([held, motor[s["passive"] == 0.0]])
    else:
        relief = (tunings["feedforward"] * (s["passive"] == 0.0) * ~elastic)[:, None] * links.feedforward
        stiffness += (motor.T * tunings["stiffness"] * (s["passive"] == 0.0)) @ motor - output.T @ relief @ output
    return inertia, 0.5 * (stiffness + stiffness.T), motions_left(links, held)


def _solve(inertia: Array, stiffness: Array) -> tuple[Array, Array]:
    """Return ω² in rising order, and the vectors. It is solved for 1/(ω² + shift), so either matrix may be singular."""
    for shift in (1.0, 1e2, 1e4, 1e6):  # until it outweighs whatever topples
        shifted = stiffness + shift * inertia
        sizes = np.abs(np.diag(shifted))
        scale = 1.0 / np.sqrt(np.maximum(sizes, 1e-18 * sizes.max(initial=1e-200)))
        values, vectors = np.linalg.eigh(shifted * scale * scale[:, None])
        if values.min(initial=0.0) > -1e-13:
            break
    whitening = scale[:, None] * vectors[:, values > 1e-13] / np.sqrt(values[values > 1e-13])
    inverses, vectors = np.linalg.eigh(whitening.T @ inertia @ whitening)
    kept = np.flatnonzero((inverses > 1e-12) & (inverses < 1.0 / (shift + _SLOWEST * math.sqrt(shift))))[::-1]
    return 1.0 / inverses[kept] - shift, whitening @ vectors[:, kept]


def _move_carried(structure: Structure, mechanism: Mechanism, shapes: Array) -> None:
    q, assembly = structure.coordinates, structure.assembly
    for frame, (holder, _) in structure.carried.items():
        first, own = assembly.payloads_at + 6 * PAYLOAD_FRAMES.index(frame), assembly.assembled_name(frame)
        motion = mechanism.jacobian(q, holder) @ shapes
        motion[:3] += np.cross(motion[3:], (mechanism.pose(q, own) - mechanism.pose(q, holder))[:3, 3], axis=0)
        shapes[first : first + 6] = np.linalg.solve(mechanism.jacobian(q, own)[:, first : first + 6], motion)


def _visible(mechanism: Mechanism, q: Array, shapes: Array) -> Array:
    """Scale each shape so that no link turns by more than ``_SWING``, or slides by more than that share of the arm."""
    bodies = mechanism.tree.bodies[mechanism.joint_bodies]
    size = max(float(np.linalg.norm(mechanism.pose(q)[:3, 3] - mechanism.link_poses(q)[0, :3, 3])), 0.1)
    own = shapes / np.where(bodies["slides"], size, 1.0)[:, None]
    tool = mechanism.jacobian(q) @ shapes / np.repeat([size, 1.0], 3)[:, None]
    moves = np.vstack([own, 0.5 * tool[3:], tool[:3]])
    largest = moves[np.abs(moves).argmax(axis=0), np.arange(moves.shape[1])]
    return np.asarray(_SWING * shapes / np.where(np.abs(largest) > 1e-200, largest, 1.0))


def _describe(links: Links, s: Records, strain: Array) -> str:
    """Name the one or two parts that store the most energy."""
    assembly, size = links.structure.assembly, len(links.free)
    spread = np.zeros(assembly.size)
    spread[links.free] = strain[:size]
    spread[np.flatnonzero(s["gear_compliance"] > 0.0)] += strain[size:]
    shares = {
        f"{joint.name} {'swings' if joint.passive else 'gives'}": share
        for joint, share in zip(assembly.arm.moving_joints, spread.tolist(), strict=False)
    }
    shares["the base swings"] = spread[assembly.base_at : assembly.payloads_at].sum()
    shares["a payload swings"] = spread[assembly.payloads_at : assembly.beams_at].sum()
    for link in assembly.beams:
        twist, about_y, about_z = spread[assembly.beam_coordinates(link)].reshape(-1, 3).sum(axis=0)
        shares[f"{link} twists"] = twist
        shares[f"{link} bends about {'y' if about_y > about_z else 'z'}"] = about_y + about_z
    first, second = sorted(shares, key=lambda words: -shares[words])[:2]
    return f"{first}, {second}" if shares[second] > 0.4 * shares[first] else first
