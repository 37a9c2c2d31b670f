"""A sequence: a scenario's file as it is being edited, seen as clips in lanes on one time axis.

The edits here change the plain data of a ``TomlDocument``, whose reader then accepts or refuses the whole.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError
from met_gui.files.toml_document import Data, TomlDocument, plain
from met_gui.scenario.reader import parse_scenario
from met_gui.scenario.scenario import Scenario
from met_gui.scenario.waiting import Cuts, find_cuts, reading_time

SequenceDocument = TomlDocument[Scenario]
Lane = Literal["command", "caption", "camera", "requirement"]
TABLES: dict[Lane, str] = {"command": "command", "caption": "cue", "camera": "cue", "requirement": "requirement"}

_PATH_KEYS = ("arm", "scene", "packages", "trajectory", "file", "profile", "sensor_profile")
_FLYING = ("fly", "jog", "swing", "follow", "halt")
_LONGEST_GAP = 0.5  # [s] between two commands of one gesture
_AFTER_A_COMMAND = 2.0  # [s] for which a sequence goes on, if it has to grow to hold one
_TIMES = ("at_s", "from_s", "to_s")


def open_sequence(path: Path) -> SequenceDocument:
    return TomlDocument.open(path, parse_scenario, kind="scenario", path_keys=_PATH_KEYS)


def new_sequence(text: str, path: Path) -> SequenceDocument:
    """``path`` is the name to offer, in the folder from which the text's paths start."""
    return TomlDocument(text, path, parse_scenario, kind="scenario", path_keys=_PATH_KEYS)


@dataclass(frozen=True)
class Clip:
    """One thing on the timeline. All the commands of one gesture, such as a spell of hand flying, are one clip."""

    lane: Lane
    places: tuple[int, ...]  # among the lane's tables, in order of time
    start: float  # [s]
    end: float
    text: str


def command_key(table: Data) -> str:
    return next(key for key in table if key != "at_s")


def _gesture(table: Data) -> object:
    """Return something equal for the commands that one hand sends in a row."""
    value = table[key := command_key(table)]
    if key in _FLYING:
        return _FLYING
    return (key, value.get("joint"), value.get("name"), *sorted(value)) if isinstance(value, dict) else key


def _lasts(table: Data) -> float:
    value = table[command_key(table)]
    if not isinstance(value, dict):
        return 0.0
    times = value.get("time_s", [0.0])
    return float(value.get("duration_s", times[-1] - times[0]))


def _command_text(tables: list[Data]) -> str:
    value = tables[-1][key := command_key(tables[-1])]
    if len(tables) > 1 and key in _FLYING:
        return "Hand flying"
    subject = value if isinstance(value, str) else ""
    if isinstance(value, dict) and key in ("move", "step"):
        subject = next(iter(value)).rpartition("_")[0] if len(value) == 1 else f"{len(value)} joints"
    elif isinstance(value, dict):
        subject = value.get("joint") or value.get("name") or ""
    return f"{key.capitalize()} {subject}".replace("_", " ").strip()


def _command_clips(tables: list[Data]) -> Iterator[Clip]:
    groups: list[list[int]] = []
    latest: dict[object, list[int]] = {}
    for place in sorted(range(len(tables)), key=lambda place: tables[place]["at_s"]):
        group = latest.get(gesture := _gesture(tables[place]))
        last = tables[group[-1]] if group else None
        if group and last and tables[place]["at_s"] <= last["at_s"] + max(_LONGEST_GAP, min(_lasts(last), 2.5)):
            group.append(place)
        else:
            latest[gesture] = [place]
            groups.append(latest[gesture])
    spans = [each for each in groups if len(each) > 2]  # two in a row are no gesture
    for group in (*spans, *([place] for each in groups if len(each) <= 2 for place in each)):
        first, last = tables[group[0]], tables[group[-1]]
        text = _command_text([tables[place] for place in group])
        yield Clip("command", tuple(group), first["at_s"], last["at_s"] + _lasts(last), text)


def clips(data: Data) -> list[Clip]:
    """Return them lane by lane, in order of time. A caption lasts until the next, and a camera's clip is its move."""
    found, end, cues = list(_command_clips(data.get("command", []))), data["duration_s"], data.get("cue", [])
    changes = sorted(cue["at_s"] for cue in cues if "caption" in cue)
    for place, cue in enumerate(cues):
        start, others = cue["at_s"], [key.replace("_", " ") for key in cue if key not in ("at_s", "camera")]
        if cue.get("caption"):
            until = next((time for time in changes if time > start), end)
            found.append(Clip("caption", (place,), start, until, " ".join(cue["caption"].split())))
        elif others or "camera" not in cue:
            words = "No caption" if "caption" in cue else ", ".join(others).capitalize()
            found.append(Clip("caption", (place,), start, start, words))
        if "camera" in cue:
            found.append(Clip("camera", (place,), start, start + cue["camera"].get("move_s", 0.0), ""))
    for place, table in enumerate(data.get("requirement", [])):
        start, until = (table.get(key, default) for key, default in (("from_s", 0.0), ("to_s", end)))
        start, until = (table.get("at_s", end),) * 2 if "joint" in table else (start, until)
        words = f"{table['measure'].replace('_', ' ')} of {table.get('channel') or table.get('joint')}"
        found.append(Clip("requirement", (place,), start, until, table.get("name") or words))
    found.sort(key=lambda clip: (list(TABLES).index(clip.lane), clip.start, clip.places[0]))
    numbers = iter(range(1, len(found) + 1))
    return [replace(each, text=f"View {next(numbers)}") if each.lane == "camera" else each for each in found]


def _tables(data: Data) -> Iterator[Data]:
    return (table for name in ("command", "cue", "requirement") for table in data.get(name, []))


def _tidy(seconds: float) -> float:
    return round(seconds, 9) + 0.0


def make_room(data: Data) -> None:
    """Lengthen the sequence if its end would cut anything off, a caption's reading too."""
    end, step = data["duration_s"], data.get("step_s", 0.001)
    late = [t["at_s"] + _lasts(t) + _AFTER_A_COMMAND for t in data.get("command", []) if t["at_s"] > end - step / 2]
    late += [table[key] for table in _tables(data) for key in _TIMES if key in table]
    late += [cue["at_s"] + reading_time(cue.get("caption", "")) for cue in data.get("cue", []) if cue["at_s"] >= end]
    late += [cue["camera"].get("move_s", 0.0) for cue in data.get("cue", []) if "camera" in cue]
    if max(late, default=0.0) > end:
        data["duration_s"] = math.ceil(max(late))


def add(data: Data, lane: Lane, table: Data) -> int:
    """Put a table after all that come no later, and return its place."""
    tables = data.setdefault(TABLES[lane], [])
    later = (k for k, each in enumerate(tables) if lane != "requirement" and each["at_s"] > table["at_s"])
    tables.insert(place := next(later, len(tables)), table)
    make_room(data)
    return place


def _own_tables(data: Data, clip: Clip) -> list[Data]:
    """Return the clip's tables. A cue that has a camera and more is first split, so that each part can go its way."""
    tables = data[TABLES[clip.lane]]
    first = tables[clip.places[0]]
    if TABLES[clip.lane] == "cue" and "camera" in first and len(first) > 2:
        tables.insert(clip.places[0] + 1, camera := {"at_s": first["at_s"], "camera": first.pop("camera")})
        return [camera if clip.lane == "camera" else first]
    return [tables[place] for place in clip.places]


def _place(data: Data, lane: Lane, table: Data) -> int:
    return next(place for place, each in enumerate(data[TABLES[lane]]) if each is table)


def _shift(table: Data, clip: Clip, seconds: float) -> None:
    if clip.lane == "requirement":  # its times may have been left to their defaults
        table |= {"at_s": clip.start} if "joint" in table else {"from_s": clip.start, "to_s": clip.end}
    table |= {key: _tidy(table[key] + seconds) for key in _TIMES if key in table}


def _delay_from(data: Data, time: float, seconds: float) -> None:
    """Move all that comes at a time or later, and the end. Moving it earlier takes out the time before it."""
    for table in _tables(data):
        for key in (key for key in _TIMES if key in table):
            is_later = table[key] > time or (table[key] == time and key != "to_s")
            table[key] = _tidy(table[key] + seconds if is_later else min(table[key], time + min(seconds, 0.0)))
    data["duration_s"] = _tidy(data["duration_s"] + seconds)


def move(data: Data, clip: Clip, start: float, *, with_later: bool = False) -> int:
    """Make a clip start at another time, alone or with all that follows it. Return the place of its first table."""
    if not (math.isfinite(start) and start >= 0.0):
        raise MetError(f"it cannot start at {start:g} s; choose 0 or later")
    seconds, others = start - clip.start, [each for each in clips(data) if each.lane == "command" and each != clip]
    if with_later:
        passed = (e for e in others if e.start < clip.start and data["command"][e.places[-1]]["at_s"] > start)
        for other in passed if seconds < 0.0 else ():
            raise MetError(f"that would pass {other.text!r} at {other.start:g} s; move it alone, or less far")
        _delay_from(data, clip.start, seconds)
        return clip.places[0]
    tables = _own_tables(data, clip)
    for other in others if clip.lane == "command" else ():
        is_alike = _gesture(data["command"][other.places[0]]) == _gesture(tables[0])
        if is_alike and len(other.places + clip.places) > 2 and other.start < clip.end + seconds and start < other.end:
            raise MetError(f"it would be mixed up with {other.text!r} at {other.start:g} s; move that first")
    for table in tables:
        _shift(table, clip, seconds)
    make_room(data)
    return _place(data, clip.lane, tables[0])


def delete(data: Data, clip: Clip) -> None:
    """Of a cue that also sets plots or the like, only the caption goes at first."""
    tables, name = _own_tables(data, clip), TABLES[clip.lane]
    if "caption" in tables[0] and len(tables[0]) > 2:
        del tables[0]["caption"]
        return
    gone = set(map(id, tables))
    data[name] = [table for table in data[name] if id(table) not in gone] or None


def duplicate(data: Data, clip: Clip) -> int:
    """Add a copy just after a clip, and return its place. What follows a gesture makes way for its copy."""
    tables: list[Any] = plain([data[TABLES[clip.lane]][place] for place in clip.places])
    if clip.lane == "requirement":
        return add(data, clip.lane, tables[0] | {"name": f"{clip.text}, again"})
    if clip.lane != "command":
        tables = [{k: v for k, v in tables[0].items() if k == "at_s" or (k == "camera") == (clip.lane == "camera")}]
    seconds = math.ceil(reading_time(tables[0].get("caption", "")) or clip.end - clip.start + 1.0)
    if len(tables) > 1:
        _delay_from(data, math.nextafter(tables[-1]["at_s"], math.inf), seconds)
    for table in tables:
        _shift(table, clip, seconds)
    place = add(data, clip.lane, tables[0])
    data[TABLES[clip.lane]][place + 1 : place + 1] = tables[1:]
    make_room(data)
    return place


def apply_cuts(data: Data, cuts: Cuts) -> None:
    for table in _tables(data):
        table |= {key: cuts.time(table[key]) for key in _TIMES if key in table}
    data["duration_s"] = cuts.time(data["duration_s"])
    for camera in (cue["camera"] for cue in data.get("cue", []) if "move_s" in cue.get("camera", ())):
        camera["move_s"] = min(camera["move_s"], data["duration_s"])


def cut_waiting(document: SequenceDocument, progress: Progress = no_progress, *, only_first: bool = False) -> Cuts:
    cuts = find_cuts(document.value, progress, only_first=only_first)
    with document.edit("Cut the waiting") as data:
        apply_cuts(data, cuts)
    return cuts
