"""Loading a model, a scenario or a recording for the window. Nothing here touches Qt, so it runs as a job."""

import contextlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from met_gui.analysis.diagnostician import Diagnostician
from met_gui.console.state.log_replay import LogState
from met_gui.console.state.user_code import load_code
from met_gui.console.worker import Progress
from met_gui.engine.commands import Command, EmergencyStop, Reset, SetMode
from met_gui.engine.engine import Engine
from met_gui.engine.events import Event
from met_gui.engine.facts import ControllerFailed, OwnerChanged, Tripped
from met_gui.engine.telemetry import Telemetry
from met_gui.errors import MetError
from met_gui.features.catalog import new_engine
from met_gui.features.controller import loading
from met_gui.features.controller.code import Code
from met_gui.features.controller.commands import ClearController, SetController, controllers_among
from met_gui.features.structure.readback import RecordedCoordinates
from met_gui.features.warm_up import compile_kernels, is_compiled
from met_gui.files.toml_file import read_toml_text, toml_kind
from met_gui.logs.log import Log
from met_gui.model.geometry import Array
from met_gui.model.loading import model_path, read_model
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import OverloadNote
from met_gui.recording.reader import read_recording
from met_gui.recording.run import Run, engine_to_repeat
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.retuning import Retuning
from met_gui.scenario.scenario import ArmSource, Scenario
from met_gui.scene.arm_scene import ArmScene
from met_gui.servo.defaults import Overload, complete, find_overloads
from met_gui.session import Session

Stamp = tuple[int, int, int] | None


def stamp_of(path: Path) -> Stamp:
    """Go by the name, so that an editor's save-by-rename counts too. A file that is not there has no stamp."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def _done_by_the_tick(event: Event) -> Command | None:
    """Return the command that does what a monitor or a controller's failure did, which no command in the log tells."""
    if isinstance(trip := event.facts, Tripped) and trip.response != "event":
        return EmergencyStop() if trip.response == "stop_all" else SetMode(trip.joint, "brake")
    return ClearController() if isinstance(event.facts, ControllerFailed) else None


def _settings_among(events: Iterable[Event]) -> list[Event]:
    """Return the events whose commands bring a state up to date. The tick's own come at its end, and have no order."""
    found = []
    for event in events:
        if command := _done_by_the_tick(event):
            found.append(replace(event, tick=event.tick + 1, order=-1, command=command))
        elif event.command and not event.command.shown_by_channels:
            found.append(event)
    return sorted(found, key=lambda event: (event.tick, event.order))


class ReplayState:
    """The settings, owners and pose at any tick of a recording.

    An engine that never ticks takes the last snapshot and the commands since, so the rules are the engine's own.
    """

    def __init__(self, run: Run, name: str) -> None:
        self._telemetry, self._snapshots = run.telemetry, run.snapshots
        if not self._telemetry.ticks:
            raise MetError(f"{name} holds no samples, since the arm did not run while it was recorded")
        self._engine = new_engine(run.model, step=self._telemetry.step, resume=self._snapshots[0])
        self.mechanism, self.readback = self._engine.mechanism, self._engine.readback
        self._settings = _settings_among(run.events)
        for given in (event.command for event in self._settings if isinstance(event.command, SetController)):
            with contextlib.suppress(MetError):  # a snapshot has only a controller's key, which this makes known
                given.encode(self._engine.context())
        self._resets = [event.tick for event in self._settings if isinstance(event.command, Reset)]
        joints = run.model.moving_joints
        self._columns = [self._telemetry.column(f"{j.name}.{what}") for what in ("position", "target") for j in joints]
        self._others = RecordedCoordinates(self.readback.blueprint, self._telemetry)
        self._snapshot, self._applied = -1, 0
        # Owners also change within a tick, as when a move ends, which an engine that never ticks would miss.
        self._owners = [(self._snapshots[0].tick, self.readback.owners)]
        for event in run.events:
            if isinstance(change := event.facts, OwnerChanged) and event.tick >= self._snapshots[0].tick:
                last = self._owners[-1][1]
                self._owners.append((event.tick, last | {name: change.after for name in change.joints if name in last}))

    def owners(self, tick: int) -> dict[str, str]:
        """Return the owner of each driven joint's set point, as ``Readback.owners`` did at a tick."""
        return self._owners[max(0, bisect_right(self._owners, tick, key=lambda entry: entry[0]) - 1)][1]

    def seek(self, tick: int) -> None:
        """Bring ``readback`` to a tick."""
        latest = max(0, bisect_right(self._snapshots, tick, key=lambda snapshot: snapshot.tick) - 1)
        due = bisect_right(self._settings, tick, key=lambda event: event.tick)
        if latest != self._snapshot or due < self._applied:
            snapshot = self._snapshots[latest]
            self._engine.restore(snapshot)
            self._snapshot = latest
            self._applied = bisect_right(
                self._settings, (snapshot.tick, snapshot.order), key=lambda event: (event.tick, event.order)
            )
        for event in self._settings[self._applied : due]:
            with contextlib.suppress(MetError):  # another version's command must not end the viewing
                assert event.command
                # A grapple or a constraint takes hold where things were at the time.
                then = min(max(event.tick, self._telemetry.ticks.start), self._telemetry.ticks[-1])
                coordinates = np.append(self.pose(then)[0], self.others(then)) if self._others.size else None
                self._engine.replay(event.command, coordinates)
        self._applied = max(due, self._applied)

    def pose(self, tick: int) -> tuple[Array, Array]:
        """Return the positions and the targets."""
        positions, targets = self._telemetry.read(tick, tick + 1, self._columns)[1].reshape(2, len(self._columns) // 2)
        return positions, targets

    def others(self, tick: int) -> Array:
        """Return the coordinates of the base, payloads and beams, if the run used them."""
        return self._others.at(tick)

    def last_reset(self, tick: int) -> int:
        count = bisect_right(self._resets, tick)
        return self._resets[count - 1] if count else self._telemetry.ticks.start


@dataclass(frozen=True)
class OpenedRecording:
    """A loaded recording or log that is ready to be replayed."""

    path: Path
    run: Run
    replay_state: ReplayState | LogState
    diagnostician: Diagnostician | None  # a log has no status to diagnose
    scene: ArmScene

    @property
    def name(self) -> str:
        return self.run.name if isinstance(self.run, Log) else self.path.name

    @property
    def telemetry(self) -> Telemetry:
        """What the views show: for a log, with the channels that follow from its own."""
        return self.replay_state.telemetry if isinstance(self.replay_state, LogState) else self.run.telemetry


@dataclass(frozen=True)
class OpenedArm:
    """A loaded arm that is ready to be displayed and started."""

    path: Path  # of the model, scenario or recording
    session: Session  # owns its routes and its recorder. The engine is not yet started
    diagnostician: Diagnostician
    scene: ArmScene
    overloads: list[Overload]
    source: ArmSource | None = None  # a recording's arm has no file of its own
    stamp: Stamp = None  # of the file, as it was read
    script: ScenarioPlayer | OpenedRecording | None = None  # what gives the commands, if not the user
    reloaded: bool = False
    is_draft: bool = False  # its scenario is a sequence in Build, which no file holds as it is
    rerun: bool = False  # the same scenario again, with the user's tuning and requirements
    given: Manipulator | None = None  # the model before MET chose the drive values that it lacks
    text: str = ""  # of its file as it was read, if that is a model in TOML

    @property
    def engine(self) -> Engine:
        return self.session.engine

    @property
    def scenario_file(self) -> Path | None:
        """The file that holds the scenario which is being played, if one does."""
        return self.path if isinstance(self.script, ScenarioPlayer) and self.source and not self.is_draft else None


@dataclass(frozen=True)
class WaitingCode:
    """A scenario or a repeat that would run controllers which the user has not allowed. None of them has been run."""

    path: Path
    codes: list[Code]
    prepare: Callable[[Progress], OpenedArm]
    scenario: Scenario | None = None

    def allow_and_prepare(self, progress: Progress) -> OpenedArm:
        """Call only on the user's word. It prepares what was read, whatever the files hold by now."""
        for code in self.codes:
            loading.allow(code)
        return self.prepare(progress)


def _unless_it_runs_code(waiting: WaitingCode, progress: Progress) -> OpenedArm | WaitingCode:
    codes = [code for code in waiting.codes if not loading.is_allowed(code)]
    return replace(waiting, codes=codes) if codes else waiting.prepare(progress)


def prepare_file(source: ArmSource, progress: Progress) -> OpenedArm | OpenedRecording | WaitingCode:
    path = Path(source.name_or_path).expanduser().absolute()
    if path.suffix.casefold() == ".mcap":
        return prepare_recording(path, progress)
    if toml_kind(path) == "scenario":
        return prepare_scenario(path, progress)
    return prepare_model(source, progress)


def prepare_model(source: ArmSource, progress: Progress, pose: Mapping[str, float] | None = None) -> OpenedArm:
    path = model_path(source.name_or_path)
    stamp = stamp_of(path)
    model = read_model(path, packages=source.packages, arguments=source.arguments, scene=source.scene)
    text = read_toml_text(path, kind="model") if path.suffix.casefold() == ".toml" else ""
    return replace(prepare_arm(path, model, progress, source, pose), stamp=stamp, text=text)


def start_posture(model: Manipulator, pose: Mapping[str, float]) -> tuple[float, ...]:
    """Return q for a pose that may be of an earlier version of the model: within its limits, and otherwise at home."""
    kept = {joint.name: joint.clamp(pose[joint.name]) for joint in model.moving_joints if joint.name in pose}
    return model.positions({**model.poses.get("home", {}), **kept})


def prepare_arm(
    path: Path,
    model: Manipulator,
    progress: Progress,
    source: ArmSource | None = None,
    pose: Mapping[str, float] | None = None,
) -> OpenedArm:
    """``pose`` is that of the arm that this one reloads. It is kept as far as the joints and their ranges allow."""
    progress = _after_compiling(progress)
    progress(0.1, "Setting up the servos")
    given, model = model, complete(model)
    progress(0.25, "Starting the simulation")
    engine = new_engine(model, start_posture(model, pose or {}))
    return replace(_around(Session(engine), path, progress), source=source, reloaded=pose is not None, given=given)


def prepare_scenario(path: Path, progress: Progress) -> OpenedArm | WaitingCode:
    progress = _after_compiling(progress)
    progress(0.1, "Checking the scenario")
    stamp, scenario = stamp_of(path), read_scenario(path)
    return prepare_playing(scenario, path, progress, scenario.source, stamp)


def prepare_playing(
    scenario: Scenario,
    path: Path,
    progress: Progress,
    source: ArmSource | None = None,
    stamp: Stamp = None,
    *,
    is_draft: bool = False,
) -> OpenedArm | WaitingCode:
    """With no ``source``, no file holds the scenario or its arm, as for a study's case."""
    codes, play = controllers_among(command for _, command in scenario.commands), partial(ScenarioPlayer, scenario)

    def prepare(progress: Progress) -> OpenedArm:
        player = load_code(progress, play) if codes else play()
        return replace(
            _around(player.session, path, progress), source=source, script=player, stamp=stamp, is_draft=is_draft
        )

    return _unless_it_runs_code(WaitingCode(path, codes, prepare, scenario), progress)


def prepare_rerun(arm: OpenedArm, retuning: Retuning, progress: Progress) -> OpenedArm | WaitingCode:
    """Prepare the arm's scenario again, read afresh if a file holds it."""
    assert isinstance(arm.script, ScenarioPlayer)
    progress(0.1, "Checking the scenario")
    stamp = stamp_of(arm.path)
    scenario = replace(read_scenario(arm.path) if arm.scenario_file else arm.script.scenario, retuning=retuning)
    codes, play = controllers_among(command for _, command in scenario.commands), partial(ScenarioPlayer, scenario)

    def prepare(progress: Progress) -> OpenedArm:
        try:
            player = load_code(progress, play) if codes else play()
        except MetError as error:
            raise error.with_hint("File ▸ Reload runs it without your tuning") if retuning else error from None
        opened = _around(player.session, arm.path, progress)
        return replace(
            opened, source=arm.source and scenario.source, script=player, stamp=stamp, rerun=True, is_draft=arm.is_draft
        )

    return _unless_it_runs_code(WaitingCode(arm.path, codes, prepare, scenario), progress)


def prepare_repeat(recording: OpenedRecording, progress: Progress) -> OpenedArm | WaitingCode:
    codes = controllers_among(event.command for event in recording.run.events)
    repeat = partial(prepare_recorded_arm, recording, repeat=True)
    waiting = WaitingCode(recording.path, codes, lambda progress: load_code(progress, repeat) if codes else repeat())
    return _unless_it_runs_code(waiting, progress)


def prepare_recording(path: Path, progress: Progress) -> OpenedRecording:
    progress = _after_compiling(progress)
    run = read_recording(path, lambda share: progress(0.8 * share, "Reading the recording"))
    replay_state = ReplayState(run, path.name)
    scene = _scene(run.model, progress, 0.8)
    return OpenedRecording(path, run, replay_state, Diagnostician(replay_state.mechanism, run.telemetry), scene)


def prepare_log(log: Log, scene: ArmScene) -> OpenedRecording:
    """``scene`` is that of the arm for which the log was read."""
    return OpenedRecording(log.source.paths[0], log, LogState(log), None, scene)


def prepare_recorded_arm(recording: OpenedRecording, *, repeat: bool = False) -> OpenedArm:
    """Return the recording's arm at home, or to ``repeat`` the run, at its start and with its commands scheduled."""
    engine = engine_to_repeat(recording.run) if repeat else new_engine(recording.run.model)
    diagnostician, script = Diagnostician(engine.mechanism, engine.telemetry), recording if repeat else None
    return OpenedArm(recording.path, Session(engine), diagnostician, recording.scene, [], script=script)


def _around(session: Session, path: Path, progress: Progress) -> OpenedArm:
    engine, model = session.engine, session.engine.model
    overloads = find_overloads(model) if any(isinstance(note, OverloadNote) for note in model.notes) else []
    diagnostician = Diagnostician(engine.mechanism, engine.telemetry)
    return OpenedArm(path, session, diagnostician, _scene(model, progress, 0.4), overloads, stamp=stamp_of(path))


def _scene(model: Manipulator, progress: Progress, begun: float) -> ArmScene:
    progress(begun, "Reading the shapes")
    return ArmScene(model, lambda done, of: progress(begun + (1 - begun) * done / max(of, 1), "Reading the shapes"))


def _after_compiling(progress: Progress) -> Progress:
    """Compile the kernels if need be, and return the progress of the work that is left."""
    if is_compiled():
        return progress
    compile_kernels(lambda share, stage: progress(0.85 * share, f"{stage} (on this first start only)"))
    return lambda share, stage="": progress(0.85 + 0.15 * share, stage)
