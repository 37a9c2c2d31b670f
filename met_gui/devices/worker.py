"""One route inside a device process: the thread that owns its driver."""

import math
import queue
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any

from met_gui.devices.axis import Axis, RouteSpec, referred
from met_gui.devices.couplings import COUPLINGS, Coupling, trim_gain
from met_gui.devices.driver import Demand, DeviceError, Driver, JointData, Sample
from met_gui.devices.mailbox import FAILED, HANDING_OVER, STOP_WORD, WINDOW_WORD, JointState, Mailbox, Reading
from met_gui.devices.profiles import driver_module
from met_gui.devices.screening import Screen
from met_gui.errors import MetError

Message = dict[str, Any]

LEAST_PATIENCE = 0.1  # [s]
_TICK_SILENCE, _WINDOW_SILENCE = 0.3, 2.0  # [s] after which the simulation, or its window, is taken for dead
_SLOWEST_HAPTIC_RATE = 50.0  # [Hz] a force that is not renewed lapses, and would pulse
_RETRY_PERIOD = 0.5  # [s]
_MEASURING_TIME, _MEASUREMENTS = 0.6, 25
_GAIN_POWERS = {"kp": 2, "ki": 2, "kd": 2, "effort_limit": 1}  # of the scale, in referring them to the axis


class _Pulse:
    """Tells how long a counter has stood still."""

    def __init__(self) -> None:
        self._value, self._since = math.nan, 0.0

    def age(self, value: float, now: float) -> float:
        if value != self._value:
            self._value, self._since = value, now
        return now - self._since


class Worker(threading.Thread):
    """The output is on only from an "engage" request until the first doubt. Only another turns it on again."""

    def __init__(
        self,
        request: Message,
        spec: RouteSpec,
        mailbox: Mailbox,
        tell: Callable[[Message], None],
        peers: list["Worker"],
    ) -> None:
        super().__init__(daemon=True)
        self.requests: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._backlog: deque[Message] = deque()
        self.opening, self.slot = request, int(request["slot"])
        self.due = math.inf  # when the driver's present call must have returned
        self.round_trip = 0.0
        self.buses = frozenset(request["buses"])
        self.maybe_on = bool(request.get("maybe_on"))
        self._spec, self._joint = spec, JointData(**request["joint"])
        self._mailbox, self._tell, self._peers = mailbox, tell, peers
        self._traffic: deque[str] = deque(maxlen=60)
        self._round_trips: deque[float] = deque(maxlen=2000)
        self._driver: Driver | None = None
        self._axis: Axis | None = None  # while connected
        self._coupling: Coupling | None = None
        self._token = 0.0
        self._screen, self._posted = Screen(0.0, 0.0), 0.0
        self._idle_round_trips: deque[float] = deque(maxlen=9)
        self._tick_pulse, self._window_pulse = _Pulse(), _Pulse()
        self._last_state: JointState | None = None
        self._closing = False

    @property
    def period(self) -> float:
        """Of its exchanges, which take turns with the others on the bus."""
        asked = min(self._spec.rate_hz or math.inf, self._axis.traits.rate_hz if self._axis else 1.0)
        if self._axis and self._axis.hand_held:
            asked = max(asked, _SLOWEST_HAPTIC_RATE)
        return max(1 / asked, sum(peer.round_trip for peer in list(self._peers) if peer.buses & self.buses))

    @property
    def _shares_bus(self) -> bool:
        return any(peer is not self and peer.buses & self.buses for peer in list(self._peers))

    def status(self) -> Message:
        """Called from another thread."""
        traffic = [self._traffic.popleft() for _ in range(len(self._traffic))]
        round_trips = [self._round_trips.popleft() for _ in range(len(self._round_trips))]
        news = {"traffic": traffic, "round_trips": round_trips, "period": self.period, "position": self._posted}
        return {"kind": "status", "slot": self.slot, **news}

    def run(self) -> None:
        self._serve(self.opening)
        next_exchange = time.monotonic()
        while not self._closing:
            if request := self._next_request(next_exchange):
                self._serve(request)
            # However many requests wait, an exchange that is due comes first: it is what looks at STOP.
            if (began := time.monotonic()) >= next_exchange and not self._closing:
                self._attempt(self._exchange if self._axis else self._reconnect)
                next_exchange = (
                    max(next_exchange + self.period, began) if self._axis else time.monotonic() + _RETRY_PERIOD
                )
        if self._driver:
            if self.maybe_on:
                self._make_safe()
            with self._call(5.0):
                self._driver.close()
        self._report("closed")

    def _next_request(self, until: float) -> Message | None:
        """Wait for one. Adjustments that have piled up become one, so that a slider cannot flood a slow link."""
        with suppress(queue.Empty):
            if not self._backlog:
                self._backlog.append(self.requests.get(timeout=max(0.0, until - time.monotonic())))
            while True:
                self._backlog.append(self.requests.get_nowait())
        request = self._backlog.popleft() if self._backlog else None
        while request and self._backlog and request["do"] == self._backlog[0]["do"] == "adjust":
            self._tell({"kind": "reply", "id": request.get("id")})
            later = self._backlog.popleft()
            request = later | {"settings": request["settings"] | later["settings"]}
        return request

    @contextmanager
    def _call(self, seconds: float) -> Iterator[None]:
        self.due = time.monotonic() + seconds
        try:
            yield
        finally:
            self.due = math.inf

    def _report(self, state: str, fault: str = "", token: float = 0.0) -> None:
        report = {"state": state, "maybe_on": self.maybe_on, "fault": fault, "token": token}
        self._tell({"kind": "state", "slot": self.slot, **report})

    def _serve(self, request: Message) -> None:
        reply: Message = {"kind": "reply", "id": request.get("id")}

        def act() -> None:
            try:
                reply["result"] = getattr(self, f"_do_{request['do']}")(request)
            except Exception as error:
                reply["error"] = str(error) or type(error).__name__
                if not isinstance(error, MetError) or isinstance(error, DeviceError):
                    raise

        self._attempt(act)
        self._tell(reply)

    def _attempt(self, act: Callable[[], None]) -> None:
        """Whatever goes wrong, the tick hears of it first and the output goes off next."""
        try:
            act()
        except Exception as error:
            was_connected, token, self._axis = self._axis is not None, self._token, None
            self._drop_engagement()
            if was_connected:
                self._report("lost", str(error) or type(error).__name__, token)
                if self.maybe_on:
                    self._make_safe()
                self._report("unknown" if self.maybe_on else "lost")

    def _drop_engagement(self) -> None:
        if self._token:
            self._mailbox.post(self.slot, Reading(time.monotonic(), self._token, FAILED, 0.0, 0.0, 0.0, 0.0, 0.0))
        self._coupling, self._token = None, 0.0

    def _make_safe(self) -> None:
        assert self._driver
        try:
            with self._call(6.0):
                self._driver.make_safe()
            self.maybe_on = False
        except Exception:  # the state that is reported says so, and reconnecting tries again
            self._axis = None

    def _do_open(self, request: Message) -> Message | None:
        scale = self._spec.scale or 1.0
        joint = referred(self._joint, scale, self._spec.offset or 0.0)
        self._closing = not request.get("keep_trying")
        self._driver = driver_module(self._spec.address.profile).make(self._spec.address, joint, self._traffic.append)
        if request.get("keep_trying"):
            self._report("unknown" if self.maybe_on else "lost")
            return None
        found = self._connect()
        self._closing = False
        return found

    def _connect(self) -> Message:
        assert self._driver
        with self._call(9.0):
            traits = self._driver.connect()
        self.maybe_on = False
        times: list[float] = []
        positions: list[float] = []
        while len(times) < 3 or (len(times) < _MEASUREMENTS and sum(times) < _MEASURING_TIME):
            began = time.monotonic()
            with self._call(5.0):
                positions.append(self._checked(self._driver.exchange(None)).position)
            times.append(time.monotonic() - began)
        position = statistics.median(positions[-3:])
        self._screen = Screen(position, time.monotonic())
        # On a shared bus the others' turns are in these times; the quickest had none.
        self._idle_round_trips.clear()
        self.round_trip = min(times) if self._shares_bus else statistics.median(times)

        scale, offset = self._spec.scale or traits.scale, self._spec.offset
        if offset is None:
            alike = traits.unit == self.opening["unit"] and traits.scale == 1.0
            offset = 0.0 if alike or not traits.reads_position else self.opening["position"] - scale * position
        self.opening["spec"] |= {"scale": scale, "offset": offset}
        self._spec = RouteSpec(**self.opening["spec"] | {"address": self._spec.address})
        axis = Axis(self._spec, traits, referred(self._joint, scale, offset), scale, offset)
        _ = axis.output  # refuses a role that the device cannot fill
        self._axis = axis
        self._post(Sample(position), 0.0)
        found = {"traits": asdict(traits), "scale": scale, "offset": offset, "round_trip": self.round_trip}
        self._tell({"kind": "found", "slot": self.slot, "period": self.period, "position": self._posted, **found})
        self._report("connected")
        return found

    def _reconnect(self) -> None:
        if self.maybe_on:
            self._make_safe()
            if not self.maybe_on:
                self._report("lost")
        self._connect()

    def _do_close(self, request: Message) -> None:
        self._drop_engagement()
        self._closing = True

    def _connected(self) -> tuple[Driver, Axis]:
        if not (self._driver and self._axis):
            raise MetError("it is not connected; check the cable, and wait for it to be found again")
        return self._driver, self._axis

    def _do_engage(self, request: Message) -> None:
        driver, axis = self._connected()
        deadline = time.monotonic() + _TICK_SILENCE
        while not (state := self._mailbox.joint_state(self.slot)) or state.token != request["token"]:
            if time.monotonic() > deadline:
                raise MetError("the simulation stopped before the device could be engaged")
            time.sleep(0.001)
        self._do_adjust(request)
        self._token, self._last_state = request["token"], state
        self._tick_pulse, self._window_pulse = _Pulse(), _Pulse()
        with self._call(max(5.0, 20 * self.period)):
            try:
                position = self._steady_position()
                self._require_no_doubt()
                if axis.output:
                    self.maybe_on = True
                    driver.enable(axis.output, position, self._require_no_doubt)
                    self._require_no_doubt()
            except DeviceError:
                raise
            except MetError:
                self._switch_off("")
                raise
        axis = self._connected()[1]
        latency = self.period + self.round_trip
        self._coupling = self._kind_of_coupling()(axis, self._last_state, position, time.monotonic(), latency)
        self._screen = Screen(position, time.monotonic() - latency)
        self._coupling.adjust({"reflection": request["settings"].get("reflection", 0.0)})
        self._report("engaged", token=self._token)

    def _kind_of_coupling(self) -> type[Coupling]:
        return COUPLINGS[self._spec.role]

    def _steady_position(self) -> float:
        """Return where to hold the axis. It must not rest on one reading, which could be wrong."""
        driver, axis = self._connected()
        screen = Screen(self._checked(driver.exchange(None)).position, time.monotonic())
        position = self._checked(driver.exchange(None)).position
        if axis.spec.role != "servo" and not screen.believes(axis, position, time.monotonic(), engaged=True):
            raise MetError("its reading is not steady; let it come to rest, and try again")
        return position

    def _require_no_doubt(self) -> None:
        if (doubt := self._doubt(time.monotonic())) is not None:
            raise MetError(doubt or "the engagement was called off")

    def _switch_off(self, fault: str) -> None:
        token = self._token
        self._drop_engagement()
        if self.maybe_on:
            self._make_safe()
        self._report("unknown" if self.maybe_on else "connected", fault, token)

    def _do_adjust(self, request: Message) -> None:
        driver, axis = self._connected()
        given: Mapping[str, float] = request["settings"]
        self.opening["joint"] |= {name: given[name] for name in _GAIN_POWERS if name in given}
        self._joint = JointData(**self.opening["joint"])
        self._axis = Axis(
            axis.spec, axis.traits, referred(self._joint, axis.scale, axis.offset), axis.scale, axis.offset
        )
        settings = {name: value * abs(axis.scale) ** _GAIN_POWERS.get(name, 0) for name, value in given.items()}
        with self._call(5.0):
            driver.adjust(settings)
        if self._coupling:
            self._coupling.adjust(settings)

    def _do_send(self, request: Message) -> str:
        driver, _ = self._connected()
        if any(peer.maybe_on and peer.buses & self.buses for peer in list(self._peers)):
            raise MetError("commands can be typed only while every output on the bus is off; disengage first")
        with self._call(9.0):
            reply = driver.send(request["line"])
            driver.make_safe()  # whatever the line was, only engaging may leave an output on
        return reply

    def _doubt(self, now: float) -> str | None:
        """Return why the output must go off: in words if that is a fault, and empty if it was asked for."""
        state = self._last_state = self._mailbox.joint_state(self.slot) or self._last_state
        assert state
        beat = self._mailbox.word(WINDOW_WORD)
        if self._mailbox.word(STOP_WORD) or state.token != self._token:
            return ""
        if self._tick_pulse.age(state.tick, now) > _TICK_SILENCE:
            return "the simulation stopped ticking"
        if beat and self._window_pulse.age(beat, now) > _WINDOW_SILENCE:
            return "the console's window stopped answering"
        return None

    def _exchange(self) -> None:
        driver, axis = self._connected()
        began = time.monotonic()
        if self._coupling and (doubt := self._doubt(began)) is not None:
            self._switch_off(doubt)
            return
        demand: Demand | None = None
        if self._coupling and self._last_state:
            demand = self._coupling.demand(self._last_state, began)
        with self._call(max(1.5, 10 * self.period)):
            sample = self._checked(driver.exchange(demand if self.maybe_on else None))
        now = time.monotonic()
        self._round_trips.append(now - began)
        if not (self._coupling or self._shares_bus):  # engaging goes by the delay as it is now
            self._idle_round_trips.append(now - began)
            self.round_trip = statistics.median([self.round_trip, *self._idle_round_trips])
        if axis.spec.role == "servo" or self._screen.believes(axis, sample.position, now, engaged=bool(self._coupling)):
            self._post(sample, self._coupling.answer(sample, now - began) if self._coupling else 0.0)
        else:
            self._traffic.append("(that reading is held back until the next agrees with it)")

    def _checked(self, sample: Sample) -> Sample:
        if not (abs(sample.position) < 1e9 and abs(sample.effort) < 1e30):
            raise DeviceError(f"it answered {sample.position:g} and {sample.effort:g}, which is no reading")
        return sample

    def _post(self, sample: Sample, value: float) -> None:
        _, axis = self._connected()
        coupling, period = self._coupling, self.period
        stage, stalls = (coupling.stage, coupling.stalls) if coupling else (HANDING_OVER, 0)
        position = self._posted = axis.to_joint(sample.position) if axis.traits.reads_position else 0.0
        patience, gain = max(LEAST_PATIENCE, 3 * period), trim_gain(axis, period + self.round_trip)
        token = self._token if coupling else 0.0
        self._mailbox.post(self.slot, Reading(time.monotonic(), token, stage, position, value, stalls, patience, gain))
