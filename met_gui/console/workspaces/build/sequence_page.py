"""The Sequence page, and the panel that has its timeline."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction, QHideEvent, QShowEvent
from PySide6.QtWidgets import QMenu, QSpinBox, QWidget

from met_gui.analysis.stability.required import find_margin
from met_gui.console import theme
from met_gui.console.formatting import counted, cut_at_word, sentence, spoken
from met_gui.console.jobs import JobSlot
from met_gui.console.runs.requirement_form import RequirementForm
from met_gui.console.widgets.pages import Remark
from met_gui.console.widgets.parts import (
    button,
    describe,
    heading,
    label,
    menu,
    menu_button,
    row,
    set_icon,
    stack,
    vbox,
)
from met_gui.console.worker import Progress, in_worker
from met_gui.console.workspaces.build.editor import TIMELINE, WORKSPACE, BuildEditor, BuildPage
from met_gui.console.workspaces.build.form import DocumentForm, Field, without_place
from met_gui.console.workspaces.build.sequence_editor import SequenceEditor
from met_gui.console.workspaces.build.sequence_fields import (
    OWNERS,
    SCHEMAS,
    about,
    camera_fields,
    caption_fields,
    command_fields,
    first_value,
)
from met_gui.console.workspaces.build.sequence_timeline import SequenceTimeline
from met_gui.console.workspaces.common import enable, reporting
from met_gui.console.workspaces.review.cues import place_camera, shot_of
from met_gui.engine.telemetry import StoredRows, Telemetry
from met_gui.errors import MetError
from met_gui.features.catalog import FEATURES
from met_gui.files.toml_document import Data, TomlDocument, plain
from met_gui.files.toml_text import toml_text
from met_gui.scenario import sequence
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.requirement_tables import rewrite_requirement, written_requirement
from met_gui.scenario.requirements import Requirement, Verdict
from met_gui.scenario.sequence import TABLES, Clip, SequenceDocument, command_key
from met_gui.scenario.waiting import foreseeable, reading_time

_CAMERA_MOVE = 2  # [s]
_GROUPS = {"structure": "Base and payloads", "cartesian": "Flying", "harmonic": "Motions"}
_HOW = (
    "Move or fly the arm in any workspace, and press From this run. Or pose it, and press Move to this pose below. "
    "Click a clip on the timeline to edit it."
)
_WHOLE = [
    Field(("name",), "Title", kind=str, help="What the list of demos and a presentation call it"),
    Field(("description",), "Description", kind=str, help="A sentence, shown when the pointer rests on the demo"),
    Field(("duration_s",), "Duration", "s", help="How long the sequence lasts"),
]


class _Requirements:
    """The sequence's requirements, as the requirement's form needs them. Each is tried on a flat-out run."""

    is_stale = False

    def __init__(self, owner: SequenceEditor, document: SequenceDocument) -> None:
        self._owner, self._document, self._trial = owner, document, JobSlot(owner.context.jobs)

    @property
    def end(self) -> int:
        return self._document.value.ticks

    @property
    def verdicts(self) -> list[Verdict]:
        return [Verdict(each, self._document.value.step) for each in self._document.value.requirements]

    def try_out(self, requirement: Requirement, rows: Telemetry, then: Callable[[Verdict], object]) -> None:
        scenario = foreseeable(replace(self._document.value, requirements=(requirement,)))

        def work(progress: Progress) -> Verdict:
            if not scenario.requirements:
                return Verdict(requirement, scenario.step)
            player = ScenarioPlayer(scenario)
            player.run(progress, lambda state, subject: in_worker(progress, find_margin, state, subject, progress))
            return player.verdicts[0]

        self._trial.start(work, then)

    def end_trial(self) -> None:
        self._trial.cancel()

    def change(self, old: Requirement | None, new: Requirement | None, rows: Telemetry | None = None) -> None:
        scenario = self._document.value

        def put(data: Data) -> int:
            assert new
            if old is None or old not in scenario.requirements:
                table = written_requirement(new, scenario.step)
                if new.ticks.stop == scenario.ticks:  # it then keeps to the end if that moves
                    table.pop("to_s", None)
                return sequence.add(data, "requirement", table)
            rewrite_requirement(data["requirement"][place := scenario.requirements.index(old)], old, new, scenario.step)
            sequence.make_room(data)
            return place

        self._owner.edit("Edit a requirement" if old else "Add a requirement", "requirement", put)


def _open_requirement(owner: SequenceEditor, clip: Clip | None) -> None:
    if not (document := owner.document):
        return
    context, scenario = owner.context, document.value
    context.runs.leave_replay()
    old, display = scenario.requirements[clip.places[0]] if clip else None, context.display
    first, channels = round(owner.cursor / scenario.step), display.run.telemetry.channels
    channel = f"{display.joint.name}.error" if display.joint and display.joint.has_motor else "tool.x"
    start = old or Requirement(channel, "peak", range(first if first < scenario.ticks - 1 else 0, scenario.ticks))
    rows, dialogs = StoredRows(channels, scenario.step, 0, np.zeros((0, len(channels)))), context.files.dialogs
    dialogs.show(RequirementForm(dialogs.window, display, _Requirements(owner, document), rows, start, old))


def _present_view(owner: SequenceEditor, time: float) -> Data:
    """Return the camera's table. It turns the short way round from the view before."""
    assert owner.document
    scenario, shot = owner.document.value, shot_of(owner.editor.view.camera)
    before = scenario.cues.shot(round(time / scenario.step) - 1, replace(shot, azimuth=0.0)).azimuth
    return {
        "azimuth_deg": round(math.degrees(before + math.remainder(shot.azimuth - before, math.tau)), 1),
        "elevation_deg": round(math.degrees(shot.elevation), 1),
        "look_at": [round(each, 3) for each in shot.look_at],
        "span_m": float(f"{shot.span:.4g}"),
    }


def _put_view(owner: SequenceEditor, clip: Clip) -> None:
    def put(data: Data) -> int:
        cue = data["cue"][clip.places[0]]
        cue["camera"] = _present_view(owner, clip.start) | {"move_s": cue["camera"].get("move_s")}
        return clip.places[0]

    owner.edit("Use this view", "camera", put)


class TimelinePanel(QWidget):
    """The timeline, under the buttons that play the sequence and add to it at the cursor."""

    def __init__(self, editor: BuildEditor) -> None:
        super().__init__()
        self._owner = owner = SequenceEditor.of(editor)
        act = editor.action
        self.play = act("Play", "Run the sequence from its start, with its captions and views", owner.play)
        set_icon(self.play, "run")
        tip = "Run the sequence flat out as far as the cursor, and pause there"
        self.seek = act("Go to the cursor", tip, partial(owner.play, to_cursor=True))
        self.move_here = act("Move to this pose", "Add a move to the pose that the arm has now", owner.add_move)
        self.caption = act("Caption", "Add a caption at the cursor", self._add_caption)
        self.view = act("This camera view", "Have the camera go, at the cursor, to where it is now", self._add_view)
        self.requirement = act("Requirement…", "Add a requirement", partial(_open_requirement, owner, None))
        self.duplicate = act("Duplicate", "Add a copy of the selected clip after it", owner.duplicate, "Ctrl+D")
        self.delete = act("Delete", "Delete the selected clip", owner.delete, "Del")
        self.commands: dict[str, QAction] = {}
        self.timeline, self._time = SequenceTimeline(), label()
        self._time.setFont(theme.figure_font())
        self._time.setMinimumWidth(self._time.fontMetrics().horizontalAdvance("8888.88 s"))
        for each in (self.duplicate, self.delete):
            each.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            self.timeline.addAction(each)
        play = button(self.play, "primary")
        play.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        adding = map(button, (self.move_here, self.caption, self.view, self.requirement))
        any_command = menu_button(self._command_menu(), "Command", "Add any command at the cursor")
        bar = row(play, button(self.seek), self._time, None, label("Add at the cursor:", "muted"), *adding, any_command)
        stack(bar, None, button(self.duplicate), button(self.delete))
        vbox(self, bar, (self.timeline, 1), margins=(4, 4, 6, 2), spacing=4)
        self.setMinimumWidth(self.timeline.minimumWidth())  # the buttons shrink rather than push STOP off the screen
        self.timeline.chosen.connect(owner.select)
        self.timeline.moved.connect(owner.move)
        self.timeline.scrubbed.connect(owner.set_cursor)
        self.timeline.opened.connect(self._open)
        owner.changed.connect(self._refresh)
        owner.played.connect(self._follow_cursor)
        self._refresh()

    def _command_menu(self) -> QMenu:
        groups = {command: _GROUPS.get(each.name, spoken(each.name)) for each in FEATURES for command in each.commands}
        menus: dict[str, QMenu] = {}
        for key in SCHEMAS:
            group = groups.get(OWNERS.get(key, object), "Joints and devices")
            self.commands[key] = self._owner.editor.action(
                spoken(key), about(key) or key, partial(self._add_command, key)
            )
            (menus.get(group) or menus.setdefault(group, menu(group, self))).addAction(self.commands[key])
        return menu("Commands", self, *menus.values())

    def _add_command(self, key: str) -> None:
        owner, display = self._owner, self._owner.context.display
        engine = owner.context.runs.arm.engine
        tool = engine.mechanism.pose(engine.readback.positions)[:3, 3].round(4).tolist()
        value = first_value(key, engine.blueprint, display.joint.name if display.joint else "", tool)
        try:
            owner.add(f"Add {spoken(key).lower()}", "command", {key: owner.present_pose() if key == "move" else value})
        except MetError:  # the page asks for the rest
            owner.select(None)
            owner.unfinished = {"at_s": round(owner.cursor, 3), key: value}
            owner.changed.emit()

    def _at_cursor(self, lane: str) -> Clip | None:
        return next((c for c in self._owner.clips if c.lane == lane and c.start == round(self._owner.cursor, 3)), None)

    def _add_caption(self) -> None:
        if clip := self._at_cursor("caption"):
            self._owner.select(clip)
        else:
            self._owner.add("Add a caption", "caption", {"caption": "New caption"})
        self._open()

    def _add_view(self) -> None:
        owner = self._owner
        if clip := self._at_cursor("camera"):
            _put_view(owner, clip)
        elif owner.document:
            is_first = not any(each.lane == "camera" for each in owner.clips)
            move = {} if is_first and not owner.cursor else {"move_s": _CAMERA_MOVE}
            owner.add("Add a camera view", "camera", {"camera": _present_view(owner, owner.cursor) | move})

    def _open(self) -> None:
        if (clip := self._owner.selected) and clip.lane == "requirement":
            _open_requirement(self._owner, clip)
        elif page := self._owner.context.window.findChild(SequencePage):
            page.focus_clip()

    def _refresh(self) -> None:
        owner, document = self._owner, self._owner.document
        self.setEnabled(document is not None)
        enable(self.duplicate, self.delete, when=owner.selected is not None)
        rests = owner.rehearsal.rests if owner.rehearsal and document else []
        step, duration = (document.value.step, document.data["duration_s"]) if document else (1.0, 10.0)
        self.timeline.show_clips(
            owner.clips, duration, owner.selected, [(r.start * step, r.stop * step) for r in rests]
        )
        self._follow_cursor()

    def _follow_cursor(self) -> None:
        if self.isVisible():
            self._time.setText(f"{self._owner.cursor:.2f} s")
            passed = {clip: verdict.passed for clip, verdict in self._owner.verdicts.items()}
            self.timeline.show_playing(self._owner.cursor, passed)

    def showEvent(self, event: QShowEvent) -> None:
        context = self._owner.context
        self._follow_cursor()
        if not context.window.findChild(SequencePage):  # a remembered layout has brought it back
            QTimer.singleShot(0, self, context.workspaces.docks[TIMELINE].hide)


class SequencePage(BuildPage):
    previews = False

    def __init__(self, editor: BuildEditor) -> None:
        super().__init__(editor)
        self.owner = owner = SequenceEditor.of(editor)
        act = editor.action
        tip = "Take what was flown: in the replay, or since this sequence was played, or else since the last reset"
        self.from_run = act("From this run", tip, owner.begin_with_run)
        self.new = act("New", "Begin an empty sequence", owner.begin_empty)
        self.cut = act("Cut the waiting", "Take out the time in which nothing happens", owner.cut_waiting)
        self.save_demo = act("Save as a demo", "Save the sequence, and list it with the demos", owner.save_as_demo)
        self.start_here = act(
            "Start from this pose", "Have the sequence start as the arm is now", owner.start_from_here
        )
        self.finish = act("Add the command", "Put it on the timeline", self._finish)
        self.look = act("Look through it", "Put the camera where this view has it", self._look)
        self.use_view = act("Use the present view", "Replace it with the camera as it is now", self._use_view)
        self.edit_requirement = act("Edit…", "Open its form", lambda: _open_requirement(owner, owner.selected))
        self.note, self.warning, self.about = Remark("Outcome"), Remark("Rehearsal"), Remark("About the clip")
        self.whole, self.clip, self._title = DocumentForm("Sequence"), DocumentForm("Clip"), heading("")
        self.part = QSpinBox(minimum=1)
        self.part.setKeyboardTracking(False)
        describe(self.part, "Part", "Which of its commands or waypoints the fields show")
        self._buttons = {a: button(a) for a in (self.finish, self.look, self.use_view, self.edit_requirement)}
        self._unfinished: tuple[Data, TomlDocument[None]] | None = None
        self._shown: tuple[str, int] | None = None
        self._moved: tuple[Clip, int] | None = None
        starting = map(button, (self.from_run, self.new, self.cut))
        stack(self.column, row(*starting, None, button(self.save_demo, "primary"), spacing=4), self.note, self.warning)
        stack(self.column, self.whole, row(None, button(self.start_here)))
        stack(
            self.column, self._title, row((self.about, 100), None, self.part, *self._buttons.values()), self.clip, None
        )
        self.part.valueChanged.connect(self.refresh)
        self.clip.edited.connect(self._follow_move)
        owner.changed.connect(self._show)
        workspaces = editor.context.workspaces
        workspaces.leaving.connect(workspaces.docks[TIMELINE].hide)  # at the side, it would widen the window
        workspaces.entered.connect(lambda: QTimer.singleShot(0, self, self._place_timeline))

    @property
    def document(self) -> SequenceDocument | None:
        if self.editor.context.workspaces.current == WORKSPACE:  # a demo that is opened elsewhere need not be read
            with reporting(self.editor.context.report):
                self.owner.prepare()
        return self.owner.document

    def before_saving(self, then: Callable[[], object]) -> None:
        self.owner.with_saved_arm(then)

    def refresh(self) -> None:
        self._show()

    def focus_clip(self) -> None:
        """Go to the first field that is not a time, ready to type over it."""
        for entry in [entry for name, each in self.clip.rows.items() if name != "at_s" for entry in each.entries][:1]:
            entry.setFocus()
            entry.selectAll()
            QTimer.singleShot(0, entry, partial(self.ensureWidgetVisible, entry))

    def showEvent(self, event: QShowEvent) -> None:
        QTimer.singleShot(0, self, self._place_timeline)  # after the workspace has put its panels back

    def hideEvent(self, event: QHideEvent) -> None:
        QTimer.singleShot(0, self, self._place_timeline)

    def _place_timeline(self) -> None:
        window, workspaces = self.editor.context.window, self.editor.context.workspaces
        dock, wanted = workspaces.docks[TIMELINE], self.isVisible() and workspaces.current == WORKSPACE
        if wanted and dock.isHidden() and not dock.isFloating():
            window.removeDockWidget(dock)
            window.addDockWidget(Qt.DockWidgetArea.BottomDockWidgetArea, dock)
            window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.BottomDockWidgetArea)
            dock.setFeatures(dock.features() | dock.DockWidgetFeature.DockWidgetVerticalTitleBar)
            dock.show()
            window.resizeDocks([dock], [12 * self.fontMetrics().height()], Qt.Orientation.Vertical)
        dock.setVisible(wanted)

    def _show(self) -> None:
        owner, document = self.owner, self.owner.document
        replay, goes_on = owner.context.runs.replay, owner.goes_on_from_play
        self.from_run.setText("From this recording" if replay else "Add what was flown" if goes_on else "From this run")
        enable(self.cut, self.save_demo, self.start_here, when=document is not None)
        self.note.say(*owner.note)
        self.warning.say(problem := self._problem(), "warning" if problem else "text")
        self.whole.setVisible(document is not None)
        if document:
            self.whole.show_table(document, (), _WHOLE)
        clip = owner.selected if document else None
        wanted = {self.finish: owner.unfinished, self.edit_requirement: clip and clip.lane == "requirement"}
        wanted |= dict.fromkeys((self.look, self.use_view), clip and clip.lane == "camera")
        for each, shown in self._buttons.items():
            shown.setVisible(bool(wanted[each]))
        self.clip.setVisible(bool(clip or owner.unfinished))
        if not (clip and clip.lane == "command"):
            self.part.hide()
        if owner.unfinished:
            self._show_unfinished(owner.unfinished)
        elif clip and document:
            self._show_clip(document, clip)
        else:
            self._title.setText("Nothing is selected")
            self.about.say(_HOW if document else "A sequence names its arm's file. Save the arm first.", "muted")

    def _problem(self) -> str:
        """Return what a flat-out run of the sequence has found wrong with it."""
        watched, document = self.owner.rehearsal, self.owner.document
        if not (watched and document):
            return ""
        for fault in watched.faults[:1]:
            return f"At {fault.time:g} s: {fault.text}"
        ends_moving = document.value.ticks in watched.poses and document.value.ticks not in (
            r.stop for r in watched.rests
        )
        return "Something is still under way at the end. A longer duration lets it finish." * ends_moving

    def _show_unfinished(self, table: Data) -> None:
        if not (self._unfinished and self._unfinished[0] is table):
            self._unfinished = table, TomlDocument(toml_text(table), Path(), lambda *_: None, kind="command")
        key, draft = command_key(table), self._unfinished[1]
        self._title.setText(f"New: {spoken(key)}")
        self.about.say(f"{about(key)} Fill in its values, and press Add the command.".strip(), "muted")
        fields = command_fields(key, draft.data, self.owner.context.runs.arm.engine.blueprint)
        self.clip.show_table(draft, (), [Field(("at_s",), "Starts at", "s"), *fields])

    def _finish(self) -> None:
        assert self._unfinished
        table = {key: value for key, value in plain(self._unfinished[1].data).items() if key != "format"}
        try:
            table.setdefault("at_s", 0.0)
            self.owner.edit("Add a command", "command", lambda data: sequence.add(data, "command", table))
        except MetError as error:
            self.about.say(sentence(without_place(str(error))), "alarm")

    def _show_clip(self, document: SequenceDocument, clip: Clip) -> None:
        def move(table: Data, start: float | None, data: Data) -> None:
            self._moved = clip, sequence.move(data, clip, start or 0.0)

        tables, blueprint = document.data[TABLES[clip.lane]], self.owner.context.runs.arm.engine.blueprint
        place, title, words = clip.places[0], clip.text, ""
        fields = [Field(("at_s",), "Starts at", "s", read=lambda _: clip.start, write=move)]
        if clip.lane == "command":
            waypoints = tables[place].get("waypoints", ()) if len(clip.places) == 1 else ()
            part = self._choose_part(clip, "Waypoint" if waypoints else "Command", len(waypoints or clip.places))
            key = command_key(tables[place := clip.places[0 if waypoints else part]])
            fields += command_fields(key, tables[place], blueprint, part if waypoints else 0)
            words = about(key)
            if len(clip.places) > 1:
                words = (
                    f"{counted(len(clip.places), 'command')} in {clip.end - clip.start:.1f} s, which move together. "
                )
                words += f"The values are those of the {key} at {tables[place]['at_s']:g} s."
        elif clip.lane == "caption":
            title, fields = "Caption", fields + caption_fields(tables[place], blueprint)
            speed = document.value.cues.at(round(clip.start / document.value.step)).speed
            shown, needed = (clip.end - clip.start) / speed, reading_time(tables[place].get("caption", ""))
            words = f"It is on show for {shown:.1f} s, and takes about {needed:.1f} s to read." * (shown < needed)
        elif clip.lane == "camera":
            fields += camera_fields()
        else:
            title, words = "Requirement", sentence(document.value.requirements[place].demand(document.value.step))
            if verdict := self.owner.verdicts.get(clip):
                words += f" {'Met' if verdict.passed else 'Not met'}: {verdict.judgement().found}."
        self._title.setText(cut_at_word(title, 60))
        self.about.say(words, "muted")
        self.clip.show_table(document, (TABLES[clip.lane], place), fields)

    def _choose_part(self, clip: Clip, noun: str, count: int) -> int:
        self.part.blockSignals(True)
        self.part.setMaximum(count)
        self.part.setPrefix(f"{noun} ")
        self.part.setSuffix(f" of {count}")
        if self._shown != (clip.lane, clip.places[0]):
            self._shown = clip.lane, clip.places[0]
            self.part.setValue(1)
        self.part.blockSignals(False)
        self.part.setVisible(count > 1)
        return self.part.value() - 1

    def _follow_move(self, name: str, value: Any) -> None:
        moved, self._moved = self._moved, None
        if moved and name == "at_s":
            self.owner.choose(moved[0].lane, moved[1])

    def _look(self) -> None:
        if (clip := self.owner.selected) and (document := self.owner.document):
            cues, view = document.value.cues, self.editor.view
            begun = cues.moves[: cues.moves_begun(round(clip.start / document.value.step))]
            place_camera(view, replace(cues, moves=begun).shot(begun[-1].tick + begun[-1].ticks, shot_of(view.camera)))

    def _use_view(self) -> None:
        if clip := self.owner.selected:
            _put_view(self.owner, clip)
