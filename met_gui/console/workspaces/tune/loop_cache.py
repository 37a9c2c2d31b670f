"""The worker process's side of the predictor. It keeps the last loop, as most requests change only the gains."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.stability.loop import JointLoop, LoopResponse
from met_gui.errors import MetError

Answer = tuple[LoopResponse, float]  # and the seconds that it took
Settings = Mapping[str, float | str]
_last: dict[object, JointLoop] = {}


def predict_first(key: object, point: OperatingPoint, joint: str, settings: Settings, loop: str, whole: bool) -> Answer:
    """Make a joint's loop, keep it under ``key``, and return its response with these settings."""
    began = time.thread_time()
    _last.clear()
    _last[key] = JointLoop(point, joint)
    return _last[key].response(settings, loop, whole=whole), time.thread_time() - began


def predict_again(key: object, settings: Settings, loop: str, whole: bool) -> Answer | None:
    """Return None if this worker does not have that loop. Sending it each time would take longer than the work."""
    began = time.thread_time()
    return (_last[key].response(settings, loop, whole=whole), time.thread_time() - began) if key in _last else None


def predict_designs(
    point: OperatingPoint, joint: str, designs: Sequence[tuple[Settings, Mapping[str, float]]], loop: str
) -> list[LoopResponse | None]:
    """Each design is a servo's settings and a controller's parameters. One whose law lacks the loop gives None."""
    found: list[LoopResponse | None] = [None] * len(designs)
    for place, (settings, parameters) in enumerate(designs):
        with suppress(MetError):
            found[place] = JointLoop(point.with_parameters(parameters), joint).response(settings, loop)
    return found
