"""The tables of a scenario file."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, create_model

from met_gui.features.catalog import COMMANDS
from met_gui.files.toml_file import Number, Table, Triple
from met_gui.model.structure import BaseKind
from met_gui.model.toml.parts import Pose, measure, with_keys

LONGEST_DURATION = 86_400.0  # [s]


class StartTable(Table):
    pose: str | None = None
    joints: Pose = Field(default_factory=dict)


class CableTable(Table):
    joint: str
    pulled: bool


class CommandTable(Table):
    """``at_s`` and one other key. These are the scenario's own, and every command adds its ``spellings``."""

    at_s: Number
    trajectory: str | None = None
    engage: str | None = None
    engage_tool: Literal[True] | None = None
    cable: CableTable | None = None


SPELLINGS = {key: spelling for command in COMMANDS for key, spelling in command.spellings().items()}
_KEYS: dict[str, Any] = {key: (spelling.schema | None, None) for key, spelling in SPELLINGS.items()}
if TYPE_CHECKING:
    _WholeCommandTable = CommandTable
else:
    _WholeCommandTable = create_model("CommandTable", __base__=CommandTable, **_KEYS)


class StylusTable(Table):
    profile: str
    resource: str = ""


@with_keys(measure("offset_{}", slides=True))
class RouteTable(Table):
    joint: str
    profile: str
    role: str
    resource: str = ""
    axis: str = ""
    adapter: str = ""
    backend: str = ""
    sensor_profile: str = ""
    sensor_resource: str = ""
    scale: Number | None = None
    rate_hz: Number | None = None
    inertia: Number | None = None
    stall_time_s: Number | None = None
    reflection: Number = 0.0
    override: bool = False
    emulator: dict[str, Number] = Field(default_factory=dict)


@with_keys(measure("at_least_{}"), measure("at_most_{}"))
class RequirementTable(Table):
    name: str = ""
    channel: str | None = None
    joint: str | None = None  # this, the loop and at_s are for a margin
    loop: str | None = None
    measure: str
    at_s: Number | None = None
    from_s: Number | None = None
    to_s: Number | None = None
    at_least: Number | None = None
    at_most: Number | None = None


@with_keys(measure("azimuth_{}"), measure("elevation_{}"))
class CameraTable(Table):
    look_at: Triple | None = None
    span_m: Number | None = None
    move_s: Number = 0.0


class CueTable(Table):
    at_s: Number
    caption: str | None = None
    camera: CameraTable | None = None
    select: str | None = None
    plots: list[list[str]] | None = None
    plot_span_s: Number | None = None
    overlays: dict[str, bool] = Field(default_factory=dict)
    exaggeration: Number | None = None
    speed: Number | None = None


class ScenarioFile(Table):
    name: str | None = None
    description: str = ""
    arm: str
    scene: str | None = None
    packages: list[str] = Field(default_factory=list)
    arguments: dict[str, str] = Field(default_factory=dict)
    duration_s: Number
    step_s: Number = 0.001
    gravity: Triple | None = None
    base: BaseKind | None = None
    flexible: bool | None = None
    solid: bool | None = None
    start: StartTable | None = None
    stylus: StylusTable | None = None
    route: list[RouteTable] = Field(default_factory=list)
    command: list[_WholeCommandTable] = Field(default_factory=list)
    cue: list[CueTable] = Field(default_factory=list)
    requirement: list[RequirementTable] = Field(default_factory=list)
