"""A scenario as a constant value, with its cues: the captions, camera, plots and speed, which never change the run."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from met_gui.devices.axis import RouteSpec
from met_gui.engine.commands import Command
from met_gui.model.geometry import Vector
from met_gui.model.manipulator import Manipulator
from met_gui.scenario.requirements import Requirement
from met_gui.scenario.retuning import Retuning

SCENARIO_EVENT = "scenario"  # the kind of the event at a scenario's end, whose text is its name
CAPTION_EVENT, NO_CAPTION = "caption", "(no caption)"  # the kind of the event of a new caption, and its text for none
OVERLAYS = ("ghost", "trail", "frames", "forces", "centre_of_mass", "inertia")


@dataclass(frozen=True)
class Shot:
    """A camera's position and framing."""

    azimuth: float
    elevation: float
    look_at: Vector
    span: float  # [m] across the view's shorter side, at the point looked at

    def toward(self, other: "Shot", share: float) -> "Shot":
        x, y, z = np.add(self.look_at, share * np.subtract(other.look_at, self.look_at)).tolist()
        return Shot(
            self.azimuth + share * (other.azimuth - self.azimuth),
            self.elevation + share * (other.elevation - self.elevation),
            (x, y, z),
            self.span * math.pow(other.span / self.span, share),
        )


@dataclass(frozen=True)
class CameraMove:
    tick: int
    ticks: int  # how long it takes
    to: Mapping[str, float | Vector]  # the fields of a Shot that change


@dataclass(frozen=True)
class Cue:
    """The presentation from a tick until the next cue. ``None`` leaves a setting as the user has it."""

    tick: int = 0
    caption: str = ""
    select: str | None = None
    plots: tuple[tuple[str, ...], ...] | None = None
    plot_span: float | None = None
    overlays: Mapping[str, bool] = field(default_factory=dict)
    exaggeration: float | None = None
    speed: float = 1.0


@dataclass(frozen=True)
class Cues:
    """A scenario's cues and camera moves, looked up by tick."""

    cues: Sequence[Cue] = ()  # in order, as are the moves
    moves: Sequence[CameraMove] = ()

    def at(self, tick: int) -> Cue:
        count = bisect_right(self.cues, tick, key=lambda cue: cue.tick)
        return self.cues[count - 1] if count else Cue()

    @property
    def caption_ticks(self) -> list[int]:
        """The ticks at which a new caption appears."""
        pairs = zip((Cue(), *self.cues), self.cues, strict=False)
        return sorted({cue.tick for before, cue in pairs if cue.caption and cue.caption != before.caption})

    def moves_begun(self, tick: int) -> int:
        return bisect_right(self.moves, tick, key=lambda move: move.tick)

    def shot(self, tick: int, first: Shot) -> Shot:
        """Return the camera at a tick. A move that begins during another takes over from where that has got to."""
        shot, goal, moves = first, first, self.moves[: self.moves_begun(tick)]
        for move, until in zip(moves, [*(later.tick for later in moves[1:]), tick], strict=False):
            goal = replace(goal, **move.to)  # type: ignore[arg-type]
            share = min(1.0, (until - move.tick) / move.ticks) if move.ticks else 1.0
            shot = shot.toward(goal, share * share * (3.0 - 2.0 * share))
        return shot

    def frames(self, ticks: range, ticks_a_frame: float) -> Iterator[int]:
        """Yield the tick of each frame of a film, at the cues' speeds. ``ticks_a_frame`` is for real time."""
        place = float(ticks.start)
        while (tick := int(place + 1e-6)) < ticks.stop:
            yield tick
            place += ticks_a_frame * self.at(tick).speed

    def seconds_to_watch(self, ticks: int, step: float) -> float:
        cues = (Cue(), *self.cues)
        ends = (*(cue.tick for cue in self.cues), ticks)
        return sum((end - cue.tick) * step / cue.speed for cue, end in zip(cues, ends, strict=True))


@dataclass(frozen=True)
class ArmSource:
    """The name or path and the options with which a model was opened."""

    name_or_path: str
    packages: tuple[Path, ...] = ()
    arguments: Mapping[str, str] = field(default_factory=dict)
    base: str | None = None  # a scenario's switches
    flexible: bool | None = None
    solid: bool | None = None
    scene: Path | None = None  # the file of the things round it


@dataclass(frozen=True)
class PlannedRoute:
    """A route that a scenario asks for, not yet connected."""

    spec: RouteSpec
    reflection: float = 0.0
    override: bool = False  # of the stability check
    emulator_options: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Scenario:
    name: str
    source: ArmSource
    model: Manipulator  # completed with defaults
    ticks: int  # how long it lasts
    step: float
    start: tuple[float, ...]
    gravity: Vector
    commands: tuple[tuple[int, Command], ...]  # each with its tick, in order
    requirements: tuple[Requirement, ...] = ()
    description: str = ""
    routes: tuple[PlannedRoute, ...] = ()
    engagements: tuple[tuple[int, str], ...] = ()  # each joint, or THE_TOOL, with its tick, in order
    cables: tuple[tuple[int, str, bool], ...] = ()  # each tick, emulated joint, and whether its cable is then pulled
    cues: Cues = field(default_factory=Cues)
    retuning: Retuning = field(default_factory=Retuning)  # never from a file

    @property
    def hardware(self) -> list[RouteSpec]:
        """The routes that may reach something other than MET's own emulators."""
        if not self.routes:
            return []
        from met_gui.routing.specs import is_harmless

        return [route.spec for route in self.routes if not is_harmless(route.spec)]
