"""The Design panel: the open motion's name, timing and symmetry, its fit, and any limits that it passes."""

from dataclasses import replace

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from met_gui.console import theme
from met_gui.console.charts.style import ChartStyle
from met_gui.console.formatting import spoken
from met_gui.console.widgets.fields import number_field
from met_gui.console.widgets.parts import (
    Choice,
    ScrollingPanel,
    button_row,
    describe,
    fill_choice,
    heading,
    label,
    menu_button,
    row,
    text_field,
    vbox,
    warn,
    wrapped_label,
)
from met_gui.console.workspaces.common import enable, grid_of, wide
from met_gui.console.workspaces.motion.documents import source_of, with_kind, with_symmetry
from met_gui.console.workspaces.motion.editor import MotionEditor
from met_gui.console.workspaces.motion.motion_files import MotionFiles
from met_gui.errors import MetError
from met_gui.features.harmonic.state import name_key
from met_gui.motion.harmonic.motion import Motion

_Align = Qt.AlignmentFlag
_KINDS = {"periodic": "Repeats every", "once": "Plays once, in"}
_MIRRORINGS = {"same": "as it is", "mirrored": "mirrored"}


class Legend(QWidget):
    def __init__(self, editor: MotionEditor) -> None:
        super().__init__()
        self._editor, self._line = editor, self.fontMetrics().height() + 4
        describe(self, "Curves", "Click a joint to edit its curve")
        editor.changed.connect(self._refresh)
        self._refresh()

    def verdict(self, name: str) -> str:
        editor, errors = self._editor, self._editor.document.fit.rms_errors
        if source := source_of(editor.motion, name):
            return f"repeats {spoken(source)}"
        return editor.display.unit(editor.joints[name]).write(errors[name]) if name in errors else "no points"

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for name in list(self._editor.joints)[max(int(event.position().y()), 0) // self._line :][:1]:
            if self._editor.editable:
                self._editor.display.select(name)

    def paintEvent(self, event: QPaintEvent) -> None:
        editor, look = self._editor, ChartStyle(self.palette(), self.font())
        warned = {each.joint for each in editor.excesses}
        with QPainter(self) as painter:
            for k, (name, joint) in enumerate(editor.joints.items()):
                box = QRectF(0, k * self._line, self.width(), self._line)
                if joint is editor.joint:
                    painter.fillRect(box, theme.current().colour("selection"))
                painter.setPen(QPen(look.colour(editor.model.joint_index(name)), 3))
                painter.drawLine(QPointF(6, box.center().y()), QPointF(20, box.center().y()))
                box.adjust(28, 0, -6, 0)
                title = spoken(name) + f" {theme.MARKS['warning']}" * (name in warned)
                for text, side, ink in (
                    (title, _Align.AlignLeft, look.text),
                    (self.verdict(name), _Align.AlignRight, look.quiet_text),
                ):
                    painter.setPen(ink)
                    short = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, int(box.width() / 2))
                    painter.drawText(box, side | _Align.AlignVCenter, short)

    def _refresh(self) -> None:
        self.setFixedHeight(self._line * len(self._editor.joints))
        self.update()


class DesignPanel(ScrollingPanel):
    def __init__(self, editor: MotionEditor, motion_files: MotionFiles) -> None:
        super().__init__()
        self._editor = editor
        self.motions = Choice("Open motions", "The motion on the timeline. Unsaved ones are kept until you close them")
        self.name = text_field("Name", "The name by which the motion plays")
        self.kind = Choice("Kind", "Whether the motion repeats, or has a start and an end")
        tip = "The period, or a one-shot's length. The postures and the frequencies stretch with it"
        self.duration = number_field("Duration", tip, self._stretch, editor.context.report, "s")
        self.source = Choice("Symmetry", "The joint that the selected one repeats, half a period later")
        self.mirrored = Choice("Mirroring", "Whether it repeats that joint as it is, or with the opposite sign")
        self.about, self.warnings = wrapped_label("muted"), wrapped_label()
        self.legend, self._symmetry = Legend(editor), heading("")
        grid = grid_of((label("Name"), self.name, label("Timing")), 2)
        grid.addLayout(row(wide(self.kind), self.duration, label("s", "muted")), 1, 1)
        vbox(
            self.body,
            row(wide(self.motions), menu_button(motion_files.examples, "Examples", "Motions for bundled arms")),
            button_row(motion_files.new, motion_files.open_action, motion_files.save, motion_files.close),
            *(button_row(motion_files.copy, motion_files.paste), self.about, grid, self._symmetry),
            *(row(self.source, self.mirrored), heading("Curves, and the fit's RMS error"), self.legend),
            *(self.warnings, None),
            margins=(10, 6, 10, 6),
            spacing=5,
        )
        self.motions.activated.connect(lambda index: editor.show(editor.documents[index]))
        self.name.editingFinished.connect(self._rename)
        self.kind.activated.connect(lambda index: editor.edit("the timing", lambda m: with_kind(m, index == 0)))
        self.source.activated.connect(self._set_symmetry)
        self.mirrored.activated.connect(self._set_symmetry)
        self._document = editor.document
        editor.changed.connect(self._refresh)
        self._refresh()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self.isVisible():
            self._show_warnings()
        super().changeEvent(event)

    def _stretch(self, duration: float) -> None:
        editor, share = self._editor, self._editor.cursor / self._editor.motion.duration
        if editor.edit("the duration", lambda motion: motion.stretched(duration)):
            editor.cursor = share * duration
            editor.choose(None)

    def _rename(self) -> None:
        name, editor = self.name.text().strip(), self._editor

        def rename(motion: Motion) -> Motion:
            name_key(name)
            if name != motion.name and editor.free_name(name) != name:
                raise MetError(f"Another open motion is called {name}; choose another name")
            return replace(motion, name=name)

        if self.name.isModified():
            self.name.setModified(False)
            editor.edit("renaming", rename)

    def _set_symmetry(self) -> None:
        source, mirrored = self.source.currentData() or None, self.mirrored.currentIndex() == 1
        if joint := self._editor.joint:
            self._editor.edit("symmetry", lambda motion: with_symmetry(motion, joint.name, source, mirrored))

    def _show_warnings(self) -> None:
        excesses = (spoken(each.joint) + each.text.removeprefix(each.joint) for each in self._editor.excesses)
        unbroken = (text.replace("/s", "/\N{WORD JOINER}s") for text in excesses)
        warn(self.warnings, [*unbroken, *self._editor.document.fit.notes])

    def _refresh(self) -> None:
        editor, motion, joint = self._editor, self._editor.motion, self._editor.joint
        titles = {each.draft_name: each.motion.name + " (unsaved)" * each.unsaved for each in editor.documents}
        fill_choice(self.motions, titles, editor.document.draft_name)
        if self._document is not editor.document or not (self.name.isModified() or self.name.text() == motion.name):
            self._document = editor.document
            self.name.setText(motion.name)
        self.about.setText(motion.description[:400])
        self.about.setVisible(bool(motion.description))
        fill_choice(self.kind, _KINDS, "periodic" if motion.periodic else "once")
        self.duration.show_figure(f"{motion.duration:.6g}")
        self._symmetry.setText(f"Symmetry of {spoken(joint.name)[:24]}" if joint else "Symmetry")
        own = next((each for each in motion.symmetries if joint and each.joint == joint.name), None)
        alike = [n for n, each in editor.joints.items() if joint and each is not joint and each.kind == joint.kind]
        sources = {"": "Has its own points"} | {name: f"Repeats {spoken(name)}" for name in alike}
        fill_choice(self.source, sources, own.source if own else "")
        fill_choice(self.mirrored, _MIRRORINGS, "mirrored" if own and own.mirrored else "same")
        enable(self.name, self.kind, self.duration, when=editor.editable)
        self.source.setEnabled(editor.editable and motion.periodic and joint is not None)
        self.mirrored.setEnabled(self.source.isEnabled() and own is not None)
        self._show_warnings()
