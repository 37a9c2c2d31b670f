"""The requirements of the displayed run: a scenario's own and the user's, judged as the arm runs or on a recording."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from met_gui.analysis.stability.required import find_margin
from met_gui.console.jobs import JobSlot
from met_gui.console.state.loading import OpenedArm
from met_gui.console.state.run_manager import RunManager
from met_gui.console.worker import Progress, in_worker
from met_gui.engine.events import Event
from met_gui.engine.facts import Judgement
from met_gui.engine.telemetry import Telemetry
from met_gui.recording.run import Run
from met_gui.scenario.bounds import Limits, limits_of, needs_samples
from met_gui.scenario.judge import Judge, PastState, new_verdict, read_recorded, recorded_roles, withdrawal
from met_gui.scenario.measures import Finding
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.requirement_edits import RequirementEdits
from met_gui.scenario.requirements import Requirement, Verdict, standing_judgements

_QUIET_MS = 300  # without a command, before a present margin is analysed again


def _analyse(state: PastState, requirement: Requirement, progress: Progress) -> Finding:
    return in_worker(progress, find_margin, state, requirement, progress)


class RequirementSet(QObject):
    """With no scenario, the run has no end, so a margin at its end is found again after every command."""

    changed = Signal()  # by the user

    def __init__(self, runs: RunManager) -> None:
        super().__init__(runs)
        self._runs, self._display = runs, runs.display
        self._judge = Judge(runs.arm.engine)
        self._player: ScenarioPlayer | None = None
        self._own: tuple[Requirement, ...] = ()  # the file's
        self.edits = self._saved = RequirementEdits(runs.arm.engine.step)
        self._recorded: dict[Verdict, Judgement] = {}  # of the replay, each as its event has it
        self.replay_is_edited = False
        self._limits: dict[Requirement, list[Limits]] = {}
        self._analysis, self._trial = JobSlot(runs.controls.jobs), runs.job_slot()
        self._quiet = QTimer(self, singleShot=True, interval=_QUIET_MS)
        self._quiet.timeout.connect(runs.refresh)
        runs.arm_taken.connect(self._follow)
        self._display.run_changed.connect(self._show_run)
        self._display.events_arrived.connect(self._note_events)
        self._display.readouts_due.connect(self._poll)

    @property
    def verdicts(self) -> list[Verdict]:
        return list(self._recorded) if self._display.run.recorded else self._judge.verdicts

    @property
    def live(self) -> list[Requirement]:
        return [verdict.requirement for verdict in self._judge.verdicts]

    @property
    def unsaved(self) -> bool:
        """Whether the live arm's have changed since they were read or saved."""
        return self.edits != self._saved

    @property
    def is_stale(self) -> bool:
        """Whether the user has tuned the arm since its scenario ran."""
        player = None if self._display.run.recorded else self._player
        return player is not None and player.finished and self._runs.controls.retuning != player.scenario.retuning

    @property
    def end(self) -> int:
        """The tick at which the displayed run ends, or has got to."""
        if self._player and not self._display.run.recorded:
            return self._player.scenario.ticks
        return self._display.run.telemetry.ticks.stop

    def is_analysing(self, verdict: Verdict) -> bool:
        return not verdict.decided and verdict.requirement.subject in self._judge.unanalysed

    def limits(self) -> list[tuple[Requirement, Limits]]:
        """Return what to draw on the plots. What depends on the response comes once that is over."""
        shown = [v.requirement for v in self.verdicts if v.decided or not needs_samples(v.requirement)]
        return [(each, limits) for each in shown for limits in self._limits_of(each, self._display.run.telemetry)]

    def mark_saved(self, edits: RequirementEdits, *, in_its_file: bool = False) -> None:
        self._saved = edits
        if in_its_file and edits == self.edits:
            self._own = tuple(self.live)
            self.edits = self._saved = RequirementEdits(edits.step)

    def try_out(self, requirement: Requirement, rows: Telemetry, then: Callable[[Verdict], object]) -> None:
        """Give ``then`` the verdict that a requirement would have. ``rows`` are those that the user is looking at."""
        self._trial.cancel()
        if replay := self._runs.replay:
            self._trial.start(partial(self._judge_recorded, replay.recording.run, requirement), then)
            return
        verdict, state = self._judge.trial(requirement, rows)
        if requirement.is_at_end and not (self._player or verdict.decided):
            state = self._judge.present_state()
        if state is None:
            then(verdict)
            return

        def conclude(finding: Finding) -> None:
            verdict.conclude(finding)
            then(verdict)

        self._trial.start(partial(_analyse, state, requirement), conclude)

    def end_trial(self) -> None:
        self._trial.cancel()

    def change(self, old: Requirement | None, new: Requirement | None, rows: Telemetry | None = None) -> None:
        """Add one with no ``old``, or remove one with no ``new``."""
        if (replay := self._runs.replay) and new:
            work = partial(self._judge_recorded, replay.recording.run, new)
            self._runs.controls.jobs.start(work, partial(self._change_recorded, replay.recording.run, old))
        elif replay:
            self._change_recorded(replay.recording.run, old, None)
        else:
            self.edits = self.edits.edited(old, new)
            self._apply_edits(rows)
            if new and rows:
                self._limits_of(new, rows)
            if new and new.is_at_end and not self._player:
                self._judge.move_end()
            self.changed.emit()
            self._runs.refresh()

    def _limits_of(self, requirement: Requirement, rows: Telemetry) -> list[Limits]:
        """They are kept, since the live rows that they come from are not."""
        if requirement not in self._limits and requirement.ticks.stop <= rows.ticks.stop:
            self._limits[requirement] = limits_of(requirement, rows)
        return self._limits[requirement] if requirement in self._limits else limits_of(requirement, rows)

    def _follow(self, arm: OpenedArm) -> None:
        self._analysis.cancel()
        self._player = player = arm.script if isinstance(arm.script, ScenarioPlayer) else None
        self._judge, self._own = (player.judge, player.scenario.requirements) if player else (Judge(arm.engine), ())
        if not arm.rerun:
            self.edits = self._saved = RequirementEdits(arm.engine.step)
        self.edits, self._saved = (each.with_step(arm.engine.step) for each in (self.edits, self._saved))
        if self.edits:
            self._apply_edits()

    def _apply_edits(self, rows: Telemetry | None = None) -> None:
        end = self._player.scenario.ticks if self._player else self._judge.engine.tick
        wanted = self.edits.applied_to(self._own)
        self._judge.set_requirements((replace(r, ticks=range(end, end)) if r.is_at_end else r for r in wanted), rows)

    def _show_run(self) -> None:
        run, self._limits, self.replay_is_edited = self._display.run, {}, False
        units = {channel.name: channel.unit for channel in run.telemetry.channels}
        standing = standing_judgements(run.earlier_events) if run.recorded else []
        self._recorded = {Verdict.recorded(judged, run.telemetry.step, units): judged for judged in standing}

    def _note_events(self, events: list[Event]) -> None:
        if self._display.run.recorded:
            return
        self._judge.add_roles(recorded_roles(events))
        if not self._player and any(event.command or event.kind == "fault" for event in events):
            self._judge.move_end()
            if self._judge.unanalysed:
                self._quiet.start()

    def _poll(self) -> None:
        judge, player = self._judge, self._player
        if self._display.run.recorded or not judge.verdicts:
            return
        judge.poll()
        if not player or player.finished:
            judge.log()
        if judge.unanalysed and not (self._analysis.busy or self._quiet.isActive()):
            subject, state = next(iter(judge.unanalysed.items()))

            def conclude(finding: Finding) -> None:
                if judge.unanalysed.get(subject) is state:  # or the state has moved on
                    judge.conclude(subject, finding)
                self._runs.refresh()

            work = partial(_analyse, state, subject)
            self._analysis.start(work, conclude, failed=lambda why: conclude(Finding(None, why)))

    def _judge_recorded(self, run: Run, requirement: Requirement, progress: Progress) -> Verdict:
        blueprint = self._display.readback.blueprint
        verdict = new_verdict(requirement, blueprint, run.telemetry.step, recorded_roles(run.events))
        if state := read_recorded(verdict, run, progress):
            verdict.conclude(_analyse(state, requirement, progress))
        return verdict

    def _change_recorded(self, run: Run, old: Requirement | None, new: Verdict | None) -> None:
        """The run's events tell of it too, so that its report and its exports have the verdicts on show."""
        if not (self._runs.replay and self._runs.replay.recording.run is run):
            return
        notes = [withdrawal(self._recorded.pop(each)) for each in self.verdicts if each.requirement == old]
        if new:
            self._recorded[new] = new.judgement()
            notes.append((new.describe(), self._recorded[new]))
        tick, order = run.telemetry.ticks.stop, max((event.order for event in run.events), default=0)
        run.events += [Event(tick * run.telemetry.step, "requirement", text, tick, order, facts=f) for text, f in notes]
        self.replay_is_edited = True
        self.changed.emit()
        self._runs.refresh()
