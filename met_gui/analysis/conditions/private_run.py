"""A simulation of an operating point that nothing else sees, for trials and sweeps."""

from dataclasses import replace

from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.conditions.structure import with_payload
from met_gui.engine.engine import Engine
from met_gui.features.catalog import new_engine
from met_gui.model.manipulator import Manipulator, with_belief, without_contact
from met_gui.model.structure import Constraint, Payload


def _loaded(point: OperatingPoint, payload: Payload, constraints: tuple[Constraint, ...]) -> Manipulator:
    """Return the model with its loads as links, of which its controller counts only those that it knows."""
    structure, absent = point.posture.structure, Payload(name="absent")
    loads, known = structure.loads(payload), structure.known_loads(payload)
    plant = point.model.with_drives({j.name: replace(j.drive, monitors=()) for j in point.model.moving_joints})
    plant = replace(plant, gravity=structure.gravity_at_base, payloads=(), constraints=constraints)
    nominal = replace(plant.nominal, payloads=())
    for load in [*loads, *(load for load in known if load not in loads)]:
        plant = with_payload(plant, load[1] if load in loads else absent, load[0])
        nominal = with_payload(nominal, load[1] if load in known else absent, load[0])
    return plant if loads == known and not plant.believed else with_belief(plant, nominal)


def private_engine(point: OperatingPoint, payload: Payload, constraints: tuple[Constraint, ...]) -> Engine:
    """Return the arm at the point's pose, with no monitors or solids. A user's controller is a new instance."""
    start = [joint.clamp(float(at)) for joint, at in zip(point.model.moving_joints, point.posture.q, strict=True)]
    engine = new_engine(without_contact(_loaded(point, payload, constraints)), start, step=point.step)
    if point.controller:
        engine.submit(replace(point.controller.command, code=point.controller.code))
    return engine
