"""The keys of a model file and their types, as docs/model-files.md describes them.

Files of format 1 must load for ever: add keys, but never remove one or change what it means.
"""

import math
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, create_model

from met_gui.files.parameters import parameters_of, table_of
from met_gui.files.toml_file import Bound, Interval, JointKind, Number, Pair, Table, Triple, numbers
from met_gui.model.contact import Capture
from met_gui.model.drive import GEARBOX_VALUES, MONITORS, RATINGS, Motor, Servo, monitor_parameters
from met_gui.model.geometry import Z_AXIS, ZERO
from met_gui.model.manipulator import EARTH_GRAVITY
from met_gui.model.structure import WORLD
from met_gui.model.toml.parts import (
    BodyTable,
    ColourOrName,
    GivenColour,
    PlacedTable,
    Pose,
    measure,
    repeated,
    with_keys,
)
from met_gui.model.toml.structure import BaseTable, BeamTable, ConstraintTable, PayloadTable, SpringTable, TorqueTable

_CAPTURE = Capture()
TwoNames = Annotated[list[str], Field(min_length=2, max_length=2)]


class MaterialTable(Table):
    stiffness: Number | None = None
    damping: Number | None = None
    friction: Number | None = None


class VisualTable(PlacedTable, MaterialTable):
    shape: Literal["box", "cylinder", "cone", "sphere", "hull", "mesh"]
    size: Annotated[tuple[Number, ...], numbers(2, 3)] = ()
    top_size: Pair | None = None
    radius: Number = 0.0
    top_radius: Number | None = None
    length: Number = 0.0
    start: Triple = Field(ZERO, alias="from")
    end: Triple = Field(ZERO, alias="to")
    x_axis: Triple | None = None
    points: list[Triple] = Field(default_factory=list)
    file: str = ""
    scale: Annotated[Triple, repeated(3)] = (1.0, 1.0, 1.0)
    colour: ColourOrName | None = None
    split: bool = False


class ObstacleTable(VisualTable):
    name: str


class ContactTable(MaterialTable):
    solid: bool = True
    floor: Number | None = None
    intended: list[TwoNames] = Field(default_factory=list)
    left_out: list[TwoNames] = Field(default_factory=list)


@with_keys(measure("angle_{}"))
class CaptureTable(Table):
    offset: Number = _CAPTURE.offset
    speed_m_s: Number = _CAPTURE.speed
    snare_s: Number = _CAPTURE.snare_time
    rigidise_s: Number = _CAPTURE.rigidise_time
    stiffness: Number | None = None


class PortTable(PlacedTable):
    name: str
    frame: str = WORLD
    guide: list[VisualTable] = Field(default_factory=list)
    latches: CaptureTable | None = None


class OfferedPayloadTable(PayloadTable, PlacedTable):
    """One that is placed is in the world from the start."""

    parked: bool = False
    visual: list[VisualTable] = Field(default_factory=list)
    collision: list[VisualTable] = Field(default_factory=list)
    fixture: CaptureTable | None = None
    berth: PlacedTable | None = None


class VehicleTable(BaseTable):
    collision: list[VisualTable] = Field(default_factory=list)


class LinkTable(BodyTable):
    name: str
    beam: BeamTable | None = None
    collision: list[VisualTable] | None = None
    visual: list[VisualTable] = Field(default_factory=list)


@with_keys(measure("alpha_{}"), measure("theta_{}"))
class DhTable(Table):
    d: Number = 0.0
    a: Number = 0.0


@with_keys(*(each for each in parameters_of(Motor) if each.kind is float))
class MotorTable(Table):
    coulomb: Annotated[Pair, repeated(2)] | None = None
    current_loop_hz: Annotated[Number, Field(gt=0)] | None = None


@with_keys(*GEARBOX_VALUES)
class GearboxTable(Table):
    coupled: Pose = Field(default_factory=dict)


@with_keys(*parameters_of(Servo))
class ServoTable(Table):
    encoder_counts_per_motor_turn: Annotated[Number, Field(ge=1)] | None = None
    encoder_counts_per_joint_turn: Annotated[Number, Field(ge=1)] | None = None
    encoder_bits: Annotated[int, Field(ge=1, le=40)] | None = None
    drive_gains: dict[str, Bound] = Field(default_factory=dict)


_MONITOR_KEYS: dict[str, Any] = {kind: (table_of(kind, monitor_parameters(kind)) | None, None) for kind in MONITORS}
if TYPE_CHECKING:
    MonitorsTable = Table
else:
    MonitorsTable = create_model("MonitorsTable", __base__=Table, **_MONITOR_KEYS)


@with_keys(measure("offset_{}", slides=True))
class MimicTable(Table):
    leader: str
    multiplier: Number = 1.0


@with_keys(measure("limits_{}", Interval, slides=True), measure("stops_{}", Interval, slides=True), *RATINGS)
class TravelAndDriveTable(Table):
    """The keys of a joint that each of its freedoms may also have."""

    passive: bool | None = None
    acceleration_from_effort: bool = False
    estimated: list[str] = Field(default_factory=list)
    mimic: MimicTable | None = None
    motor: MotorTable | None = None
    gearbox: GearboxTable | None = None
    servo: ServoTable | None = None
    monitors: MonitorsTable | None = None


class FreedomTable(TravelAndDriveTable):
    axis: Triple | None = None


class LoadLimitsTable(Table):
    force: Number = math.inf
    bending_moment: Number = math.inf


class JointTable(PlacedTable, TravelAndDriveTable):
    name: str
    type: JointKind = "revolute"
    parent: str
    child: str
    axis: Triple = Z_AXIS
    child_xyz: Triple = ZERO
    child_rpy_deg: Triple | None = None
    child_rpy_rad: Triple | None = None
    standard_dh: DhTable | None = None
    modified_dh: DhTable | None = None
    load_limits: LoadLimitsTable | None = None
    freedom: dict[str, FreedomTable] = Field(default_factory=dict)


class FrameTable(PlacedTable):
    name: str
    link: str


class ProvenanceTable(Table):
    values: str
    status: Literal["published", "computed", "identified", "estimate", "unverified"]
    source: str


class ModelFile(Table):
    name: str | None = None
    description: str = ""
    tool: str | None = None
    gravity: Triple = EARTH_GRAVITY
    setting: Literal["floor", "space"] = "floor"
    up: Triple = Z_AXIS
    notes: list[str] = Field(default_factory=list)
    provenance: list[ProvenanceTable] = Field(default_factory=list)
    colours: dict[str, GivenColour] = Field(default_factory=dict)
    link: list[LinkTable] = Field(default_factory=list)
    joint: list[JointTable] = Field(default_factory=list)
    frame: list[FrameTable] = Field(default_factory=list)
    pose: dict[str, Pose] = Field(default_factory=dict)
    scenery: list[VisualTable] = Field(default_factory=list)
    base: VehicleTable | None = None
    flexible: bool = False
    constraint: list[ConstraintTable] = Field(default_factory=list)
    spring: list[SpringTable] = Field(default_factory=list)
    torque: list[TorqueTable] = Field(default_factory=list)
    payload: list[OfferedPayloadTable] = Field(default_factory=list)
    obstacle: list[ObstacleTable] = Field(default_factory=list)
    port: list[PortTable] = Field(default_factory=list)
    contact: ContactTable | None = None
