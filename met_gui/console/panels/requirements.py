"""The Requirements panel: what is asked of the run, and whether it was met."""

import re
from html import escape

from PySide6.QtCore import Qt

from met_gui.console import theme
from met_gui.console.formatting import compact, with_unit
from met_gui.console.runs.requirement_actions import RequirementActions
from met_gui.console.runs.requirement_set import RequirementSet
from met_gui.console.state.run_manager import RunManager
from met_gui.console.widgets.pages import TextPanel, paragraph
from met_gui.console.widgets.parts import button_row
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.requirements import Verdict

_NONE = "There are no requirements. Press Add, or right-click a plot, and each is judged here."
_STALE = "The tuning has changed since this run. Run again judges it."
_RETUNED = "This run has your tuning, which is not in the file. File ▸ Reload runs it without."
_IN_REPLAY = "These changes last until you leave the replay. Save keeps them in a copy of the recording."
_LOOKS = {
    "PASSED": ("✔", "accent"),
    "FAILED": (theme.MARKS["alarm"], "alarm"),
    "WAITING": ("○", "muted"),
    "JUDGING": ("○", "muted"),
    "NOT REACHED": ("○", "warning"),
}


def _shortened(verdict: Verdict) -> str:
    """A failure keeps every figure, since it may be by a hair."""
    wanted, value = verdict.requirement, verdict.value
    if value is None or not verdict.passed:
        return verdict.judgement().found
    return with_unit(compact(value * wanted.per_si).replace("inf", "∞"), wanted.unit)


class RequirementsPanel(TextPanel):
    def __init__(self, runs: RunManager, requirements: RequirementSet, actions: RequirementActions) -> None:
        super().__init__("Requirements")
        self._runs, self._requirements, self._actions = runs, requirements, actions
        self._listed: list[Verdict] = []  # as their links number them
        self._only_words: list[str] = []  # the verdicts of a recording that has no facts about them
        self.column.insertLayout(0, button_row(actions.add, actions.save))
        self.column.insertSpacing(0, 4)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextBrowserInteraction)
        self.text.linkActivated.connect(self._follow_link)
        runs.display.run_changed.connect(self._note_recorded)
        runs.display.readouts_due.connect(self.write_text)

    def compose(self) -> list[str]:
        parts, script, self._listed = [], self._runs.arm.script, list(self._requirements.verdicts)
        if isinstance(script, ScenarioPlayer) and not self._runs.replay:
            parts.append(paragraph(f"<big><b>{escape(script.scenario.name)}</b></big>", 0))
            if script.scenario.description:
                parts.append(paragraph(escape(script.scenario.description), 3, "muted"))
            if script.scenario.retuning:
                parts.append(paragraph(_RETUNED, 8, "accent"))
        for applies, words in (
            (self._requirements.is_stale, _STALE),
            (self._requirements.replay_is_edited, _IN_REPLAY),
        ):
            if applies:
                parts.append(paragraph(f"{theme.MARKS['warning']} {words}", 8, "warning"))
        entries = [paragraph(escape(text), 12) for text in self._only_words]
        entries += [self._entry(place, verdict) for place, verdict in enumerate(self._listed)]
        return parts + (entries or [paragraph(_NONE, 12, "muted")])

    def _note_recorded(self) -> None:
        events = self._runs.display.run.earlier_events if self._runs.replay else ()
        self._only_words = [event.text for event in events if event.kind == "requirement" and not event.facts]

    def _state(self, verdict: Verdict) -> str:
        if not verdict.decided:
            return "JUDGING" if self._requirements.is_analysing(verdict) else "WAITING"
        return "PASSED" if verdict.passed else "FAILED" if verdict.reached else "NOT REACHED"

    def _entry(self, place: int, verdict: Verdict) -> str:
        state, judged = self._state(verdict), verdict.judgement()
        (mark, tone), found = _LOOKS[state], _shortened(verdict) if state in ("PASSED", "FAILED") else ""
        heading = paragraph(f"<b>{mark} {state}</b>&emsp;{escape(found)}", 12, tone)
        name = paragraph(escape(judged.name), 2) if judged.name else ""
        rule = re.sub(r"(\d) (?!to |and |at )", "\\1\N{NO-BREAK SPACE}", judged.demand)  # a unit stays with its number
        style = f"color: {theme.current().colour('muted').name()}"
        links = "&nbsp;&nbsp;".join(f'<a href="{to} {place}" style="{style}">{to}</a>' for to in ("Edit", "Remove"))
        return heading + name + paragraph(f"{escape(rule)}&ensp; {links}", 2, "muted" if name else "text")

    def _follow_link(self, link: str) -> None:
        verb, place = link.split()
        (self._actions.edit if verb == "Edit" else self._actions.remove)(self._listed[int(place)].requirement)
