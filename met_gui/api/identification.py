"""The public ways to compare a model with a log, to identify its drives, and to plan the experiment."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from met_gui.analysis.identification import comparison, drives, excitation
from met_gui.analysis.identification.result import Identified
from met_gui.analysis.identification.signals import signals_of
from met_gui.api.arguments import flag
from met_gui.api.arm import Arm
from met_gui.errors import MetError
from met_gui.files.parameters import checked_number
from met_gui.model.manipulator import Manipulator
from met_gui.recording.run import Run


@dataclass(frozen=True, eq=False)
class Identification(Identified):
    """The drives of an arm as a log shows them, and the ``arm`` that has those values."""

    arm: Arm = field(repr=False)


def _model_of(arm: Arm) -> Manipulator:
    if not isinstance(arm, Arm):
        raise MetError(f"the arm comes first, from met_gui.load, and cannot be {arm!r}")
    return arm._model


def _checked_log(log: Run) -> Run:
    if not isinstance(log, Run):
        raise MetError(f"a log comes from met_gui.read_log, or is a run; it cannot be {log!r}")
    return log


def identify(arm: Arm, log: Run, *, payload: bool = False, gains: bool = False) -> Identification:
    """Fit every drive's rotor inertia, friction and offset to a log, with the skew between its torque and position.

    On request, also fit the mass and centre of a ``payload`` in the tool, and the drives' ``gains``. Read the result's
    ``remarks``: a value that the log does not excite stays as the model has it.
    """
    model, payload, gains = _model_of(arm), flag("payload", payload), flag("gains", gains)
    signals = signals_of(model, _checked_log(log), with_tool_load=not payload)
    found = drives.identify(signals, payload=payload, gains=gains)
    return Identification(**vars(found), arm=Arm(found.applied_to(model)))


def compare(arm: Arm, log: Run, *, skew: float = 0.0) -> comparison.Comparison:
    """Play a log's commands through the model, and return each joint's errors in torque and in tracking.

    ``skew`` is the time by which the log's torque is stamped late, as ``identify`` finds it.
    """
    skew = checked_number("the skew", skew, -1.0, 1.0, "s")
    return comparison.compare(signals_of(_model_of(arm), _checked_log(log)), skew)


def plan_excitation(
    arm: Arm,
    q: ArrayLike | None = None,
    joints: Sequence[str] | None = None,
    *,
    duration: float = 20.0,
    share: float = 0.7,
    benches: Sequence[str] = (),
) -> excitation.Excitation:
    """Return a trajectory about ``q`` (by default, home) that excites the drives, using a ``share`` of each limit.

    Name in ``benches`` the joints that will be routed to a servo bench.
    """
    joints, benches = (
        [joints] if isinstance(joints, str) else joints,
        [benches] if isinstance(benches, str) else benches,
    )
    return excitation.plan_excitation(_model_of(arm), q, joints, duration, share, benches)
