"""Captions and the checklist of requirements beside the 3D view, and the captions of a recording."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from PySide6.QtCore import QEvent, QMargins, QObject, QRect, QSize, Qt
from PySide6.QtGui import QFont, QFontInfo, QFontMetrics, QPainter, QPixmap
from PySide6.QtWidgets import QLabel

from met_gui.console import theme
from met_gui.console.formatting import compact, with_unit
from met_gui.console.view3d.arm_view import ArmView
from met_gui.engine.commands import EmergencyStop
from met_gui.engine.engine import Engine
from met_gui.engine.events import Event
from met_gui.scenario.requirements import Requirement, Verdict
from met_gui.scenario.scenario import CAPTION_EVENT, NO_CAPTION, Cue, Cues

_HELD = 4.0  # [s] for which a command or a fault is shown
_LONGEST = 300  # characters


def log_caption(engine: Engine, caption: str) -> None:
    engine.note(CAPTION_EVENT, caption or NO_CAPTION)


def recorded_captions(events: Sequence[Event], step: float) -> Cues:
    """A drag's commands come faster than they can be read, so a second shows only its last. A fault or STOP wins."""
    captions = (each for each in events if each.kind == CAPTION_EVENT)
    shown = Cues([Cue(each.tick, "" if each.text == NO_CAPTION else _line(each)) for each in captions])
    happenings, news = (each for each in events if each.kind in ("command", "fault")), list[Cue]()
    for _, together in groupby(happenings, lambda each: int(each.time)):
        event = max(reversed(list(together)), key=_is_grave)
        if news and news[-1].tick >= event.tick:
            news.pop()  # the end of the one before
        news += [Cue(event.tick, _line(event)), Cue(event.tick + round(_HELD / step))]
    ticks, told = sorted({cue.tick for cue in (*shown.cues, *news)}), Cues(news)
    return Cues([Cue(tick, shown.at(tick).caption or told.at(tick).caption) for tick in ticks])


def _is_grave(event: Event) -> bool:
    return event.kind == "fault" or isinstance(event.command, EmergencyStop)


def _line(event: Event) -> str:
    words = " ".join(event.text.split())
    return words if len(words) <= _LONGEST else f"{words[:_LONGEST]}…"


_WRAPPED = Qt.TextFlag.TextWordWrap.value | Qt.AlignmentFlag.AlignCenter.value
_CAPTION_SHARE, _CHECKLIST_SHARE = 0.22, 0.3  # the most of the view's height, and of its width
_SMALLEST_TYPE = 12  # [pixels]
_SMALL = 0.001
_LARGE_LABELS = 1.45


@dataclass(frozen=True)
class Check:
    mark: str
    tone: str
    name: str
    value: str
    bound: str = ""


def _figures(wanted: Requirement, value: float | None, passed: bool) -> tuple[str, str]:
    """Return the value and the bound, to be read across a room.

    Small lengths are in millimetres, a trace that passes is only called small, and a near miss has figures enough.
    """
    bounds = [each for each in (wanted.at_least, wanted.at_most) if math.isfinite(each)]
    in_mm = wanted.unit == "m" and max(map(abs, bounds), default=0.0) < 0.1
    scale, unit = (1e3, "mm") if in_mm else (wanted.per_si, wanted.unit)
    exact = [f"{each * scale:.6g}" for each in bounds]
    ends = [compact(float(each)) if float(compact(float(each))) == float(each) else each for each in exact]
    bound = " to ".join(ends) if len(ends) != 1 else f"{'≤' if math.isfinite(wanted.at_most) else '≥'} {ends[0]}"
    if value is None:
        return "", with_unit(bound, unit)
    figure = f"<{_SMALL}" if passed and 0 < abs(value * scale) < _SMALL else compact(value * scale).replace("inf", "∞")
    if not passed and figure in map(compact, (each * scale for each in bounds)):
        figure = f"{value * scale:.8g}"
    return with_unit(figure, unit), with_unit(bound, unit)


def checks(verdicts: Sequence[Verdict], tick: int) -> tuple[Check, ...]:
    """Return the verdicts as they stood at a tick."""

    def check(verdict: Verdict) -> Check:
        wanted = verdict.requirement
        value, bound = _figures(wanted, verdict.value, verdict.passed)
        if not verdict.decided or tick < wanted.ticks.stop:
            return Check("○", "muted", wanted.title, "", bound)
        mark, tone = ("✔", "accent") if verdict.passed else (theme.MARKS["alarm"], "alarm")
        return Check(mark, tone, wanted.title, value or "no value", bound)

    return tuple(map(check, verdicts))


def _at_most(count: int, checks: tuple[Check, ...]) -> tuple[Check, ...]:
    """The last then stands for all that have no room, and never hides a failure."""
    if len(checks) <= count:
        return checks
    rest = checks[count - 1 :]
    failed = sum(each.tone == "alarm" for each in rest)
    mark, tone = (theme.MARKS["alarm"], "alarm") if failed else ("…", "muted")
    return (*checks[: count - 1], Check(mark, tone, f"{len(rest)} more", f"{failed} failed" if failed else ""))


def _wrapped(font: QFont, text: str, width: int) -> tuple[int, int]:
    """Return a text's height, and the flags with which it keeps to the width."""
    for flags in (_WRAPPED, _WRAPPED | Qt.TextFlag.TextWrapAnywhere.value):  # for one long word
        box = QFontMetrics(font).boundingRect(QRect(0, 0, width, 0), flags, text)
        if box.width() <= width:
            break
    return box.height(), flags


class CaptionCards(QObject):
    """The caption below a 3D view and the checklist beside it. The view draws the arm in the room that they leave.

    Each is drawn once, and its text is never read as markup.
    """

    def __init__(self, view: ArmView) -> None:
        super().__init__(view)
        self._view = view
        self.caption, self.checklist = QLabel(view), QLabel(view)
        for card in (self.caption, self.checklist):
            card.hide()
        self.large = False
        self._shown: tuple[str, tuple[Check, ...], Cues | None] = "", (), None
        self._drawn: object = None
        view.installEventFilter(self)

    def set_large(self, large: bool) -> None:
        """The view's own labels grow too."""
        self.large = large
        self._view.set_text_scale(_LARGE_LABELS if large else 1.0)

    def show(self, caption: str, checks: tuple[Check, ...] = (), cues: Cues | None = None) -> None:
        """Room is kept for the longest caption of the ``cues``, so that the arm does not jump as they change."""
        self._shown, size = (caption, checks, cues), self._view.size()
        if (state := (*self._shown, size, self.large, theme.current())) == self._drawn:
            return
        self._drawn, font = state, theme.text_font(1.25)
        large = max(18, min(size.width() // 48, size.height() // 18))
        font.setPixelSize(large if self.large else QFontInfo(font).pixelSize())
        captions = {caption, *(cue.caption for cue in (cues.cues if cues else ()))} - {""}
        bottom = self._draw_caption(QFont(font), size, caption, captions) if captions else 0
        right = self._draw_checks(font, size - QSize(0, bottom), checks) if checks else 0
        self.caption.setAccessibleName(caption)
        self.caption.setVisible(bool(captions))
        self.checklist.setVisible(bool(checks))
        if QMargins(0, 0, right, bottom) != self._view.contentsMargins():
            self._view.keep_clear(right, bottom)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.show(*self._shown)
        return False

    def _blank(self, width: int, height: int) -> QPixmap:
        ratio = self._view.devicePixelRatioF()
        card = QPixmap(QSize(width, height) * ratio)
        card.setDevicePixelRatio(ratio)
        card.fill(theme.current().colour("bar"))
        return card

    def _draw_caption(self, font: QFont, room: QSize, caption: str, captions: set[str]) -> int:
        """Return its height."""
        for pixels in range(max(font.pixelSize(), _SMALLEST_TYPE), _SMALLEST_TYPE - 1, -1):
            font.setPixelSize(pixels)
            pad = pixels // 3
            width = max(room.width() - 6 * pad, 1)
            height = 2 * pad + max(_wrapped(font, each, width)[0] for each in captions)
            if height <= _CAPTION_SHARE * room.height():
                break
        height = min(height, room.height() // 2)
        card = self._blank(room.width(), height)
        with QPainter(card) as painter:
            painter.setFont(font)
            painter.setPen(theme.current().colour("text"))
            painter.drawText(QRect(3 * pad, 0, width, height), _wrapped(font, caption, width)[1], caption)
        self.caption.setPixmap(card)
        self.caption.setGeometry(0, room.height() - height, room.width(), height)
        return height

    def _draw_checks(self, font: QFont, room: QSize, checks: tuple[Check, ...]) -> int:
        """Each has its name, and under that its value and its bound. Return the width."""
        widest = round(_CHECKLIST_SHARE * room.width())
        for pixels in range(max(round(0.8 * font.pixelSize()), _SMALLEST_TYPE), _SMALLEST_TYPE - 1, -1):
            font.setPixelSize(pixels)
            metrics, pad = QFontMetrics(font), pixels * 2 // 3
            advance, indent = metrics.horizontalAdvance, pad + metrics.height()
            # The width does not depend on the values, which come later.
            width = indent + pad + max(advance(f"0.00000 N·m   {each.bound}") for each in checks)
            names = [advance(each.name) > widest - indent - pad - 2 for each in checks]
            heights = [(2 + wraps) * metrics.height() + pad for wraps in names]
            if width <= widest and pad + sum(heights) <= room.height():
                break
        width = min(widest, max(width, indent + pad + 2 + max(advance(each.name) for each in checks)))
        fitting = sum(bottom <= room.height() for bottom in accumulate(heights))
        card, top, text_width = self._blank(width, room.height()), pad, width - indent - pad
        with QPainter(card) as painter:
            painter.setFont(font)
            for each, height in zip(_at_most(max(fitting, 1), checks), heights, strict=False):
                name = QRect(indent, top, text_width, height - pad - metrics.height())
                figures = QRect(indent, name.bottom() + 1, text_width, metrics.height())
                words = metrics.elidedText(each.name, Qt.TextElideMode.ElideRight, round(1.7 * text_width))
                for tone, box, flags, text in (
                    (each.tone, QRect(pad, top, indent, metrics.height()), 0, each.mark),
                    ("text" if each.value else "muted", name, Qt.TextFlag.TextWordWrap.value, words),
                    (each.tone, figures, 0, each.value),
                    ("muted", figures, Qt.AlignmentFlag.AlignRight.value, each.bound),
                ):
                    painter.setPen(theme.current().colour(tone))
                    painter.drawText(box, flags, text)
                top += height
        self.checklist.setPixmap(card)
        self.checklist.setAccessibleName("; ".join(f"{c.mark} {c.name}: {c.value} {c.bound}" for c in checks))
        self.checklist.setGeometry(room.width() - width, 0, width, room.height())
        return width
