"""A user's controller as an analysis has it: its command, and a copy of its state."""

from dataclasses import dataclass, replace

import numpy as np

from met_gui.engine.feature import Parts
from met_gui.features.controller import loading
from met_gui.features.controller.code import Code
from met_gui.features.controller.commands import SetController, controller_key
from met_gui.model.geometry import Array


@dataclass(frozen=True, eq=False)
class RunningController:
    """It may be sent to a worker process, and takes along whether the user had allowed its code."""

    command: SetController  # with the parameters in force
    allowed: bool
    memory: Array  # all that a sample finds from the one before: the state, the efforts and the channels
    samples: int
    time: float  # [s]
    errors: Array  # of each of its joints: the set point less the position

    @classmethod
    def of(cls, command: SetController, parts: Parts) -> "RunningController":
        """If the parts are of another controller or of none, this one is taken at its start."""
        count, allowed = len(command.joints), loading.is_allowed(command.code)
        command = replace(command, code=loading.allowed_code(command.code)) if allowed else command
        time = float(parts["run"]["tick"][0] * parts["run"]["step"][0])
        own, joints = parts["controller"][0].copy(), parts["controller_joints"].copy()
        if controller_key(parts) != command.key_number or np.count_nonzero(joints["place"]) != count:
            return cls(
                command, allowed, np.zeros(command.states + count + len(command.channels)), 0, time, np.zeros(count)
            )
        order = np.argsort(joints["place"])[-count:]
        state, published = parts["controller_state"][: command.states], own["published"][: len(command.channels)]
        errors = (parts["plans"]["command"] + parts["plans"]["trim"] - parts["servos"]["sensed"])[order]
        memory = np.concatenate([state, joints["effort"][order], published])
        return cls(command, allowed, memory, int(own["samples"]), time, errors * bool(own["samples"]))

    @property
    def code(self) -> Code:
        """Its code, ready to load in this process. It is refused unless it was allowed and can be copied."""
        if self.allowed:
            loading.allow(self.command.code)
        code = loading.allowed_code(self.command.code)
        if code.kind == "python" and not code.source:
            loading.load(code)
        return code
