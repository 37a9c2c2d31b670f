"""Playing a scenario, and judging its requirements."""

import threading
import time
from collections import deque
from dataclasses import replace

import numpy as np

from met_gui.engine.commands import Command, Disengage, EmergencyStop, Reset
from met_gui.engine.coupling import FIRST_ANSWER_TIME
from met_gui.engine.engine import Engine
from met_gui.engine.events import Event
from met_gui.engine.facts import ControllerFailed, DeviceFault, Refused, Touched, Tripped
from met_gui.engine.runtime import NEVER
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError, within
from met_gui.features.catalog import new_engine
from met_gui.features.contact.foresight import collision_after, is_rehearsed
from met_gui.features.controller.commands import SetController
from met_gui.features.controller.loading import is_allowed
from met_gui.features.teleoperation.commands import DisengageTool
from met_gui.routing.route import THE_TOOL, Route, tell_emulator
from met_gui.scenario.judge import Judge, MarginFinder
from met_gui.scenario.measures import Finding
from met_gui.scenario.requirements import NOT_ANALYSED, Verdict
from met_gui.scenario.scenario import SCENARIO_EVENT, Scenario
from met_gui.session import Session


class ScenarioPlayer:
    """One playing of a scenario, on an engine of its own. Either call ``run``, or start the engine and ``poll``.

    Its routes are left alone, and nothing is engaged, unless ``connect`` is called first.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.engine = new_engine(scenario.model, scenario.start, scenario.gravity, scenario.step)
        self.session = Session(self.engine)
        if scenario.retuning.drives:
            self.engine.submit(*scenario.retuning.drives)
        self.engine.schedule([(tick, scenario.retuning.applied_to(command)) for tick, command in scenario.commands])
        self.judge = Judge(self.engine, ((route.spec.joint, route.spec.role) for route in scenario.routes))
        self.judge.set_requirements(scenario.requirements)
        self.finished = False
        self._reached_its_end = False
        self._engagements: deque[tuple[int, str]] = deque()
        self._cables: deque[tuple[int, str, bool]] = deque()
        self._pulled: dict[str, int] = {}  # the cables that are out, each since its tick
        self._outages: list[tuple[str | None, range]] = []  # those that are in again, by joint

    @property
    def verdicts(self) -> list[Verdict]:
        return self.judge.verdicts

    @property
    def as_played(self) -> Scenario:
        """The scenario with the requirements that it has now."""
        return replace(self.scenario, requirements=tuple(verdict.requirement for verdict in self.verdicts))

    @property
    def share_done(self) -> float:
        return min(1.0, self.engine.tick / self.scenario.ticks)

    @property
    def passed(self) -> bool:
        return self._reached_its_end and not self.touch and all(verdict.passed for verdict in self.verdicts)

    @property
    def touch(self) -> Event | None:
        """The first touch that was not intended. It fails the scenario, whatever the requirements say."""
        return next((fault for fault in self.engine.log.faults if isinstance(fault.facts, Touched)), None)

    @property
    def faults(self) -> list[Event]:
        """Those that the scenario did not ask for. A pulled cable should fail, and an injected fault trip a monitor."""

        def rehearsed(fault: Event) -> bool:
            facts = fault.facts
            if isinstance(facts, Tripped):
                return facts.provoked
            return isinstance(facts, DeviceFault) and any(
                facts.joint == j and fault.tick in t for j, t in self._outages
            )

        return [fault for fault in self.engine.log.faults if not rehearsed(fault)]

    def connect(self, *, allow_hardware: bool) -> None:
        """Connect the routes with their outputs off, and let the scenario engage them when their time comes."""
        if self.scenario.hardware and not allow_hardware:
            first = self.scenario.hardware[0]
            raise MetError(
                f"{self.scenario.name} routes {first.joint} to {first.address.resource or first.address.profile}, "
                'which may be real hardware; allow that with --allow-hardware, or write resource = "emulator"'
            )
        refuse_collision_while_engaged(self.scenario)
        try:
            for route in self.scenario.routes:
                self.session.routes.connect(route.spec, route.emulator_options)
                if route.reflection:
                    self.session.routes.set_reflection(route.spec.joint, route.reflection)
        except BaseException:
            self.session.release_devices()
            raise
        self._engagements.extend(self.scenario.engagements)
        self._cables.extend(self.scenario.cables)

    def plug_in(self, patience: float = 0.0) -> None:
        """Put back the cables that the scenario has pulled, and wait so long [s] for their devices to be seen off."""
        routes, deadline = [self.session.routes.get(joint) for joint in self._pulled], time.monotonic() + patience
        for joint in list(self._pulled):
            self._set_cable(joint, pulled=False)
        while any(route and route.maybe_on for route in routes) and time.monotonic() < deadline:
            time.sleep(0.01)

    def _set_cable(self, joint: str, pulled: bool) -> None:
        route, tick = self.session.routes.get(joint), self.engine.tick
        if not (route and route.emulator) or pulled == (joint in self._pulled):
            return
        try:
            tell_emulator(route, f"DEAF {'ON' if pulled else 'OFF'}")
        except MetError as error:
            self.engine.note("fault", str(error))
            return
        if pulled:
            self._pulled[joint] = tick
        else:
            self._outages.append((route.failure().joint, range(self._pulled.pop(joint), self.engine.tick + 1)))
        self.engine.note("notice", f"The cable of {route.title} is {'pulled' if pulled else 'plugged in again'}")

    def _engage(self, joint: str) -> None:
        override = any(route.override for route in self.scenario.routes if route.spec.joint == joint)
        try:
            if not (route := self.session.routes.get(joint)):
                raise MetError(f"cannot engage {joint}: it is no longer routed to a device")
            self.session.routes.switch_on(route, override=override, rehearsed=True)
        except MetError as error:
            self.engine.note("fault", str(error))

    def poll(self) -> None:
        """Judge the rows that have come since the last call. At the scenario's end, finish."""
        if self.finished:
            return
        # After a person's STOP, or a monitor's that the scenario did not provoke, only a person may engage again.
        if self.engine.stops_given or any(isinstance(fault.facts, Tripped) for fault in self.faults):
            self._engagements.clear()
            self._cables.clear()
        while self._cables and self._cables[0][0] <= self.engine.tick:
            self._set_cable(*self._cables.popleft()[1:])
        while self._engagements and self._engagements[0][0] <= self.engine.tick and self.engine.running:
            threading.Thread(target=self._engage, args=(self._engagements.popleft()[1],), daemon=True).start()
        self._reached_its_end = self.engine.tick >= self.scenario.ticks
        self.judge.poll()
        if self._reached_its_end:
            self.finish()

    def finish(self) -> None:
        """End the scenario, early if need be: drop the commands that still wait, and log the verdicts."""
        if not self.finished:
            self.finished = True
            self.engine.schedule([])
            self.plug_in()
            for route in self.session.all_routes:
                self.session.routes.switch_off(route, wait=False)
            self.engine.note(SCENARIO_EVENT, self.scenario.name)
            self.judge.close()
            self.judge.log()

    def run(self, progress: Progress = no_progress, find_margin: MarginFinder | None = None) -> None:
        """Play it all, as fast as possible, or in real time if devices are connected.

        Margins are analysed afterwards, so that no device waits. Without ``find_margin`` they fail.
        """
        sound = not self.session.all_routes
        if not sound:
            self.engine.start(self.scenario.ticks)
            while self.engine.running:
                progress(self.share_done)
                self.poll()
                time.sleep(0.005)
            self.poll()
        # Stopping at each margin's tick gives its state at no cost, and with no second run of a user's controller.
        stops = {self.scenario.ticks, *(each.ticks.stop for each in self.scenario.requirements if each.is_margin)}
        while sound and not self.finished:
            progress(self.share_done)
            to_stop = min((stop - self.engine.tick for stop in stops if stop > self.engine.tick), default=0)
            sound = self.engine.advance(min(self.engine.ticks_kept // 12, to_stop))
            self.poll()
        self.finish()
        for subject, state in list(self.judge.unanalysed.items()):
            progress(1.0)
            self.judge.conclude(subject, find_margin(state, subject) if find_margin else Finding(None, NOT_ANALYSED))
        self.judge.log()


def before_its_code(scenario: Scenario) -> Scenario:
    """Return the scenario with nothing happening from the first controller on that the user has not allowed."""
    for place, (tick, command) in enumerate(scenario.commands):
        if isinstance(command, SetController) and not is_allowed(command.code):
            engagements = tuple(each for each in scenario.engagements if each[0] < tick)
            judged = tuple(each for each in scenario.requirements if not each.channel.startswith("controller."))
            return replace(scenario, commands=scenario.commands[:place], engagements=engagements, requirements=judged)
    return scenario


def _engaged_spans(scenario: Scenario) -> list[range]:
    """Return the ticks for which each engagement lasts, if nothing fails."""

    def ends(command: Command, joint: str) -> bool:
        own = DisengageTool() if joint == THE_TOOL else Disengage(joint)
        return command == own or isinstance(command, EmergencyStop | Reset)

    return [
        range(start, next((t for t, each in scenario.commands if t > start and ends(each, joint)), scenario.ticks))
        for start, joint in scenario.engagements
    ]


def refuse_collision_while_engaged(scenario: Scenario, progress: Progress = no_progress) -> None:
    """Refuse a scenario in which something would be hit while a device is engaged.

    It is simulated flat out, with the built-in servos in place of every device and of a user's controller.
    """
    if not (scenario.model.contact.solid and (spans := _engaged_spans(scenario))):
        return
    engine = new_engine(scenario.model, scenario.start, scenario.gravity, scenario.step)
    engine.submit(*scenario.retuning.drives)
    engine.schedule([(t, scenario.retuning.applied_to(each)) for t, each in scenario.commands if is_rehearsed(each)])
    end, sound, seen = max(span.stop for span in spans), True, 0
    while sound and engine.tick < end:
        progress(engine.tick / end)
        before, waiting = engine.snapshot(), engine.log.timetable
        sound = engine.advance(min(engine.ticks_kept // 12, end - engine.tick))
        events, seen = engine.events_since(seen)
        for event in events:
            if isinstance(event.facts, Touched) and any(event.tick in span for span in spans):
                hit = collision_after(engine, before, waiting, event.tick, event.facts)
                raise MetError(
                    f"at {event.time:g} s: {hit.describe(engine.model, np.array(scenario.start))}, while a device is "
                    "engaged; change the move, or declare the touch as intended"
                )


def rehearse(scenario: Scenario, progress: Progress = no_progress) -> None:
    """Refuse a scenario that could not start, or that has a route, engagement or command that playing would refuse.

    It is simulated flat out as far as its last command. No device is contacted, and no emulator started: each is taken
    to do the best that its profile allows, and to stand still.
    """
    engine = new_engine(scenario.model, scenario.start, scenario.gravity, scenario.step)
    engine.schedule(scenario.commands)
    for _, command in scenario.commands if scenario.routes else ():
        command.prepare(engine.blueprint, paced=True)  # devices make it a run in real time
    devices = _RehearsedDevices(engine, scenario)
    last_ticks = (timed[-1][0] for timed in (scenario.commands, scenario.engagements) if timed)
    end, sound = 1 + max(last_ticks, default=0), True
    while sound and engine.tick < end:
        progress(engine.tick / end)
        sound = engine.advance(min(engine.ticks_kept, min(end, devices.next_tick) - engine.tick))
        for fault in engine.log.faults:
            if fault.tick == 0 or isinstance(fault.facts, Refused | ControllerFailed):
                raise MetError(f"at {fault.time:g} s: {fault.text}")
        devices.act()
    refuse_collision_while_engaged(scenario, progress)


class _RehearsedDevices:
    """The routes of a scenario with no devices behind them. Engaging one claims its joint, as in a real run."""

    def __init__(self, engine: Engine, scenario: Scenario) -> None:
        from met_gui.routing.engagement import check_reflection
        from met_gui.routing.specs import as_if_connected, bus_mates, check_room, plan_route

        self._engine, self._routes = engine, dict[str, Route]()
        for planned in scenario.routes:
            route = as_if_connected(engine, plan_route(engine, planned.spec, planned.emulator_options))
            check_room(route, self._routes.values())
            with within(f"cannot route {route.spec.joint} to {route.device}"):
                bus_mates(route, self._routes.values())
            reflection = check_reflection(engine, route, planned.reflection)
            self._routes[route.spec.joint] = replace(route, reflection=reflection, overridden=planned.override)
        self._engagements, self._cables = deque(scenario.engagements), deque(scenario.cables)
        self._given: dict[str, Command] = {}  # the last engagement of each route

    @property
    def next_tick(self) -> int:
        """When ``act`` is next due. The player acts just after the commands of the same tick."""
        renewal = self._engine.tick + round(FIRST_ANSWER_TIME / 2 / self._engine.step) if self._given else NEVER
        return min([renewal, *(waiting[0][0] + 1 for waiting in (self._engagements, self._cables) if waiting)])

    def act(self) -> None:
        from met_gui.routing.engagement import engage_command

        engine, routes = self._engine, self._routes
        while self._cables and self._cables[0][0] < engine.tick:
            _, joint, pulled = self._cables.popleft()
            if not routes[joint].kind.emulation:  # a virtual Phantom has no cable
                continue
            routes[joint] = replace(routes[joint], state="lost" if pulled else "connected", fault="its cable is pulled")
            if pulled:
                engine.submit(routes[joint].disengagement)
        self._given = {
            joint: given for joint, given in self._given.items() if routes[joint].is_engaged(engine.readback)
        }
        engine.submit(*self._given.values())  # again, or the tick would give up on their first reading
        while self._engagements and self._engagements[0][0] < engine.tick:
            tick, joint = self._engagements.popleft()
            route = replace(routes[joint], token=float(joint in self._given))
            with within(f"at {tick * engine.step:g} s: cannot engage {route.title}"):
                self._given[joint] = engage_command(engine, route, tick + 1, override=route.overridden, real_time=False)
                engine.submit(self._given[joint])
