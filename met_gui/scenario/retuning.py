"""Tuning that a user has done since a scenario ran, and that holds throughout when it is run again."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from met_gui.engine.commands import Command, SetEffortLimit, SetMonitor, SetServo
from met_gui.features.controller.commands import SetController, SetParameter
from met_gui.model.drive import LAW_GAINS

_GAINS = {gain for gains in LAW_GAINS.values() for gain in gains}


@dataclass(frozen=True)
class Retuning:
    """It overrides what the scenario's commands say of the same settings. Their other settings still apply."""

    drives: tuple[SetServo | SetEffortLimit | SetMonitor, ...] = ()  # each SetServo has the law and all of its gains
    parameters: Mapping[str, float] = field(default_factory=dict)  # of a user's controller

    def __bool__(self) -> bool:
        return bool(self.drives or self.parameters)

    def applied_to(self, command: Command) -> Command:
        if isinstance(command, SetController):
            values = {name: self.parameters.get(name, value) for name, value in command.parameters.items()}
            return command if values == command.parameters else replace(command, parameters=values)
        if isinstance(command, SetParameter):
            return replace(command, value=self.parameters.get(command.name, command.value))
        for held in self.drives:
            match held, command:
                case SetServo(), SetServo() if held.joint == command.joint:
                    others = {name: value for name, value in command.settings.items() if name not in _GAINS}
                    return SetServo(held.joint, {**others, **held.settings})
                case SetEffortLimit(), SetEffortLimit() if held.joint == command.joint:
                    return held
                case SetMonitor(), SetMonitor() if (held.joint, held.kind) == (command.joint, command.kind):
                    return held
        return command
