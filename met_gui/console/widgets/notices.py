"""What lies round the 3D view to tell or ask without stopping the run: the banner, prompts and strips."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QProgressBar, QWidget

from met_gui.console import theme
from met_gui.console.formatting import cut_at_word, tooltip
from met_gui.console.jobs import Job
from met_gui.console.widgets.parts import (
    Readout,
    action,
    button,
    close_button,
    describe,
    label,
    row,
    set_tone,
    stack,
    vbox,
    wrapped_label,
)

_LONGEST_NOTICE = 420  # characters; the tooltip has the rest


class Banner(QWidget):
    """The strip above the view that shows a hint, a refusal, an alarm, or the progress of a job with Cancel."""

    def __init__(self) -> None:
        super().__init__()
        self._jobs: list[Job] = []  # the latest is on show
        self._hint = ""
        self.tone = "info"
        self._mark, self.message = label(), wrapped_label()
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setAccessibleName("Notice")
        self.message.setContentsMargins(0, 7, 0, 7)
        self._bar = QProgressBar(textVisible=False, maximum=100)
        self._bar.setFixedWidth(80)
        describe(self._bar, "Progress", "How much of the work is done")
        tip = "Give up, and leave things as they were"
        self.cancel = action(self, "Cancel the work in hand", tip, self._cancel_job, short="Cancel")
        self._cancel_button = button(self.cancel)
        self.dismiss = action(self, "Dismiss the notice", "Hide this notice", self._dismiss, icon="close")
        self._dismiss_button = close_button(self.dismiss)
        parts = self._mark, (self.message, 1), self._bar, self._cancel_button, self._dismiss_button
        self.setLayout(row(*parts, margins=(10, 0, 4, 0), spacing=8))
        self._show_job(False)

    def show_hint(self, hint: str) -> None:
        self._hint = hint
        self._rest()

    def change_hint(self, hint: str) -> None:
        """Any other notice stays on show, and a hint that was dismissed stays away."""
        if self._hint and hint != self._hint:
            on_show, self._hint = self.message.text() == self._hint, hint
            if on_show:
                self._rest()

    def show_notice(self, tone: str, text: str) -> None:
        self.tone = tone
        self._mark.setText(theme.MARKS[tone])
        set_tone(self._mark, "accent" if tone == "info" else tone)
        self.message.setText(cut_at_word(text, _LONGEST_NOTICE))
        self.message.setToolTip(tooltip(text))
        self.setVisible(bool(text))

    def drop_refusal(self) -> None:
        """Call once the user has done something that worked. An alarm stays until it is dismissed."""
        if self.tone == "warning":
            self._rest()

    def follow(self, job: Job) -> None:
        self._jobs.append(job)
        self._rest()
        self._bar.setValue(0)
        self._show_job(True)
        job.progressed.connect(partial(self._show_progress, job))
        job.ended.connect(partial(self._end_job, job))

    def _show_job(self, visible: bool) -> None:
        self._bar.setVisible(visible)
        self._cancel_button.setVisible(visible)
        self.cancel.setEnabled(visible)
        self._dismiss_button.setVisible(not visible)

    def _show_progress(self, job: Job, share: float, stage: str) -> None:
        if self._jobs[-1:] == [job]:
            self._bar.setValue(round(100 * share))

    def _cancel_job(self) -> None:
        if self._jobs:
            self._jobs[-1].cancel()

    def _end_job(self, job: Job) -> None:
        self._jobs.remove(job)
        self._show_job(bool(self._jobs))
        if self.tone == "info":
            self._rest()

    def _rest(self) -> None:
        """Show the work in hand, or else the hint."""
        self.show_notice("info", f"{self._jobs[-1].title}…" if self._jobs else self._hint)

    def _dismiss(self) -> None:
        self.show_hint("" if self.tone == "info" and not self._jobs else self._hint)


_LONGEST_PROMPT = 800  # characters; the tooltip has the rest


class Prompt(QFrame):
    """A card above the view that asks or warns. It never takes the focus, so no stray key can answer it."""

    def __init__(self, name: str, role: str = "prompt") -> None:
        super().__init__()
        self.setProperty("role", role)
        self.setAccessibleName(name)
        self.title, self.message = wrapped_label(), wrapped_label()
        self.title.setFont(theme.text_font(1.5 if role == "siren" else 1.1, bold=True))
        self._buttons = row(None)
        vbox(self, self.title, self.message, self._buttons, margins=(14, 8, 10, 8), spacing=4)
        self.hide()

    def add(self, *buttons: QWidget) -> None:
        stack(self._buttons, *buttons)

    def say(self, title: str, text: str) -> None:
        self.title.setText(title)
        self.message.setText(cut_at_word(text, _LONGEST_PROMPT))
        self.message.setToolTip(tooltip(text) if len(text) > _LONGEST_PROMPT else "")
        self.show()


class Strip(QFrame):
    """A bar under the view with a tag, a line of text and controls. It is hidden until it has something to say."""

    def __init__(self, tag: str) -> None:
        super().__init__()
        self.setProperty("role", "strip")
        self.tag = label(tag.upper(), "tag")
        self.tag.setFont(theme.text_font(0.8, bold=True))
        self.words = Readout(tag, tag, theme.text_font())
        self._top = row(self.words)
        self._top.insertWidget(0, self.tag, alignment=Qt.AlignmentFlag.AlignVCenter)
        self.rows = vbox(self, self._top, margins=(10, 4, 6, 4), spacing=2)
        self.hide()

    def add(self, *controls: QWidget) -> None:
        stack(self._top, *controls)

    def say(self, text: str, detail: str = "", tone: str = "text") -> None:
        self.words.show_text(text, tone, detail or text)
        self.show()


class Offer(Strip):
    """A strip with one action that the user may take or dismiss."""

    def __init__(self, tag: str, answer: QAction) -> None:
        super().__init__(tag)
        self.dismiss = action(self, "Not now", "Hide this offer", self.hide, icon="close")
        self.add(button(answer), close_button(self.dismiss))
