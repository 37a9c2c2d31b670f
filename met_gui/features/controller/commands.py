"""Commands that give joints to a user's controller, change its parameters and take the joints back."""

import hashlib
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from met_gui import paths
from met_gui.engine.channels import Channel, Source, runs_own_controller
from met_gui.engine.commands import Command, Context
from met_gui.engine.commands.base import Spelling
from met_gui.engine.feature import MOST_PUBLISHED, Blueprint, Parts
from met_gui.engine.initial_state import most_delayed_samples
from met_gui.engine.operations import Operation
from met_gui.errors import MetError, unknown_name
from met_gui.features.controller import fmu, loading
from met_gui.features.controller import state as codes
from met_gui.features.controller.code import LONGEST_NAME, Code, code_of_file, code_of_source, declarations
from met_gui.features.controller.interface import MOST_CHANNELS, MOST_PARAMETERS, MOST_STATES, Block
from met_gui.features.controller.loading import Caller, Program
from met_gui.files.parameters import Parameter, checked_number
from met_gui.files.places import resolve
from met_gui.files.toml_file import Number, Table
from met_gui.files.toml_text import Inline
from met_gui.model.limits import LARGEST_VALUE, SAMPLE_RATES
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import list_names

_BY_KEY: dict[float, "SetController"] = {}  # every one that this process has met, since a state holds only the key


class Programs:
    """The programs that one run has loaded. The kernel finds each one's address in ``table`` by its command's key."""

    def __init__(self) -> None:
        self.table, self.loaded = np.zeros(codes.MOST_PROGRAMS, codes.PROGRAM), dict[float, Program]()
        self.blocks: list[tuple[Block, Block]] = []  # the last is in use: the controller's, and a failed sample's
        self.lock, self._added, self._retired = threading.Lock(), 0, list[Program]()
        self.caller: Caller = "other"
        self.outdated = set[float]()  # the keys of those to load again when they are next prepared

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A run's blueprint goes to worker processes, and the code that it has loaded stays behind."""
        return Programs, ()

    def add(self, key: float, program: Program, columns: Sequence[int]) -> None:
        row = self.table[self._added % len(self.table)]
        row["key"] = 0.0
        row["address"], row["columns"][: len(columns)] = program.address, columns
        row["key"], self.loaded[key], self._added = key, program, self._added + 1

    def swap(self, key: float, program: Program) -> None:
        self._retired.append(self.loaded[key])  # the tick may be in it
        self.table["address"][self.table["key"] == key], self.loaded[key] = program.address, program


class _ControllerTable(Table):
    file: str = ""
    source: str = ""
    name: str = "law"
    joints: list[str] | None = None
    sample_hz: Number | None = None
    parameters: dict[str, Number] = Field(default_factory=dict)
    states: int | None = None
    channels: dict[str, str] | None = None
    variables: dict[str, str] = Field(default_factory=dict)
    reload: bool = False


def _check_names(what: str, names: object, most: int) -> None:
    if not isinstance(names, Mapping):
        raise MetError(f"a controller's {what}s are a mapping by name, not {names!r}")
    if len(names) > most:
        raise MetError(f"the controller has {len(names)} {what}s, and the limit is {most}")
    for name in names:
        if not (isinstance(name, str) and 0 < len(name) <= LONGEST_NAME and name.isprintable()):
            raise MetError(f"{name!r} cannot name a {what}; give up to {LONGEST_NAME} printable characters")


@dataclass(frozen=True)
class SetController(Command):
    """Give joints to a controller from its next sample on, in place of any other.

    A reload is blended, and keeps the controller's state.
    """

    code: Code
    joints: tuple[str, ...]
    sample_hz: Annotated[float, Parameter("the controller's sample rate", "Hz", *SAMPLE_RATES)] = 1000.0
    parameters: Mapping[str, float] = field(default_factory=dict)
    states: int = 0
    channels: Mapping[str, str] = field(default_factory=dict)  # the unit of each that it publishes
    variables: Mapping[str, str] = field(default_factory=dict)  # of an FMU: what each is connected to
    reload: bool = False
    key = "controller"

    @classmethod
    def of(
        cls,
        code: Code,
        model: Manipulator,
        joints: Iterable[str] | None = None,
        sample_hz: float | None = None,
        parameters: Mapping[str, float] | None = None,
        states: int | None = None,
        channels: Mapping[str, str] | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> "SetController":
        """Return the command, with what is left out as the code declares it. By default it has every motor."""
        own = declarations(code) if code.kind == "python" else {}
        names = tuple((joint.name for joint in model.moving_joints if joint.has_motor) if joints is None else joints)
        _check_names("parameter", {} if parameters is None else parameters, MOST_PARAMETERS)
        if code.kind == "fmu" and names:
            _check_names("variable", {} if variables is None else variables, 100_000)
            _check_names("channel", {} if channels is None else channels, MOST_CHANNELS)
            connected = fmu.connections(code, [model.joint(name).name for name in names], variables or {})
            channels = fmu.channels_of(code, connected, channels)
            own = {"PARAMETERS": fmu.parameters_of(code, parameters or {})}
            own["SAMPLE_HZ"] = fmu.describe(code).sample_hz or 1000.0
        for name in parameters or () if "PARAMETERS" in own else ():
            if name not in own["PARAMETERS"]:
                raise unknown_name("parameter", name, map(str, own["PARAMETERS"]))
        return cls(
            code,
            names,
            own.get("SAMPLE_HZ", 1000.0) if sample_hz is None else sample_hz,
            {**own.get("PARAMETERS", {}), **(parameters or {})},
            own.get("STATES", 0) + own.get("STATES_PER_JOINT", 0) * len(names) if states is None else states,
            own.get("CHANNELS", {}) if channels is None else channels,
            variables or {},
        )

    @cached_property
    def key_number(self) -> float:
        """Names it in the state. The parameters' values are in the state themselves, so they have no say."""
        fields = self.code.identity, self.joints, float(self.sample_hz), [*self.parameters], self.states
        text = repr((*fields, [*self.channels.items()], sorted(self.variables.items())))
        return float(int(hashlib.sha256(text.encode(errors="replace")).hexdigest()[:13], 16) + 1)

    def _check(self, model: Manipulator) -> None:
        checked_number("the controller's sample rate", self.sample_hz, *SAMPLE_RATES, "Hz")
        if not self.joints:
            raise MetError("a controller needs at least one joint")
        for name in self.joints:
            joint = model.joint(name)
            if not joint.has_motor:
                raise MetError(f"{name} has no motor of its own, so a controller cannot have it")
            if self.joints.count(name) > 1:
                raise MetError(f"{name} is named twice among the controller's joints")
            if joint.drive.servo.delay * self.sample_hz > most_delayed_samples(model):
                raise MetError(f"the delay of {name} is too many samples at {self.sample_hz:g} Hz; lower the rate")
        for joint in model.moving_joints:
            tied = {joint.name, *dict(joint.drive.gearbox.coupled)}
            if not (tied.isdisjoint(self.joints) or tied <= set(self.joints)):
                raise MetError(f"{list_names(sorted(tied))} share a motor; give the controller all of them or none")
        _check_names("parameter", self.parameters, MOST_PARAMETERS)
        _check_names("channel", self.channels, MOST_CHANNELS)
        _check_names("variable", self.variables, 100_000)
        for name, value in self.parameters.items():
            checked_number(f"the parameter {name}", value, -LARGEST_VALUE, LARGEST_VALUE)
        for name, unit in self.channels.items():
            if not (isinstance(unit, str) and len(unit) <= LONGEST_NAME and unit.isprintable()):
                raise MetError(f'the unit of the channel {name} is {unit!r}; give text, such as "N·m"')
        if (
            isinstance(self.states, bool)
            or not isinstance(self.states, int | np.integer)
            or not 0 <= self.states <= MOST_STATES
        ):
            raise MetError(f"a controller has 0 to {MOST_STATES} states, not {self.states!r}")
        if self.variables and self.code.kind != "fmu":
            raise MetError("only an FMU has variables to connect; leave them out")

    def _publish(self, blueprint: Blueprint) -> list[int]:
        """Return each channel's column in the features' row. A name keeps its column for the whole run."""
        source = Source((f"{self.joints[0]}.status",), runs_own_controller, "its controller was not running")
        wanted = [Channel(f"controller.{name}", unit, source) for name, unit in self.channels.items()]
        known = {channel.name: channel for channel in [*blueprint.channels, *blueprint.published]}
        for channel in wanted:
            if channel.name in known and channel not in blueprint.published:
                raise MetError(
                    f"this run already has {channel.name}, in {known[channel.name].unit!r}; use another name"
                )
        new = [channel for channel in wanted if channel.name not in known]
        if len(blueprint.published) + len(new) > MOST_PUBLISHED:
            raise MetError(f"controllers can publish {MOST_PUBLISHED} channels in a run; start a new one")
        blueprint.published += new
        first = blueprint.feature_columns
        return [first + blueprint.published.index(channel) for channel in wanted]

    def outdate(self, blueprint: Blueprint) -> None:
        """Have Python that this run has loaded be loaded again, since the same source may now read other data."""
        programs = blueprint.kept(Programs)
        if self.code.kind == "python" and self.key_number in programs.loaded:
            programs.outdated.add(self.key_number)

    def prepare(self, blueprint: Blueprint, *, paced: bool) -> list[str]:
        self._check(blueprint.arm)
        programs, key = blueprint.kept(Programs), self.key_number
        program, renews = programs.loaded.get(key), key in programs.outdated
        programs.outdated.discard(key)
        if program is None or renews:
            program = self.load(programs.caller)  # the user's code may never return, so no lock is held
        if paced and program.too_slow:
            raise MetError(f"{program.too_slow}; as plain Python it cannot run in real time, so rewrite that line")
        with programs.lock:
            if key not in programs.table["key"]:
                programs.add(key, programs.loaded.get(key, program), self._publish(blueprint))
            if renews and programs.loaded[key] is not program:
                programs.swap(key, program)
        _BY_KEY[self.key_number] = self
        return [f"{program.too_slow}. It runs as plain Python, which is slow, and never in real time"] * bool(
            program.too_slow
        )

    def load(self, caller: Caller = "other") -> Program:
        """Return its code, ready to call. An FMU is a new instance each time."""
        if self.code.kind != "fmu":
            return loading.load(self.code, caller=caller)
        from met_gui.features.controller import fmu_loading

        return fmu_loading.load(self.code, self.joints, self.sample_hz, self.variables, self.parameters, self.channels)

    def require_resumable(self, parts: Parts) -> None:
        """Refuse to go on from a stored state that does not hold all of the controller's."""
        if self.code.kind == "fmu" and parts["controller"]["samples"][0]:
            raise MetError(f"{self.code.name} keeps its own state, so only a run that has its start can be repeated")

    def operations(self, context: Context) -> list[Operation]:
        self._check(context.model)
        self._publish(context.blueprint)
        _BY_KEY[self.key_number] = context.remembered[SetController] = self
        sizes = len(self.parameters), self.states, len(self.channels)
        named = enumerate(map(context.model.joint_index, self.joints), 1)
        values = enumerate(self.parameters.values())
        return [
            *(Operation(codes.NAME_JOINT, index, (place,)) for place, index in named),
            Operation(codes.START, 0, (self.key_number, self.sample_hz, *sizes, bool(self.reload))),
            *(Operation(codes.SET_PARAMETER, place, (value, self.key_number)) for place, value in values),
        ]

    def describe(self, model: Manipulator) -> str:
        verb = "Reload" if self.reload else "Run"
        return f"{verb} the controller {self.code.name} on {list_names(self.joints)} at {self.sample_hz:g} Hz"

    def lasting_key(self) -> object:
        return SetController

    @classmethod
    def spellings(cls) -> dict[str, Spelling]:
        def read(table: _ControllerTable, blueprint: Blueprint, folder: Path) -> Command:
            if bool(table.file) == bool(table.source):
                raise MetError("a controller needs either a file or its source")
            code = code_of_file(resolve(table.file, folder)) if table.file else code_of_source(table.source, table.name)
            if code.path and Path(code.path).resolve().is_relative_to(paths.RESOURCES.resolve()):
                loading.allow(code)  # MET's own examples
            given = table.joints, table.sample_hz, table.parameters, table.states, table.channels, table.variables
            return replace(cls.of(code, blueprint.arm, *given), reload=table.reload)

        return {cls.key: Spelling(_ControllerTable, read)}

    def written(self, blueprint: Blueprint) -> dict[str, object]:
        """Python is written out in full, since its file may have changed since, or may not exist."""
        code = self.code
        if code.kind == "python" and not code.source:
            raise MetError(f"the controller {code.name} uses more than functions and constants; put it in a file")
        table: dict[str, Any] = {"name": code.name, "source": code.source} if code.source else {"file": code.path}
        table |= {"joints": list(self.joints), "sample_hz": self.sample_hz, "states": self.states}
        table |= {"parameters": Inline(self.parameters), "channels": Inline(self.channels)}
        return {self.key: Inline(table, variables=Inline(self.variables) or None, reload=self.reload or None)}


def controller_key(parts: Parts) -> float:
    return float(parts["controller"]["key"][0]) if "controller" in parts else 0.0


def controller_with(key: float) -> SetController | None:
    return _BY_KEY.get(key)


def controller_in_force(parts: Parts) -> SetController | None:
    """Return the controller that a state runs, with its parameters as they now are."""
    if (command := controller_with(controller_key(parts))) is None:
        return None
    values = parts["controller_parameters"][: len(command.parameters)].tolist()
    if not command.reload and values == [*command.parameters.values()]:
        return command
    return replace(command, parameters=dict(zip(command.parameters, values, strict=True)), reload=False)


def controllers_among(commands: Iterable[object]) -> list[Code]:
    """Return the code that these commands would run, each once."""
    return list(dict.fromkeys(each.code for each in commands if isinstance(each, SetController)))


def allow_controllers(commands: Iterable[object]) -> None:
    """Call only on the user's word."""
    for code in controllers_among(commands):
        loading.allow(code)


@dataclass(frozen=True)
class SetParameter(Command):
    """Change one of the controller's parameters. If that controller has ended by then, nothing changes."""

    name: str
    value: Annotated[float, Parameter("the parameter's value", "", -LARGEST_VALUE, LARGEST_VALUE)]
    key, part_of = "parameter", SetController

    def operations(self, context: Context) -> list[Operation]:
        controller = context.remembered.get(SetController, controller_with(controller_key(context.parts)))
        if controller is None:
            raise MetError("no controller of your own is running, so there is no parameter to set; set one first")
        if not (isinstance(self.name, str) and self.name in controller.parameters):
            raise unknown_name("parameter", self.name, controller.parameters)
        place = list(controller.parameters).index(self.name)
        return [Operation(codes.SET_PARAMETER, place, (self.value, controller.key_number))]

    def describe(self, model: Manipulator) -> str:
        return f"Set the controller's {self.name} to {self.value:.6g}"

    def lasting_key(self) -> object:
        return SetController, self.name

    def drag_key(self) -> object:
        return self.lasting_key()


@dataclass(frozen=True)
class ClearController(Command):
    """The built-in servos take the controller's joints over, with no jump."""

    key = "clear_controller"

    def operations(self, context: Context) -> list[Operation]:
        context.remembered[SetController] = None
        return [Operation(codes.CLEAR)]

    def describe(self, model: Manipulator) -> str:
        return "Give the controller's joints back to their built-in servos"

    def lasting_key(self) -> object:
        return SetController
