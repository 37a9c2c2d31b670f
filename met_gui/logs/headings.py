"""Telling from a column's heading which joint it belongs to, and what it measures."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from met_gui.errors import MetError
from met_gui.logs.units import name_and_unit, si_unit_of

_WORD = re.compile(r"[^\W\d_]+|\d+")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
# The best first: a message's own stamp is nearer to the measurement than the time at which it arrived.
_TIME_NAMES = (
    "header stamp, time, t, time from start, timestamp, time stamp, stamp, elapsed, elapsed time, time elapsed, "
    "sim time, sample time, rel time, relative time, ros time, unix time, datetime, date time, epoch, tout, times, ts, "
    "seconds, secs, sec, millis, micros"
)
_LONGEST_TIME_HEADING = 200
_TIMES = _TIME_NAMES.split(", ")
_QUANTITY_WORDS = {
    "position": "position positions pos angle ang q theta encoder enc",
    "rate": "rate velocity velocities vel speed qd dq qdot omega",
    "torque": "torque torques trq tau effort efforts eff force",
    "current": "current currents cur curr iq",
}
_QUANTITIES = {word: quantity for quantity, words in _QUANTITY_WORDS.items() for word in words.split()}
_COMMAND_WORDS = {"command", "commands", "commanded", "cmd", "target", "setpoint", "sp", "ref", "reference"}
_COMMAND_WORDS |= {"desired", "des", "demand", "goal"}
_FILLERS = {"actual", "act", "measured", "meas", "feedback", "fb", "joint", "joints", "axis", "state", "states", "data"}
_FILLERS |= {"field", "j"}
_BY_UNIT = {"rad/s": "rate", "m/s": "rate", "N·m": "torque", "N": "torque", "A": "current"}
AT_THE_MOTOR = {"position": "motor_angle", "command": "motor_command", "rate": "motor_speed", "torque": "motor_torque"}


class Meaning(NamedTuple):
    """What a heading says. The quantity is empty for something that MET has no use for, such as a temperature."""

    joint: str
    quantity: str
    unit: str


def words_of(name: str) -> list[str]:
    return _WORD.findall(_CAMEL.sub(" ", name).casefold())


def time_rank(heading: str) -> int | None:
    """Return None unless a heading names the time. Of several that do, the lowest is the best."""
    for name in (name_and_unit(heading)[0], heading) if len(heading) < _LONGEST_TIME_HEADING else ():
        words = words_of(name)
        if (spelt := " ".join(words[-2:] if words[-2:] == ["header", "stamp"] else words)) in _TIMES:
            return _TIMES.index(spelt)
    return None


def quantity_of(words: Sequence[str], unit: str) -> str:
    """Return the quantity that these words name, with no joint's name among them."""
    if any(word not in _QUANTITIES and word not in _COMMAND_WORDS | _FILLERS | {"motor"} for word in words):
        return ""
    named = {_QUANTITIES[word] for word in words if word in _QUANTITIES}
    if len(named) > 1:
        named.discard("current")  # as in current_position
    if len(named) > 1:
        return ""
    quantity = named.pop() if named else _BY_UNIT.get(si_unit_of(unit), "position")
    if quantity == "torque" and si_unit_of(unit) == "A":
        quantity = "current"
    if _COMMAND_WORDS.intersection(words):
        quantity = "command" if quantity == "position" else ""
    return AT_THE_MOTOR.get(quantity, quantity) if "motor" in words else quantity


def is_topic_path(heading: str) -> bool:
    return name_and_unit(heading)[0].count("/") >= 2


def _without_topic(name: str) -> tuple[str, list[str]]:
    """Return the last two parts of a topic's path, and the words before them which change their meaning."""
    *topic, joint, quantity = name.split("/") if name.count("/") >= 2 else ("", name)
    telling = [word for word in words_of(" ".join(topic)) if word in _COMMAND_WORDS or word == "error"]
    return f"{joint}/{quantity}".lstrip("/"), telling


class JointNames:
    """Finds an arm's joints in headings, whatever their letter case and separators."""

    def __init__(self, joints: Sequence[str]) -> None:
        self._exact = set(joints)
        self._by_letters: dict[str, list[str]] = {}
        for joint in joints:
            self._by_letters.setdefault("".join(words_of(joint)), []).append(joint)

    def meaning(self, heading: str) -> Meaning | None:
        """Return None if no joint is named."""
        name, unit = name_and_unit(heading)
        if heading in self._exact:  # it only seems to end in a unit
            name, unit = heading, ""
        if name in self._exact:
            return Meaning(name, quantity_of([], unit), unit)
        for separator in "./":
            start, _, last = name.rpartition(separator)
            if start in self._exact:
                return Meaning(start, quantity_of(words_of(last), unit), unit)
        tail, telling = _without_topic(name)
        found = self._search(heading, words_of(tail), telling, unit)
        if is_topic_path(heading) and not (found and found.quantity):  # a joint's own name may have a slash
            return self._search(heading, words_of(name), [], unit) or found
        return found

    def _search(self, heading: str, words: list[str], telling: list[str], unit: str) -> Meaning | None:
        words = words[:24]
        spans = [(start, start + size) for size in range(len(words), 0, -1) for start in range(len(words) - size + 1)]
        for start, end in spans:
            if joints := self._by_letters.get("".join(words[start:end])):
                if len(joints) > 1:
                    raise MetError(f"the column {heading!r} could be {joints[0]} or {joints[1]}; spell it exactly")
                return Meaning(joints[0], quantity_of([*telling, *words[:start], *words[end:]], unit), unit)
        return None


def meaning_without_arm(heading: str) -> Meaning | None:
    """Take for the joint's name whatever stands before the quantity."""
    name, unit = name_and_unit(heading)
    joint, words = _without_topic(name)
    known = _QUANTITIES.keys() | _COMMAND_WORDS | {"motor", "actual", "measured"}
    while (found := re.fullmatch(r"(.*[^\s_./-])[\s_./-]+([A-Za-z]+)", joint)) and found[2].casefold() in known:
        joint, words = found[1], [*words, found[2].casefold()]
    if not words and si_unit_of(unit) not in ("rad", "m"):
        return None
    return Meaning(joint, quantity_of(words, unit), unit)


def numbered_meaning(heading: str) -> tuple[int, str] | None:
    """Return the number and the quantity in a heading such as "q1", "actual_current_0" or "position[2]"."""
    name, unit = name_and_unit(heading)
    words = words_of(name.rpartition("/")[2])
    numbers = [word for word in words if word.isdecimal()]
    quantity = quantity_of([word for word in words if not word.isdecimal()], unit)
    return (int(numbers[0]), quantity) if len(numbers) == 1 and len(numbers[0]) < 4 and quantity else None


def names_a_quantity(text: str) -> bool:
    return any(word in _QUANTITIES or word in _COMMAND_WORDS for word in words_of(text))
