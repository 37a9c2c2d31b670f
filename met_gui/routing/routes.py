"""The routes of an engine: connecting, engaging and removing them. Only engaging switches an output on.

Whatever waits for a device is done on the caller's thread. Every change to a Route is handed to the supervisor.
"""

import atexit
import itertools
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from met_gui.devices.axis import RouteSpec
from met_gui.devices.driver import EMULATOR
from met_gui.devices.hosting.process import await_reply
from met_gui.devices.locks import SEARCH, Claim, claim_devices
from met_gui.devices.mailbox import STOP_WORD, WINDOW_WORD
from met_gui.devices.profiles import check_address, profile_path, profile_texts, reading_from
from met_gui.engine.engine import Engine
from met_gui.errors import MetError, within
from met_gui.features.measurement.feature import FEATURE as MEASUREMENT
from met_gui.features.teleoperation.feature import FEATURE as TELEOPERATION
from met_gui.features.teleoperation.readback import Leading, leading
from met_gui.files.parameters import checked_number
from met_gui.routing.collision_check import refuse_collision_ahead
from met_gui.routing.engagement import (
    Engagement,
    check_reflection,
    controller_of,
    engage_command,
    instability,
    law_remark,
    obstacle,
    preview,
)
from met_gui.routing.route import THE_TOOL, LinkState, Route, joint_data
from met_gui.routing.specs import plan_route
from met_gui.routing.supervisor import Supervisor

_SAFE_TIME = 8.0  # [s] in which a device process switches an output, or says that it cannot
_CONNECTING_TIME = 9.0  # [s]
_SHORT_PERIOD = 0.02  # [s] under which the computer's timer may not keep the pace that is asked for


def _wait_until(condition: Callable[[], object], seconds: float = _SAFE_TIME) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)


class Routes:
    """The routes of one engine. Any thread may call this, but not while it holds the engine's lock.

    ``connect`` and ``engage`` wait for the device, so a window calls them from a background job.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine, self._supervisor = engine, Supervisor(engine)
        self._routes = self._supervisor.routes
        self._engaging = threading.Lock()
        last_token = engine.readback.parts["teleoperation_lead"]["last_token"][0]
        self._tokens = itertools.count(int(engine.readback.state.routes["token"].max(initial=last_token)) + 1)
        self.tool = ToolLink(engine, self)

    def __len__(self) -> int:
        return len(self._routes)

    def __iter__(self) -> Iterator[Route]:
        """The joints' routes. The tool's is ``tool.route``."""
        return iter([route for route in self.all if not route.leads_tool])

    @property
    def all(self) -> list[Route]:
        return list(self._routes.values())

    @property
    def engaged(self) -> list[Route]:
        """Those whose devices have a joint or the tool, or are being handed one."""
        return [route for route in self.all if route.is_engaged(self._engine.readback)]

    def get(self, joint: str) -> Route | None:
        return self._routes.get(joint)

    def __getitem__(self, joint: str) -> Route:
        self._engine.model.joint(joint)
        if not (route := self._routes.get(joint)):
            raise MetError(f"{joint} is not routed to a device; route it first")
        return route

    def connect(self, spec: RouteSpec, emulator_options: Mapping[str, float] | None = None) -> Route:
        """Connect with the output off, or raise within 10 s. Readings show while the real-time thread runs."""
        engine = self._engine
        route = plan_route(engine, spec, emulator_options or {})
        engine.prepare(TELEOPERATION if route.leads_tool else MEASUREMENT)  # compiling later would hold up the watch
        deadline = time.monotonic() + _CONNECTING_TIME  # of which compiling takes none from the device
        atexit.unregister(self.close)
        atexit.register(self.close)
        try:
            self._supervisor.call(lambda: self._supervisor.add(route))
            with within(f"cannot route {spec.joint} to {route.device}"):
                self._locate(route)
                process, opening = self._supervisor.call(lambda: self._supervisor.assign_process(route))
                process.ask(opening, round(max(1.0, deadline - time.monotonic())))
                self._supervisor.catch_up()
                _wait_until(lambda: route.achieved_period or route.period >= _SHORT_PERIOD, 0.5)
        except BaseException:
            self._drop(route)
            raise
        engine.note("notice", f"Connected {route.title} as its {spec.role}, with the output off")
        self._remark_on_law(route)
        return route

    def _remark_on_law(self, route: Route) -> None:
        if route.leads_tool or not route.traits or controller_of(self._engine, route):  # the supervisor tells of that
            return
        if remark := law_remark(self._engine, route):
            self._engine.note("notice", f"The servo of {route.title} is not the model's: {remark}")

    def _locate(self, route: Route) -> None:
        """Start any emulator, and claim the devices. The address becomes one that a later process can use too."""
        address, kind, update = route.spec.address, route.kind, self._supervisor.update
        if address.resource == EMULATOR and kind.emulation:
            emulator = kind.emulation.start(address, route.emulator_options)
            update(route, emulator=emulator)
            address = emulator.address
        elif address.resource == EMULATOR:
            address = replace(address, resource="")
        sensor = address.sensor_profile and str(profile_path(address.sensor_profile))
        address = replace(address, profile=str(profile_path(address.profile)), sensor_profile=sensor)
        with reading_from(profiles := profile_texts(address)):
            buses, devices = check_address(address), kind.lock_names(address)
        claims, names = claim_devices(self._supervisor.owner, devices), frozenset[str]().union(*devices.values())
        update(
            route, spec=replace(route.spec, address=address), profiles=profiles, buses=buses, names=names, claims=claims
        )

    def preview(self, joint: str) -> Engagement:
        return preview(self._engine, self[joint])

    def engage(self, joint: str, *, override: bool = False) -> None:
        """Switch the output on and begin the hand-over, which goes on after this returns."""
        self.switch_on(self[joint], override=override)

    def switch_on(self, route: Route, *, override: bool = False, rehearsed: bool = False) -> None:
        """``rehearsed`` says that the motion to come is known to hit nothing."""
        engine, mailbox, stops = self._engine, self._supervisor.mailbox, self._engine.stops_given
        assert mailbox
        self._await_off(route)
        with within(f"cannot engage {route.title}"):
            if not (rehearsed or obstacle(engine, route)):
                refuse_collision_ahead(engine)
            submitted = False
            try:
                with self._engaging:
                    with engine.lock:
                        command = engage_command(engine, route, next(self._tokens), override=override)
                        joint = route.joint if route.leads_tool else joint_data(engine, route.spec.joint)
                        engine.set_speed(1.0)
                        mailbox.set_word(STOP_WORD, 0)
                        if engine.stops_given != stops:  # it may still wait for the lock, and its flag was just lifted
                            mailbox.set_word(STOP_WORD, 1)
                            raise MetError("the engagement was called off")
                        submitted = True
                        engine.submit(command)
                    reply = self._supervisor.call(
                        lambda: self._supervisor.engage(route, command.token, joint, override)
                    )
                await_reply(reply, _SAFE_TIME)
            except BaseException:
                if submitted:
                    engine.submit(route.disengagement)
                raise
            finally:
                self._supervisor.catch_up()

    def disengage(self, joint: str, *, wait: bool = True) -> None:
        """Give the joint back to the software servo. With ``wait``, return once the output is off, or raise."""
        self.switch_off(self[joint], wait=wait)

    def switch_off(self, route: Route, *, wait: bool) -> None:
        if route.is_engaged(self._engine.readback):
            self._engine.submit(route.disengagement)
        if wait and not self._await_off(route):
            raise MetError(route.output_warning)

    def remove(self, joint: str) -> str:
        """Disengage and disconnect. Return a warning if the output may still be on."""
        return self.release(self[joint])

    def release(self, route: Route) -> str:
        self.switch_off(route, wait=False)
        self._drop(route)
        self._engine.note("notice", f"Disconnected {route.title}")
        return route.output_warning

    def _await_off(self, route: Route) -> bool:
        """Wait for an output that is no longer engaged to be confirmed off, and return whether it is."""
        _wait_until(
            lambda: (
                route.is_engaged(self._engine.readback)
                or route.state == "unknown"
                or not (route.maybe_on or route.token or route.state == "engaged")
            )
        )
        return not route.maybe_on

    def _drop(self, route: Route) -> None:
        """Release a route that is no longer engaged. Until it is off the list, its process may be replaced."""
        supervisor, process = self._supervisor, None
        if supervisor.has(route):
            self._await_off(route)
        if supervisor.has(route) and supervisor.shares_process(route):
            route.post("close")
            _wait_until(lambda: route.state in ("closed", "unknown", "connecting"))
        if supervisor.has(route):
            process = supervisor.call(lambda: supervisor.remove(route))
        if process and route.state == "connecting":
            process.kill()  # it never had the output on
        elif process:
            process.end(0.2 if route.maybe_on else _SAFE_TIME)
        if process and process.trouble():
            supervisor.withdraw_measurement(route)
        for claim in route.claims:  # a process that is still trying to switch off has its own
            claim.release()
        if route.emulator:
            route.emulator.stop()
        if not self._routes:
            atexit.unregister(self.close)

    def set_reflection(self, joint: str, share: float) -> None:
        """Let a leader feel its joint's load. At 1, the joint's effort limit is the most that it can push."""
        route = self[joint]

        def change() -> None:
            checked = check_reflection(self._engine, route, share)
            risk = instability(self._engine, route, route.joint, checked)
            if risk and route.token and not route.overridden and checked > route.reflection:
                raise MetError(f"{route.title}: {risk}, or engage with the override")
            self._supervisor.set_reflection(route, checked)

        self._supervisor.call(change)

    def move_hand(self, joint: str, position: float) -> None:
        """Move the hand that holds a virtual Phantom, in metres or radians of that axis."""
        self[joint].post("adjust", settings={"hand": checked_number("the hand's position", position, -10.0, 10.0)})

    def send(self, joint: str, line: str) -> str:
        """Pass a typed line to an instrument whose output is off, and return its reply."""
        route = self[joint]
        with within(route.title):
            if route.token:
                raise MetError("commands can be typed only while the output is off; disengage first")
            return str(await_reply(route.post("send", line=line), 10.0))

    def search_instruments(self) -> list[str]:
        """Return the resources that VISA can find. This broadcasts and probes, so no other MET may have one."""
        from met_gui.devices.drivers.visa.driver import search_instruments  # PyVISA is slow to import

        claim = Claim()
        with within("cannot search"):
            claim.take(self._supervisor.owner, [SEARCH], "an instrument")
        try:
            return search_instruments()
        finally:
            claim.release()

    def window_is_alive(self) -> None:
        """A window calls this from its own thread, several times a second. Once it stops, every output goes off."""
        if mailbox := self._supervisor.mailbox:
            mailbox.set_word(WINDOW_WORD, mailbox.word(WINDOW_WORD) + 1)

    def close(self) -> list[str]:
        """Remove every route. Return a warning for each whose output may still be on."""
        routes = self.all
        self._engine.submit(*self._supervisor.disengagements())
        for route in routes:
            self._drop(route)
        return [route.output_warning for route in routes if route.maybe_on]


@dataclass(frozen=True)
class ToolStatus:
    device: str  # in words; empty if none is connected
    emulated: bool
    state: LinkState
    fault: str  # the last, until it is engaged again
    obstacle: str  # why it cannot be engaged now
    round_trip: float  # [s] as measured, without the added delay
    leading: Leading


class ToolLink:
    """``Routes.tool``: the route of the stylus that leads the tool."""

    def __init__(self, engine: Engine, routes: Routes) -> None:
        self._engine, self._routes = engine, routes

    @property
    def route(self) -> Route | None:
        return self._routes.get(THE_TOOL)

    def _connected(self) -> Route:
        if not (route := self.route):
            raise MetError("no device leads the tool; connect one first")
        return route

    def connect(self, spec: RouteSpec) -> Route:
        """Connect what ``specs.tool_spec`` returned with its force off, or raise within 10 s."""
        return self._routes.connect(spec)

    def obstacle(self) -> str:
        """Say why it cannot be engaged now; empty if it can."""
        return obstacle(self._engine, route) if (route := self.route) else "it is not connected"

    def engage(self) -> None:
        """Switch the force on, and tie the stylus to the tool where both are."""
        self._routes.switch_on(self._connected())

    def disengage(self, *, wait: bool = True) -> None:
        """With ``wait``, return once the force is off, or raise."""
        self._routes.switch_off(self._connected(), wait=wait)

    def remove(self) -> str:
        """Disengage and disconnect. Return a warning if the force may still be on."""
        return self._routes.release(self._connected())

    def status(self) -> ToolStatus:
        now = leading(self._engine.readback)
        if not (route := self.route):
            return ToolStatus("", False, "closed", "", self.obstacle(), 0.0, now)
        device = route.traits.identity if route.traits else route.device
        return ToolStatus(device, route.emulated, route.state, route.fault, self.obstacle(), route.delay, now)
