"""Loop shaping by hand: dragging the crossover and the notches on the Bode plot."""

import math
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMenu

from met_gui.console.charts.chart import Chart, Drag, Entries
from met_gui.console.panels.servo_settings import is_offered
from met_gui.console.state.controls import Controls
from met_gui.console.state.display import DisplayState
from met_gui.console.widgets.parts import action
from met_gui.console.workspaces.tune.loop_charts import CROSSOVER, gain_at
from met_gui.console.workspaces.tune.predictor import Predictor
from met_gui.model.drive import Servo
from met_gui.model.limits import DEEPEST_NOTCH, NOTCH_WIDTHS
from met_gui.servo.laws.catalog import LAWS

if TYPE_CHECKING:
    from met_gui.analysis.stability.loop import LoopResponse

_NOTCHES = {"notch": "notch", "notch2": "second notch"}
_HIGHEST_NOTCH = 0.45  # of the sample rate
_DOUBLING = 60.0  # [px] of a drag that doubles a notch's width


def _within(value: float, low: float, high: float) -> float:
    return float(f"{min(max(value, low), high):.4g}")


def gains_for_crossover(servo: Servo, loop: "LoopResponse", hertz: float) -> dict[str, float]:
    """Return the gains, all scaled alike, that bring the open loop to 0 dB at a frequency."""
    names = ("position_gain",) if loop.loop == "position" else LAWS[servo.law].scaling
    factor = 10.0 ** (-gain_at(loop, hertz) / 20.0)
    return {name: _within(factor * getattr(servo, name), 0.0, math.inf) for name in names}


def dragged_notch(servo: Servo, drag: Drag) -> dict[str, float]:
    """Return the settings of a notch that was as in ``servo`` when the drag began."""
    if drag.shift:
        width = getattr(servo, f"{drag.key}_width") * 2.0 ** (drag.pixels.x() / _DOUBLING)
        return {f"{drag.key}_width": _within(width, *NOTCH_WIDTHS)}
    depth = getattr(servo, f"{drag.key}_depth_db") + drag.start.y() - drag.place.y()
    return {
        f"{drag.key}_hz": _within(drag.place.x(), 1e-3, _HIGHEST_NOTCH * servo.sample_hz),
        f"{drag.key}_depth_db": round(_within(depth, 0.0, DEEPEST_NOTCH), 1),
    }


class LoopShaper(QObject):
    """Turns drags on the open loop's gain into changes of the servo. Each drag is one step of undo."""

    def __init__(self, chart: Chart, predictor: Predictor, display: DisplayState, controls: Controls) -> None:
        super().__init__(chart)
        self._chart, self._predictor, self._display, self._controls = chart, predictor, display, controls
        self._start: tuple[Drag, Servo, LoopResponse] | None = None
        chart.dragged.connect(self._drag)
        chart.more_entries.append(self._menu_entries)

    @property
    def notches(self) -> dict[str, float] | None:
        """The frequency of each notch that can be dragged. It is None if nothing can be."""
        if not (subject := self._subject()):
            return None
        servo, loop = subject
        keys = _NOTCHES if loop.loop != "position" else ()  # they lie inside the velocity loop
        return {key: hertz for key in keys if (hertz := getattr(servo, f"{key}_hz")) and is_offered(f"{key}_hz", servo)}

    def _subject(self) -> "tuple[Servo, LoopResponse] | None":
        """Return the loop on show with the servo that it is of, which a prediction on its way may have left behind."""
        loop, answered = self._predictor.response, self._predictor.answered
        if not (loop and answered and self._controls.available) or self._display.other_law(loop.joint):
            return None
        return answered.question.servo, loop

    def _drag(self, drag: Drag) -> None:
        if drag.is_first:
            self._start = (drag, *subject) if (subject := self._subject()) else None
        if self._start and self._start[0] is drag:
            _, servo, loop = self._start
            if drag.key == CROSSOVER:
                self._controls.tune(loop.joint, gains_for_crossover(servo, loop, drag.place.x()), "crossover", drag)
            else:
                before = {
                    name: getattr(servo, name) for name in (f"{drag.key}_{end}" for end in ("hz", "depth_db", "width"))
                }
                self._controls.tune(loop.joint, before | dragged_notch(servo, drag), _NOTCHES[drag.key], drag)

    def _menu_entries(self, owner: QMenu) -> Entries:
        if not (subject := self._subject()):
            return []
        (servo, loop), pointer = subject, self._chart.pointer
        free = [key for key in _NOTCHES if is_offered(f"{key}_hz", servo) and not getattr(servo, f"{key}_hz")]
        at = self._chart.in_data(pointer).x() if pointer is not None else 10.0 * max(loop.crossovers, default=1.0)
        at = _within(at, 1e-3, _HIGHEST_NOTCH * servo.sample_hz)

        def setting(key: str, text: str, tip: str, hertz: float) -> Entries:
            return [
                action(owner, text, tip, partial(self._controls.tune, loop.joint, {f"{key}_hz": hertz}, _NOTCHES[key]))
            ]

        entries = setting(free[0], f"Add a &notch at {at:.3g} Hz", "Then drag its triangle", at) if free else []
        for key, name in _NOTCHES.items():
            if hertz := getattr(servo, f"{key}_hz"):
                entries += setting(key, f"Remove the {name}, at {hertz:.3g} Hz", "Switch this filter off", 0.0)
        return entries
