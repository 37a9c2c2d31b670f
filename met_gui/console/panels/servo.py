"""The Servo panel: the selected joint's mode, law, preset, settings and test signals."""

import math
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QWidget

from met_gui.console import theme
from met_gui.console.formatting import compact, menu_text, rounded, spoken
from met_gui.console.panels.servo_modes import ModeControls, RunningJoints
from met_gui.console.panels.servo_settings import SETTINGS, RateSourceRow, SettingRow, is_offered
from met_gui.console.panels.servo_shape import ShapeRows
from met_gui.console.panels.servo_signals import SignalControls
from met_gui.console.state.controls import Controls, settings_of
from met_gui.console.state.display import DisplayState
from met_gui.console.widgets.forms import settings_grid
from met_gui.console.widgets.pages import Remark
from met_gui.console.widgets.parts import (
    Choice,
    Readout,
    ScrollingPanel,
    action,
    button,
    fill_choice,
    heading,
    option,
    row,
    set_shown,
    stack,
    vbox,
)
from met_gui.model.drive import Drive, Servo
from met_gui.model.estimates import MARK, estimated, mark
from met_gui.model.linkages import coupled_joints, linkage_of, motor_joint
from met_gui.model.manipulator import Joint, Manipulator
from met_gui.model.notes import list_names
from met_gui.model.presets import PRESETS
from met_gui.servo.laws.catalog import LAWS, equivalent_pid, gains_of

_PAGES = {
    "Gains": "Set the law's three gains",
    "Bandwidth": "Set the gains as bandwidth and damping",
    "Feed-forward": "Set the shares of gravity, rate, acceleration and friction that are fed forward",
    "Limits": "Set the velocity limit, the integrator's limit and its dead band",
    "Filters": "Set the low-pass filter and the two notches",
    "Sensors": "Set the encoder, where the rate comes from, and noise",
    "Timing": "Set the sample rate and the delay",
}
_TABS_A_LINE = 3
_FOR_ANY_LAW = ("Sensors", "Timing")


def linkage_remark(model: Manipulator, joint: Joint) -> str:
    """Say why a joint has no servo, or what it shares its motors with. It is empty for an ordinary joint."""
    if linkage := linkage_of(model, joint):
        leader = spoken(linkage.leader)
        mover = "which is passive" if model.joint(linkage.leader).passive else "whose motor moves it"
        return f"No servo of its own: it is linked to {leader} (×{compact(linkage.multiplier)}), {mover}."
    if joint.passive:
        return "Passive: it has no motor, servo or brake."
    if joint.name not in coupled_joints(model):
        return ""
    sentences = []
    if turning := [spoken(name) for name, _ in joint.drive.gearbox.coupled]:
        sentences.append(f"its motor also turns with {list_names(turning)}, and this servo controls that motor")
    if turned := [spoken(each.name) for each in model.moving_joints if joint.name in dict(each.drive.gearbox.coupled)]:
        sentences.append(f"it also turns the motor of {list_names(turned)}")
    return f"Coupled: {'; '.join(sentences)}."


def _count_remark(joint: Joint, servo: Servo) -> str:
    """Say what one count does to the demand, which is the noise that the motor is asked for."""
    if not servo.encoder_step or servo.rate_sensor != "encoder":
        return ""
    share = -math.expm1(-math.tau * servo.rate_filter_hz / servo.sample_hz) if servo.rate_filter_hz else 1.0
    kick = equivalent_pid(servo)[2] * share * servo.encoder_step * servo.sample_hz / servo.rate_window
    return f"Through the rate, one count changes the demand by {rounded(kick)} {joint.effort_unit}."


class ServoPanel(ScrollingPanel):
    controller_wanted = Signal()

    def __init__(self, display: DisplayState, controls: Controls) -> None:
        super().__init__()
        self._display, self._controls = display, controls
        self._shown: object = None  # what the rows were last refreshed for
        self._displaced = False  # another law has turned the panel away from its gains
        # By joint: the gains that a change of law gave, and those that it replaced.
        self._converted: dict[str, tuple[dict[str, float], dict[str, float]]] = {}
        self.title = Readout("Selected joint", "The joint whose servo this is", theme.text_font(1.3, bold=True))
        self.ratings = Readout("Ratings", "The drive's effort and rate limits", theme.text_font(0.9))
        self.linkage, self.remark = Remark("How the joint is linked"), Remark("Remark on these settings")
        self.undo = action(self, "&Undo", "Take back the last change of tuning", controls.undo, "Ctrl+Z", "undo")
        self.redo = action(self, "&Redo", "Make that change again", controls.redo, "Ctrl+Shift+Z", "redo")
        tip = "Give this joint the settings that it was opened with"
        self.revert = action(self, "Re&vert servo", tip, self._revert, icon="reset")
        tip = "Select the joint whose motor moves this one"
        self.select_leader = action(self, "Select the l&eading joint", tip, self._select_leader)
        self._leader_button = button(self.select_leader)
        self.other_law = Remark("The law that runs")
        tip = "Open the Controller panel, for a control law of your own"
        self.show_controller = action(self, "Show the Controller &panel", tip, self.controller_wanted.emit)
        self._controller_button = button(self.show_controller)
        self.mode_controls, self.running = ModeControls(display, controls), RunningJoints(display, controls)
        self.modes, self.signals = self.mode_controls.modes, SignalControls(display, controls)
        tip = "The control law. A new one takes over with no bump, and with gains that keep the loop"
        self.law = Choice("Control law", tip)
        tip = "Keep to a real drive's structure and ranges, and show its gains in its own names and units"
        self.preset = Choice("Drive preset", tip)
        self.law.activated.connect(self._choose_law)
        self.preset.activated.connect(self._choose_preset)
        self.law_row, self.tool_row = row((self.law, 2), (self.preset, 3), spacing=4), row(spacing=4)
        self._make_pages()
        self._lay_out()
        display.run_changed.connect(self._converted.clear)
        display.selection_changed.connect(self._show_joint)
        display.readouts_due.connect(self._refresh)
        controls.refused.connect(self._refresh_afresh)  # the slider or the list has moved, and the setting has not

    def _make_pages(self) -> None:
        display, controls, group = self._display, self._controls, QActionGroup(self)
        self.shape = ShapeRows(display, controls)
        self._pages = {title: self.shape if title == "Bandwidth" else QWidget() for title in _PAGES}
        self.pages: dict[str, QAction] = {
            title: group.addAction(option(self, title, tip, partial(self._turn_to, title)))
            for title, tip in _PAGES.items()
        }
        grids = {title: settings_grid(page, 3) for title, page in self._pages.items() if page is not self.shape}
        self.rows: dict[str, SettingRow] = {}
        for name, setting in SETTINGS.items():
            if name == "rate_source":
                self.rate_source = RateSourceRow(display, controls, grids[setting.page])
            else:
                tall = setting.page in ("Gains", "Limits")
                self.rows[name] = SettingRow(name, display, controls, grids[setting.page], tall=tall)
        self._show_page("Gains")

    def _lay_out(self) -> None:
        tabs = [button(each, "flat") for each in self.pages.values()]
        lines = (row(*part, None, spacing=2) for part in (tabs[:_TABS_A_LINE], tabs[_TABS_A_LINE:]))
        self._settings, self._servo_parts = QWidget(), QWidget()
        vbox(self._settings, *self._pages.values(), self.remark, spacing=3)
        column = vbox(self._servo_parts, self.ratings, 4, self.mode_controls, 6, self.law_row, spacing=0)
        stack(column, self.other_law, row(self._controller_button, None), 4)
        stack(column, *lines, 4, self._settings, 2, heading("Test signal"), 2, self.signals)
        buttons = (button(each, "flat") for each in (self.undo, self.redo, self.revert))
        stack(
            vbox(self.body, margins=(12, 0, 10, 6), spacing=2),
            *(row(self.title, *buttons, spacing=0), self.linkage, row(self._leader_button, None), self._servo_parts),
            *(4, self.tool_row, None),
        )

    def _show_page(self, title: str) -> None:
        self._page = title
        self.pages[title].setChecked(True)
        for each, page in sorted(self._pages.items(), key=lambda item: item[0] == title):  # hide before showing
            set_shown(page, each == title)

    def _turn_to(self, title: str) -> None:
        self._show_page(title)
        self._display.readouts_due.emit()

    def _show_joint(self) -> None:
        joint = self._display.joint
        self.title.show_text(spoken(joint.name) if joint else "No moving joints")
        self.linkage.say(linkage_remark(self._display.model, joint) if joint else "", "muted")
        self.select_leader.setEnabled(follows := joint is not None and joint.mimic is not None)
        self._leader_button.setVisible(follows)
        set_shown(self._servo_parts, joint is not None and joint.has_motor)
        self._refresh_afresh()
        for each in self.rows.values():
            each.forget_joint()

    def _refresh_afresh(self) -> None:
        self._shown = None

    def _refresh(self) -> None:
        joint, controls, history = self._display.joint, self._controls, self._controls.history
        for step, verb, changes in ((self.undo, "&Undo", history.done), (self.redo, "&Redo", history.undone)):
            step.setEnabled(bool(changes) and controls.available)
            step.setText(f"{verb} {menu_text(changes[-1].title)}" if changes else verb)
        if not (joint and joint.has_motor):
            self._settings.setEnabled(False)
            self.revert.setEnabled(False)
            return
        drive = self._display.readback.drive(joint.name)
        other_law = self._display.other_law(joint.name)
        if (now := (drive, other_law, self._page, self._display.radians, controls.available)) != self._shown:
            self._shown = now
            self._show_drive(joint, drive, other_law)

    def _show_drive(self, joint: Joint, drive: Drive, other_law: str) -> None:
        """While another law has the joint, nothing of the built-in one is shown."""
        servo, unit, available = drive.servo, self._display.unit(joint), self._controls.available
        effort = f"{compact(drive.peak_effort)} {joint.effort_unit} and " if drive.peak_effort < math.inf else ""
        rate = f"{mark(drive, 'rate_limit')}{compact((drive.rate_limit or 0.0) / unit.size)} {unit.symbol}/s"
        self.ratings.show_text(f"Up to {effort}{rate}; encoder on the {servo.feedback}", "muted")
        self.revert.setEnabled(available and settings_of(servo) != settings_of(joint.drive.servo))
        self._settings.setEnabled(available)
        self.law.setEnabled(available and is_offered("law", servo))
        self.preset.setEnabled(available)
        fill_choice(self.law, {name: law.title for name, law in LAWS.items()}, servo.law)
        fill_choice(self.preset, {name: each.title for name, each in PRESETS.items()}, servo.preset)
        estimates = estimated(drive)
        offered = {name for name in SETTINGS if is_offered(name, servo)}
        if self._display.controller_of(joint.name):  # which has a rate of its own
            offered.discard("sample_hz")
        in_use = set(_FOR_ANY_LAW) if other_law else {"Bandwidth", *(SETTINGS[name].page for name in offered)}
        for title, tab in self.pages.items():
            tab.setEnabled(title in in_use)
        if self._page not in in_use or (self._displaced and not other_law):
            self._displaced = bool(other_law)
            self._show_page("Sensors" if other_law else "Gains")
        for choice in (self.law, self.preset):
            set_shown(choice, not other_law)
        self.other_law.say(
            other_law and f"This joint runs {other_law}, so its built-in law and gains are idle.", "info"
        )
        set_shown(self._controller_button, self._display.controller_of(joint.name) is not None)
        self.rate_source.refresh(servo)
        for name, each in self.rows.items():
            each.refresh(joint, servo, offered=name in offered, estimate=name in estimates)
        on_page = {SETTINGS[name].page for name in offered.intersection(estimates)}
        is_marked = ("Gains" if self._page == "Bandwidth" else self._page) in on_page
        remarks = (self._remark(joint, servo), f"{MARK} MET's estimate: the model gives none." * is_marked)
        self.remark.say("" if other_law else " ".join(filter(None, remarks)), "muted")

    def _remark(self, joint: Joint, servo: Servo) -> str:
        if self._page == "Sensors":
            return _count_remark(joint, servo)
        given, replaced = self._converted.get(joint.name, (None, {}))
        if self._page == "Gains" and given == gains_of(servo) and "ki" in replaced:
            kept = equivalent_pid(servo)[1] / replaced["ki"] if replaced["ki"] else 1.0
            if kept < 0.995:
                return f"No cascade matches that PID. This one keeps {100 * kept:.0f}\N{NO-BREAK SPACE}% of its ki."
        return ""

    def _choose_law(self) -> None:
        """Going straight back gives the gains that there were, which converting twice may not."""
        if not (joint := self._display.joint):
            return
        law, before = self.law.currentData(), self._display.readback.drive(joint.name).servo
        if law == before.law:
            return
        given, replaced = self._converted.pop(joint.name, (None, {}))
        gains = replaced if given == gains_of(before) else {}
        if self._controls.tune(joint.name, {"law": law, **gains}, "law") and not gains:
            self._converted[joint.name] = gains_of(self._display.readback.drive(joint.name).servo), gains_of(before)
            self._refresh_afresh()
            self._refresh()

    def _choose_preset(self) -> None:
        joint, name = self._display.joint, self.preset.currentData()
        if joint and name != self._display.readback.drive(joint.name).servo.preset:
            self._controls.tune(joint.name, {"preset": name}, "preset")

    def _select_leader(self) -> None:
        if joint := self._display.joint:
            self._display.select(motor_joint(self._display.model, joint.name).name)

    def _revert(self) -> None:
        if joint := self._display.joint:
            now, opened = self._display.readback.drive(joint.name).servo, joint.drive.servo
            settings = settings_of(opened)
            if now.rate_source is opened.rate_source is None:  # it goes on following the encoder
                del settings["rate_source"]
            self._controls.tune(joint.name, settings, "revert")
