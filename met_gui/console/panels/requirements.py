"""The Requirements panel: what a scenario asks, and whether it was met."""

from html import escape

from met_gui.console import theme
from met_gui.console.shown import Shown
from met_gui.console.widgets.text_panel import TextPanel, paragraph
from met_gui.console.window.script_bar import ScriptBar
from met_gui.simulation.scenario.requirements import Verdict

_NONE = "Open a scenario that has requirements, and each is judged here as it runs."
_LOOKS = {
    "PASSED": ("✔", "accent"),
    "FAILED": (theme.MARKS["alarm"], "alarm"),
    "WAITING": ("○", "muted"),
    "NOT REACHED": ("○", "warning"),
}


def _entry(state: str, demand: str, found: str) -> str:
    mark, tone = _LOOKS.get(state, ("○", "muted"))
    heading = f"<b>{mark} {escape(state)}</b>&emsp;{escape(found)}"
    return paragraph(heading, 12, tone) + paragraph(escape(demand), 2)


class RequirementsPanel(TextPanel):
    def __init__(self, shown: Shown, script: ScriptBar) -> None:
        super().__init__("Requirements")
        self._shown, self._script = shown, script
        self._recorded: list[str] = []
        shown.subject_changed.connect(self._note_recorded)
        shown.readouts_due.connect(self.write_text)

    def compose(self) -> list[str]:
        parts, performance = [], self._script.performance
        if self._shown.subject.recorded:
            for state, _, rest in (text.partition("  ") for text in self._recorded):
                demand, _, found = rest.rpartition("; ")
                parts.append(_entry(state, demand, found.removeprefix("it is ")))
        elif performance:
            scenario = performance.scenario
            parts.append(paragraph(f"<big><b>{escape(scenario.name)}</b></big>", 0))
            if scenario.description:
                parts.append(paragraph(escape(scenario.description), 3, "muted"))
            entries = [self._judged(verdict, scenario.step) for verdict in performance.verdicts]
            parts += entries or [paragraph("It has no requirements.", 12, "muted")]
        return parts or [paragraph(_NONE, 0, "muted")]

    def _note_recorded(self) -> None:
        self._recorded = [event.text for event in self._shown.subject.earlier_events if event.kind == "requirement"]

    def _judged(self, verdict: Verdict, step: float) -> str:
        demand, value = verdict.requirement.describe(step), verdict.value
        if value is None:
            return _entry("WAITING" if self._script.playing else "NOT REACHED", demand, "")
        return _entry("PASSED" if verdict.passed else "FAILED", demand, verdict.requirement.show(value))
