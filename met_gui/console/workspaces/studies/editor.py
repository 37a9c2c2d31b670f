"""The study that is open: its draft, its file, its run in worker processes, and its findings."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from met_gui.analysis.studies.controllers import controllers_of
from met_gui.analysis.studies.results import has_results, results_folder
from met_gui.analysis.studies.study import Study, StudyFile, make_study, require_fit_for_study, scenario_path
from met_gui.analysis.studies.writer import study_text
from met_gui.console.jobs import Job, JobSlot
from met_gui.console.preferences import settings_folder
from met_gui.console.state.loading import OpenedArm, WaitingCode, prepare_arm, prepare_playing
from met_gui.console.widgets.parts import action, enable
from met_gui.console.worker import Progress, in_worker
from met_gui.console.workspaces.common import reporting
from met_gui.console.workspaces.plugin import WindowContext
from met_gui.errors import ErrorCode, MetError, within
from met_gui.features.controller import loading
from met_gui.features.controller.code import Code
from met_gui.files.demos import DEMOS
from met_gui.files.places import is_file, relative_path
from met_gui.files.toml_file import parse_toml, read_toml_text
from met_gui.files.toml_text import write_toml_text
from met_gui.model.loading import model_path
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.retuning import Retuning
from met_gui.scenario.scenario import Cue, Scenario

if TYPE_CHECKING:
    from met_gui.analysis.studies.findings import Findings
_Then = Callable[[], object]
_KEY = ("study",)  # so that results are read only once a cancelled run has let go of them
FIRST_DRAWS = 100
UNSAVED = "unsaved-study.toml"


@dataclass(frozen=True)
class Draft:
    """A study as it is being edited. It need not be valid."""

    file: StudyFile
    scenario: Scenario
    scenario_path: Path
    path: Path | None = None
    text: str = ""  # of the file, as it was read or written
    saved: StudyFile | None = None

    @property
    def unsaved(self) -> bool:
        return self.file != self.saved and bool(self.file.vary or self.saved)

    def check(self) -> Study:
        if not self.file.vary:
            raise MetError("add a parameter to vary")
        return make_study(self.file, self.scenario, self.path.stem if self.path else "Study")

    def written_to(self, path: Path, *, overwrite: bool) -> "Draft":
        file = self.file
        if not (self.path and self.path.parent == path.parent):
            scenario, folder = self.scenario_path, path.parent.resolve()
            spelt = scenario.stem if scenario.parent == DEMOS else relative_path(scenario, folder)
            file = file.model_copy(update={"scenario": spelt})
        write_toml_text(text := study_text(file, self.text), path, overwrite=overwrite)
        return replace(self, file=file, path=path, text=text, saved=file)


def _read_draft(path: Path) -> Draft:
    """A mistake in what it varies does not keep a study from opening, since the form can mend that."""
    text = read_toml_text(path, kind="study")
    file = parse_toml(text, StudyFile, kind="study", source_name=str(path))
    with within(path):
        scenario = scenario_path(file, path.parent)
        return Draft(file, read_scenario(scenario), scenario, path, text, file)


def _new_draft(path: Path) -> Draft:
    scenario = read_scenario(path)
    with within(f"cannot make a study of {path.name}"):
        require_fit_for_study(scenario)
    return Draft(StudyFile(scenario=path.name, draws=FIRST_DRAWS, seed=1, vary=[]), scenario, path)


def _refusal(study: Study) -> str:
    """A case that the arm cannot take costs no other, so this does not keep the study from running."""
    try:
        for case in sorted(study.extreme_cases):
            study.plan.scenario_of(case)
    except MetError as error:
        return f"Cases will be refused: {error}."
    return ""


def _checked(draft: Draft, shown: "Findings | None", progress: Progress) -> "tuple[Study, str, Findings | None]":
    """Return the study, any warning, and what the folder beside its file holds of it."""
    from met_gui.analysis.studies.findings import read_findings

    study = draft.check()
    if shown and shown.complete and shown.study.fingerprint == study.fingerprint:
        renamed = (shown.study.name, shown.study.description) != (study.name, study.description)
        return study, _refusal(study), replace(shown, study=study) if renamed else shown
    if draft.path and has_results(folder := results_folder(draft.path), study.fingerprint):
        return study, _refusal(study), in_worker(progress, read_findings, study, folder)
    return study, _refusal(study), None


def _run(draft: Draft, folder: Path, overwrite: bool, progress: Progress) -> "Findings":
    from met_gui.analysis.studies.sweep import core_count, run_in_folder

    jobs = max(1, core_count() - 1)  # one core is left for the window and its arm
    return in_worker(progress, run_in_folder, draft.check(), folder, progress, jobs=jobs, overwrite=overwrite)


def _to_watch(study: Study, number: int, requirement: int) -> Scenario:
    """Return a case with a plot of one requirement's channel. The captions tell of another run, and are left out."""
    scenario = study.case_scenario(number)
    asked, span = scenario.requirements[requirement], scenario.ticks * scenario.step
    plots = ((f"{asked.channel}.position" if asked.is_margin else asked.channel,),)
    cues = [replace(cue, caption="", plots=plots, plot_span=span) for cue in (Cue(), *scenario.cues.cues)]
    return replace(scenario, cues=replace(scenario.cues, cues=cues))


class StudyEditor(QObject):
    """Owns the open study. The panels show it, and change it through ``edit``."""

    changed = Signal()  # the draft, its check, or whether it is running
    found = Signal()  # other findings, or another choice of requirement or case among them
    progressed = Signal(float)
    about_to_use = Signal()  # so that what is still being typed is taken in

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context.window)
        self._context, self._files, self.refuse = context, context.files, context.report
        self.draft: Draft | None = None
        self.study: Study | None = None  # the draft, once it has passed its check
        self.problem = self.warning = ""
        self.findings: Findings | None = None
        self.requirement, self.case = 0, 0  # those that are chosen
        self._opening, self._running = JobSlot(context.jobs), JobSlot(context.jobs, self._refresh, _KEY)
        self._checking = JobSlot(context.jobs, self._refresh, _KEY)
        self._rereading, self._closed = JobSlot(context.jobs), False
        context.workspaces.entered.connect(lambda name: self._read_scenario_again() if name == "Study" else None)
        self._last_saved, self._tuning_settled = Path(), Retuning()  # that which is in the scenario, or was declined
        context.tools.run_files.saved.connect(self._note_saved)
        context.files.wrote.connect(self._read_scenario_again)
        tip = "Begin a study of the scenario that is open, or of this run once it is saved as one"
        self.new = action(self, "&New study of this scenario", tip, self._ask_for_new, short="New")
        self.save = action(self, "&Save the study", "Save it as a file that `met sweep` runs", self._save, short="Save")
        self.save_as = action(self, "Save the study &as…", "Save it under another name", self._save_as)
        tip = "Save the study, and run the cases that have not run yet. The results go in a folder beside it"
        self.run = action(self, "&Run the study", tip, self._ask_to_run, short="Run")
        tip = "Stop, and show the cases that are done. Run goes on from there"
        self.cancel = action(self, "&Cancel the study", tip, self._running.cancel, short="Cancel")
        tip = "Play the case that faulted, or has the least margin on any requirement"
        self.open_worst = action(self, "Open the &worst case", tip, self._open_worst)
        tip = "Play the case that is marked in the plots and the table"
        self.open_chosen = action(self, "Open &this case", tip, lambda: self.open_case(self.case))
        tip = "Save the findings as a page, or the table of cases as CSV"
        self.export = action(self, "&Export the results…", tip, self._ask_to_export, short="Export…")
        self._refresh()

    @property
    def running(self) -> bool:
        return self._running.busy

    @property
    def busy(self) -> bool:
        return self.running or self._opening.busy or self._checking.busy or self._rereading.busy

    @property
    def stale(self) -> bool:
        """Whether the findings are of the study as it was before some change."""
        found, study = self.findings, self.study
        if not found or (study is None and not self.problem):
            return False
        return study is None or study.fingerprint != found.study.fingerprint

    def _refresh(self) -> None:
        from_file, found = self.draft is not None and not self.running, self.findings
        enable(from_file, self.save, self.save_as)
        self.run.setEnabled(from_file and (not self.problem or self._checking.busy))
        self.cancel.setEnabled(self.running)
        self.export.setEnabled(found is not None)
        enable(found is not None and found.worst is not None, self.open_worst, self.open_chosen)
        self.changed.emit()

    # The draft

    def open(self, path: Path) -> None:
        path = path.expanduser().absolute()
        self._begin(lambda: _read_draft(path), f"Opening {path.name}", with_arm=True)

    def _ask_for_new(self) -> None:
        """A run that was made by hand is saved as a scenario first."""

        def begin(scenario: Path) -> None:
            self._begin(lambda: _new_draft(scenario), f"Reading {scenario.name}", with_arm=False)

        def begin_with_saved() -> None:
            self._tuning_settled = self._context.controls.retuning
            begin(self._last_saved)

        arm = self._context.runs.arm
        if arm.scenario_file:
            begin(arm.path)
        elif arm.source and self._context.tools.requirements.live:
            self._context.tools.run_files.ask_for_scenario(begin_with_saved)
        elif self.draft:
            begin(self.draft.scenario_path)
        else:
            self.refuse("A study judges its cases on requirements; add one to this run, or open a scenario or a demo")

    def _note_saved(self, path: Path) -> None:
        self._last_saved = path.absolute()

    def _begin(self, read: Callable[[], Draft], title: str, with_arm: bool) -> None:
        def offer(draft: Draft) -> None:
            self.about_to_use.emit()
            take = partial(self._take, draft, with_arm)
            if self.draft and self.draft.unsaved:
                text = "The study that is open has not been saved. Save it first?"
                self._files.dialogs.ask_about_unsaved("Unsaved study", text, partial(self._save, take), take)
            else:
                take()

        self._opening.start(lambda _: read(), offer, title=title, failed=self._files.failed.emit)

    def _take(self, draft: Draft, with_arm: bool) -> None:
        self._running.cancel()
        self._files.give_up()  # and with it any question about the last study
        self.draft, self.study, self.problem = draft, None, ""
        self._show_findings(None)
        self._check()
        self._context.workspaces.enter("Study")
        self._rereading.cancel()
        self._context.workspaces.reveal("Study")
        self._context.workspaces.reveal("Findings")
        if draft.path:
            self._files.add_recent(draft.path)
        model, source = draft.scenario.model, draft.scenario.source
        if with_arm and model.name != self._context.display.model.name:
            work = partial(prepare_arm, model_path(source.name_or_path), model, source=source)
            self._files.open_prepared(work, f"Opening {model.name}")

    def _read_scenario_again(self) -> None:
        """It may have been given other requirements, here or in an editor."""

        def take(scenario: Scenario) -> None:
            if self.draft and self.draft.scenario_path == path and not self.running:
                self.draft = replace(self.draft, scenario=scenario)
                self._check()

        if self.draft and not self.running:
            path = self.draft.scenario_path
            self._rereading.start(lambda _: read_scenario(path), take, failed=self.refuse)

    def edit(self, file: StudyFile) -> None:
        if self.draft and file != self.draft.file and not self.running:
            self.draft = replace(self.draft, file=file)
            self._check()

    def _check(self) -> None:
        def passed(result: "tuple[Study, str, Findings | None]") -> None:
            self.study, self.warning, self.problem = result[0], result[1], ""
            self._show_findings(result[2] or self.findings)

        def failed(problem: str) -> None:
            self.study, self.problem = None, problem
            self._show_findings(self.findings)

        if self.draft and not self._closed:
            self._checking.start(partial(_checked, self.draft, self.findings), passed, failed=failed)

    def _save(self, then: _Then = lambda: None) -> None:
        """A file that something else has changed is not replaced without a question."""
        self.about_to_use.emit()
        draft, on_disk = self.draft, None
        if draft and draft.path:
            with contextlib.suppress(MetError):
                on_disk = read_toml_text(draft.path, kind="study")
        if draft and draft.path and on_disk is not None and not draft.unsaved:
            then()
        elif draft and draft.path and on_disk == draft.text:
            self._write(then, draft.path)
        else:
            self._save_as(then)

    def _save_as(self, then: _Then = lambda: None) -> None:
        self.about_to_use.emit()
        if draft := self.draft:
            scenario = draft.scenario_path
            folder = self._context.tools.names.nearest_folder() if scenario.parent == DEMOS else scenario.parent
            offered = draft.path or folder / f"{scenario.stem}-study.toml"
            self._files.dialogs.ask_to_save("Save the study", "Studies", offered, partial(self._write, then))

    def _write(self, then: _Then, path: Path) -> None:
        with reporting(self.refuse):
            assert self.draft
            if path.suffix.casefold() != ".toml":
                raise MetError(f"cannot save {path}: a study is TOML, so end the name with .toml")
            if path.resolve() == self.draft.scenario_path.resolve():
                raise MetError(f"{path.name} is the study's own scenario; choose another name")
            self.draft = self.draft.written_to(path.absolute(), overwrite=is_file(path))
            self._files.add_recent(path.absolute())
            self._context.say(f"Saved {path}")
            self._check()
            then()

    def close(self) -> None:
        """A study that was never saved is kept among the recent files."""
        self._closed = True
        self.about_to_use.emit()
        if self.draft and self.draft.unsaved:
            with contextlib.suppress(MetError, OSError):
                settings_folder().mkdir(parents=True, exist_ok=True)
                self.draft.written_to(settings_folder() / UNSAVED, overwrite=True)
                self._files.add_recent(settings_folder() / UNSAVED)

    # Running

    def _ask_to_run(self) -> None:
        """The files are read again, so that the results are those that `met sweep` gives."""

        def read() -> None:
            if self.draft and (path := self.draft.path):
                self._opening.start(lambda _: _read_draft(path), partial(begin, self.draft), failed=self.refuse)

        def begin(saved: Draft, draft: Draft) -> None:
            if not self.draft or self.draft.file != saved.file:  # it was edited meanwhile
                self._ask_to_run()
                return
            self.draft = draft
            if codes := [code for code in controllers_of(draft.scenario) if not loading.is_allowed(code)]:
                self._check()
                self._files.code_prompt.ask(draft.scenario_path.name, codes, partial(allow, codes))
            elif question := self._changes_left_out(draft):
                self._files.dialogs.ask_to_go_on("Run the study", question, partial(go_on, draft))
            else:
                self._start(draft)

        def go_on(draft: Draft) -> None:
            self._tuning_settled = self._context.controls.retuning
            self._start(draft)

        def allow(codes: list[Code]) -> None:
            with reporting(self.refuse):
                for code in codes:
                    loading.allow(code)
                self._ask_to_run()

        self._save(read)

    def _changes_left_out(self, draft: Draft) -> str:
        """Return a question if the window has this arm with tuning or requirements that the files may lack."""
        context, name = self._context, draft.scenario_path.name
        if context.runs.arm.engine.model.name != draft.scenario.model.name:
            return ""
        if (tuning := context.controls.retuning) and tuning != self._tuning_settled:
            left_out = "your tuning. To study that, use Run again, and save the run as a scenario"
        elif context.tools.requirements.unsaved:
            left_out = "your changes to the requirements. Save in the Requirements panel keeps them"
        else:
            return ""
        return f"The study runs {name} as it is saved, without {left_out}. Run the study anyway?"

    def _start(self, draft: Draft, *, overwrite: bool = False) -> None:
        def finished(findings: "Findings") -> None:
            self._checking.cancel()
            self.study, self.problem = findings.study, ""
            self._show_findings(findings)
            self._context.say(f"{findings.study.name}: {findings.summary}")
            if self._context.workspaces.current == "Study":
                self._context.workspaces.reveal("Findings")

        def failed(reason: str) -> None:
            if job.error_code == ErrorCode.FILE_EXISTS and not overwrite:
                self._ask_to_replace(draft, folder)
            else:
                self.refuse(reason)

        if self.draft and draft.path and (self.draft.file, self.draft.path) == (draft.file, draft.path):
            folder, title = results_folder(draft.path), f"Running {draft.path.stem}"
            job: Job = self._running.start(
                partial(_run, draft, folder, overwrite), finished, title=title, failed=failed
            )
            job.progressed.connect(lambda share, _: self.progressed.emit(share))
            job.ended.connect(self._check)  # which reads the cases that were done, if it was cancelled
        else:
            self._ask_to_run()

    def _ask_to_replace(self, draft: Draft, folder: Path) -> None:
        text = (
            f"{folder.name} holds results from before a change, or files that have been edited. Replace them? "
            "To keep them, save the study under another name."
        )
        self._files.dialogs.ask_to_go_on("Earlier results", text, partial(self._start, draft, overwrite=True))

    # The findings

    def _show_findings(self, findings: "Findings | None") -> None:
        if findings is not self.findings:
            self.findings = findings
            failures = [each.failures for each in findings.requirements] if findings else [0]
            self.requirement = failures.index(max(failures))
            self.case = self._worst_of_requirement()
        self._refresh()
        self.found.emit()

    def _worst_of_requirement(self) -> int:
        if not (found := self.findings):
            return 0
        candidates = found.requirements[self.requirement].worst, found.worst, *found.outcomes
        return next(each for each in candidates if each is not None)

    def choose_requirement(self, place: int) -> None:
        self.requirement = place
        self.choose_case(self._worst_of_requirement())

    def choose_case(self, number: int) -> None:
        self.case = number
        self.found.emit()

    def _open_worst(self) -> None:
        if self.findings and self.findings.worst is not None:
            self.choose_case(self.findings.worst)
            self.open_case(self.case)

    def open_case(self, number: int) -> None:
        """Play a case in the window, with the numbers that the study gave it."""
        if not (self.findings and self.draft):
            return
        study, path = self.findings.study, self.draft.path or self.draft.scenario_path

        requirement = self.requirement

        def prepare(progress: Progress) -> OpenedArm | WaitingCode:
            return prepare_playing(_to_watch(study, number, requirement), path, progress)

        self._files.open_prepared(prepare, f"Opening case {number + 1}")
        self._context.workspaces.reveal("Plots")

    def _ask_to_export(self) -> None:
        from met_gui.analysis.studies.pages import export_findings

        def export(path: Path) -> None:
            def work(progress: Progress) -> None:
                in_worker(progress, export_findings, findings, path, overwrite=overwrite)

            overwrite = is_file(path)  # the dialog has just asked
            self._context.jobs.start(work, lambda _: self._context.say(f"Saved {path}"), title=f"Writing {path.name}")

        if self.findings and self.draft:
            findings, beside = self.findings, self.draft.path or self.draft.scenario_path
            offered = beside.with_name(f"{beside.stem}-findings.html")
            self._files.dialogs.ask_to_save("Export the results", "Pages", offered, export, ("Tables", ".csv"))
