"""What a scenario offers a study to vary, for the lists of a form. It all follows from the declarations."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from met_gui.analysis.studies.parameters import (
    DRIVE_VALUES,
    GAINS,
    MASS,
    PAYLOAD,
    Variation,
    VaryTable,
    command_numbers,
    find_variation,
    parameter_words,
)
from met_gui.engine.commands import SetMonitor
from met_gui.errors import MetError
from met_gui.features.controller.commands import SetController
from met_gui.model.drive import monitor_parameters
from met_gui.scenario.scenario import Scenario

Subject = tuple[tuple[str, str], ...]  # the keys of a [[vary]] table that say whose parameter it is, with their values
_SUBJECT_KEYS = ("monitor", "command", "motion", "payload", "link", "joint")
_PATTERNS = {
    "monitor": "{} monitor",
    "command": "the {} command",
    "motion": "motion {}",
    "payload": "payload {}",
    "link": "link {}",
    "joint": "joint {}",
}


@dataclass(frozen=True, slots=True)
class Offer:
    """One parameter of a subject, with the ways in which it can be varied there."""

    words: str
    by_value: Variation | None
    by_factor: Variation | None


def subject_of(table: VaryTable) -> Subject:
    return tuple((key, name) for key in _SUBJECT_KEYS if (name := getattr(table, key)) is not None)


def subject_words(subject: Subject) -> str:
    words = ", ".join(_PATTERNS[key].format(name.replace("_", " ")) for key, name in subject) or "the whole arm"
    return words[0].upper() + words[1:]


def subjects(scenario: Scenario) -> list[Subject]:
    model, commands = scenario.model, [command for _, command in scenario.commands]
    found: list[Subject] = [(), *((("joint", joint.name),) for joint in model.moving_joints)]
    found += [(("link", link.name),) for link in model.links if link.mass or link is not model.root]
    found += [(("payload", payload.name),) for payload in model.payloads if payload.name]
    watched = [(each.kind, joint.name) for joint in model.moving_joints for each in joint.drive.monitors]
    watched += [(each.kind, each.joint) for each in commands if isinstance(each, SetMonitor)]
    found += [(("monitor", kind), *extra) for kind, joint in watched for extra in ((), (("joint", joint),))]
    for command in commands:
        if not isinstance(command, SetMonitor) and command_numbers(command):
            key = ("command", next(iter(command.spellings()), command.key))
            joint, motion = vars(command).get("joint"), key[1] == "play" and vars(command).get("name")
            found += [(key,), (key, ("joint", joint)) if joint else (key, ("motion", motion)) if motion else (key,)]
    return [
        subject
        for subject in dict.fromkeys(found)
        if len(subject) == 0 or subject[0][0] != "command" or offers(subject, scenario)
    ]


def _spellings(subject: Mapping[str, str], scenario: Scenario) -> list[list[str]]:
    """Return each parameter that the subject may have, as the keys that it has in one unit or another."""
    if "monitor" in subject:
        return [each.file_keys for each in monitor_parameters(subject["monitor"])[:2]]
    if "command" in subject or "motion" in subject:
        commands = [each for _, each in scenario.commands if subject.get("command", "play") in each.spellings()]
        own = [[name] for each in commands if isinstance(each, SetController) for name in each.parameters]
        return own + [number.file_keys for each in commands[:1] for number in command_numbers(each)]
    if "payload" in subject or "link" in subject:
        return [[PAYLOAD]] if "payload" in subject else [[MASS], ["length_m"]]
    drives = [[key.format(unit) for unit in ("deg", "m")] for key in DRIVE_VALUES]
    return [[GAINS], *drives] if subject else [[PAYLOAD], [MASS], ["length_m"], [GAINS], *drives]


def offer(subject: Subject, parameter: str, scenario: Scenario) -> Offer:
    def variation(way: str) -> Variation | None:
        with suppress(MetError):
            return find_variation(
                VaryTable.model_validate({"parameter": parameter, way: [1.0], **dict(subject)}), scenario
            )
        return None

    words = parameter_words(parameter)
    return Offer(
        words[:1].upper() + words[1:] if " " in words or len(words) > 2 else words,
        variation("values"),
        variation("factors"),
    )


def offers(subject: Subject, scenario: Scenario) -> dict[str, Offer]:
    """Return what can be varied of a subject, by the key that a file gives it."""
    found = {}
    for keys in _spellings(dict(subject), scenario):
        tried = {key: offer(subject, key, scenario) for key in dict.fromkeys(keys)}
        key = max(tried, key=lambda key: tried[key].by_value is not None)
        if tried[key].by_value or tried[key].by_factor:
            found[key] = tried[key]
    return found
