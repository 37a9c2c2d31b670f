"""A run's clearance, touches and captures, and the materials that they rest on.

Every figure is read from the run's channels. Those do not say which solids they are about, so the run is repeated as
far as a few ticks to name them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from met_gui.analysis.report.svg import Plot, lay_out
from met_gui.collision.inventory import left_out_lines, unread_links
from met_gui.collision.solids import solids_of
from met_gui.engine.channels import FAR
from met_gui.engine.engine import Engine
from met_gui.engine.facts import Touched
from met_gui.engine.readback import Readback
from met_gui.engine.telemetry import Progress
from met_gui.features.contact.state import DAMPING_RATIO, FRICTION, OWN, SCENE, SHOWN_TOUCHES, STIFFNESS
from met_gui.features.controller.commands import controllers_among
from met_gui.features.structure.readback import structure_of
from met_gui.model.geometry import Array, Material
from met_gui.model.manipulator import Manipulator, all_shapes
from met_gui.model.structure import GRAPPLES
from met_gui.recording.run import Run, scheduled_engine

_MOST_PEAKS = 400  # so many of the hardest are named, and as many of the longest
_SAME_WAY = 0.8  # a cosine
_CLEARANCES = "collision.clearance", "collision.scene_clearance"
_UNITS = {"stiffness": " N/m", "damping": " N·s/m", "friction": ""}


@dataclass(frozen=True, slots=True)
class LeastClearance:
    what: str
    distance: float  # [m]
    time: float
    pair: str = ""


@dataclass(frozen=True, slots=True)
class PairTouch:
    """All the touches of two solids."""

    pair: str  # empty if they could not be named
    intended: bool | None
    start: float  # [s]
    peak: float  # [N]
    peak_time: float


@dataclass(frozen=True, slots=True)
class Capture:
    """One hold of a grapple or a port's latches."""

    name: str
    payload: str
    start: float  # [s]
    rigid: float | None  # when it had become so, if it did
    force: float  # [N] the peak until then
    moment: float


@dataclass(frozen=True, slots=True)
class ContactFindings:
    clearances: list[LeastClearance]
    touches: list[PairTouch]
    captures: list[Capture]
    plots: list[Plot]
    materials: list[tuple[str, str, bool]]  # each property, its value in words, and whether MET assumed it
    left_out: list[str]
    not_solid: list[str]
    unintended: bool  # something was touched that should not be


def _vectors(run: Run, name: str) -> Array:
    return np.column_stack([run[f"{name}.{axis}"] for axis in "xyz"])


def _spans(is_on: NDArray[np.bool_], breaks: NDArray[np.bool_] | None = None) -> Iterator[tuple[int, int]]:
    """Yield the rows from and before which something is on, cut at the rows that are ``breaks``."""
    changes = np.diff(is_on, prepend=False, append=False)
    if breaks is not None:
        changes[:-1] |= breaks
    edges = np.flatnonzero(changes).tolist()
    return ((start, end) for start, end in pairwise(edges) if is_on[start])


def _peaks(run: Run) -> list[tuple[float, int, int, Array]]:
    """Return the peak force of each lasting touch, with its row, its first row and its place."""
    found, margin = [], solids_of(run.model).margin
    for name in (f"touch{number}" for number in range(1, SHOWN_TOUCHES + 1) if f"touch{number}.x" in run):
        forces, places = _vectors(run, f"{name}.force"), _vectors(run, name)
        sizes = np.linalg.norm(forces, axis=1)
        # The channels rank the touches by force, so a leap of the place or the direction may be to another pair.
        leaps = np.linalg.norm(np.diff(places, axis=0), axis=1) > margin
        leaps |= (forces[1:] * forces[:-1]).sum(axis=1) < _SAME_WAY * sizes[1:] * sizes[:-1]
        for start, end in _spans(sizes > 0.0, np.append(False, leaps)):
            row = start + int(sizes[start:end].argmax())
            found.append((float(sizes[row]), row, start, places[row], end - start))
    found.sort(key=lambda peak: -peak[0])
    longest = sorted(found[_MOST_PEAKS:], key=lambda peak: -peak[4])[:_MOST_PEAKS]
    return [peak[:4] for peak in found[:_MOST_PEAKS] + sorted(longest, key=lambda peak: -peak[0])]


def _states_after(run: Run, rows: Iterable[int], progress: Progress) -> Iterator[tuple[int, Readback]]:
    """Yield the state after each of these rows. There is none if repeating would run a user's code."""
    if controllers_among(event.command for event in run.events):
        return
    engine: Engine | None = None
    for row in sorted(set(rows)):
        progress(row / len(run.telemetry.ticks))
        tick = run.telemetry.ticks[row]
        start = max((each for each in run.snapshots if each.tick <= tick), key=lambda each: each.tick)
        if engine is None or engine.tick < start.tick:
            engine = scheduled_engine(Run(run.telemetry, run.events, run.model, [start], run.samples))
        if engine.advance(tick + 1 - engine.tick):
            yield row, engine.readback


def _pair_name(model: Manipulator, pair: int) -> str:
    solids = solids_of(model)
    return " and ".join(map(solids.label, solids.pairs[pair].tolist()))


def _pair_at(state: Readback, place: Array) -> tuple[str, bool | None]:
    points = state.parts["contact_points"][: state.parts["contact_summary"]["points"][0]]
    if not len(points):
        return "", None
    pair = int(points["pair"][np.linalg.norm(points["place"] - place, axis=1).argmin()])
    return _pair_name(state.blueprint.arm, pair), bool(state.parts["contact_pairs"]["intended"][pair])


def _nearest_pair(state: Readback, kind: int) -> str:
    nearest = int(state.parts["contact_summary"]["nearest"][0, kind])
    pair = int(state.parts["contact_watched"]["pair"][kind, nearest - 1]) if nearest else 0
    return _pair_name(state.blueprint.arm, pair - 1) if pair else ""


def _materials(model: Manipulator) -> list[tuple[str, str, bool]]:
    given, own = model.contact.material, [shape.material for shape in all_shapes(model)]
    usual = {
        "stiffness": f"{STIFFNESS:g} N/m",
        "damping": f"{DAMPING_RATIO:g} of critical, or none where a stiffness is given",
        "friction": f"{FRICTION:g}",
    }
    if given.stiffness is not None:
        usual["damping"] = "none"

    def row(name: str, shapes: list[Material]) -> tuple[str, str, bool]:
        value, others = getattr(given, name), sorted({getattr(each, name) for each in shapes} - {None})
        words = usual[name] if value is None else f"{value:g}{_UNITS[name]}"
        if others:
            words += f"; some shapes have their own: {', '.join(f'{each:g}' for each in others)}{_UNITS[name]}"
        return name.capitalize(), words, value is None

    return [row(name, own) for name in _UNITS]


def _capture(run: Run, name: str, rows: tuple[int, int], state: Readback | None) -> Capture | None:
    """A payload that was rigid from the first instant was never captured."""
    (start, end), payload, rigid = rows, "", None
    if state:
        structure = structure_of(state)
        if name not in structure.rigidising:
            return None
        tie, last = structure.constraints[name], start + 1 + round(structure.rigidising[name] / run.telemetry.step)
        payload = next((frame for frame in (tie.other, tie.frame) if frame in structure.payloads), "")
        if last < end:
            end, rigid = last + 1, float(run.time[last])
    force, moment = (np.linalg.norm(_vectors(run, f"{name}.{load}")[start:end], axis=1) for load in ("force", "moment"))
    return Capture(name, payload, float(run.time[start]), rigid, float(force.max()), float(moment.max()))


@np.errstate(over="ignore", invalid="ignore")  # a run may have run away
def find_contact(run: Run, progress: Progress) -> ContactFindings:
    model, time = run.model, run.time
    whole, scene = (run[name] if name in run else np.full(len(time), FAR) for name in _CLEARANCES)
    least = {}
    if scene.min() < FAR:
        least[SCENE] = "To the surroundings", scene
    if whole.min() < scene.min():
        least[OWN] = "Within the arm", whole
    holders = [name for name in (*GRAPPLES, *(port.name for port in model.ports)) if f"{name}.holding" in run]
    holds = [(name, span) for name in holders for span in _spans(run[f"{name}.holding"] != 0.0)]
    peaks, nearest = _peaks(run), {kind: int(values.argmin()) for kind, (_, values) in least.items()}

    clearances = {
        kind: LeastClearance(what, float(values[nearest[kind]]), float(time[nearest[kind]]))
        for kind, (what, values) in least.items()
    }
    captures = {hold: _capture(run, *hold, None) for hold in holds}
    names: dict[int, tuple[str, bool | None]] = {}
    rows = [*nearest.values(), *(peak[1] for peak in peaks), *(start for _, (start, _) in holds)]
    for row, state in _states_after(run, rows, progress):
        names |= {k: _pair_at(state, place) for k, (_, at, _, place) in enumerate(peaks) if at == row}
        captures |= {hold: _capture(run, *hold, state) for hold in holds if hold[1][0] == row}
        for kind in (kind for kind, at in nearest.items() if at == row):
            clearances[kind] = replace(clearances[kind], pair=_nearest_pair(state, kind))

    touches: dict[tuple[str, bool | None], PairTouch] = {}
    for k, (force, row, start, _) in enumerate(peaks):  # hardest first
        pair = names.get(k, ("", None))
        hardest = touches.get(pair) or PairTouch(*pair, float(time[start]), force, float(time[row]))
        touches[pair] = replace(hardest, start=min(hardest.start, float(time[start])))
    span, plots = (time[0], time[-1]), []
    for what, values in least.values():
        plots.append(
            lay_out(
                f"Clearance {what.lower()}", "mm", span, {"clearance": np.where(values < FAR, 1e3 * values, np.nan)}
            )
        )
    if peaks:
        plots.append(lay_out("Sum of the normal forces", "N", span, {"force": run["collision.force"]}))
    return ContactFindings(
        list(clearances.values()),
        sorted(touches.values(), key=lambda touch: touch.start),
        sorted(filter(None, captures.values()), key=lambda capture: capture.start),
        plots,
        _materials(model),
        left_out_lines(model),
        unread_links(model),
        any(isinstance(event.facts, Touched) for event in run.events),
    )
