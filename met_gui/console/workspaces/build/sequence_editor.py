"""The sequence that is being edited in Build: making, editing, cutting, playing and saving it."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from met_gui.console.jobs import JobSlot
from met_gui.console.runs.recording import file_stem
from met_gui.console.state.loading import OpenedArm, WaitingCode, prepare_playing, stamp_of
from met_gui.console.worker import Progress
from met_gui.console.workspaces.build.editor import BuildEditor
from met_gui.console.workspaces.common import reporting
from met_gui.engine.commands import Move
from met_gui.errors import MetError
from met_gui.files.places import is_file
from met_gui.files.toml_document import Data, TomlDocument, is_bundled, set_at
from met_gui.files.toml_text import toml_text
from met_gui.model.loading import model_path
from met_gui.model.notes import list_names
from met_gui.scenario import sequence
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import parse_scenario
from met_gui.scenario.requirements import Verdict
from met_gui.scenario.scenario import ArmSource, Scenario
from met_gui.scenario.sequence import Clip, Lane, SequenceDocument, new_sequence, open_sequence
from met_gui.scenario.waiting import Cuts, Watched, find_cuts, foreseeable, watch
from met_gui.scenario.writer import Flown, recorded_scenario, written_source

_KIND = "sequence"
_FIRST_DURATION = 10  # [s]
_Then = Callable[[], object]


def _simulated(data: Data) -> Data:
    """Return what decides how the arm moves."""
    return {key: value for key, value in data.items() if key not in ("name", "description", "cue", "requirement")}


class SequenceEditor(QObject):
    """The sequence belongs to the open arm. A scenario that is opened is the sequence."""

    changed = Signal()  # the document, the selection, the note or the rehearsal
    played = Signal()  # the cursor or the verdicts

    @classmethod
    def of(cls, editor: BuildEditor) -> "SequenceEditor":
        return editor.findChild(cls) or cls(editor)

    def __init__(self, editor: BuildEditor) -> None:
        super().__init__(editor)
        self.editor, self.context, self._runs = editor, editor.context, editor.context.runs
        self.document: SequenceDocument | None = None
        self.clips: list[Clip] = []
        self.cursor = 0.0  # [s] where things are added
        self.note = "", "text"  # what the last action came to, and its tone
        self.rehearsal: Watched | None = None  # of the commands as they are, once it has been simulated
        self.unfinished: Data | None = None  # a new command that still lacks something
        self._chosen: tuple[Lane, int] | None = None
        self._rehearsed: Data | None = None
        self._scenario: Scenario | None = None  # the document's, as last seen
        self._playing: tuple[ScenarioPlayer, Data] | None = None  # and the data that it was made from
        self._waiting: tuple[SequenceDocument, Path] | None = None  # for its arm to be opened
        self._tick = self._decided = -1  # the tick and the count of verdicts that were last shown
        self._taken_until = -1  # the tick of the live run up to which what was flown is in the sequence
        self._work, self._rehearsing = JobSlot(self.context.jobs), JobSlot(self.context.jobs)
        editor.opened.connect(self._forget)
        self._runs.arm_taken.connect(self._follow_rerun)
        self._runs.switched.connect(self.changed)
        self.context.files.saver.saved.connect(self._follow_files)
        self.context.display.frame_due.connect(self._follow_clock)
        self.context.display.readouts_due.connect(self._follow_clock)

    # The document.

    def prepare(self) -> None:
        """Have a sequence, if the arm has a file to name: the open scenario, or an empty one."""
        arm, document = self._runs.arm, self.document
        if document and document.changed_on_disk and not document.dirty:
            self._take(open_sequence(document.path))
        elif document or not arm.source:
            return
        elif arm.scenario_file and isinstance(arm.script, ScenarioPlayer):
            self._take(document := open_sequence(arm.scenario_file))
            if arm.script.scenario.commands == document.value.commands:
                self._playing = arm.script, document.data
        else:
            self._take(self._empty())

    def _source(self) -> ArmSource:
        """Return the files that the arm and its scene are saved in."""
        source, arm = self._runs.arm.source, self.editor.document
        if arm.has_own_file and not (source and model_path(source.name_or_path) == arm.path):
            source = replace(source or ArmSource(""), name_or_path=str(arm.path), packages=(), arguments={})
        if source is None:
            raise MetError("a sequence names its arm's file, and this arm has none; save it on the Arm page")
        if scene := self.editor.documents.get("scene"):
            return replace(source, scene=scene.path if scene.on_disk else None)
        return source

    def _offered(self) -> Path:
        return self.context.tools.run_files.offered("-demo.toml").resolve()

    def _empty(self) -> SequenceDocument:
        path = self._offered()
        data = {**written_source(self._source(), path.parent), "duration_s": _FIRST_DURATION}
        return new_sequence(toml_text(data), path)

    def _take(self, document: SequenceDocument | None, note: str = "") -> None:
        self.document, self._chosen, self.cursor, self._playing = document, None, 0.0, None
        self._work.cancel()
        if document:
            document.listeners.append(self._refresh)
            document.guard = self._require_no_device
        self._refresh()
        self.editor.hold(_KIND, document)  # which may ``prepare`` another
        self.say(note)

    def _require_no_device(self) -> None:
        if self.context.controls.engaged:
            raise MetError(
                "a long sequence can hold up STOP, so none is edited or saved with a device engaged; disengage"
            )

    def _forget(self) -> None:
        waiting, self._waiting = self._waiting, None
        self._take(waiting[0] if waiting and self._runs.arm.is_draft and waiting[1] == self._runs.arm.path else None)
        if self.document and waiting and self.document is waiting[0]:
            self.document.mark_unsaved()
            if isinstance(player := self._runs.arm.script, ScenarioPlayer):
                self._playing = player, self.document.data

    def _refresh(self) -> None:
        document, self.note, self.unfinished = self.document, ("", "text"), None
        self.clips = sequence.clips(document.data) if document else []
        if document and self._playing and self._is_played and document.value is self._scenario:
            self._playing = self._playing[0], document.data  # a save elsewhere has only respelt its paths
        self._scenario = document.value if document else None
        self.cursor = min(self.cursor, document.data["duration_s"]) if document else 0.0
        if (simulated := _simulated(document.data) if document else None) != self._rehearsed:
            self._rehearsed, self.rehearsal = simulated, None
            self._rehearsing.cancel()
            if document and (scenario := replace(foreseeable(document.value), requirements=())).ticks:
                self._rehearsing.start(partial(watch, scenario), self._take_rehearsal)
        self.changed.emit()

    def _take_rehearsal(self, watched: Watched) -> None:
        self.rehearsal = watched
        self.changed.emit()

    def say(self, text: str, tone: str = "text") -> None:
        self.note = text, tone
        self.changed.emit()

    def _follow_files(self, saved: TomlDocument[Any] | None = None) -> None:
        """Name the arm and the scene by the files that they are in now."""
        if not (document := self.document) or saved is document:
            return
        with reporting(self.context.report):
            now, named = self._source(), document.value.source
            if (model_path(now.name_or_path), now.scene) != (model_path(named.name_or_path), named.scene):
                written = written_source(now, document.path.parent.resolve())
                with document.edit("Name the saved arm and scene") as data:
                    data |= {key: written[key] for key in ("arm", "scene", "packages", "arguments")}

    def with_saved_arm(self, then: _Then) -> None:
        """Call ``then`` once the files that the sequence names hold the arm and the scene as they are."""
        files = self.context.files
        files.take_tuning()
        for kind, each in {"arm": self.editor.document, **self.editor.documents}.items():
            if kind != _KIND and each.dirty:
                text = f"The {kind} has changes that are not saved, and a sequence names its file. Save the {kind} now?"
                save = partial(files.saver.save, each, partial(self.with_saved_arm, then))
                files.dialogs.ask_to_go_on(f"Unsaved {kind}", text, save)
                return
        self._follow_files()
        with reporting(self.context.report):
            then()

    def _replace(self, then: _Then) -> None:
        """Call ``then`` once the present sequence is saved or given up, and the arm is saved."""
        self.editor.after_saving(_KIND, partial(self.with_saved_arm, then))

    def begin_empty(self) -> None:
        self._replace(lambda: self._take(self._empty()))

    def begin_with_run(self) -> None:
        """Take what was flown: in the replay, or since this sequence was played, or else since the last reset."""
        runs, requirements = self._runs, self.context.tools.requirements
        if runs.log:
            raise MetError("a log has no commands; leave the replay, or open one of MET's own recordings")
        if runs.replay:
            self._replace(self._begin_with_recording)
            return
        flown, wanted, edits, path = Flown.of(runs.arm.session), requirements.live, requirements.edits, self._offered()
        if not flown.commands and self.editor.earlier_flight:
            flown, wanted = self.editor.earlier_flight, []
        if not (flown.commands or flown.settings):
            raise MetError("nothing has been done since the arm was opened or reset; move or fly it first")

        def begin() -> None:
            source = self._source()
            self._work.start(
                lambda _: new_sequence(flown.text(source, path.parent, wanted), path), take, title="Taking the commands"
            )

        def take(document: SequenceDocument) -> None:
            if all(map(flown.covers, wanted)) and not flown.is_outdated:
                requirements.mark_saved(edits)
            self._take(document)
            document.mark_unsaved()
            self.say("This was flown before the arm last started again, so it may go differently." * flown.is_outdated)

        if self.goes_on_from_play and not flown.is_outdated:
            self._append(flown)
        else:
            self._replace(begin)

    @property
    def goes_on_from_play(self) -> bool:
        """Whether the live run began with this sequence's commands, so that what was flown since can be added."""
        if not (self._is_played and (player := self._player)) or self._runs.replay:
            return False
        return not (player.scenario.routes or player.engine.log.journal.first_tick)

    def _append(self, flown: Flown) -> None:
        assert self.document
        own, step = self.document.value.commands, flown.step
        shared = next(
            (k for k, pair in enumerate(zip(own, flown.commands, strict=False)) if pair[0] != pair[1]), len(own)
        )
        if not (added := [each for each in flown.commands[shared:] if each[0] > self._taken_until]):
            raise MetError("nothing has been flown since the sequence was played; take over, and move or fly the arm")
        dropped = own[shared][0] if shared < len(own) and self._taken_until < 0 else math.inf  # by taking over
        with self.document.edit("Add what was flown") as data:
            data["command"] = [each for each in data.get("command", []) if round(each["at_s"] / step) < dropped]
            data["command"] += [
                {"at_s": round(tick * step, 9), **each.written(flown.blueprint)} for tick, each in added
            ]
            data["duration_s"] = max(data["duration_s"], round(flown.ticks.stop * step, 9))
        self._taken_until = added[-1][0]
        self._playing = self._playing and (self._playing[0], self.document.data)

    def _begin_with_recording(self) -> None:
        if not (replay := self._runs.replay):
            return
        run, path = replay.recording.run, self._offered()
        own = [self._source()] if self._runs.arm.source else []
        wanted = [verdict.requirement for verdict in self.context.tools.requirements.verdicts]

        def take(document: SequenceDocument) -> None:
            if own and document.value.model.name == self._runs.arm.engine.model.name:
                self._runs.leave_replay()
                self._take(document)
                document.mark_unsaved()
            else:  # its arm is another, which is opened as any file is
                self._waiting = document, model_path(document.value.source.name_or_path)
                self.context.files.open_prepared(partial(self._prepared, document, 0.0), "Opening its arm")

        def work(progress: Progress) -> SequenceDocument:
            return new_sequence(recorded_scenario(run, own, path.parent, wanted, progress), path)

        self._work.start(work, take, title="Taking the recording's commands")

    # Editing.

    @property
    def selected(self) -> Clip | None:
        lane, place = self._chosen or ("", 0)
        return next((clip for clip in self.clips if clip.lane == lane and place in clip.places), None)

    def choose(self, lane: Lane, place: int) -> None:
        self._chosen, self.unfinished = (lane, place), None
        self.cursor = clip.start if (clip := self.selected) else self.cursor
        self.changed.emit()

    def select(self, clip: Clip | None) -> None:
        if not self.editor.settle():
            return
        if clip:
            self.choose(clip.lane, clip.places[0])
        else:
            self._chosen = self.unfinished = None
            self.changed.emit()

    def set_cursor(self, time: float) -> None:
        self.cursor = time
        self.played.emit()

    def edit(self, title: str, lane: Lane, change: Callable[[Data], int | None], gesture: object = None) -> None:
        """Make one step of undo, and select the table in the lane whose place ``change`` returns."""
        if not self.document:
            raise MetError("there is no sequence yet; save the arm on the Arm page first")
        with self.document.edit(title, gesture) as data:
            place = change(data)
        if place is None:
            self.select(None)
        else:
            self.choose(lane, place)

    def add(self, title: str, lane: Lane, table: Data, gesture: object = None) -> None:
        table = {"at_s": round(self.cursor, 3), **table}
        self.edit(title, lane, lambda data: sequence.add(data, lane, table), gesture)

    def move(self, clip: Clip, start: float, with_later: bool) -> None:
        self.context.banner.drop_refusal()
        with reporting(self.context.report):
            self.edit("Move in time", clip.lane, lambda data: sequence.move(data, clip, start, with_later=with_later))

    def delete(self) -> None:
        if clip := self.selected:
            self.edit(f"Delete the {clip.lane}", clip.lane, lambda data: sequence.delete(data, clip))

    def duplicate(self) -> None:
        if clip := self.selected:
            self.edit(f"Duplicate the {clip.lane}", clip.lane, lambda data: sequence.duplicate(data, clip))

    def present_pose(self) -> Data:
        """Return the joints that have motors, as a scenario spells them."""
        display, pose = self.context.display, {}
        for joint, at in zip(display.model.moving_joints, display.instant.positions.tolist(), strict=False):
            if joint.has_motor and joint.unit == "m":
                pose[f"{joint.name}_m"] = joint.clamp(round(at, 5))
            elif joint.has_motor:
                low, high = map(math.degrees, joint.limits)
                pose[f"{joint.name}_deg"] = min(max(round(math.degrees(at), 2), low), high)
        return pose

    def add_move(self) -> None:
        """Add a move to the present pose, and put the cursor about where it ends, ready for the next."""
        self.add("Add a move", "command", {"move": self.present_pose()}, gesture := object())
        self._taken_until = self._runs.arm.engine.tick  # the way to that pose is not wanted
        assert self.document
        scenario, seconds = self.document.value, [0.0]
        tick, model = round(self.cursor / scenario.step), scenario.model
        *earlier, last = (each for at, each in scenario.commands if at <= tick and isinstance(each, Move))
        before = dict(zip((joint.name for joint in model.moving_joints), scenario.start, strict=True))
        before |= {name: at for each in earlier for name, at in each.targets.items()}
        for name, target in last.targets.items():
            rate, acceleration = (drive := model.joint(name).drive).rate_limit or 1.0, drive.acceleration_limit or 1.0
            way = abs(target - before[name])
            seconds.append(way / rate + min(rate / acceleration, 2.0 * math.sqrt(way / acceleration)))
        end = math.ceil(self.cursor + max(seconds) + 0.5)
        if end > self.document.data["duration_s"]:
            self.document.set(("duration_s",), end, "Add a move", gesture)
        self.set_cursor(end)

    def start_from_here(self) -> None:
        self.edit(
            "Start from this pose", "command", lambda data: set_at(data, ("start",), {"joints": self.present_pose()})
        )

    def cut_waiting(self) -> None:
        def begin() -> None:
            if document := self.document:
                read = self._reader(document)
                then = partial(cut, document, document.data)
                self._work.start(lambda progress: find_cuts(read(), progress), then, title="Cutting the waiting")

        def cut(document: SequenceDocument, before: Data, cuts: Cuts) -> None:
            if document.data is not before:
                self.say("The sequence was changed meanwhile, so nothing is cut. Cut the waiting again.", "warning")
                return
            with reporting(self.context.report):
                self.cursor = cuts.time(self.cursor)
                with document.edit("Cut the waiting") as data:
                    sequence.apply_cuts(data, cuts)
                lasts = f"It lasts {document.data['duration_s']:.1f} s, in place of {before['duration_s']:.1f} s."
                self.say(f"{cuts.describe()} {lasts if cuts.spans else ''}".strip(), "accent")

        self.with_saved_arm(begin)

    @staticmethod
    def _reader(document: SequenceDocument) -> Callable[[], Scenario]:
        """Return the work of reading it afresh, since its arm may have been saved after the last edit."""
        data, path = document.data, document.path
        return lambda: parse_scenario(toml_text(data), path.parent, path.name)

    # Playing.

    @property
    def _player(self) -> ScenarioPlayer | None:
        """The live run's, if that was begun from this sequence."""
        return self._playing[0] if self._playing and self._playing[0] is self._runs.arm.script else None

    @property
    def _is_played(self) -> bool:
        return self._playing is not None and _simulated(self._playing[1]) == self._rehearsed

    @property
    def verdicts(self) -> dict[Clip, Verdict]:
        """Those that playing has decided, unless the commands have been changed since."""
        if not (self._is_played and (player := self._player) and self.document):
            return {}
        decided, wanted = {v.requirement: v for v in player.verdicts if v.decided}, self.document.value.requirements
        clips = (clip for clip in self.clips if clip.lane == "requirement")
        return {clip: decided[wanted[clip.places[0]]] for clip in clips if wanted[clip.places[0]] in decided}

    def _follow_rerun(self, arm: OpenedArm) -> None:
        if arm.rerun and self._playing and isinstance(player := arm.script, ScenarioPlayer):
            is_same = player.scenario.commands == self._playing[0].scenario.commands and not player.scenario.retuning
            self._playing, self._taken_until = (player, self._playing[1]) if is_same else None, -1

    def _follow_clock(self) -> None:
        if not (player := self._player) or self._runs.replay:
            return
        if (tick := min(player.engine.tick, player.scenario.ticks)) != self._tick:
            self._tick = tick
            self.set_cursor(tick * player.scenario.step)
        if (decided := sum(verdict.decided for verdict in player.verdicts)) != self._decided:
            self._decided = decided
            self.changed.emit()

    def _prepared(self, document: SequenceDocument, time: float, progress: Progress) -> OpenedArm | WaitingCode:
        """Return the sequence as a live arm that has been run flat out as far as a time."""
        scenario, is_draft = self._reader(document)(), document.dirty or not document.on_disk
        path = document.path if document.on_disk else model_path(scenario.source.name_or_path)
        arm = prepare_playing(scenario, path, progress, scenario.source, stamp_of(path), is_draft=is_draft)
        if (end := min(round(time / scenario.step), scenario.ticks)) > foreseeable(scenario).ticks:
            raise MetError("a sequence cannot skip past a device or a controller of your own; press Play")
        if isinstance(arm, OpenedArm) and isinstance(player := arm.script, ScenarioPlayer):
            while (left := end - arm.engine.tick) and arm.engine.advance(min(left, arm.engine.ticks_kept // 12)):
                progress(arm.engine.tick / end)
                player.poll()
        return arm

    def play(self, *, to_cursor: bool = False) -> None:
        """Run the sequence on the live arm from its start, or else flat out as far as the cursor, and pause."""
        files, time = self.context.files, self.cursor if to_cursor else 0.0

        def begin() -> None:
            if document := self.document:
                work = partial(self._prepared, document, time)
                self._work.start(work, partial(offer, document.data), title="Setting up the sequence")

        def offer(data: Data, arm: OpenedArm | WaitingCode) -> None:
            if isinstance(arm, WaitingCode):
                allow = partial(self._work.start, arm.allow_and_prepare, partial(offer, data), title="Loading its code")
                files.code_prompt.ask("The sequence", arm.codes, allow)
            elif losses := self._losses():
                text = f"Play the sequence? The arm starts again, which {list_names(losses)}."
                files.dialogs.ask_to_go_on("Play the sequence", text, partial(show, data, arm))
            else:
                show(data, arm)

        def show(data: Data, arm: OpenedArm) -> None:
            player = arm.script
            assert isinstance(player, ScenarioPlayer)
            if to_cursor:  # an arm that is reloaded stays paused
                self.context.controls.set_running(False)
            self.editor.keep_flight()
            files.continue_with(arm := replace(arm, reloaded=to_cursor))
            if self._runs.arm.script is player:  # not while it is stopped
                self._playing, self._tick, self._taken_until = (player, data), -1, -1
                self.changed.emit()

        self.with_saved_arm(lambda: self.editor.apply(begin))

    def _losses(self) -> list[str]:
        """Return what starting again would end, but for what the sequence itself has done."""
        arm, requirements = self._runs.arm, self.context.tools.requirements
        ended = {
            "disconnects its devices": arm.session.all_routes,
            "ends the recording": arm.session.recorder,
            "drops the requirements that were added outside the sequence": requirements.unsaved,
            "drops what was flown since it was last played": self._has_flown_on(),
        }
        return [words for words, present in ended.items() if present]

    def _has_flown_on(self) -> bool:
        if not (player := self._player) or player.scenario.routes:
            return False
        own = {tick for tick, _ in player.scenario.commands}
        return any(tick not in own and tick > self._taken_until for tick, _ in player.engine.log.journal.commands)

    # Saving.

    def save_as_demo(self) -> None:
        files = self.context.files

        def save() -> None:
            if not (document := self.document):
                return
            if document.has_own_file:
                files.saver.save(document, partial(announce, document))
                return
            stem = file_stem(document.data.get("name", "")) if "name" in document.data else document.path.stem
            offered = (self._offered() if is_bundled(document.path) else document.path).with_name(f"{stem}.toml")
            files.dialogs.ask_to_save("Save as a demo", "Scenarios", offered, partial(write, document))

        def write(document: SequenceDocument, path: Path) -> None:
            files.saver.write(document, path, partial(announce, document), is_file(path))

        def announce(document: SequenceDocument) -> None:
            files.demo_list.add(document.path, self.editor.view.grab_image())
            self.say(f"Saved {document.path}. It is with the demos, in Review and under the arm's name.", "accent")

        self.with_saved_arm(save)
