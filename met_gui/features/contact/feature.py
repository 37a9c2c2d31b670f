"""The feature descriptor of contact."""

import math
from dataclasses import astuple

import numpy as np

from met_gui.collision.clearance import shown_distance
from met_gui.collision.manifold import POINT
from met_gui.collision.packing import new_geometry
from met_gui.collision.proximity import LAST_POINT
from met_gui.collision.solids import Solids, solids_of
from met_gui.dynamics.friction_cone import new_cone_problem
from met_gui.engine.channels import Channel, vector_channels, while_nonzero
from met_gui.engine.facts import Touched
from met_gui.engine.feature import Blueprint, Explanation, Feature, Notice, Parts
from met_gui.engine.feature_calls import CONSTRAIN, INTEGRATE, LOAD
from met_gui.engine.snapshot import below
from met_gui.features.contact import state as codes
from met_gui.features.contact.commands import IntendTouch
from met_gui.features.contact.state import MOST_POINTS, MOST_WATCHED, SHOWN_TOUCHES, Own
from met_gui.features.structure.state import rows_of
from met_gui.jit.lanes import LANES
from met_gui.model.checks.solids import touchable_names
from met_gui.model.contact import Port
from met_gui.model.geometry import IDENTITY, Array, Placement
from met_gui.model.limits import MOST_INTENDED_TOUCHES
from met_gui.model.manipulator import geometry_of

_MOST_ASKEW = math.radians(30.0)  # of a payload that a port's guides are there to turn


class _Kept:
    solids: Solids | None = None


def _solids(blueprint: Blueprint) -> Solids:
    """A run keeps the solids that it began with, even if a mesh's file changes."""
    kept = blueprint.kept(_Kept)
    kept.solids = kept.solids or solids_of(blueprint.arm)
    return kept.solids


def _parts(blueprint: Blueprint) -> Parts:
    return {
        "contact_summary": np.zeros(1, codes.SUMMARY),
        "contact_pairs": np.zeros(len(_solids(blueprint).pairs), codes.PAIR),
        "contact_watched": np.zeros((2, MOST_WATCHED), codes.WATCH),
        "contact_coordinates": np.zeros(blueprint.size, codes.COORDINATE),
        "contact_points": np.zeros(MOST_POINTS, LAST_POINT),
        "contact_intended": np.zeros((MOST_INTENDED_TOUCHES, 2), np.int64),
    }


def _touch_channels() -> list[Channel]:
    channels = vector_channels("tool.contact_force", "N") + vector_channels("tool.contact_moment", "N·m")
    for name in (f"touch{number}" for number in range(1, SHOWN_TOUCHES + 1)):
        source = while_nonzero(*(f"{name}.force.{axis}" for axis in "xyz"), absence="so many things were not touching")
        channels += vector_channels(name, "m", source) + vector_channels(f"{name}.force", "N")
    return channels


_TOUCH_CHANNELS = _touch_channels()


def _pose(placement: Placement) -> tuple[Array, Array]:
    pose = placement.matrix()
    return pose[:3, :3].ravel(), pose[:3, 3]


def _mouth(port: Port, name: int, solids: Solids) -> tuple[object, ...]:
    """It reaches as far from the port's frame as its guides do."""
    reach = port.latches.offset
    for guides in solids.records[solids.records["name"] == name]:
        farthest = max(math.dist(guides[end], port.origin.xyz) for end in ("start", "end"))
        reach += farthest + guides["radius"]
    return name, *_pose(port.origin), reach, max(port.latches.angle, _MOST_ASKEW)


def _arguments(blueprint: Blueprint, parts: Parts) -> Own:
    model, solids, rows, bodies = blueprint.arm, _solids(blueprint), rows_of(blueprint), blueprint.size + 1
    names, most_rows = touchable_names(model), len(rows.solver.rows)
    offers = [None, *(geometry_of(model, payload.name) for payload in model.payloads)]
    intended = [[*map(names.index, pair)] for pair in dict.fromkeys(model.contact.intended)]
    return Own(
        summary=parts["contact_summary"],
        pair_states=parts["contact_pairs"],
        watched=parts["contact_watched"],
        coordinates=parts["contact_coordinates"],
        last_points=parts["contact_points"],
        intended=parts["contact_intended"],
        payloads=parts["space_payloads"],
        constraints=parts["space_constraints"],
        shape=rows.shape,
        solver=rows.solver,
        pairs=np.ascontiguousarray(solids.pairs),
        first_intended=np.array(intended, np.int64).reshape(-1, 2),
        offers=solids.offers,
        slots=solids.records[solids.first_payload :].copy(),
        mouths=np.array([_mouth(port, names.index(port.name), solids) for port in model.ports], codes.MOUTH),
        berths=np.array([(0, *_pose(each.berth if each else IDENTITY), 0.0, 0.0) for each in offers], codes.MOUTH),
        material=np.array([-1.0 if value is None else value for value in astuple(model.contact.material)], float),
        margin=solids.margin,
        solids=solids.records.copy(),
        geometry=new_geometry(solids.packed, MOST_POINTS),
        near=np.zeros(len(solids.pairs), np.int64),
        levels=np.zeros(2),
        paths=np.zeros((len(solids.records), bodies, 5)),
        chain=np.zeros(bodies, np.int64),
        points=np.zeros(MOST_POINTS, POINT),
        patches=np.zeros(MOST_POINTS, codes.PATCH),
        counts=np.zeros(2, np.int64),
        efforts=np.empty((MOST_POINTS, bodies, LANES)),
        spans=np.zeros((MOST_POINTS, 2), np.int64),
        yields=np.zeros(bodies),
        factor=np.empty((most_rows, most_rows)),
        shares=np.empty((MOST_POINTS, most_rows, LANES)),
        problem=new_cone_problem(MOST_POINTS),
    )


def _explain(blueprint: Blueprint, notice: Notice) -> Explanation:
    code, subject, (value, is_intended) = notice
    if code == codes.TOO_MANY:
        text = (
            f"Solids touch at more than the {MOST_POINTS} points that MET takes, so the results from here on are wrong"
        )
        return Explanation(f"{text}; use fewer or simpler collision shapes", "fault")
    if code == codes.UNSOLVED:
        return Explanation(
            f"The contact forces were found only to {100 * value:.0f} %; use a shorter step or less friction"
        )
    solids = _solids(blueprint)
    pair = solids.pairs[subject].tolist()
    (first, second), touched = map(solids.label, pair), Touched(*(solids.names[each] for each in pair))
    if code == codes.NEAR:
        return Explanation(f"{first} has come within {shown_distance(solids.margin)} of {second}")
    if code == codes.UNRESOLVED:
        text = f"The impact of {first} on {second} is too brief for the step, so its peak force reads low"
        return Explanation(f"{text}; use a step under {value:.1g} s, or a lower stiffness")
    if code == codes.BEGINS_INSIDE:
        text = f"{first} begins {shown_distance(value)} inside {second}; put them apart"
        return Explanation(text) if is_intended else Explanation(text, "fault", touched)
    return Explanation(
        f"{first} has hit {second}" + (f" at {value:.3g} m/s" if value >= 1e-4 else ""), "fault", touched
    )


def _fits(blueprint: Blueprint, parts: Parts, table: Array) -> bool:
    summary, pairs, watched = parts["contact_summary"], parts["contact_pairs"], parts["contact_watched"]
    bodies = blueprint.size + 1
    return (
        below(summary["pairs"], len(pairs) + 1)
        and below(summary["near_pairs"], pairs["near"].sum() + 1)
        and below(summary["points"], MOST_POINTS + 1)
        and below(summary["touches_intended"], MOST_INTENDED_TOUCHES + 1)
        and below(summary["nearest"], MOST_WATCHED + 1)
        and below(pairs["ancestor"], bodies)
        and below(pairs["kind"], 2)
        and below(np.array([watched["bodies"], watched["carriers"]]), bodies)
        and below(parts["contact_points"]["pair"], max(len(pairs), 1))
        and below(parts["contact_intended"], len(touchable_names(blueprint.arm)))
    )


def _starts_awake(blueprint: Blueprint) -> bool:
    model = blueprint.arm
    return model.contact.solid and bool(_solids(blueprint).first_payload or model.payloads or model.contact.intended)


FEATURE = Feature(
    number=9,
    package=__package__,
    topic="contact",
    parts=_parts,
    channels=lambda blueprint: [],
    arguments=_arguments,
    commands=(IntendTouch,),
    later_channels=lambda blueprint: {"touches": _TOUCH_CHANNELS},
    phases=(LOAD, CONSTRAIN, INTEGRATE),
    explain=_explain,
    starts_awake=_starts_awake,
    fits=_fits,
)
