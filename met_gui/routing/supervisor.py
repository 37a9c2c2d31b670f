"""The supervisor: the one thread that writes routes.

It takes the news of the device processes and the jobs of other threads in order of arrival. Between them it reports
fall-backs, passes gains on, and replaces a dead or hung driver. Nothing here is needed for the software servo to take
over, or for a living device process to make its output safe.
"""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from met_gui.devices.driver import JointData, Traits
from met_gui.devices.hosting.process import DeviceProcess, Message
from met_gui.devices.locks import new_owner
from met_gui.devices.mailbox import Mailbox, Measurement, slot_count
from met_gui.devices.profiles import connected_traits
from met_gui.engine.commands import Command, Move
from met_gui.engine.coupling import BY_SILENCE
from met_gui.engine.engine import Engine
from met_gui.errors import MetError
from met_gui.features.teleoperation.state import PATIENCE
from met_gui.routing.collision_check import refuse_collision
from met_gui.routing.engagement import controller_of, controller_remark, instability, wrong_law
from met_gui.routing.route import Route, joint_data
from met_gui.routing.specs import bus_mates, check_room

_PERIOD = 0.02  # [s]
_REPLACEMENT_PAUSE = 2.0  # [s] between two, in case the driver dies on starting
_DELAY_PERIOD = 0.2  # [s] between looks at a link's delay
_DIAGNOSIS_TIME = 2.0  # [s] for a device process to say why its device has gone silent
_STALL_PAUSE = 2.0  # [s] in which a stall that deepens is not news
_UNKNOWN_AFTER = 3.0  # [s] without word that an output which should be off is off


Result = TypeVar("Result")


def _subject(route: Route) -> str:
    return route.title[0].upper() + route.title[1:]


@dataclass
class _Memory:
    """What the supervisor keeps on a route besides what others may read."""

    replacement: float = 0.0  # this and the next four are times at which something may next happen
    delay_look: float = 0.0
    stall_news: float = 0.0
    unknown: float = math.inf
    diagnosis: float = 0.0
    withheld: JointData | None = None  # the gains that were last kept from it
    delay_on_engaging: float = 0.0
    stalls_seen: float = 0.0
    controller: str = ""  # the name of the user's controller that had its joint at the last look
    silence: str = ""  # a fall-back that is yet to be reported, as the device process may know a better cause
    tripped_at: float | None = None  # where the device was when it switched itself off in this engagement


class Supervisor:
    """Owns the list of routes. Its thread runs while there is a route or a job. Other threads use ``call``."""

    def __init__(self, engine: Engine) -> None:
        self.routes: dict[str, Route] = {}
        self.mailbox: Mailbox | None = None
        self.owner = new_owner()
        self._engine = engine
        self._memories: WeakKeyDictionary[Route, _Memory] = WeakKeyDictionary()
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._starting, self._running = threading.Lock(), False

    # For any thread.

    def call(self, job: Callable[[], Result]) -> Result:
        """Run a job on the supervisor's thread, after all the news that has come so far, and return its result."""
        future: Future[Result] = Future()

        def run() -> None:
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)

        with self._starting:
            self._jobs.put(run)
            if not self._running:
                threading.Thread(target=self._run, name="met-supervisor", daemon=True).start()
                self._running = True
        return future.result()

    def catch_up(self) -> None:
        """Wait until the routes show all the news that has come."""
        self.call(lambda: None)

    def update(self, route: Route, **fields: object) -> None:
        def assign() -> None:
            for name, value in fields.items():
                setattr(route, name, value)

        self.call(assign)

    def has(self, route: Route) -> bool:
        return self.routes.get(route.spec.joint) is route

    def shares_process(self, route: Route) -> bool:
        return bool(route.process) and any(other.process is route.process for other in self._others(route))

    def disengagements(self) -> list[Command]:
        return [route.disengagement for route in list(self.routes.values()) if route.is_engaged(self._engine.readback)]

    def withdraw_measurement(self, route: Route) -> None:
        """Mark a route's readings as not current, for a process that has ended and may not have done so."""
        traits = route.traits
        if self.mailbox and not route.leads_tool and traits and (traits.reads_position or traits.reads_effort):
            self.mailbox.post_measurement(route.slot, Measurement())

    def _others(self, route: Route) -> list[Route]:
        return [other for other in list(self.routes.values()) if other is not route]

    # Jobs, for ``call``.

    def add(self, route: Route) -> None:
        check_room(route, self._others(route))
        if not self.mailbox:
            self.mailbox = Mailbox(slot_count(self._engine.mechanism.size))
            words = np.frombuffer(self.mailbox.memory, np.int64)
            self._engine.attach_devices(words, self.disengagements, partial(refuse_collision, self._engine))
        self.routes[route.spec.joint] = route

    def assign_process(self, route: Route) -> tuple[DeviceProcess, Message]:
        """Return the process of a route's bus, and the request that has it open the route."""
        if not self.has(route):
            raise MetError("the route was removed meanwhile")
        processes = {other.process for other in bus_mates(route, self._others(route)) if other.process}
        if len(processes) > 1:
            raise MetError("its two instruments are on buses that other routes use apart; route this joint first")
        route.process = processes.pop() if processes else self._new_process()
        return route.process, self._opening(route)

    def engage(self, route: Route, token: float, joint: JointData, override: bool) -> Future[object]:
        """Ask a route's process to switch on for a token that the tick is posting. Return the future of its reply."""
        memory = self._memory(route)
        self._report_silence(route, memory)
        memory.stalls_seen, memory.delay_on_engaging, memory.tripped_at = 0.0, route.delay, None
        route.joint, route.overridden, route.token, route.fault = joint, override, token, ""
        route.maybe_on = bool(route.axis.output)  # from now, since the process could die before it says so
        return route.post("engage", token=token, settings=route.settings)

    def set_reflection(self, route: Route, share: float) -> None:
        route.reflection = share
        if route.state in ("connected", "engaged"):
            route.post("adjust", settings={"reflection": share})

    def remove(self, route: Route) -> DeviceProcess | None:
        """Take a route off the list. Return its process if no other route needs it."""
        if not self.has(route):
            return None
        self._report_silence(route, self._memory(route))
        del self.routes[route.spec.joint]
        if not self.shares_process(route):
            return route.process
        route.post("close")  # again, since it may be another process by now
        return None

    # The thread.

    def _run(self) -> None:
        last_look = time.monotonic()
        while True:
            try:
                job = self._jobs.get(timeout=max(0.0, last_look + _PERIOD - time.monotonic()))
            except queue.Empty:
                with self._starting:
                    if not self.routes and self._jobs.empty():
                        self._running = False
                        return
            else:
                self._survive(job)
            if time.monotonic() >= last_look + _PERIOD:
                self._survive(partial(self._look, held_up=time.monotonic() - last_look > 0.5))
                last_look = time.monotonic()

    def _survive(self, work: Callable[[], None]) -> None:
        """This thread must live on, or callers would wait for ever and no dead driver would be replaced."""
        try:
            work()
        except Exception:
            logging.getLogger(__name__).exception("The supervision of devices failed")

    def _look(self, *, held_up: bool) -> None:
        routes = [route for route in self.routes.values() if route.state != "connecting"]
        for process in {route.process for route in routes if route.process}:
            if held_up:
                process.forgive_quiet()
            if trouble := process.trouble():
                self._replace(process, trouble, [route for route in routes if route.process is process])
        for route in routes:
            self._look_after(route, self._memory(route))

    def _new_process(self) -> DeviceProcess:
        assert self.mailbox
        process = DeviceProcess(self.mailbox, lambda news: self._jobs.put(lambda: self._hear(process, news)))
        return process

    def _opening(self, route: Route) -> Message:
        unit, position = route.joint_state(self._engine)
        which = {"route": route.number, "slot": route.slot, "buses": sorted(route.buses), "profiles": route.profiles}
        joint = {"joint": asdict(route.joint), "unit": unit, "position": position}
        claim = {"owner": self.owner, "names": sorted(route.names)}
        return {"do": "open", "spec": asdict(route.spec), **which, **joint, **claim}

    def _memory(self, route: Route) -> _Memory:
        return self._memories.setdefault(route, _Memory())

    def _look_after(self, route: Route, memory: _Memory) -> None:
        try:
            if route.leads_tool:
                self._follow_tool(route)
            else:
                self._follow_engagement(route, memory)
                self._follow_controller(route, memory)
                self._pass_gains_on(route, memory)
                self._watch_delay(route, memory)
        except Exception as error:  # a loop that cannot be checked must not stay engaged
            if route.is_engaged(self._engine.readback):
                self._engine.submit(route.disengagement)
                self._fault(route, f"its loop could not be checked ({error})", f"{route.fall_back}.")
        if route.token or not route.maybe_on:
            memory.unknown = math.inf
        else:
            memory.unknown = min(memory.unknown, time.monotonic() + _UNKNOWN_AFTER + 4 * route.period)
            if time.monotonic() > memory.unknown:
                self._declare_unknown(route)

    def _fault(self, route: Route, cause: str, outcome: str = "") -> None:
        self._report_silence(route, self._memory(route))
        route.fault = cause
        self._engine.note("fault", f"{_subject(route)}: {cause.rstrip('.')}. {outcome}".strip(), route.failure())

    def _report_silence(self, route: Route, memory: _Memory) -> None:
        """Report a fall-back for want of readings. A device that had tripped was not at fault for the silence."""
        silence, memory.silence = memory.silence, ""
        if silence and memory.tripped_at is None:
            self._fault(route, silence, f"{route.fall_back}.")
        elif silence and memory.tripped_at is not None and route.spec.role == "joint":
            # The tick took it for a lost link, and let the motion go on. The arm belongs where its device stopped.
            position = min(max(memory.tripped_at, route.joint.lower), route.joint.upper)
            with suppress(MetError):  # as under STOP, when the arm is going nowhere
                self._engine.submit(Move({route.spec.joint: position}))

    def _declare_unknown(self, route: Route) -> None:
        if route.state != "unknown":
            route.state = "unknown"
            self._engine.note("fault", route.output_warning, route.failure(output_unknown=True))

    def _hear(self, process: DeviceProcess, message: Message) -> None:
        route = next((each for each in self.routes.values() if each.number == message["route"]), None)
        if not route or route.process is not process:  # what a replaced process had said is out of date
            return
        if message["kind"] == "status":
            route.period, route.position = message["period"], message["position"]
            route.achieved_period, route.effort = message["achieved_period"], message["effort"]
            route.round_trips.extend(message["round_trips"])
            route.traffic.extend(message["traffic"])
            route.traffic_count += len(message["traffic"])
        elif message["kind"] == "found":
            traits = message["traits"]
            travel = tuple(traits["travel"]) if traits["travel"] else None
            route.traits = Traits(**traits | {"outputs": tuple(traits["outputs"]), "travel": travel})
            connected_traits[route.device] = route.traits
            route.spec = replace(route.spec, scale=message["scale"], offset=message["offset"])
            route.round_trip, route.period = message["round_trip"], message["period"]
            route.position = message["position"]
        else:
            self._hear_state(route, message)

    def _hear_state(self, route: Route, message: Message) -> None:
        before, route.maybe_on = route.state, message["maybe_on"]
        if message["tripped_at"] is not None:
            self._memory(route).tripped_at = message["tripped_at"]
        if message["fault"]:
            self._fault(route, message["fault"], f"{route.fall_back}." if message["token"] else "")
        if route.maybe_on and (message["state"] in ("unknown", "closed") or before == "unknown"):
            self._declare_unknown(route)
            return
        route.state = message["state"]
        if before == "unknown":
            self._engine.note("notice", f"The output of {route.title} is off")
        if before in ("lost", "unknown") and route.state == "connected":
            self._engine.note("notice", f"{_subject(route)} is connected again, and not engaged")

    def _replace(self, process: DeviceProcess, trouble: str, routes: list[Route]) -> None:
        if all(time.monotonic() < self._memory(route).replacement for route in routes):
            return
        process.kill()
        for route in routes:
            self._memory(route).replacement = time.monotonic() + _REPLACEMENT_PAUSE
            self.withdraw_measurement(route)
        with suppress(OSError):  # a later look tries again, and an output that may be on is soon called unknown
            replacement = self._new_process()
            for route in routes:
                if route.state != "unknown":
                    route.state = "lost"
                    self._fault(route, trouble, f"{route.fall_back}, and a new driver will switch it off.")
                route.process = replacement
                replacement.post(self._opening(route) | {"keep_trying": True, "maybe_on": route.maybe_on})
        # Last, since it waits for the engine's lock.
        self._engine.submit(*(route.disengagement for route in routes if route.is_engaged(self._engine.readback)))

    def _follow_engagement(self, route: Route, memory: _Memory) -> None:
        seen = self._engine.readback.state.routes[route.slot].copy()
        if route.token and seen["token"] == route.token:
            if seen["stalls"] > memory.stalls_seen and time.monotonic() > memory.stall_news:
                memory.stall_news = time.monotonic() + _STALL_PAUSE
                held = "The joint stays with it, and its command is held." if route.spec.role == "joint" else ""
                self._fault(route, "it has stalled or slipped, and is not following its command", held)
            memory.stalls_seen = seen["stalls"]
            if not seen["role"]:
                route.token = 0.0
                if seen["ended"] == BY_SILENCE:
                    memory.silence = f"it gave no reading for {seen['patience'] * 1e3:.0f} ms"
                    memory.diagnosis = time.monotonic() + _DIAGNOSIS_TIME
        if route.state != "engaged" or time.monotonic() > memory.diagnosis:
            self._report_silence(route, memory)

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

    def _watch_delay(self, route: Route, memory: _Memory) -> None:
        """A link that has slowed since engaging may no longer be safe to close a loop through."""
        if not route.token or route.overridden or time.monotonic() < memory.delay_look:
            return
        memory.delay_look = time.monotonic() + _DELAY_PERIOD
        if route.spec.role in ("servo", "leader") and route.delay > 1.5 * memory.delay_on_engaging:
            doubt = instability(self._engine, route, route.joint, route.reflection)
            if doubt and route.is_engaged(self._engine.readback):
                self._engine.submit(route.disengagement)
                self._fault(route, f"its link has slowed, and {doubt}", f"{route.fall_back}.")

    def _follow_controller(self, route: Route, memory: _Memory) -> None:
        """Say that a device does not run a controller that has taken its joint, and end a force that may now buzz."""
        controller = controller_of(self._engine, route)
        name = controller.code.name if controller else ""
        if name == memory.controller or route.state not in ("connected", "engaged"):
            return
        memory.controller = name
        if remark := controller_remark(self._engine, route):
            self._engine.note("notice", f"The servo of {route.title} is not the model's: {remark}")
        is_checked = route.token and route.spec.role == "leader" and not route.overridden
        if is_checked and (doubt := instability(self._engine, route, route.joint, route.reflection)):
            self.set_reflection(route, 0.0)
            self._engine.note("notice", f"The force on {route.title} is off: {doubt}")

    def _pass_gains_on(self, route: Route, memory: _Memory) -> None:
        if route.token and (why := wrong_law(self._engine, route)):
            if route.is_engaged(self._engine.readback):
                self._engine.submit(route.disengagement)
                self._fault(route, f"the joint's law was changed, and {why}", f"{route.fall_back}.")
            return
        joint = joint_data(self._engine, route.spec.joint)
        if joint in (route.joint, memory.withheld) or route.state not in ("connected", "engaged"):
            return
        try:
            doubt = route.token and not route.overridden and instability(self._engine, route, joint, route.reflection)
        except MetError as error:
            doubt = str(error)
        if not doubt:
            memory.withheld = None
            route.joint = joint
            route.post("adjust", settings=route.settings)
        elif route.spec.role == "leader":  # there the software servo's own gains close the loop through the hand
            route.joint, route.reflection = joint, 0.0
            route.post("adjust", settings=route.settings)
            self._engine.note("notice", f"The force on {route.title} is off: {doubt}")
        else:
            if not memory.withheld:
                self._engine.note("notice", f"The new gains were not sent to {route.title}: {doubt}")
            memory.withheld = joint
            if joint.effort_limit != route.joint.effort_limit:  # a limit always goes
                route.joint = replace(route.joint, effort_limit=joint.effort_limit)
                route.post("adjust", settings=route.settings)
