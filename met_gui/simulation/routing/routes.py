"""An engine's routed joints. Connecting never energises; engaging does, and nothing else."""

import atexit
import itertools
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from met_gui.devices.axis import ROLES, RouteSpec
from met_gui.devices.couplings import hand_over_time
from met_gui.devices.driver import STYLUS
from met_gui.devices.emulators.launching import start_emulator
from met_gui.devices.mailbox import STOP_WORD, TOOL_SLOTS, WINDOW_WORD, Mailbox
from met_gui.devices.profiles import driver_module, profile_path, read_heading
from met_gui.errors import MetError, unknown_name
from met_gui.files.places import within
from met_gui.simulation.commands import Command, Engage
from met_gui.simulation.commands.checks import checked_number, show_position
from met_gui.simulation.engine import Engine
from met_gui.simulation.machine import MOST_ROUTES
from met_gui.simulation.routing.route import EMULATOR, NO_JOINT, THE_TOOL, Route, joint_data
from met_gui.simulation.routing.stability import instability
from met_gui.simulation.routing.supervisor import Supervisor, device_settings
from met_gui.simulation.routing.tool_link import ToolLink
from met_gui.simulation.stages.registry import stage_bit

MOST_REFLECTION = 10.0
_CONNECTING_TIME, _SAFE_TIME = 9.0, 8.0  # [s]


@dataclass(frozen=True)
class Engagement:
    """What engaging would do now."""

    travel: float  # of the device, in the joint's units; 0 if it is not moved
    seconds: float  # until it has the joint, about
    obstacle: str  # why it cannot be engaged, if it cannot
    risk: str  # why it would be refused unless overridden


def is_harmless(spec: RouteSpec) -> bool:
    """Whether a route can reach nothing but MET's own emulators. It is decided without contacting anything."""
    return spec.address.resource == EMULATOR or read_heading(spec.address.profile).driver == "virtual-phantom"


def check_spec(engine: Engine, spec: RouteSpec) -> None:
    """Refuse what can be seen to be wrong without contacting anything."""
    joint = engine.model.joint(spec.joint)
    if spec.role not in ROLES:
        raise unknown_name("role", spec.role, ROLES)
    if spec.role == "leader" and joint.mimic:
        raise MetError(f"{joint.name} mimics {joint.mimic.leader}; lead {joint.mimic.leader} instead")
    for name, text in vars(spec.address).items():
        if not isinstance(text, str):
            raise MetError(f"the {name} must be text, not {text!r}")
    if spec.address.axis.casefold() == STYLUS:
        raise MetError(f"the {STYLUS} leads the tool, not a joint; choose one of its axes, such as x")
    if spec.scale is not None:
        checked_number("the size of the scale", abs(checked_number("the scale", spec.scale)), 1e-6, 1e6)
    for name, lowest, highest in (("offset", -1e4, 1e4), ("rate_hz", 0.5, 1e4), ("inertia", 1e-12, 1e9)):
        if getattr(spec, name) is not None:
            checked_number(f"the {name}", getattr(spec, name), lowest, highest)
    module = driver_module(spec.address.profile)
    if spec.address.resource != EMULATOR:
        module.check(spec.address)


class Routes:
    """Safe to call from any thread. ``connect`` and ``engage`` wait for the device, so a window calls them aside."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._routes: dict[str, Route] = {}
        self._mailbox: Mailbox | None = None
        self._supervisor: Supervisor | None = None
        last_token = engine.readback.parts["teleoperation_lead"]["last_token"][0]
        self._tokens = itertools.count(int(engine.machine.state.routes["token"].max(initial=last_token)) + 1)
        self.tool = ToolLink(engine, self)

    def __len__(self) -> int:
        return len(self._routes)

    def __iter__(self) -> Iterator[Route]:
        """The joints' routes. The tool's is ``tool.route``."""
        return iter([route for route in self.all if not route.leads_tool])

    @property
    def all(self) -> list[Route]:
        return list(self._routes.values())

    def get(self, joint: str) -> Route | None:
        return self._routes.get(joint)

    def __getitem__(self, joint: str) -> Route:
        self._engine.model.joint(joint)
        if not (route := self._routes.get(joint)):
            raise MetError(f"{joint} is not routed to a device; route it first")
        return route

    def connect(self, spec: RouteSpec, emulator_options: Mapping[str, float] | None = None) -> Route:
        """Connect with the output off, or raise within 10 s. Readings show while the real-time thread runs."""
        engine, deadline = self._engine, time.monotonic() + _CONNECTING_TIME
        name, slot, data = spec.joint, engine.mechanism.size, NO_JOINT
        if (name, spec.address.axis) == (THE_TOOL, STYLUS):
            with engine.lock:  # compiling it later would hold up the watch over a device
                engine.machine.bind_stages(stage_bit("teleoperation"))
        else:
            check_spec(engine, spec)
            slot, data = (
                engine.model.joint_index(name),
                joint_data(engine.model.joint(name), engine.readback.drive(name)),
            )
        route, supervisor = Route(spec, spec, slot, data, frozenset(), emulator_options or {}), self._watching()
        with supervisor.lock:
            if name in self._routes:
                raise MetError(f"{name} is routed already; remove that route first")
            if len(self._routes) >= MOST_ROUTES:
                raise MetError(f"{MOST_ROUTES} joints are routed, which is the limit; remove a route first")
            self._routes[name] = route
        try:
            with within(f"cannot route {name} to {route.device}"):
                self._open(route, supervisor, deadline)
        except BaseException:
            self._drop(route)
            raise
        engine.note("notice", f"Connected {route.title} as its {spec.role}, with the output off")
        return route

    def preview(self, joint: str) -> Engagement:
        engine, route = self._engine, self[joint]
        role, state = route.spec.role, engine.machine.state
        if route.state != "connected" or route.token:
            why = "it is engaged already" if route.token else f"it is not connected ({route.fault or 'not yet'})"
            return Engagement(0.0, 0.0, why, "")
        axis, obstacle, travel = route.axis, "", 0.0
        if role in ("follower", "joint"):
            goal = state.plans["command"][route.slot] if role == "joint" else state.q[route.slot]
            travel = float(goal - route.position)
            lower, upper = axis.traits.travel or (-np.inf, np.inf)
            if not lower <= axis.from_joint(goal) <= upper:
                at = show_position(engine.model.joint(joint), goal)
                obstacle = f"the joint is at {at}, beyond the device's travel; move it, or give the route an offset"
        if engine.readback.stopped:
            obstacle = "the arm is stopped; clear the stop first"
        elif not engine.running:
            obstacle = "the simulation is paused; run it first"
        elif role != "follower" and engine.readback.mode(joint) != "position":
            obstacle = f"{joint} is in {engine.readback.mode(joint)} mode; put it in position mode first"
        data = joint_data(engine.model.joint(joint), engine.readback.drive(joint))
        risk = instability(engine, route, data, route.reflection)
        return Engagement(travel, hand_over_time(axis, travel / axis.scale), obstacle, risk)

    def engage(self, joint: str, *, override: bool = False) -> None:
        """Switch the output on and begin the hand-over, which goes on after this returns."""
        engine, route = self._engine, self[joint]

        def prepare(token: float) -> Command:
            plan = self.preview(joint)
            if plan.obstacle or (plan.risk and not override):
                raise MetError(plan.obstacle or f"{plan.risk}, or override this check")
            route.joint, route.overridden = (
                joint_data(engine.model.joint(joint), engine.readback.drive(joint)),
                override,
            )
            return Engage(joint, route.spec.role, token, route.device, route.emulated)

        with within(f"cannot engage {route.title}"):
            self.switch_on(route, prepare)

    def switch_on(self, route: Route, prepare: Callable[[float], Command]) -> None:
        """``prepare`` refuses, or returns the command that has the tick post a new token."""
        engine = self._engine
        assert self._mailbox
        self._await_off(route)
        with self._watching().lock, engine.lock:
            command = prepare(token := next(self._tokens))
            engine.set_speed(1.0)
            self._mailbox.set_word(STOP_WORD, 0)
            route.token, route.fault, route.stalls_seen, route.delay_on_engaging = token, "", 0.0, route.delay
            engine.submit(command)
        try:
            route.ask("engage", _SAFE_TIME, token=token, settings=device_settings(route))
        except BaseException:
            engine.submit(route.disengagement)
            raise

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

    def set_reflection(self, joint: str, share: float) -> None:
        """At 1, a load at the joint's effort limit is felt as the most that a leader can push."""
        route = self[joint]
        share = checked_number("the reflection", share, 0.0, MOST_REFLECTION)
        if share and not (route.spec.role == "leader" and route.axis.output):
            raise MetError(f"{route.title} is not a leader that can push back")
        risk = instability(self._engine, route, route.joint, share)
        if risk and route.token and not route.overridden and share > route.reflection:
            raise MetError(f"{route.title}: {risk}, or engage with the override")
        route.reflection = share
        if route.state in ("connected", "engaged"):
            route.post("adjust", settings={"reflection": share})

    def move_hand(self, joint: str, position: float) -> None:
        """Move the hand that holds a virtual Phantom, in metres or radians of that axis."""
        self[joint].post("adjust", settings={"hand": checked_number("the hand's position", position, -10.0, 10.0)})

    def send(self, joint: str, line: str) -> str:
        """Pass a typed line to an instrument whose output is off, and return its reply."""
        route = self[joint]
        with within(route.title):
            if route.token:
                raise MetError("commands can be typed only while the output is off; disengage first")
            return str(route.ask("send", 10.0, line=line))

    def window_is_alive(self) -> None:
        """A window calls this from its own thread, several times a second. Once it stops, every output goes off."""
        if self._mailbox:
            self._mailbox.set_word(WINDOW_WORD, self._mailbox.word(WINDOW_WORD) + 1)

    def close(self) -> list[str]:
        """Remove every route. Return a warning for each whose output may still be on."""
        routes = self.all
        if engaged := [route for route in routes if route.is_engaged(self._engine.readback)]:
            self._engine.submit(*(route.disengagement for route in engaged))
        if self._supervisor:
            for route in routes:
                self._await_off(route)
            self._supervisor.end()
            self._supervisor = None
            atexit.unregister(self.close)
        for route in routes:
            self._drop(route)
        return [route.output_warning for route in routes if route.maybe_on]

    def _watching(self) -> Supervisor:
        engine = self._engine
        with engine.lock:
            if not self._mailbox:
                self._mailbox = Mailbox(engine.mechanism.size + TOOL_SLOTS)
                with engine.between_ticks():
                    engine.machine.make_room_for_samples()
                    engine.machine.replace_ports(devices=np.frombuffer(self._mailbox.memory, np.int64))
            if not self._supervisor:
                self._supervisor = Supervisor(engine, self._routes, self._mailbox)
                self._supervisor.start()
                atexit.register(self.close)
            return self._supervisor

    def _open(self, route: Route, supervisor: Supervisor, deadline: float) -> None:
        address, options = route.spec.address, route.emulator_options
        if address.resource == EMULATOR and read_heading(address.profile).driver != "virtual-phantom":
            route.emulator = start_emulator(address.profile, sensor_profile=address.sensor_profile, options=options)
            address = replace(route.emulator.address, axis=address.axis)
        elif address.resource == EMULATOR:
            address = replace(address, resource="")
        sensor = address.sensor_profile and str(profile_path(address.sensor_profile))
        address = replace(address, profile=str(profile_path(address.profile)), sensor_profile=sensor)
        route.spec, route.buses = replace(route.spec, address=address), driver_module(address.profile).check(address)
        with supervisor.lock:
            others = [other for other in self.all if other is not route and other.buses & route.buses]
            for other in others:
                if (other.spec.address.resource, other.spec.address.axis) == (address.resource, address.axis):
                    raise MetError(f"that axis is {other.spec.joint}'s already; choose another")
            processes = {other.process for other in others if other.process}
            if len(processes) > 1:
                raise MetError("its two instruments are on buses that other routes use apart; route this joint first")
            route.process = processes.pop() if processes else supervisor.new_process()
        route.process.ask(supervisor.opening(route), round(max(1.0, deadline - time.monotonic())))

    def _await_off(self, route: Route) -> bool:
        """Wait for an output that is no longer engaged to be confirmed off."""
        deadline = time.monotonic() + _SAFE_TIME
        while not route.is_engaged(self._engine.readback) and time.monotonic() < deadline:
            if route.state == "unknown" or not (route.maybe_on or route.token or route.state == "engaged"):
                break
            time.sleep(0.005)
        return not route.maybe_on

    def _drop(self, route: Route) -> None:
        process = route.process
        if process and route.state != "connecting":
            self._await_off(route)
        if process and any(other.process is process for other in self.all if other is not route):
            route.post("close")
            deadline = time.monotonic() + _SAFE_TIME
            while route.state not in ("closed", "unknown", "connecting") and time.monotonic() < deadline:
                time.sleep(0.005)
            process = None
        self._routes.pop(route.spec.joint, None)
        if process and route.state == "connecting":
            process.kill()  # it never had the output on
        elif process:
            process.end(0.2 if route.maybe_on else _SAFE_TIME)
        if route.emulator:
            route.emulator.stop()
