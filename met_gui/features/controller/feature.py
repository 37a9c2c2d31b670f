"""The feature descriptor of a user's controller."""

import numpy as np

from met_gui.engine.facts import ControllerFailed
from met_gui.engine.feature import Blueprint, Explanation, Feature, Notice, Parts
from met_gui.engine.feature_calls import CONTROL
from met_gui.engine.snapshot import below
from met_gui.engine.user_calls import SLEEP_FOR_GOOD
from met_gui.features.controller import interface
from met_gui.features.controller import state as codes
from met_gui.features.controller.commands import (
    ClearController,
    Programs,
    SetController,
    SetParameter,
    controller_in_force,
    controller_with,
)
from met_gui.features.controller.interface import MOST_CHANNELS, MOST_PARAMETERS, MOST_STATES, new_block
from met_gui.model.geometry import Array
from met_gui.servo.records import MODES


def _parts(blueprint: Blueprint) -> Parts:
    return {
        "controller": np.zeros(1, codes.CONTROLLER),
        "controller_joints": np.zeros(blueprint.base_at, codes.CONTROLLED),
        "controller_parameters": np.zeros(MOST_PARAMETERS),
        "controller_state": np.zeros(MOST_STATES),
    }


def _arguments(blueprint: Blueprint, parts: Parts) -> codes.Own:
    """This is called again after a call has been abandoned, whose block must then no longer reach the kernel."""
    programs, blocks = blueprint.kept(Programs), (new_block(blueprint.base_at), new_block(blueprint.base_at))
    for abandoned, _ in programs.blocks:
        abandoned.words[interface.UPDATE] = interface.DO_NOTHING
    programs.blocks.append(blocks)
    state = parts["controller"], parts["controller_joints"], parts["controller_parameters"], parts["controller_state"]
    return codes.Own(
        *state, programs.table, *blocks, np.zeros(2, np.int64), blocks[0].words.ctypes.data, SLEEP_FOR_GOOD
    )


def _explain(blueprint: Blueprint, notice: Notice) -> Explanation:
    joint, (key, status) = blueprint.arm.moving_joints[notice.subject].name, notice.values
    if notice.code == codes.WRONG_MODE:
        return Explanation(f"{joint} is in {MODES[int(key)]} mode; put it in position mode first")
    if notice.code == codes.DEVICE_HAS_IT:
        return Explanation(f"a device's controller has {joint}; disengage it first")
    programs, command = blueprint.kept(Programs), controller_with(key)
    program = programs.loaded.get(key)
    hung = notice.code == codes.NEVER_RETURNED
    line, error = program.diagnose(programs.blocks[-1][1], hung) if program else (None, "")
    is_python = command is not None and command.code.kind == "python"
    what = {
        codes.FAILED: f"failed with {error}"
        if error
        else "raised an exception"
        if is_python
        else f"returned the status {status:g}",
        codes.NOT_FINITE: f"failed with {error}" if error else "gave a value that is not finite (NaN or infinity)",
        codes.NEVER_RETURNED: "did not return from a sample",
        codes.NOT_LOADED: "is not loaded",
    }[notice.code]
    name = (command.code.name if command else "") + (f", at line {line}," if line else "")
    return Explanation(
        f"The controller {name} {what}. The built-in servos have its joints", "fault", ControllerFailed(line)
    )


def _fits(blueprint: Blueprint, parts: Parts, table: Array) -> bool:
    controller, places = parts["controller"], parts["controller_joints"]["place"]
    limits = {"joints": len(places), "parameters": MOST_PARAMETERS, "states": MOST_STATES, "channels": MOST_CHANNELS}
    return (
        all(below(controller[name], most + 1) for name, most in limits.items())
        and below(places, controller["joints"] + 1)
        and not parts["controller_joints"]["next_place"].any()
        and np.array_equal(places > 0, parts["tunings"]["controller_hz"] > 0.0)
    )


FEATURE = Feature(
    number=8,
    package=__package__,
    topic="controller",
    parts=_parts,
    channels=lambda blueprint: [],
    arguments=_arguments,
    commands=(SetController, SetParameter, ClearController),
    phases=(CONTROL,),
    explain=_explain,
    fits=_fits,
    in_force=lambda parts: filter(None, [controller_in_force(parts)]),
    is_bulky=True,
    calls_user_code=True,
)
