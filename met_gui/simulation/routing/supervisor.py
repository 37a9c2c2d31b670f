"""The thread that watches over routes: it explains fall-backs, passes gains on, and replaces a dead or hung driver.

Nothing here is needed for the software servo to take over, or for a living device process to make its output safe.
"""

import threading
import time
from dataclasses import asdict, replace
from weakref import WeakKeyDictionary

from met_gui.devices.driver import ADJUSTABLE, Traits
from met_gui.devices.mailbox import Mailbox
from met_gui.devices.process import DeviceProcess, Message
from met_gui.errors import MetError
from met_gui.simulation.commands import Disengage
from met_gui.simulation.compiled.coupling import BY_SILENCE
from met_gui.simulation.engine import Engine
from met_gui.simulation.routing.route import Route, joint_data
from met_gui.simulation.routing.stability import instability
from met_gui.simulation.stages.teleoperation.records import PATIENCE

_PERIOD = 0.02  # [s]
_REPLACEMENT_PAUSE = 2.0  # [s] between two, in case the driver dies on starting
_DELAY_PERIOD = 0.2  # [s] between looks at a link's delay
_STALL_PAUSE = 2.0  # [s] in which a stall that deepens is not news
_UNKNOWN_AFTER = 3.0  # [s] without word that an output which should be off is off


def device_settings(route: Route) -> dict[str, float]:
    gains = {name: getattr(route.joint, name) for name in ADJUSTABLE}
    return gains | {"reflection": route.reflection}


class Supervisor(threading.Thread):
    def __init__(self, engine: Engine, routes: dict[str, Route], mailbox: Mailbox) -> None:
        super().__init__(name="met-supervisor", daemon=True)
        self.lock = threading.RLock()  # for changing a route; never held while waiting for a device
        self._engine, self._routes, self._mailbox = engine, routes, mailbox
        self._ending = threading.Event()
        self._replaced_at = 0.0
        self._off_due: WeakKeyDictionary[Route, float] = WeakKeyDictionary()
        self._delay_look: WeakKeyDictionary[Route, float] = WeakKeyDictionary()
        self._stall_told: WeakKeyDictionary[Route, float] = WeakKeyDictionary()
        self._withheld: WeakKeyDictionary[Route, object] = WeakKeyDictionary()

    def end(self) -> None:
        self._ending.set()
        self.join()

    def new_process(self) -> DeviceProcess:
        def hear(message: Message) -> None:
            for route in list(self._routes.values()):
                if route.slot == message["slot"] and route.process is process:
                    self._hear(route, message)

        process = DeviceProcess(self._mailbox, hear)
        return process

    def opening(self, route: Route) -> Message:
        """Return the request that has a process open a route."""
        unit, position = "m", 0.0
        if not route.leads_tool:
            unit, position = (
                self._engine.model.joint(route.spec.joint).unit,
                self._engine.readback.positions[route.slot],
            )
        details = {"spec": asdict(route.spec), "joint": asdict(route.joint), "buses": sorted(route.buses)}
        return {"do": "open", "slot": route.slot, "unit": unit, "position": float(position), **details}

    def run(self) -> None:
        last_look = time.monotonic()
        while not self._ending.wait(_PERIOD):
            with self.lock:
                routes = [route for route in self._routes.values() if route.state != "connecting"]
                processes = {route.process for route in routes if route.process}
                for process in processes:
                    if time.monotonic() - last_look > 0.5:
                        process.forgive_quiet()
                    if (trouble := process.trouble()) and time.monotonic() > self._replaced_at + _REPLACEMENT_PAUSE:
                        self._replace(process, trouble, [route for route in routes if route.process is process])
                for route in routes:
                    if route.leads_tool:
                        self._follow_tool(route)
                    else:
                        self._follow_engagement(route)
                        self._pass_gains_on(route)
                        self._watch_delay(route)
                    self._expect_off(route)
            last_look = time.monotonic()

    def _fault(self, route: Route, cause: str, outcome: str = "") -> None:
        route.fault = cause
        self._engine.note("fault", f"{route.title[0].upper()}{route.title[1:]}: {cause.rstrip('.')}. {outcome}".strip())

    def _declare_unknown(self, route: Route) -> None:
        if route.state != "unknown":
            route.state = "unknown"
            self._engine.note("fault", route.output_warning)

    def _hear(self, route: Route, message: Message) -> None:
        if message["kind"] == "status":
            route.period, route.position = message["period"], message["position"]
            route.round_trips.extend(message["round_trips"])
            route.traffic.extend(message["traffic"])
            route.traffic_count += len(message["traffic"])
        elif message["kind"] == "found":
            traits = message["traits"]
            travel = tuple(traits["travel"]) if traits["travel"] else None
            route.traits = Traits(**traits | {"outputs": tuple(traits["outputs"]), "travel": travel})
            route.spec = replace(route.spec, scale=message["scale"], offset=message["offset"])
            route.round_trip, route.period, route.position = (
                message["round_trip"],
                message["period"],
                message["position"],
            )
        else:
            self._hear_state(route, message)

    def _hear_state(self, route: Route, message: Message) -> None:
        before, route.maybe_on = route.state, message["maybe_on"]
        if message["fault"]:
            self._fault(route, message["fault"], f"{route.fall_back}." if message["token"] else "")
        if route.maybe_on and (message["state"] in ("unknown", "closed") or before == "unknown"):
            self._declare_unknown(route)
            return
        route.state = message["state"]
        if before == "unknown":
            self._engine.note("notice", f"The output of {route.title} is off")
        if before in ("lost", "unknown") and route.state == "connected":
            self._engine.note(
                "notice", f"{route.title[0].upper()}{route.title[1:]} is connected again, and not engaged"
            )

    def _replace(self, process: DeviceProcess, trouble: str, routes: list[Route]) -> None:
        self._replaced_at = time.monotonic()
        process.kill()
        self._engine.submit(*(route.disengagement for route in routes if route.is_engaged(self._engine.readback)))
        for route in routes:
            route.maybe_on |= bool(route.token)
        try:
            replacement = self.new_process()
        except OSError:  # the next look tries again, and an output that may be on is soon called unknown
            return
        for route in routes:
            if route.state != "unknown":
                route.state = "lost"
                self._fault(route, trouble, f"{route.fall_back}, and a new driver will switch it off.")
            route.process = replacement
            replacement.post(self.opening(route) | {"keep_trying": True, "maybe_on": route.maybe_on})

    def _follow_engagement(self, route: Route) -> None:
        seen = self._engine.machine.state.routes[route.slot].copy()
        if route.token and seen["token"] == route.token:
            if seen["stalls"] > route.stalls_seen and time.monotonic() > self._stall_told.get(route, 0.0):
                self._stall_told[route] = time.monotonic() + _STALL_PAUSE
                held = "The joint stays with it, and its command is held." if route.spec.role == "joint" else ""
                self._fault(route, "it has stalled or slipped, and is not following its command", held)
            route.stalls_seen = seen["stalls"]
            if not seen["role"]:
                route.token = 0.0
                if seen["ended"] == BY_SILENCE:
                    silence = f"it gave no reading for {seen['patience'] * 1e3:.0f} ms"
                    self._fault(route, silence, "The software servo has the joint.")

    def _follow_tool(self, route: Route) -> None:
        engine = self._engine
        # A hand needs real time. Whoever has the lock may only be holding the loop for a moment.
        if route.is_engaged(engine.readback) and engine.lock.acquire(blocking=False):
            try:
                if not engine.running or engine.speed != 1.0:
                    engine.submit(route.disengagement)
            finally:
                engine.lock.release()
        seen = engine.readback.parts["teleoperation_lead"][0].copy()
        if route.token and seen["last_token"] == route.token and not seen["token"]:
            route.token = 0.0
            if seen["ended"] == BY_SILENCE:
                self._fault(route, f"it gave no reading for {PATIENCE * 1e3:.0f} ms", f"{route.fall_back}.")

    def _expect_off(self, route: Route) -> None:
        if route.token or not route.maybe_on:
            self._off_due.pop(route, None)
        elif time.monotonic() > self._off_due.setdefault(route, time.monotonic() + _UNKNOWN_AFTER + 4 * route.period):
            self._declare_unknown(route)

    def _watch_delay(self, route: Route) -> None:
        """A link that has slowed since engaging may no longer be safe to close a loop through."""
        if not route.token or route.overridden or time.monotonic() < self._delay_look.get(route, 0.0):
            return
        self._delay_look[route] = time.monotonic() + _DELAY_PERIOD
        if route.spec.role in ("servo", "leader") and route.delay > 1.5 * route.delay_on_engaging:
            doubt = instability(self._engine, route, route.joint, route.reflection)
            if doubt and route.spec.joint in self._engine.readback.engaged:
                self._engine.submit(Disengage(route.spec.joint))
                self._fault(route, f"its link has slowed, and {doubt}", "The software servo has the joint.")

    def _pass_gains_on(self, route: Route) -> None:
        name = route.spec.joint
        joint = joint_data(self._engine.model.joint(name), self._engine.readback.drive(name))
        if joint in (route.joint, self._withheld.get(route)) or route.state not in ("connected", "engaged"):
            return
        try:
            doubt = route.token and not route.overridden and instability(self._engine, route, joint, route.reflection)
        except MetError as error:
            doubt = str(error)
        if not doubt:
            self._withheld.pop(route, None)
            route.joint = joint
            route.post("adjust", settings=device_settings(route))
        elif route.spec.role == "leader":  # there the software servo's own gains close the loop through the hand
            route.joint, route.reflection = joint, 0.0
            route.post("adjust", settings=device_settings(route))
            self._engine.note("notice", f"The force on {route.title} is off: {doubt}")
        else:
            if route not in self._withheld:
                self._engine.note("notice", f"The new gains were not sent to {route.title}: {doubt}")
            self._withheld[route] = joint
            if joint.effort_limit != route.joint.effort_limit:  # a limit always goes
                route.joint = replace(route.joint, effort_limit=joint.effort_limit)
                route.post("adjust", settings=device_settings(route))
