"""The changes that a scenario's commands make to its drives, as when it was saved from a run that was tuned by hand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from met_gui.engine.commands import SetEffortLimit, SetServo
from met_gui.engine.commands.servos import changed_drive
from met_gui.model.drive import Drive
from met_gui.model.manipulator import Joint
from met_gui.scenario.scenario import Scenario


@dataclass(frozen=True, slots=True)
class Tuning:
    """One command's change to a joint's drive."""

    place: int  # among the scenario's commands
    tick: int
    joint: str
    given: tuple[str, ...]  # the fields of the drive that it names
    before: Drive
    after: Drive

    def sets(self, field: str, is_factor: bool) -> bool:
        """Whether a study must vary it here too. A new law or preset implies settings, which a value must replace."""
        if field in self.given or is_factor or not field.startswith("servo."):
            return field in self.given
        return attrgetter(field)(self.after) not in (None, attrgetter(field)(self.before))


def tunings_of(scenario: Scenario) -> list[Tuning]:
    model, found = scenario.model, []
    drives = {joint.name: joint.drive for joint in model.moving_joints}
    for place, (tick, command) in enumerate(scenario.commands):
        if isinstance(command, SetServo):
            given = tuple(f"servo.{name}" for name in command.settings)
            after = changed_drive(command.joint, drives[command.joint], command.settings, model)
        elif isinstance(command, SetEffortLimit):
            given, after = ("effort_limit",), replace(drives[command.joint], effort_limit=command.limit)
        else:
            continue
        found.append(Tuning(place, tick, command.joint, given, drives[command.joint], after))
        drives[command.joint] = after
    return found


def drives_in_force(joint: Joint, tunings: Sequence[Tuning]) -> list[Drive]:
    """Return in turn each drive that the joint runs with. The model's is not among them if it is changed at 0 s."""
    return list(({0: joint.drive} | {each.tick: each.after for each in tunings if each.joint == joint.name}).values())
