"""The Model panel: what the arm is, where its numbers come from, and what was assumed."""

from functools import partial
from html import escape
from itertools import islice

from PySide6.QtWidgets import QFrame, QVBoxLayout

from met_gui.collision.solids import solids_of
from met_gui.console import theme
from met_gui.console.formatting import compact, counted
from met_gui.console.state.controls import Controls
from met_gui.console.state.display import DisplayState
from met_gui.console.widgets.pages import TextPanel, paragraph
from met_gui.console.widgets.parts import action, button, enable, label, row
from met_gui.files.places import is_file
from met_gui.model.contact import ANYTHING
from met_gui.model.manipulator import Manipulator
from met_gui.model.meshes import mesh_paths
from met_gui.model.notes import EstimateNote, MeshNote, OverloadNote
from met_gui.model.slips import find_slips
from met_gui.servo.defaults import Overload

_TONES = {
    "published": "accent",
    "computed": "accent",
    "identified": "accent",
    "estimate": "warning",
    "unverified": "alarm",
}
_MOST_PAIRS = 100  # for each reason
_MOST_CARDS = 8  # the next ones appear as these are cured


def _title(text: str) -> str:
    return paragraph(f"<small><b>{text.upper()}</b></small>", 16, "muted")


def _badged(status: str, text: str) -> str:
    ink = theme.current().colour(_TONES[status]).name()
    return f'<small><b style="color: {ink}">{status.upper()}</b></small>&nbsp; {escape(text)}'


class OverloadCard(QFrame):
    """A joint that its own effort limit cannot carry, with the ways out."""

    def __init__(self, overload: Overload, controls: Controls) -> None:
        super().__init__()
        joint, limit = overload.joint, overload.sufficient_limit
        tip = f"Raise the effort limit of {joint.name} to {compact(limit)} {joint.effort_unit}"
        raising = action(self, "Raise limit", tip, partial(controls.set_effort_limit, joint.name, limit))
        floating = action(self, "Gravity off", "Switch gravity off", partial(controls.set_gravity, False))
        floating.setEnabled(overload.cured_by_weightlessness)
        self.raise_limit, self.gravity_off = button(raising), button(floating)
        self.setProperty("role", "card")
        layout = QVBoxLayout(self)
        layout.addWidget(label(f"{theme.MARKS['warning']} {overload.describe()}", wrap=True))
        layout.addLayout(row(self.raise_limit, self.gravity_off, None))


class ModelPanel(TextPanel):
    def __init__(self, display: DisplayState, controls: Controls) -> None:
        super().__init__("About the model")
        self._display, self._controls = display, controls
        self._uncured: list[Overload] = []
        self._tunings = b""
        self._shown_notes: tuple[str, ...] = ()  # the tuned model's, when the text was written
        self.cards: list[OverloadCard] = []
        tip = "Give each overloaded joint an effort limit that carries it"
        self.raise_limits = action(self, "Raise &overloaded limits", tip, self._raise_all)
        display.run_changed.connect(self.write_text)
        display.readouts_due.connect(self._refresh)

    def compose(self) -> list[str]:
        model = self._display.model
        mass = f"{compact(model.mass)} kg"
        facts = (counted(len(model.moving_joints), "joint"), counted(len(model.links), "link"), mass)
        parts = [paragraph(f"<big><b>{escape(model.name)}</b></big>", 0)]
        if model.description:
            parts.append(paragraph(escape(model.description), 3))
        parts.append(paragraph(" · ".join(facts), 3, "muted"))
        if model.provenance:
            parts.append(_title("Where the numbers come from"))
        for entry in model.provenance:
            parts.append(paragraph(_badged(entry.status, entry.values), 9))
            parts.append(paragraph(f"<small>{escape(entry.source)}</small>", 1, "muted"))
        tuned = self._display.readback.tuned_model()
        self._shown_notes = tuned.notes
        if notes := self._notes(tuned):
            texts = (_badged("estimate", note) if isinstance(note, EstimateNote) else escape(note) for note in notes)
            parts += [_title("Assumptions and doubts"), *(paragraph(text, 7) for text in texts)]
        return parts + self._solids()

    def _solids(self) -> list[str]:
        model, parts = self._display.model, [_title("Solids")]
        if not model.contact.solid:
            return [*parts, paragraph("Nothing is solid, so everything passes through everything.", 7)]
        floor = "There is no solid floor." if model.contact.floor is None else "The floor is solid."
        parts.append(paragraph(floor, 7))
        groups: dict[str, list[tuple[str, str]]] = {}
        for first, second, reason in solids_of(model).left_out:
            groups.setdefault(f"Left out, since {reason}", []).append((first, second))
        for pair in model.contact.intended:
            first, second = ("anything" if name == ANYTHING else name for name in pair)
            groups.setdefault("Intended to touch", []).append((first, second))
        for title, pairs in groups.items():
            listed = "; ".join(f"{first} and {second}" for first, second in pairs[:_MOST_PAIRS])
            more = f"; and {len(pairs) - _MOST_PAIRS} more" if len(pairs) > _MOST_PAIRS else ""
            parts += [
                paragraph(escape(f"{title}:"), 7),
                paragraph(f"<small>{escape(listed + more)}</small>", 1, "muted"),
            ]
        return parts

    def _notes(self, model: Manipulator) -> list[str]:
        """Overloads have cards instead. One note of the model's names all the missing meshes, so the scene's go."""
        notes = [slip.note for slip in find_slips(model)]  # the view has read the meshes already
        notes += [note for note in model.notes if not isinstance(note, OverloadNote)]
        summed_up = any(isinstance(note, MeshNote) for note in notes)
        missing = [path for path in mesh_paths(model) if summed_up and not is_file(path)]
        notes += [note for note in self._display.run.scene.notes if note.path not in missing]
        return list(dict.fromkeys(notes))

    def _stands(self, overload: Overload) -> bool:
        readback = self._display.readback
        weightless = overload.cured_by_weightlessness and not any(readback.gravity)
        return not weightless and readback.drive(overload.joint.name).effort_limit <= overload.needed

    def _refresh(self) -> None:
        if self.isVisible() and (tunings := self._display.readback.state.tunings.tobytes()) != self._tunings:
            self._tunings, notes = tunings, self._display.readback.tuned_model().notes
            if notes != self._shown_notes:  # tuning has replaced an estimate, or undoing has brought it back
                self.write_text()
        standing = filter(self._stands, self._display.run.overloads)
        uncured = list(islice(standing, _MOST_CARDS))
        if uncured != self._uncured:
            for card in self.cards:
                card.hide()
                card.deleteLater()
            self._uncured, self.cards = uncured, [OverloadCard(overload, self._controls) for overload in uncured]
            for place, card in enumerate(self.cards):
                self.column.insertWidget(place, card)
        self.raise_limits.setEnabled(bool(uncured) and self._controls.available)
        enable(self._controls.available, *self.cards)

    def _raise_all(self) -> None:
        for overload in filter(self._stands, self._display.run.overloads):
            self._controls.set_effort_limit(overload.joint.name, overload.sufficient_limit)
