"""HMDP in the console: the server for the live arm, the client that uploads, their traffic, and the panel."""

import contextlib
import re
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QLineEdit

from met_gui.console.formatting import counted, parse_number
from met_gui.console.jobs import Job
from met_gui.console.state import look_ahead
from met_gui.console.widgets.parts import (
    Choice,
    LogPane,
    ScrollingPanel,
    action,
    button,
    button_row,
    fill_choice,
    heading,
    label,
    row,
    switch,
    text_field,
    vbox,
    warn,
    wrapped_label,
)
from met_gui.console.worker import Progress
from met_gui.console.workspaces.common import enable, grid_of, reporting, wide
from met_gui.console.workspaces.motion.editor import MotionEditor
from met_gui.console.workspaces.plugin import WindowContext
from met_gui.errors import MetError
from met_gui.features.harmonic.feature import FEATURE as HARMONIC
from met_gui.hmdp.wire import Traffic, printable
from met_gui.model.manipulator import Manipulator
from met_gui.motion.harmonic.pattern import Pattern

if TYPE_CHECKING:
    from met_gui.hmdp.client import Client
    from met_gui.hmdp.server import Server

_MOST_AT_ONCE, _LONGEST_LINE = 100, 260
_SIGNS = {"line": "▶", "reply": "◁", "refusal": "✖", "note": "·"}


class TrafficLog:
    """A bounded queue of HMDP traffic, to which any thread may add."""

    def __init__(self) -> None:
        self._lock, self._count = threading.Lock(), 0
        self._waiting: deque[Traffic] = deque(maxlen=_MOST_AT_ONCE)

    def add(self, traffic: Traffic) -> None:
        with self._lock:
            self._count += 1
            self._waiting.append(traffic._replace(text=traffic.text[:_LONGEST_LINE]))

    def take(self) -> tuple[int, list[Traffic]]:
        """Return how many were dropped, and those that were not."""
        with self._lock:
            kept, count, self._count = list(self._waiting), self._count, 0
            self._waiting.clear()
        return count - len(kept), kept


class TrafficPane(LogPane):
    def __init__(self, log: TrafficLog) -> None:
        tip = "▶ is a command, ◁ its reply and ✖ a refusal, under the name of the other end"
        super().__init__("HMDP traffic", tip, 4)
        self._log, self._peer = log, ""

    def catch_up(self) -> None:
        dropped, kept = self._log.take()
        lines = [f"… {dropped:,} lines not shown"] if dropped else []
        for traffic in kept:
            if traffic.peer != self._peer:
                self._peer = traffic.peer
                lines.append(f"[{printable(traffic.peer[:80])}]")
            lines.append(f"{_SIGNS[traffic.kind]} {' '.join(traffic.text.split())}")
        if lines:
            self.add_lines(lines)


_OWN = "this arm"


class HmdpService(QObject):
    """The console's HMDP server. It belongs to the live arm, and ends when any other run is displayed."""

    def __init__(self, context: WindowContext, log: TrafficLog) -> None:
        super().__init__(context.window)
        self._context, self._log = context, log
        self._server: Server | None = None
        self._starting: threading.Event | None = None  # set to abandon the start
        context.runs.leaving.connect(self._leave)

    @property
    def starting(self) -> bool:
        return self._starting is not None

    @property
    def addresses(self) -> list[str]:
        return list(self._server.addresses) if self._server and not self.starting else []

    @property
    def clients(self) -> list[str]:
        return self._server.clients if self._server else []

    def start(self, begin: "Callable[[Server], object]") -> None:
        if self.starting or not self._context.controls.available:
            return
        self.stop()  # one whose serial line was lost
        server, abandoned = self._made(), threading.Event()
        self._starting = abandoned

        def work(_: object) -> None:
            begin(server)
            if abandoned.is_set():
                server.stop()

        def started(_: object) -> None:
            if not abandoned.is_set():
                self._starting = None
                self._log.add(Traffic(_OWN, "note", f"serving on {' and '.join(server.addresses)}"))

        job = self._context.jobs.start(work, started, title="Starting the HMDP server")
        # A job that fails or is cancelled ends without ``started``.
        job.ended.connect(
            lambda: QTimer.singleShot(0, self, lambda: self.stop() if self._starting is abandoned else None)
        )

    def stop(self) -> None:
        starting, self._starting, server, self._server = self._starting, None, self._server, None
        if starting:
            starting.set()
        if server and (server.running or not starting):  # otherwise the worker stops it, and nothing waits here
            if server.running:
                self._log.add(Traffic(_OWN, "note", "no longer serving"))
            with contextlib.suppress(MetError):  # a run that has faulted takes no command, and plays nothing
                server.stop()

    def type(self, text: str) -> None:
        """Run lines as a job, since a move is rehearsed first while a device is engaged, and STOP must not wait."""
        controls = self._context.controls
        if controls.refuse_until_compiled("HMDP", HARMONIC) or not controls.available or self.starting:
            return
        server, engine = self._made(), self._context.runs.arm.engine
        stops = engine.stops_given

        def work(_: object) -> None:
            if engine.stops_given == stops:  # it may have waited behind another line
                server.type(text)

        def done(_: object) -> None:
            controls.accepted.emit()
            controls.acted.emit()

        self._context.jobs.start(work, done, failed=controls.refuse, key=("hmdp", _OWN)).wait(look_ahead.PATIENCE)

    def halt(self) -> None:
        """Hold what HMDP is playing on this arm, as a client would."""
        if self._server:
            self.type(">S00")

    def _made(self) -> "Server":
        from met_gui.hmdp.server import Server

        self._server = self._server or Server(self._context.runs.arm.engine, self._log.add)
        return self._server

    def _leave(self) -> None:
        if self.addresses:
            self._context.say("The HMDP server has stopped, since another run is on show")
        self.stop()


Receiver = tuple[str, int]  # its address, and the baud rate if that is a serial port


class HmdpSender(QObject):
    """The console's HMDP client. Each job makes its own connection."""

    def __init__(self, context: WindowContext, log: TrafficLog) -> None:
        super().__init__(context.window)
        self._context, self._log = context, log
        self._job: Job | None = None
        self._set_going: set[Receiver] = set()  # until a halt is acknowledged
        self._halting: set[Receiver] = set()  # a key that repeats must not queue a halt each time
        self._given_up: set[Receiver] = set()  # STOP goes on trying these, but has said that it failed
        context.controls.stopping.connect(self._halt_all)
        context.runs.leaving.connect(self._cancel)

    @property
    def busy(self) -> bool:
        return self._job is not None and self._job.active

    def upload(self, receiver: Receiver, name: str, pattern: Pattern, model: Manipulator, fade: float) -> None:
        def upload(client: "Client", progress: Progress) -> None:
            client.upload(pattern, model, fade=fade, progress=progress)

        self._begin(receiver, f"Uploading {name} to {receiver[0]}", upload, f"{receiver[0]} is playing {name}")

    def type(self, receiver: Receiver, text: str) -> None:
        from met_gui.hmdp.conversion import split_lines

        def send(client: "Client", progress: Progress) -> None:
            lines = split_lines(text)
            for done, line in enumerate(lines):
                progress(done / len(lines))
                client.send(line)

        self._begin(receiver, f"Sending to {receiver[0]}", send, "")

    def halt(self, receiver: Receiver, *, quietly: bool = False) -> None:
        def halt(client: "Client", _: Progress) -> None:
            client.send(">S00")
            self._set_going.discard(receiver)
            self._given_up.discard(receiver)

        def fail(reason: str) -> None:
            self._given_up.add(receiver)
            if not quietly:
                self._context.report(f"The receiver may still be moving: {reason}")

        self._cancel()
        job = self._start(receiver, f"Halting {receiver[0]}", halt, f"{receiver[0]} is halted", fail)
        self._halting.add(receiver)
        job.ended.connect(lambda: self._halting.discard(receiver))

    def _start(
        self,
        receiver: Receiver,
        title: str,
        act: "Callable[[Client, Progress], object]",
        news: str,
        failed: Callable[[str], None] | None = None,
    ) -> Job:
        """Jobs for one address run in order, so that a halt follows what it cancels."""
        from met_gui.hmdp.client import Client

        def work(progress: Progress) -> None:
            with contextlib.closing(Client(receiver[0], baud=receiver[1], watcher=self._log.add)) as client:
                act(client, progress)

        key = "hmdp", receiver[0]
        return self._context.jobs.start(work, lambda _: self._context.say(news), title=title, failed=failed, key=key)

    def _begin(self, receiver: Receiver, title: str, act: "Callable[[Client, Progress], None]", news: str) -> None:
        def connected(client: "Client", progress: Progress) -> None:
            self._set_going.add(receiver)  # before any line, and a cancelled job sends none
            self._given_up.discard(receiver)
            act(client, progress)

        self._halting.discard(receiver)  # one under way does not cover this job
        self._job = self._start(receiver, title, connected, news)

    def _halt_all(self) -> None:
        self._cancel()
        for receiver in self._set_going - self._halting:
            self.halt(receiver, quietly=receiver in self._given_up)

    def _cancel(self) -> None:
        if self._job:
            self._job.cancel()


TITLE = "HMDP"
_THIS_COMPUTER = re.compile(r"127(\.\d+){1,3}|::1|localhost", re.IGNORECASE)


class HmdpActions(QObject):
    """The HMDP actions, which the menu has before the panel is made."""

    def __init__(self, editor: MotionEditor) -> None:
        super().__init__(editor)
        self._editor, self.log = editor, TrafficLog()
        self.serving, self.sending = HmdpService(editor.context, self.log), HmdpSender(editor.context, self.log)
        tip = "Let HMDP clients move this arm, or stop serving them"
        self.serve = switch(self, "&Serve HMDP", tip, lambda on: self._use(HmdpPanel.serve) if on else self._stop())
        tip = "Halt the receiver, store the motion there and play it"
        self.upload = action(self, "&Upload and play", tip, partial(self._use, HmdpPanel.upload))
        tip = "End what the receiver is playing. STOP does this too, for each that has been sent anything"
        self.halt = action(self, "&Halt the receiver", tip, partial(self._use, HmdpPanel.halt))
        send = partial(self._use, HmdpPanel.send)
        self.send = action(self, "Send the &typed line", "Send the line", send, short="Send")
        self.freeze = switch(self, "&Freeze the traffic", "Hold the traffic still, to read it", lambda _: None)
        self.freeze.setIconText("Freeze")
        editor.display.readouts_due.connect(self._refresh)
        editor.changed.connect(self._refresh)

    def _use(self, act: "Callable[[HmdpPanel], None]") -> None:
        context = self._editor.context
        panel = context.workspaces.panel(TITLE)
        assert isinstance(panel, HmdpPanel)
        context.workspaces.reveal(TITLE)
        context.banner.drop_refusal()
        with reporting(context.report):
            act(panel)
        self._refresh()

    def _stop(self) -> None:
        self.serving.stop()
        self._editor.controls.acted.emit()

    def _refresh(self) -> None:
        editor, free = self._editor, not self.sending.busy
        self.serve.setChecked(self.serving.starting or bool(self.serving.addresses))
        self.serve.setIconText("Stop serving" if self.serve.isChecked() else "Serve")
        self.serve.setEnabled(editor.controls.available)
        self.upload.setEnabled(editor.controls.can_move and free and bool(editor.pattern.joints))
        self.send.setEnabled(editor.controls.available and free)


class HmdpPanel(ScrollingPanel):
    def __init__(self, editor: MotionEditor, hmdp: HmdpActions) -> None:
        super().__init__()
        self._editor, self._hmdp = editor, hmdp
        self.host = text_field("Interface", "The address to serve on. 127.0.0.1 is this computer alone", "127.0.0.1")
        self.port = text_field("Port", "The TCP port; 0 picks a free one, and none serves only the serial port", "3100")
        self.serial = text_field("Serial port", "A serial port to serve, or pty for a pseudo-terminal", "", "none")
        self.baud = text_field("Baud", "The rate of a serial port, served or uploaded to", "115200")
        self.address = text_field("Receiver", "HOST:PORT, or a serial port", "", "127.0.0.1:3100 or COM3")
        self.fade = text_field("Fade in", "How long the receiver takes to reach the motion from its pose", "2")
        self.line = text_field("HMDP line", "A command, such as <Pv. Enter sends it", "", "A line, such as <Pv")
        self.target = Choice("Where lines go", "Whether typed lines go to this arm or to the receiver")
        fill_choice(self.target, {"own": "To this arm", "receiver": "To the receiver"})
        self.status, self.exposure, self.traffic = wrapped_label("muted"), wrapped_label(), TrafficPane(hmdp.log)
        for field in (self.port, self.baud, self.fade):
            field.setFixedWidth(field.fontMetrics().horizontalAdvance("0" * (3 if field is self.fade else 6)) + 20)
        fields = self.host, self.port, self.serial, self.baud
        vbox(
            self.body,
            grid_of((each for field in fields for each in (label(field.accessibleName()), field)), 4),
            *(row(button(hmdp.serve), wide(self.status)), self.exposure, heading("Another MET, or a robot")),
            *(row(self.address, label("Fade"), self.fade, label("s", "muted")), button_row(hmdp.upload, hmdp.halt)),
            *(heading("Traffic"), (self.traffic, 1), row(self.line, button(hmdp.send))),
            row(wide(self.target), button(hmdp.freeze)),
            margins=(10, 6, 10, 6),
            spacing=5,
        )
        self.line.returnPressed.connect(hmdp.send.trigger)
        editor.display.readouts_due.connect(self._refresh)
        self._refresh()

    def serve(self) -> None:
        port = _whole(self.port) if self.port.text().strip() else None
        host, serial, baud = self.host.text().strip(), self.serial.text().strip() or None, _whole(self.baud)
        start = partial(
            self._hmdp.serving.start, lambda server: server.start(port, host=host, serial=serial, baud=baud)
        )
        self._editor.controls.ask_first("Let HMDP clients move the arm", start)

    def upload(self) -> None:
        editor, fade = self._editor, parse_number(self.fade.text(), "The fade", "s")
        self._hmdp.sending.upload(self._receiver(), editor.motion.name, editor.pattern, editor.model, fade)

    def halt(self) -> None:
        self._hmdp.sending.halt(self._receiver())

    def send(self) -> None:
        if text := self.line.text().strip():
            self.line.selectAll()
            if self.target.currentData() == "receiver":
                self._hmdp.sending.type(self._receiver(), text)
            else:
                self._editor.controls.ask_first(f"Run {text[:40]}", partial(self._hmdp.serving.type, text))

    def _receiver(self) -> Receiver:
        if not (address := self.address.text().strip()):
            raise MetError("The receiver has no address yet; type HOST:PORT or a serial port in the HMDP panel")
        return address, _whole(self.baud)

    def _refresh(self) -> None:
        serving, addresses = self._hmdp.serving, self._hmdp.serving.addresses
        clients = f", {counted(len(serving.clients), 'client')}" if serving.clients else ""
        self.status.setText(f"On {' and '.join(addresses)}{clients}" if addresses else "The server is off")
        local = _THIS_COMPUTER.fullmatch(self.host.text().strip())
        warn(self.exposure, [] if local else ["HMDP has no password: whoever can reach the port can move the arm."])
        enable(self.host, self.port, self.serial, when=not (addresses or serving.starting))
        if not self._hmdp.freeze.isChecked() and self.isVisible():
            self.traffic.catch_up()


def _whole(field: QLineEdit) -> int:
    if not (value := parse_number(field.text(), field.accessibleName())).is_integer():
        raise MetError(f"{field.accessibleName()} cannot be {value:g}; type a whole number")
    return int(value)
