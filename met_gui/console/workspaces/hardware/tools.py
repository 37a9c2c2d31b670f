"""The Hardware panel with its table of routes, and the object that makes and connects the workspace's parts."""

from PySide6.QtCore import QObject, QSignalBlocker, Qt
from PySide6.QtGui import QAction, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QMenu, QSizePolicy, QTableWidget, QTableWidgetItem, QWidget

from met_gui.console import theme
from met_gui.console.formatting import milliseconds, sentence, spoken, tooltip
from met_gui.console.state.display import DeviceStatus, DisplayState
from met_gui.console.state.run_manager import RunManager
from met_gui.console.widgets.dialogs import Dialogs
from met_gui.console.widgets.notices import Banner
from met_gui.console.widgets.parts import ScrollingPanel, describe, heading, label, menu, vbox
from met_gui.console.workspaces.hardware.controller import OutputWatchdog, RouteController
from met_gui.console.workspaces.hardware.prompts import ConfirmPrompt, EngagePrompt, OutputAlarm, ScenarioRoutes
from met_gui.console.workspaces.hardware.route_details import RouteDetails
from met_gui.console.workspaces.hardware.route_form import RouteForm
from met_gui.engine.events import Event
from met_gui.engine.facts import DeviceFault
from met_gui.routing.route import THE_TOOL, Route

_USUAL_DEVICE = "emulated bench-servo"
# Each title has a tip, and the widest text to make room for; with none, the column shares what is left.
_COLUMNS = {
    "Joint": ("The joint", "Shoulder pitch"),
    "Device": ("What the joint is routed to", ""),
    "Role": ("What the device does for the joint", "follower"),
    "State": ("Whether the device's output is on", "◐ handing over"),
    "Rate": ("Exchanges with the device each second", "999 Hz"),
    "Delay": ("The median round trip of the latest exchanges", "200.0 ms"),
}
_FIGURES_FROM = 4
_PADDING = 9  # [pixels] of a column
_MOST_ROWS_IN_SIGHT = 7
_Cells = tuple[tuple[str, str], ...]  # text and tone


def _cells(name: str, device: DeviceStatus | None) -> _Cells:
    if not device:
        return (spoken(name), "text"), ("simulated", "muted"), *(("", "text"),) * 4
    rate = "" if device.rate is None else f"{device.rate:.{1 if device.rate < 9.95 else 0}f} Hz"
    delay = "" if device.delay is None else milliseconds(device.delay)
    plain = [(text, "text") for text in (spoken(name), device.name, device.role, rate, delay)]
    return *plain[:3], (device.state, device.tone), *plain[3:]


class RouteTable(QTableWidget):
    def __init__(self, display: DisplayState) -> None:
        super().__init__(0, len(_COLUMNS))
        self._display = display
        self._written: dict[str, tuple[DeviceStatus | None, theme.Theme]] = {}
        describe(self, "Routes", "Each joint and its device. Click a row to select the joint")
        self.setFont(theme.text_font(0.95))
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._row_height = self.fontMetrics().height() + 5
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(self._row_height)
        self.verticalHeader().setDefaultSectionSize(self._row_height)
        header = self.horizontalHeader()
        header.setSectionsClickable(False)
        header.setFixedHeight(self._row_height + 2)
        for column, (title, (tip, widest)) in enumerate(_COLUMNS.items()):
            self.setHorizontalHeaderItem(column, self._item(column, title, tip))
            header.setSectionResizeMode(column, header.ResizeMode.Fixed if widest else header.ResizeMode.Stretch)
            if widest:
                header.resizeSection(column, self.fontMetrics().horizontalAdvance(widest) + _PADDING)
        self.currentCellChanged.connect(self._select)
        display.run_changed.connect(self._rebuild)
        display.readouts_due.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_names()

    def _fit_names(self) -> None:
        """The joints' names have as much room as they need, of what the device's can spare."""
        advance, taken = self.fontMetrics().horizontalAdvance, sum(map(self.columnWidth, range(2, len(_COLUMNS))))
        longest = max((advance(spoken(joint.name)) for joint in self._display.model.moving_joints), default=0)
        spare = self.viewport().width() - taken - advance(_USUAL_DEVICE) - 2 * _PADDING
        self.setColumnWidth(0, max(min(longest, spare), advance(_COLUMNS["Joint"][1])) + _PADDING)

    def _item(self, column: int, text: str, tip: str) -> QTableWidgetItem:
        item = QTableWidgetItem(text)
        side = Qt.AlignmentFlag.AlignRight if column >= _FIGURES_FROM else Qt.AlignmentFlag.AlignLeft
        item.setTextAlignment(side | Qt.AlignmentFlag.AlignVCenter)
        item.setToolTip(tooltip(tip) if tip else "")
        return item

    def _rebuild(self) -> None:
        count, self._written = len(self._display.model.moving_joints), {}
        with QSignalBlocker(self):
            self.setRowCount(count)
        self._fit_names()
        self.setFixedHeight(self._row_height * (min(count, _MOST_ROWS_IN_SIGHT) + 1) + 4)

    def _select(self, row: int) -> None:
        if row >= 0:
            self._display.select(self._display.model.moving_joints[row].name)

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        colours = theme.current()
        with QSignalBlocker(self):
            for row, joint in enumerate(self._display.model.moving_joints):
                device = self._display.devices.get(joint.name)
                if self._written.get(joint.name) != (device, colours):
                    self._written[joint.name] = device, colours
                    for column, (text, tone) in enumerate(_cells(joint.name, device)):
                        item = self._item(column, text, text)
                        item.setForeground(colours.colour(tone))
                        self.setItem(row, column, item)
                if joint is self._display.joint and not self.selectionModel().isRowSelected(row):
                    self.setCurrentCell(row, 0)


_RECORDED = "This is a recording. It holds what each device read, which the plots show. Nothing is contacted."


class HardwarePanel(ScrollingPanel):
    def __init__(self, routing: RouteController, dialogs: Dialogs, engage: QAction) -> None:
        super().__init__()
        self._routing = routing
        self.table = RouteTable(routing.display)
        self.form, self.details = RouteForm(routing, dialogs), RouteDetails(routing, engage)
        self._heading, self._note = heading(""), label(_RECORDED, "muted", wrap=True)
        self._heading.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        layout = vbox(self.body, self.table, self._heading, self._note, margins=(10, 0, 10, 6), spacing=4)
        for page in (self.form, self.details):
            layout.addWidget(page, 1)
            page.hide()
        layout.addStretch()
        routing.display.readouts_due.connect(self._refresh)

    def _refresh(self) -> None:
        display, route = self._routing.display, self._routing.route
        recorded, name = display.run.recorded, spoken(display.joint.name) if display.joint else ""
        routable = display.joint is not None and not recorded and not route
        self._heading.setText(f"Route {name} to a device" if routable else name)
        self._note.setVisible(recorded)
        self.form.setVisible(routable)
        self.details.setVisible(route is not None)


class HardwareTools(QObject):
    def __init__(self, runs: RunManager, dialogs: Dialogs, banner: Banner) -> None:
        super().__init__(runs)
        self._runs, self._banner, self._fault = runs, banner, ""
        self._faulty: list[Route] = []  # the one whose fault the banner has
        self.watchdog = OutputWatchdog(runs)  # first, so that an old arm's devices go before a new one's come
        self.routing = RouteController(runs, self.watchdog)
        self.alarm, self.question = OutputAlarm(self.watchdog), ConfirmPrompt(runs.display, runs.controls)
        self.scenario, self.engagement = ScenarioRoutes(runs), EngagePrompt(self.routing)
        self.panel = HardwarePanel(self.routing, dialogs, self.engagement.begin)
        self.prompts: list[QWidget] = [self.question, self.scenario, self.engagement]
        runs.live.device_failed.connect(self._show_fault)
        self.routing.engaging.connect(self._drop_fault)
        runs.display.events_arrived.connect(self._note_faulty_route)
        runs.display.readouts_due.connect(self._follow_faulty_route)

    def menu_entries(self) -> list[QAction | QMenu | None]:
        form, details, engagement = self.panel.form, self.panel.details, self.engagement
        answers = (
            *(engagement.confirm, engagement.override, engagement.cancel, None),
            *(self.question.go_ahead, self.question.decline, None, self.scenario.allow, self.scenario.without),
        )
        return [
            *(form.connect_action, form.emulate, *form.file_actions, form.search.action, None),
            *(engagement.begin, details.disengage, details.disengage_all, details.remove, None),
            *(details.monitor.send, details.monitor.freeze),
            *(menu("Re&hearse a fault", self.panel, *details.rehearsal.faults), None),
            *(menu("&Answer", self.panel, *answers), self.alarm.acknowledge),
        ]

    def _show_fault(self, text: str) -> None:
        self._banner.show_notice("alarm", sentence(text))
        self._fault = self._banner.message.text()

    def _note_faulty_route(self, events: list[Event]) -> None:
        for event in events:
            if isinstance(event.facts, DeviceFault) and not event.facts.output_unknown:
                joint = event.facts.joint or THE_TOOL
                self._faulty = [route for route in self._runs.arm.session.all_routes if route.spec.joint == joint]

    def _follow_faulty_route(self) -> None:
        if self._faulty and self._faulty[0] not in self._runs.arm.session.all_routes:
            self._faulty = []
            self._drop_fault()

    def _drop_fault(self) -> None:
        if self._banner.tone == "alarm" and self._banner.message.text() == self._fault:
            self._banner.dismiss.trigger()
