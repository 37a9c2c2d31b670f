"""The link's response to a unit step of the set point."""

import numpy as np

from met_gui.analysis.linear.controller import Controller
from met_gui.analysis.linear.cycle import close_cycle
from met_gui.analysis.linear.plant import Plant
from met_gui.model.geometry import Array

_BLOCK = 1024  # cycles at full resolution; after them each doubling of the time adds half as many samples
_MOST_SINGLE_TICKS = 16_384
_LONGEST = 3600.0  # [s]
_RUNAWAY = 5.0  # times the step


def step_response(plant: Plant, controller: Controller, final: float) -> tuple[Array, Array]:
    """Return times and positions until well after it settles at ``final``, or until it has clearly run away."""
    with np.errstate(over="ignore", invalid="ignore"):
        time, response = _until_decided(plant, controller, final)
    wild = np.flatnonzero(~(np.abs(response) < _RUNAWAY))
    if wild.size:
        end = max(2, int(wild[0]) + 1)
        return time[:end], np.nan_to_num(response[:end])
    unsettled = np.flatnonzero(np.abs(response - final) > 0.02 * abs(final))
    end = max(20, int(np.searchsorted(time, 2.0 * time[unsettled[-1]])) + 2) if unsettled.size else len(time)
    return time[:end], response[:end]


def _until_decided(plant: Plant, controller: Controller, final: float) -> tuple[Array, Array]:
    leap, position = close_cycle(plant.cycle, controller)
    states = np.eye(len(leap))[:, -1:]
    while states.shape[1] < _BLOCK:
        states, leap = np.hstack([states, leap @ states]), leap @ leap

    ticks = len(position)
    detailed = min(_BLOCK, _MOST_SINGLE_TICKS // ticks)
    cycles = [np.arange(detailed * ticks) / ticks, np.arange(detailed, _BLOCK)]
    responses = [(position @ states[:, :detailed]).T.ravel(), position[0] @ states[:, detailed:]]
    latest, span = position[0] @ states[:, _BLOCK // 2 :], _BLOCK
    while 0.005 * abs(final) < np.abs(latest - final).max() < _RUNAWAY and span * plant.cycle_time < _LONGEST:
        later = leap @ states[:, ::2]
        latest = position[0] @ later
        cycles.append(np.linspace(span, 2 * span, _BLOCK // 2, endpoint=False))
        responses.append(latest)
        states, leap, span = np.hstack([states[:, ::2], later]), leap @ leap, 2 * span
    return plant.cycle_time * np.concatenate(cycles), np.concatenate(responses)
