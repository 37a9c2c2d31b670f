"""The Study panel: the form that builds a study, with Save, Run and Cancel."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QProgressBar, QWidget

from met_gui.analysis.studies.choices import offer, subject_of
from met_gui.analysis.studies.study import describe_spread
from met_gui.console.formatting import counted, sentence
from met_gui.console.widgets.fields import number_field
from met_gui.console.widgets.forms import Listing, settings_grid
from met_gui.console.widgets.pages import Page, Remark
from met_gui.console.widgets.parts import (
    Choice,
    action,
    button,
    button_row,
    describe,
    fill_choice,
    label,
    row,
    stack,
    text_field,
    vbox,
)
from met_gui.console.workspaces.common import reporting
from met_gui.console.workspaces.studies.editor import FIRST_DRAWS, Draft, StudyEditor
from met_gui.console.workspaces.studies.variation_form import (
    FIRST_STEPS,
    VariationForm,
    first_table,
    whole_number,
    with_keys,
)

if TYPE_CHECKING:
    from met_gui.analysis.studies.parameters import VaryTable
    from met_gui.analysis.studies.study import StudyFile

_NOTHING = (
    "A study runs a scenario many times, with other gains, payloads or lengths. Open a scenario that has requirements, "
    "or a demo, and press New. File ▸ Open opens a study that was saved."
)
_SAMPLINGS = {"draws": "Random draws", "grid": "A grid of them all"}


def _drawn(file: "StudyFile", draws: int | None) -> "StudyFile":
    """Return the study with so many draws, or on a grid. Only a grid's ranges have steps, and only draws a seed."""
    tables = [
        with_keys(table, steps=None if draws else table.steps or FIRST_STEPS)
        if table.value_range or table.factor_range
        else table
        for table in file.vary
    ]
    return with_keys(file, vary=tables, draws=draws, **({} if draws else {"seed": None}))


def _row(table: "VaryTable", draft: Draft) -> list[str]:
    offered = offer(subject_of(table), table.parameter, draft.scenario)
    variation = offered.by_factor if table.is_factor else offered.by_value
    return [
        variation.title if variation else table.parameter,
        describe_spread(table, variation.unit if variation else ""),
    ]


class StudyPanel(QWidget):
    def __init__(self, editor: StudyEditor) -> None:
        super().__init__()
        self._editor = editor
        self._shown: tuple[object, object] = (None, None)
        self.about, self.state = Remark("The study's file and scenario"), Remark("The study's state")
        self.name = text_field("Name of the study", "The title of its results. By default it is the file's name")
        self.description = text_field("Description of the study", "A sentence for its results")
        self.sampling = Choice("Cases", "Draw each parameter at random, or take every combination of their levels")
        self.draws = number_field(
            "Draws", "How many cases to draw", partial(self._enter, "draws"), editor.refuse, width=6
        )
        tip = "The same seed gives the same draws"
        self.seed = number_field("Seed", tip, partial(self._enter, "seed"), editor.refuse, width=4)
        self.listing = Listing(
            "Parameters", "What the study varies", ("Parameter", "Over"), ("", "× 0.99 to 1.01, log  "), 4
        )
        self.add = action(self, "Add", "Vary one more parameter", self._add)
        self.remove = action(self, "Remove", "Stop varying the chosen parameter", self._remove)
        self.form = VariationForm(editor.refuse)
        self.progress = QProgressBar(maximum=1000, textVisible=False)
        describe(self.progress, "Progress of the study", "The share of its cases that are done")

        top, self._numbers = QWidget(), QWidget()
        self._numbers.setLayout(row(self.draws, None, label("Seed"), self.seed, margins=(0, 0, 0, 0)))
        grid, self._draws_title = settings_grid(top, spacing=3), label("Draws")
        lines = (label("Name"), self.name), (label("About"), self.description), (label("Cases"), self.sampling)
        for line, widgets in enumerate((*lines, (self._draws_title, self._numbers))):
            for column, widget in enumerate(widgets):
                grid.addWidget(widget, line, column)
        self._body, page = QWidget(), Page()
        buttons = row(label("Parameters to vary"), None, button(self.add), button(self.remove))
        self.listing.setMaximumHeight(2 * self.listing.minimumHeight())
        vbox(self._body, top, buttons, (self.listing, 99), self.form, None, spacing=4)
        stack(page.column, self.about, (self._body, 9))
        page.column.addStretch(0)
        controls = button_row(editor.new, editor.save, editor.run, editor.cancel)
        vbox(self, (page, 1), vbox(None, self.state, self.progress, controls, margins=(8, 0, 8, 6), spacing=4))

        for key, field in (("name", self.name), ("description", self.description)):
            field.editingFinished.connect(partial(self._enter_text, key))
        self.sampling.activated.connect(self._choose_sampling)
        self.listing.currentItemChanged.connect(self._show_form)
        self.form.edited.connect(self._replace)
        editor.changed.connect(self._refresh)
        editor.about_to_use.connect(self._settle)
        editor.progressed.connect(self._show_progress)
        self._refresh()

    def _refresh(self) -> None:
        editor, draft = self._editor, self._editor.draft
        self._body.setVisible(draft is not None)
        self._body.setEnabled(not editor.running)
        self.progress.setVisible(editor.running)
        if not editor.running:
            self.progress.setValue(0)
        self.state.say(*self._state())
        if draft is None:
            self.about.say(_NOTHING, "muted")
            return
        file, name = draft.file, draft.path.name if draft.path else "A new study"
        self.about.say(f"{name}{' (unsaved)' * draft.unsaved}, of the scenario {draft.scenario.name}", "muted")
        if self._shown[0] is file and self._shown[1] is draft.scenario:
            return
        self._shown = file, draft.scenario
        for field, text in ((self.name, file.name or ""), (self.description, file.description)):
            if not field.isModified() and field.text() != text:
                field.setText(text)
                field.setCursorPosition(0)
        fill_choice(self.sampling, _SAMPLINGS, "grid" if file.draws is None else "draws")
        for widget in (self._draws_title, self._numbers):
            widget.setVisible(file.draws is not None)
        self.draws.show_figure(str(file.draws))
        self.seed.show_figure(str(file.seed))
        with QSignalBlocker(self.listing):
            self.listing.show_rows({str(place): _row(table, draft) for place, table in enumerate(file.vary)})
        self._show_form()

    def _show_progress(self, share: float) -> None:
        self.progress.setValue(int(1000 * share))
        if study := self._editor.study:
            self.state.say(f"{round(share * len(study.cases)):,} of {counted(len(study.cases), 'case')} done.")

    def _state(self) -> tuple[str, str]:
        editor = self._editor
        if editor.problem:
            first = editor.draft and not editor.draft.file.vary
            return sentence(editor.problem[0].upper() + editor.problem[1:]), "muted" if first else "warning"
        if not (study := editor.study):
            return "Checking the study, and reading any results…" if editor.draft else "", "muted"
        size = f"{counted(len(study.cases), 'case')} of {study.scenario.ticks * study.scenario.step:g} s."
        warnings = [*study.notes, *filter(None, [editor.warning])]
        return " ".join([size, *warnings]), "warning" if warnings else "text"

    @property
    def _place(self) -> int | None:
        return None if self.listing.chosen is None else int(self.listing.chosen)

    def _show_form(self) -> None:
        draft, place = self._editor.draft, self._place
        self.form.setVisible(place is not None)
        self.remove.setEnabled(place is not None)
        if draft and place is not None:
            self.form.show_table(draft.file.vary[place], draft.scenario, drawn=draft.file.draws is not None)

    def _settle(self) -> None:
        for field in (self.name, self.description, self.draws, self.seed):
            field.editingFinished.emit()
        self.form.settle()

    def _change(self, **keys: object) -> None:
        if draft := self._editor.draft:
            self._editor.edit(with_keys(draft.file, **keys))

    def _enter_text(self, key: str) -> None:
        field = self.name if key == "name" else self.description
        if field.isModified():
            field.setModified(False)
            self._change(**{key: field.text().strip() or None})

    def _enter(self, key: str, value: float) -> None:
        with reporting(self._editor.refuse):
            self._change(**{key: whole_number(value, key.capitalize())})

    def _choose_sampling(self) -> None:
        if draft := self._editor.draft:
            draws = (draft.file.draws or FIRST_DRAWS) if self.sampling.currentData() == "draws" else None
            self._editor.edit(_drawn(draft.file, draws))

    def _replace(self, table: "VaryTable") -> None:
        """Only draws can follow a normal distribution, so choosing one ends a grid."""
        if (draft := self._editor.draft) and (place := self._place) is not None:
            file = with_keys(draft.file, vary=[*draft.file.vary[:place], table, *draft.file.vary[place + 1 :]])
            needs_draws = file.draws is None and (table.value_normal or table.factor_normal)
            self._editor.edit(_drawn(file, FIRST_DRAWS) if needs_draws else file)

    def _add(self) -> None:
        self._settle()
        if draft := self._editor.draft:
            tables, offered = draft.file.vary, self.form.offers((), draft.scenario)
            parameter = next((key for key in offered if key not in [each.parameter for each in tables]), "payload")
            self._change(vary=[*tables, first_table((), parameter, draft.scenario, draft.file.draws is not None)])
            self.listing.choose(str(len(tables)))

    def _remove(self) -> None:
        self._settle()
        if (draft := self._editor.draft) and (place := self._place) is not None:
            self._change(vary=[table for at, table in enumerate(draft.file.vary) if at != place])
