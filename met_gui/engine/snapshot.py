"""A run's whole state at one instant."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from met_gui.engine.feature import Blueprint, Parts
from met_gui.engine.ownership import RULES
from met_gui.engine.state import RUN, State
from met_gui.errors import MetError
from met_gui.model.drive import RESPONSES, SERVO_SETTINGS
from met_gui.model.geometry import Array
from met_gui.model.limits import SAMPLE_RATES
from met_gui.servo.records import MODES

DELAY_LINES = "delay_lines"  # the last part
# The run's record starts a live buffer. Reading it as bytes takes a tenth of the time that NumPy's records do.
_DELAYED_AT, _USED_AT = (cast(Any, RUN).fields[name][1] for name in ("delayed", "used"))
_USAGE = struct.Struct(f"={_DELAYED_AT}x?{_USED_AT - _DELAYED_AT - 1}xi")
_MAY_BE_SHORTER = ("q", "v", "acceleration", "pushes")  # what a model without a base or payloads stored


@dataclass(frozen=True, eq=False)
class Layout:
    """Where the named parts of a state lie in its buffer."""

    places: dict[str, tuple[tuple[int, ...], np.dtype[Any], int]]  # shape, type and offset
    at_start: Array  # a buffer as it was gathered
    parts_needed: Sequence[int] = ()  # for each feature, how many parts from the start it may change

    @classmethod
    def gather(cls, parts: Parts, parts_needed: Sequence[int] = ()) -> tuple[Array, "Layout"]:
        """Return one buffer that holds a copy of the parts, and its layout."""
        places, size = {}, 0
        for name, part in parts.items():
            places[name] = part.shape, part.dtype, 8 * size
            size += -(-part.nbytes // 8)
        layout = cls(places, np.zeros(size), parts_needed)
        for name, part in parts.items():
            layout.view(layout.at_start, name)[...] = part
        return layout.at_start.copy(), layout

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        """For each value of ``run.used``, the length of the start of a buffer that can have changed."""
        starts = [at // 8 for _, _, at in self.places.values()]
        lengths = [starts[len(State._fields)]]
        for count in self.parts_needed:
            lengths += [max(length, starts[count]) for length in lengths]
        return np.array(lengths, np.int64)

    @cached_property
    def run_offsets(self) -> dict[str, int]:
        """The byte of a buffer at which each field of the run's record begins."""
        _, dtype, offset = self.places["run"]
        return {name: offset + place[1] for name, place in cast(Any, dtype).fields.items()}

    def snapshot(self, buffer: Array, table: Array) -> "Snapshot":
        """Copy as much of a live buffer as can have changed. The rest is large, and mostly never used."""
        delayed, used = _USAGE.unpack_from(buffer.data)
        return Snapshot((buffer if delayed else buffer[: self.lengths.item(used)]).copy(), self, table)

    def view(self, buffer: Array, name: str) -> NDArray[Any]:
        shape, dtype, offset = self.places[name]
        return np.ndarray(shape, dtype, buffer, offset)

    def parts(self, buffer: Array) -> Parts:
        return {name: self.view(buffer, name) for name in self.places}

    def state(self, buffer: Array) -> State:
        return State(*(self.view(buffer, name) for name in State._fields))


class _StoredParts(Mapping[str, NDArray[Any]]):
    """The parts of a buffer as ``Layout.snapshot`` gives it. Those past its end are as they started."""

    def __init__(self, buffer: Array, layout: Layout) -> None:
        self._buffer, self._layout = buffer, layout

    def __getitem__(self, name: str) -> NDArray[Any]:
        layout = self._layout
        if layout.places[name][2] < self._buffer.nbytes:
            return layout.view(self._buffer, name)
        part = layout.view(layout.at_start, name)
        part.flags.writeable = False
        return part

    def __contains__(self, name: object) -> bool:
        return name in self._layout.places

    def __iter__(self) -> Iterator[str]:
        return iter(self._layout.places)

    def __len__(self) -> int:
        return len(self._layout.places)


@dataclass(eq=False)
class Snapshot:
    buffer: Array  # as Layout.snapshot gives it
    layout: Layout
    table: Array  # the samples of any trajectory that is playing

    @property
    def parts(self) -> Parts:
        return _StoredParts(self.buffer, self.layout)

    @cached_property
    def state(self) -> State:
        return self.layout.state(self.buffer)

    @property
    def tick(self) -> int:
        return int(struct.unpack_from("=q", self.buffer.data, self.layout.run_offsets["tick"])[0])

    @property
    def order(self) -> int:
        """Events up to this order are already part of the state."""
        return int(struct.unpack_from("=q", self.buffer.data, self.layout.run_offsets["applied"])[0])

    def restore(self, blueprint: Blueprint, buffer: Array, layout: Layout) -> None:
        """Copy this into a state built for the same model, matching parts and fields by name.

        A part that was not stored is as it was built, and a field is zero. A stored one that the state lacks is
        refused, so a rename needs a migration. Kernels check no index, so the stored ones are checked here.
        """
        restored = layout.at_start.copy()
        try:
            for name, part in self.parts.items():
                _copy_by_name(part, layout.view(restored, name), name in _MAY_BE_SHORTER)
            fits = self._fits(
                blueprint, layout.state(restored), layout.state(buffer), layout.places[DELAY_LINES][0][1]
            ) and all(feature.fits(blueprint, layout.parts(restored), self.table) for feature in blueprint.features)
        except (KeyError, ValueError, TypeError):
            fits = False
        if not fits:
            raise MetError("the stored state does not fit its model, so the run cannot be repeated")
        layout.view(restored, "drives")["body"] = layout.view(buffer, "drives")["body"]  # follows from the tree
        buffer[:] = restored

    def _fits(self, blueprint: Blueprint, state: State, built: State, places: int) -> bool:
        run, tunings, servos, plans = state.run, state.tunings, state.servos, state.plans
        playing = plans[plans["samples"] != 0]
        return (
            all(np.array_equal(run[field], built.run[field]) for field in ("tool", "step"))
            and np.array_equal(plans["leader"], built.plans["leader"])
            and self.tick >= 0
            and below(run["awake"] | run["used"], 1 << len(blueprint.features))
            and below(plans["claim"], len(RULES))
            and {*plans["owner"].tolist(), *plans["announced_owner"].tolist()} <= blueprint.owners.keys()
            and below(state.routes["role"], 5)
            and below(state.drives["mode"], len(MODES))
            and below(state.monitors["response"], len(RESPONSES))
            and below(tunings["controller_hz"], SAMPLE_RATES[1] + 1.0)
            and below(servos["delay_head"], places)
            and below(tunings["delay"] * tunings["sample_hz"], places)
            and np.isfinite([servos["until_sample"], servos["until_arrival"]]).all().item()
            and all(_in_range(name, tunings[name]) for name in SERVO_SETTINGS)
            and below(playing["segment"], playing["samples"] - 1)
            and below(playing["times_at"], len(self.table) - playing["samples"] + 1)
            and below(playing["values_at"], len(self.table) - 2 * playing["samples"] + 1)
        )


def below(values: NDArray[Any], end: float | NDArray[Any]) -> bool:
    """Whether these can serve as indices."""
    return bool(np.all((values >= 0) & (values < end)))


def _in_range(setting: str, values: NDArray[Any]) -> bool:
    declared = SERVO_SETTINGS[setting]
    if declared.choices:
        return below(values, len(declared.choices) + (declared.default is None))
    return bool(np.all((values >= declared.lowest) & (values <= declared.highest)))


def _copy_by_name(stored: NDArray[Any], part: NDArray[Any], may_be_shorter: bool) -> None:
    part[...] = 0
    target = part[: len(stored)] if may_be_shorter else part
    if target.shape != stored.shape:
        raise ValueError("a part has another size")
    if part.dtype.names and part.dtype != stored.dtype:
        for field in stored.dtype.names or ():
            target[field] = stored[field]
    else:
        target[...] = stored
