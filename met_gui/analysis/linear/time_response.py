"""A closed loop's response in time, to a step of its set point or of a load."""

from collections.abc import Callable

import numpy as np

from met_gui.analysis.linear.controller import Controller
from met_gui.analysis.linear.cycle import Cycle
from met_gui.model.geometry import Array

_BLOCK = 1024  # samples at full resolution; after them each doubling of the time adds half as many points
_MOST_INSTANTS = 16_384
_LONGEST = 3600.0  # [s]
_RUNAWAY = 5.0  # times the step


def step_response(cycle: Cycle, controller: Controller, final: float) -> tuple[Array, Array]:
    """Return times and the response until well after it settles at ``final``, or until it has clearly run away."""
    time, response = _respond(
        cycle, controller, lambda _, latest, __: 0.005 * abs(final) < np.abs(latest - final).max() < _RUNAWAY
    )
    wild = np.flatnonzero(~(np.abs(response) < _RUNAWAY))
    if wild.size:
        end = max(2, int(wild[0]) + 1)
        return time[:end], np.nan_to_num(response[:end])
    unsettled = np.flatnonzero(np.abs(response - final) > 0.02 * abs(final))
    end = max(20, int(np.searchsorted(time, 2.0 * time[unsettled[-1]])) + 2) if unsettled.size else len(time)
    return time[:end], response[:end]


def load_response(cycle: Cycle, controller: Controller, step_end: float, *, stable: bool) -> tuple[Array, Array]:
    """Return times and the response to a unit load on the link, until it rests. ``step_end`` [s] is the least time."""

    def goes_on(time: float, latest: Array, peak: float) -> bool:
        return time < step_end or (stable and bool(np.ptp(latest) > 0.002 * peak))

    time, response = _respond(cycle, controller, goes_on)
    moving = np.flatnonzero(stable & (np.abs(response - response[-1]) > 0.02 * np.abs(response).max()))
    end = max(20, int(np.searchsorted(time, max(step_end, 1.5 * time[moving[-1]] if len(moving) else 0.0))) + 1)
    return time[:end], np.nan_to_num(response[:end])


@np.errstate(over="ignore", invalid="ignore")
def _respond(
    cycle: Cycle, controller: Controller, goes_on: Callable[[float, Array, float], bool]
) -> tuple[Array, Array]:
    """``goes_on`` is given the time so far, the later half of the response, and the peak of all of it."""
    leap, position = cycle.closed(controller)
    states = np.eye(len(leap))[:, -1:]
    while states.shape[1] < _BLOCK:
        states, leap = np.hstack([states, leap @ states]), leap @ leap

    instants = len(position)
    detailed = min(_BLOCK, _MOST_INSTANTS // instants)
    cycles = [np.arange(detailed * instants) / instants, np.arange(detailed, _BLOCK)]
    responses = [(position @ states[:, :detailed]).T.ravel(), position[0] @ states[:, detailed:]]
    latest, span = position[0] @ states[:, _BLOCK // 2 :], _BLOCK
    while span * cycle.period < _LONGEST and goes_on(span * cycle.period, latest, np.abs(np.hstack(responses)).max()):
        later = leap @ states[:, ::2]
        latest = position[0] @ later
        cycles.append(np.linspace(span, 2 * span, _BLOCK // 2, endpoint=False))
        responses.append(latest)
        states, leap, span = np.hstack([states[:, ::2], later]), leap @ leap, 2 * span
    return cycle.period * np.concatenate(cycles), np.concatenate(responses)
