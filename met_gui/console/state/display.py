"""The display state that every view reads, live or replayed: the run, the instant, the selection and the devices."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from PySide6.QtCore import QObject, Signal

from met_gui.console.formatting import DEGREE, RADIAN, Unit, position_unit, spoken
from met_gui.console.state.frame_pacer import FramePacer
from met_gui.devices.driver import EMULATOR
from met_gui.dynamics.mechanism import Mechanism
from met_gui.engine.commands import ClearStop, Engage, Reset
from met_gui.engine.engine import Engine
from met_gui.engine.events import Event
from met_gui.engine.explanations import Diagnosis
from met_gui.engine.facts import EngagedBefore, Tripped
from met_gui.engine.readback import Readback
from met_gui.engine.telemetry import Ring, Telemetry
from met_gui.features.controller.commands import SetController, controller_in_force, controller_key
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Joint, Manipulator
from met_gui.model.notes import list_names
from met_gui.motion.profile import PROFILE
from met_gui.routing.route import Route
from met_gui.scene.arm_scene import ArmScene
from met_gui.servo.defaults import Overload
from met_gui.servo.records import Status
from met_gui.session import Session

EMULATED = "EMULATED"
_BUSES = {"GPIB": "GPIB", "TCPIP": "LAN", "ASRL": "SERIAL", "USB": "USB"}
_STATES = {
    "connecting": ("connecting…", "muted"),
    "connected": ("○ output off", "text"),
    "engaged": ("○ switching off", "text"),  # the simulation has let go, and the device has yet to say so
    "lost": ("✖ lost", "alarm"),
    "unknown": ("✖ UNKNOWN", "alarm"),
    "closed": ("closing…", "muted"),
}
_TRIP_MEMORY = 1.0  # [s] for which even a brief trip is named
_RECENT = 50  # round trips, of which the median is shown


@dataclass(frozen=True)
class DeviceStatus:
    """How a joint's device is described wherever it is shown."""

    name: str  # begins with "emulated" if it is, so that no eliding can hide that
    tag: str  # one word, to stand beside the joint
    role: str
    state: str
    tone: str
    engaged: bool
    rate: float | None = None  # [Hz]
    delay: float | None = None  # [s] of a round trip
    reads: tuple[str, ...] = ()  # "position" and "torque", as far as a live device does

    @property
    def mark(self) -> str:
        """The state's sign, for where there is no room for its words."""
        return "○" if self.state[0].isalpha() else self.state[0]


def is_emulated(route: Route) -> bool:
    """Also before the device has said what it is."""
    return route.emulated or route.asked.address.resource == EMULATOR


def device_name(route: Route) -> str:
    return f"emulated {route.device}" if is_emulated(route) else route.device


def route_title(route: Route) -> str:
    return f"the {device_name(route)} on {spoken(route.spec.joint)}"


def engaged_devices(session: Session) -> str:
    """Name them in a phrase, which is empty if there are none."""
    routes = session.engaged_routes
    return list_names(map(route_title, routes)) if routes else ""


def live_statuses(session: Session) -> dict[str, DeviceStatus]:
    engine, routes = session.engine, [route for route in session.all_routes if not route.leads_tool]
    return {route.spec.joint: _status(engine, route, route.is_engaged(engine.readback)) for route in routes}


def engagements_in(events: Iterable[Event]) -> list[tuple[int, Engage]]:
    """Return each with its tick, including those that were in force when a recording began."""
    found = []
    for event in events:
        if isinstance(event.command, Engage):
            found.append((event.tick, event.command))
        elif isinstance(told := event.facts, EngagedBefore) and told.joint:
            found.append((event.tick, Engage(told.joint, told.role, 0.0, told.device, told.emulated)))
    return found


def recorded_statuses(
    engagements: list[tuple[int, Engage]], tick: int, engaged: Mapping[str, str]
) -> dict[str, DeviceStatus]:
    """Describe each joint's device of that moment, or failing that its first."""
    chosen: dict[str, Engage] = {}
    for at, command in engagements:
        if at <= tick or command.joint not in chosen:
            chosen[command.joint] = command
    return {
        joint: DeviceStatus(
            f"{'emulated ' if command.emulated else ''}{command.device}",
            EMULATED if command.emulated else "RECORDED",
            command.role,
            "● was engaged" if joint in engaged else "○ was off",
            "accent" if joint in engaged else "muted",
            joint in engaged,
        )
        for joint, command in chosen.items()
    }


def _status(engine: Engine, route: Route, engaged: bool) -> DeviceStatus:
    state, tone = _STATES[route.state]
    if engaged and route.state in ("connected", "engaged"):
        now = engine.readback.state
        state, tone = "● engaged" if now.drives["routed"][route.slot] else "◐ handing over", "accent"
        if now.routes["stalled"][route.slot]:
            state, tone = "✖ stalled", "alarm"
    elif route.state == "connected" and route.fault:
        state, tone = "▲ off: fault", "warning"
    rate = delay = None
    if route.state in ("connected", "engaged") and route.period:
        recent = sorted(list(route.round_trips)[-_RECENT:])
        delay = recent[len(recent) // 2] if recent else route.round_trip
        rate = 1 / max(route.period, route.achieved_period, delay)
    traits = route.traits
    reads = ("position",) * traits.reads_position + ("torque",) * traits.reads_effort if traits else ()
    return DeviceStatus(device_name(route), _tag(route), route.spec.role, state, tone, engaged, rate, delay, reads)


def _tag(route: Route) -> str:
    if is_emulated(route):
        return EMULATED
    resource = route.asked.address.resource.upper()
    if route.traits and route.traits.damping:
        return "PHANTOM"
    if "::" in resource and (bus := next((_BUSES[name] for name in _BUSES if resource.startswith(name)), "")):
        return bus
    return "SOCKET" if re.fullmatch(r".+:\d+", resource) else "DEVICE"


@dataclass(frozen=True)
class DisplayedRun:
    """The run that is displayed: its model, scene, telemetry and readback."""

    mechanism: Mechanism
    scene: ArmScene
    telemetry: Telemetry
    readback: Readback
    overloads: list[Overload]
    earlier_events: Sequence[Event] = ()  # those that will not come by ``events_arrived``
    recorded: bool = False
    continues: bool = False  # the same arm as before: the camera and the selection stay
    origins: Mapping[str, str] = field(default_factory=dict)  # in a log: of each joint that it has, such as "measured"

    @property
    def first_tick(self) -> int:
        return self.telemetry.first_tick if isinstance(self.telemetry, Ring) else self.telemetry.ticks.start


@dataclass(frozen=True)
class Instant:
    """The state of the arm at the displayed tick."""

    tick: int
    positions: Array
    targets: Array  # drawn as the ghost
    diagnoses: list[Diagnosis] = field(default_factory=list)  # the worst first
    trail_start: int = 0  # the tick at which the arm last jumped
    # The assembly's coordinates after the joints': those of the base, the payloads and the beams.
    others: Array = field(default_factory=lambda: np.zeros(0))


@dataclass(frozen=True)
class Pace:
    """Whether the clock runs, and how well it keeps time."""

    running: bool = False
    asked: float = 1.0  # × real time; infinite is flat out
    measured: float | None = None
    late_ticks: int = 0
    priority: str = ""


def _same_arm(one: DisplayedRun, other: DisplayedRun) -> bool:
    models = one.mechanism.manipulator, other.mechanism.manipulator
    return len({(model.name, *(joint.name for joint in model.joints)) for model in models}) == 1


class DisplayState(QObject):
    """What the window is showing, with a signal for each kind of change. A live or a replay feed updates it."""

    run_changed = Signal()
    selection_changed = Signal()
    units_changed = Signal()
    ghost_changed = Signal()
    frame_due = Signal()  # at the frame rate: for what moves
    readouts_due = Signal()  # about ten times a second, and after every action: for what is read
    events_arrived = Signal(list)
    tick_chosen = Signal(object)  # by a view, for a replay to go to

    def __init__(self, run: DisplayedRun, instant: Instant, parent: QObject) -> None:
        super().__init__(parent)
        self.run, self.instant, self.pace = run, instant, Pace()
        self.pacer = FramePacer()
        self.radians = False
        self.devices: dict[str, DeviceStatus] = {}  # by joint; renewed with the readouts
        self.owners = run.readback.owners  # of each driven joint's set point, in words; likewise
        self.outputs_on: list[str] = []  # in words: the live run's engaged devices, a stylus too
        self._ghost: Callable[[], Array] | None = None
        self._channel_names = {channel.name for channel in run.telemetry.channels}
        # Gives the coordinates to draw in place of the true ones. Emit ``ghost_changed`` when they change.
        self.redrawn: Callable[[Array], Array] = lambda coordinates: coordinates
        self.joint = self._first_choice()
        self._trips: list[Event] = []  # with the commands that end a stop
        self.events_arrived.connect(self._note_trips)

    @property
    def model(self) -> Manipulator:
        return self.run.mechanism.manipulator

    @property
    def readback(self) -> Readback:
        return self.run.readback

    @property
    def ghost(self) -> Array:
        """The commanded pose, unless a second run has taken the ghost."""
        if self._ghost:
            return self._ghost()
        passive = [joint.passive for joint in self.model.moving_joints]
        return np.where(passive, self.instant.positions, self.instant.targets)

    @property
    def coordinates(self) -> Array:
        """All of the assembly's."""
        known = np.append(self.instant.positions, self.instant.others)
        return np.pad(known, (0, self.run.scene.assembly.size - len(known)))

    def pose(self, frame: str | None = None) -> Array:
        """Return where a frame, by default the tool, truly is in the world."""
        scene = self.run.scene
        return scene.frame_pose(frame, scene.link_poses(self.instant.positions, self.instant.others))

    def held_by(self, joint: str) -> list[tuple[str, str]]:
        """Return who has a joint, each with what of it. The motion profile is the default, and is left out."""
        role, device, owner = self.readback.engaged.get(joint), self.devices.get(joint), self.owners.get(joint)
        name, holders = f"the {device.name}" if device else "a device", []
        if owner and owner != self.readback.blueprint.owners[PROFILE]:
            holders.append((name if role == "leader" else owner, "set point"))
        if role in ("servo", "joint"):
            holders.append((name, "drive"))
        if controller := self.controller_of(joint):
            holders.insert(0, (controller.code.name, "law"))
        return holders

    @property
    def controller(self) -> SetController | None:
        """The user's controller that is in force, with its parameters as they are."""
        return controller_in_force(self.readback.parts)

    def controller_of(self, joint: str) -> SetController | None:
        has_one = self.readback.state.tunings["controller_hz"][self.model.joint_index(joint)]
        return self.controller if has_one else None

    def other_law(self, joint: str) -> str:
        """Name what runs in place of a joint's built-in law. It is empty if nothing does."""
        if controller := self.controller_of(joint):
            return f"the controller {controller.code.name}"
        return "an external controller" if self.readback.engaged.get(joint) == "servo" else ""

    @property
    def laws(self) -> object:
        """A value that changes whenever a law other than a built-in one comes, goes or is replaced."""
        external = [joint for joint, role in self.readback.engaged.items() if role == "servo"]
        return controller_key(self.readback.parts), external

    def _note_trips(self, events: Iterable[Event]) -> None:
        self._trips += [e for e in events if isinstance(e.facts, Tripped) or isinstance(e.command, ClearStop | Reset)]
        if not self.run.recorded:
            del self._trips[:-1000]

    def _latest_trips(self) -> Iterator[tuple[int, Tripped]]:
        """Yield the trips since a stop was last cleared, each with its tick, the latest first."""
        count = bisect_right(self._trips, self.instant.tick, key=lambda event: event.tick)
        for event in (self._trips[place] for place in reversed(range(count))):
            if isinstance(event.facts, Tripped):
                yield event.tick, event.facts
            elif isinstance(event.command, ClearStop) or not self.readback.stopped:  # a stop holds through a reset
                return

    def _still_holds(self, trip: Tripped) -> bool:
        if trip.response == "stop_joint":
            return self.readback.mode(trip.joint) == "brake"
        return trip.response == "stop_all" and self.readback.stopped

    def stopping_trip(self) -> Tripped | None:
        """Return the trip for which the arm is stopped, or else one for which a joint is braked."""
        response = "stop_all" if self.readback.stopped else "stop_joint"
        trips = (trip for _, trip in self._latest_trips())
        return next((trip for trip in trips if trip.response == response and self._still_holds(trip)), None)

    def trip_of(self, joint: str) -> Tripped | None:
        """Return a joint's trip, for as long as its cause or its response lasts."""
        if not (trips := [(tick, trip) for tick, trip in self._latest_trips() if trip.joint == joint]):
            return None
        if holding := next((trip for _, trip in trips if self._still_holds(trip)), None):
            return holding
        (tick, trip), status = trips[0], self.latest(f"{joint}.status")
        is_recent = (self.instant.tick - tick) * self.run.telemetry.step < _TRIP_MEMORY
        return trip if is_recent or (status is not None and int(status[0]) & Status.MONITOR_TRIPPED) else None

    def has(self, *channels: str) -> bool:
        if not self._channel_names.issuperset(channels) and any(name.startswith("controller.") for name in channels):
            self._channel_names = {channel.name for channel in self.run.telemetry.channels}  # they come during a run
        return self._channel_names.issuperset(channels)

    def latest(self, *channels: str) -> Array | None:
        """Return the channels at the instant on show, unless the run lacks one or has no samples yet."""
        telemetry = self.run.telemetry
        tick = min(self.instant.tick, telemetry.ticks.stop - 1)
        if tick not in telemetry.ticks or not self.has(*channels):
            return None
        rows = telemetry.read(tick, tick + 1, [telemetry.column(name) for name in channels])[1]
        return rows[0] if len(rows) else None

    def set_ghost(self, pose_now: Callable[[], Array] | None) -> None:
        self._ghost = pose_now
        self.ghost_changed.emit()

    @property
    def angle_unit(self) -> Unit:
        return RADIAN if self.radians else DEGREE

    def unit(self, joint: Joint) -> Unit:
        return position_unit(joint, radians=self.radians)

    def set_run(self, run: DisplayedRun, instant: Instant) -> None:
        run = replace(run, continues=run.continues or _same_arm(run, self.run))
        self.run, self.instant, self.devices, self.outputs_on = run, instant, {}, []
        self.owners, self._trips = run.readback.owners, []
        self._note_trips(run.earlier_events)
        self._channel_names = {channel.name for channel in run.telemetry.channels}
        before = self.joint.name if self.joint else None
        namesake = next((joint for joint in self.model.moving_joints if joint.name == before), None)
        self.joint = namesake if namesake and run.continues else self._first_choice()
        if run.origins and not (self.joint and self.joint.name in run.origins):
            self.joint = self.model.joint(next(iter(run.origins)))
        self.announce()

    def announce(self) -> None:
        """Have every view build itself for the subject."""
        for signal in (self.run_changed, self.selection_changed, self.frame_due, self.readouts_due):
            signal.emit()

    def select(self, name: str) -> None:
        joint = self.model.joint(name)
        if joint is not self.joint:
            self.joint = joint
            self.selection_changed.emit()
            self.readouts_due.emit()

    def select_neighbour(self, offset: int) -> None:
        if self.joint:
            joints = self.model.moving_joints
            self.select(joints[(self.model.joint_index(self.joint.name) + offset) % len(joints)].name)

    def set_radians(self, radians: bool) -> None:
        self.radians = radians
        self.units_changed.emit()
        self.readouts_due.emit()

    def _first_choice(self) -> Joint | None:
        """An elbow moves the arm most plainly, so it is the joint to try first."""
        joints = [joint for joint in self.model.moving_joints if not joint.mimic]
        joints = [joint for joint in joints if not joint.passive] or joints
        return next((joint for joint in joints if "elbow" in joint.name), joints[0] if joints else None)
