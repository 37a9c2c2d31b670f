"""`met check`."""

import math
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from met_gui.cli.common import (
    AllowCode,
    Packages,
    SceneFile,
    XacroArguments,
    allow_code_if,
    compile_with_progress,
    open_recording,
    parse_arguments,
    print_table,
    progress_bar,
)
from met_gui.cli.logs import MappingFile, MoreFiles, open_log, print_log
from met_gui.errors import MetError, within
from met_gui.files.places import checked_path
from met_gui.terminal import print_out

if TYPE_CHECKING:
    from met_gui.analysis.studies.study import Study
    from met_gui.engine.engine import Engine
    from met_gui.model.manipulator import Joint, Manipulator
    from met_gui.scenario.scenario import Scenario

_ALLOW_IT = "It is code; if you trust it, add --allow-code."


def check(
    file: Annotated[str, typer.Argument(help="A file, or the name of an arm, a demo or a device profile.")],
    scene: SceneFile = None,
    package: Packages = None,
    arg: XacroArguments = None,
    arm: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="The arm that a trajectory, a log, a motion, gain sets or a scene are for."),
    ] = None,
    allow_code: AllowCode = False,
    mapping: MappingFile = None,
    more: MoreFiles = None,
) -> None:
    """Read any of MET's files, and say what it holds.

    Every assumption made is printed too. Whatever running the file would refuse is refused. No device is contacted,
    and a controller is run only with --allow-code.
    """
    from met_gui.devices.profiles import bundled_profiles, profile_path
    from met_gui.files.demos import demo_or_file
    from met_gui.files.toml_file import toml_kind
    from met_gui.model.loading import bundled_arms, read_model
    from met_gui.model.meshes import mesh_notes
    from met_gui.model.slips import find_slips

    if file.casefold() in bundled_profiles() and file.casefold() not in bundled_arms():  # phantom is the arm
        file = str(profile_path(file))
    path = checked_path(demo_or_file(file))
    kind = toml_kind(path)

    def model_of(name: str) -> "Manipulator":
        return read_model(name, packages=package or [], arguments=parse_arguments(arg), scene=scene)

    if scene and (kind in ("scene", "scenario", "study") or path.suffix.casefold() == ".mcap"):
        raise MetError(f"{path} is not a model, and has its own scene or none; leave --scene out")
    if kind == "scene" and arm:
        file, scene, kind = arm, path, "model"
    if mapping or more or _is_log(path):
        _check_log([path, *(more or [])], model_of(arm) if arm else None, mapping)
    elif path.suffix.casefold() == ".mcap":
        _check_recording(path, allow_code)
    elif kind == "study":
        _check_study(path, allow_code)
    elif kind == "scenario":
        _check_scenario(path, allow_code)
    elif kind == "scene":
        _check_scene(path)
    elif kind == "motion":
        _check_motion(path, model_of(arm) if arm else None)
    elif kind == "gain sets":
        _check_gain_sets(path, model_of(arm) if arm else None)
    elif kind == "device profile":
        _check_profile(file)
    elif kind == "log mapping":
        _check_mapping(path)
    else:
        model = model_of(file)
        model = model.with_notes([*mesh_notes(model), *(slip.note for slip in find_slips(model))])
        print_model(_startable(model).model)


def _startable(model: "Manipulator") -> "Engine":
    """Return a simulation of the model, or refuse as running it would."""

    from met_gui.features.catalog import new_engine
    from met_gui.servo.defaults import complete

    compile_with_progress()
    engine = new_engine(complete(model))
    engine.advance()
    if engine.log.faults:
        raise MetError(f"{model.name} cannot start: {engine.log.faults[0].text}")
    return engine


def _check_recording(path: Path, allow_code: bool) -> None:
    from met_gui.features.controller.commands import SetController, SetParameter, controllers_among
    from met_gui.recording.run import engine_to_repeat

    run = open_recording(path)
    compile_with_progress()
    commands = [event.command for event in run.events]
    unloaded = [] if allow_code else controllers_among(commands)
    events = [each for each in run.events if not (unloaded and isinstance(each.command, SetController | SetParameter))]
    with within(path):
        allow_code_if(allow_code, commands)
        engine_to_repeat(replace(run, events=events))
    ticks, step = run.telemetry.ticks, run.telemetry.step
    span = f"from {ticks.start * step:g} to {ticks.stop * step:g} s"
    print_out(f"A recording {span}: {len(ticks)} samples of {len(run.channels)} channels, {len(run.events)} events", "")
    print_model(run.model)
    _print_list("Events other than commands", [f"{e.time:g} s: {e.text}" for e in run.events if e.kind != "command"])
    _print_list("Not checked", [f"Whether the controller {code.name} loads. {_ALLOW_IT}" for code in unloaded])


def _rehearse(scenario: "Scenario", path: Path, allow_code: bool) -> list[str]:
    """Return what had to be left out."""
    from met_gui.features.controller.commands import controllers_among
    from met_gui.features.controller.loading import is_allowed
    from met_gui.scenario.player import before_its_code, rehearse

    allow_code_if(allow_code, (command for _, command in scenario.commands))
    tried = before_its_code(scenario)
    with within(path), progress_bar(f"Trying the commands of {scenario.name}") as show:
        rehearse(tried, show)
    if not (rest := scenario.commands[len(tried.commands) :]):
        return []
    unloaded = [code for code in controllers_among(command for _, command in rest) if not is_allowed(code)]
    return [
        *(f"Whether the controller {code.name} loads and runs. {_ALLOW_IT}" for code in unloaded),
        f"Whether the commands from {rest[0][0] * scenario.step:g} s on are possible when their time comes.",
    ]


def _check_scenario(path: Path, allow_code: bool) -> None:
    from met_gui.scenario.reader import read_scenario

    compile_with_progress()
    scenario = read_scenario(path)
    left_out = _rehearse(scenario, path, allow_code)
    print_out(f"The scenario {scenario.name}, {scenario.ticks * scenario.step:g} s long", "")
    print_model(scenario.model)
    _print_list("Commands", [f"{t * scenario.step:g} s: {c.describe(scenario.model)}" for t, c in scenario.commands])
    _print_list("Requirements", [requirement.describe(scenario.step) for requirement in scenario.requirements])
    _print_list("Not checked", left_out)


def _check_cases(study: "Study") -> None:
    """Refuse a study that has a case which a sweep would refuse.

    Every case's arm is validated. Only those with a parameter's lowest or highest value are started too.
    """
    from met_gui.scenario.player import ScenarioPlayer, before_its_code

    parameters = study.plan.parameters
    extremes = study.extreme_cases
    with progress_bar(f"Checking the cases of {study.name}") as show:
        for number, case in enumerate(study.cases):
            show(number / len(study.cases))
            values = ", ".join(f"{each.label} = {value:g}" for each, value in zip(parameters, case, strict=True))
            with within(f"the case with {values}"):
                played = study.plan.scenario_of(case)
                if case in extremes:
                    ScenarioPlayer(before_its_code(played))


def _check_study(path: Path, allow_code: bool) -> None:
    from met_gui.analysis.studies.study import read_study, read_study_file

    read_study_file(path)  # refuse what can be refused before compiling
    compile_with_progress()
    study = read_study(path)
    scenario, rows = study.plan.scenario, []
    left_out = _rehearse(scenario, path, allow_code)
    with within(path):
        _check_cases(study)
    print_out(f"The study {study.name}: {study.describe()}", "")
    for parameter, values in zip(study.plan.parameters, zip(*study.cases, strict=True), strict=True):
        rows.append([parameter.label, str(len(set(values))), f"{min(values):.6g}", f"{max(values):.6g}"])
    print_table(["Parameter", "Values", "Lowest", "Highest"], rows)
    _print_list("Requirements", [requirement.describe(scenario.step) for requirement in scenario.requirements])
    _print_list("Notes", list(study.notes))
    _print_list("Not checked", left_out)


def _check_scene(path: Path) -> None:
    from met_gui.model.inventory import inventory
    from met_gui.model.meshes import mesh_paths, read_mesh
    from met_gui.model.scene_file import read_scene, scene_alone

    scene = read_scene(path)
    model = scene_alone(scene)
    with within(path):
        for mesh in mesh_paths(model):
            read_mesh(mesh)
    print_out(f"The scene {scene.name}" + (f": {' '.join(scene.description.split())}" if scene.description else ""))
    for title, items in inventory(replace(model, ports=scene.ports)).items():
        _print_list(title, items * (title != "Base"))
    _print_list("Intended touches", [" and ".join(pair) for pair in scene.intended])
    _print_list("Not checked", ["Whether it fits an arm, and keeps clear of it. Add --arm."])


def _check_motion(path: Path, model: "Manipulator | None") -> None:
    from met_gui.features.harmonic.commands import PlayMotion
    from met_gui.motion.harmonic.fit import fit
    from met_gui.motion.harmonic.motion_file import read_motion_and_kinds
    from met_gui.motion.harmonic.pattern import find_demands

    motion, kinds = read_motion_and_kinds(path, model)
    found, rows = fit(motion), []
    pattern, frequencies = found.pattern, ", ".join(f"{frequency:g}" for frequency in found.pattern.frequencies)
    length = f"{'repeating every' if motion.periodic else 'a one-shot of'} {motion.duration:g} s"
    print_out(
        f"The motion {motion.name}, {length}: {len(motion.postures)} postures, fitted at {frequencies or 0} Hz", ""
    )
    for joint, curve in zip(pattern.joints, pattern.sample(pattern.times()).T, strict=True):
        scale, unit = (1.0, " m") if kinds[joint] == "prismatic" else (math.degrees(1.0), "°")
        figures = curve.min(), curve.max(), found.rms_errors.get(joint), found.worst_errors.get(joint)
        rows.append([joint, *("" if each is None else f"{round(each * scale, 9):.4g}{unit}" for each in figures)])
    print_table(["Joint", "Lowest", "Highest", "RMS error", "Worst error"], rows)
    if model is None:
        _print_list("Notes", [*found.notes, "Add --arm to check it against an arm's joints and limits."])
        return
    engine = _startable(model)
    with within(path):
        PlayMotion(motion.name, pattern).encode(engine.context())
    excesses = find_demands(pattern, engine.mechanism).excesses
    _print_list("Notes", list(found.notes))
    _print_list("Beyond the limits", [excess.text for excess in excesses])


def _check_gain_sets(path: Path, model: "Manipulator | None") -> None:
    from met_gui.analysis.gains import read_gain_sets, switch_commands
    from met_gui.features.controller.commands import SetParameter

    sets = read_gain_sets(path, model)
    if model:
        engine = _startable(model)
        for name, gains in sets.items():
            with within(f"{path}: set {name!r}"):
                for command in switch_commands(gains):
                    if not isinstance(command, SetParameter):  # which needs its controller
                        command.encode(engine.context())
    print_table(["Gain set", "Joints"], [[name, ", ".join(gains)] for name, gains in sets.items()])


def _check_profile(name_or_path: str) -> None:
    from met_gui.devices.profiles import check_profile

    heading = check_profile(name_or_path)
    print_out(f"A device profile for the {heading.driver} driver: {heading.description}", "Nothing was contacted.")


def _is_log(path: Path) -> bool:
    from met_gui.logs.files import is_log

    return is_log(path)


def _check_log(paths: list[Path], model: "Manipulator | None", mapping: Path | None) -> None:
    """A CSV file that has nothing but positions is checked as a trajectory."""
    from met_gui.logs.files import open_files
    from met_gui.logs.trajectory import is_only_a_trajectory

    if len(paths) == 1 and not mapping and paths[0].suffix.casefold() == ".csv":
        if model is None:
            raise MetError(f"{paths[0]} is a trajectory or a log; say which arm it is for with --arm")
        if is_only_a_trajectory(open_files(paths), model):
            _check_trajectory(paths[0], model)
            return
    log = open_log(paths, model, mapping)
    print_log(log)
    _print_list("Notes", log.notes)


def _check_mapping(path: Path) -> None:
    from met_gui.logs.mapping import read_mapping

    rows = [
        [a.heading, a.file, a.holds, a.unit, f"{a.scale:g}", f"{a.offset:g}"] for a in read_mapping(path).assignments
    ]
    print_out("A log's mapping. To try it, run: met check LOG --arm MODEL --mapping FILE", "")
    print_table(["Column", "File", "Holds", "Unit", "Scale", "Offset"], rows)


def _check_trajectory(path: Path, model: "Manipulator") -> None:
    from met_gui.engine.commands.base import show_position
    from met_gui.logs.trajectory import read_trajectory

    trajectory = read_trajectory(path, model)
    with within(path):
        trajectory.encode(_startable(model).context())
    print_out(
        f"A trajectory of {len(trajectory.times)} points, {trajectory.times[-1] - trajectory.times[0]:g} s long", ""
    )
    rows = [
        [name, *(show_position(model.joint(name), at) for at in (values[0], values[-1], min(values), max(values)))]
        for name, values in sorted(trajectory.positions.items(), key=lambda entry: model.joint_index(entry[0]))
    ]
    print_table(["Joint", "First", "Last", "Lowest", "Highest"], rows)
    _print_list("Notes", list(trajectory.notes))


def _joint_row(joint: "Joint") -> list[str]:
    from met_gui.model.drive import LAW_GAINS
    from met_gui.model.estimates import mark

    scale, unit = (1.0, " m") if joint.kind == "prismatic" else (math.degrees(1.0), "°")
    drive, (lower, upper) = joint.drive, joint.limits
    row = [
        joint.name,
        joint.kind + (f", mimics {joint.mimic.leader}" if joint.mimic else ""),
        "free" if math.isinf(lower) and math.isinf(upper) else f"{lower * scale:.4g} to {upper * scale:.4g}{unit}",
    ]
    if joint.passive:
        return [*row, "passive", "", ""]
    rate = f"{mark(drive, 'rate_limit')}{(drive.rate_limit or 0.0) * scale:.4g}{unit}/s"
    if joint.mimic:
        return [*row, rate, "no motor", ""]
    gains = ", ".join(
        f"{name} {mark(drive, name)}{getattr(drive.servo, name):.4g}" for name in LAW_GAINS[drive.servo.law]
    )
    return [
        *row,
        rate,
        "none" if math.isinf(drive.peak_effort) else f"{drive.peak_effort:.4g} {joint.effort_unit}",
        gains,
    ]


def _print_list(title: str, items: list[str]) -> None:
    if items:
        print_out("", title)
    for item in items:
        print_out(*textwrap.wrap(item, 120, initial_indent="  - ", subsequent_indent="    ", break_long_words=False))


def print_model(model: "Manipulator") -> None:
    from met_gui.analysis.sizing.drives import HEADINGS, drive_figures, explanation
    from met_gui.collision.inventory import solid_inventory
    from met_gui.model.inventory import inventory

    print_out(model.name + (f": {' '.join(model.description.split())}" if model.description else ""))
    print_out(
        f"{len(model.moving_joints)} joints, {len(model.links)} links, mass {model.mass:.6g} kg, tool {model.tool}", ""
    )
    header = ["Joint", "Kind", "Range", "Rate limit", "Effort limit", "Gains"]
    print_table(header, [_joint_row(joint) for joint in model.moving_joints])
    if figures := drive_figures(model):
        print_out("")
        print_table(["Drive", *HEADINGS], [[name, *each.texts()] for name, each in figures.items()])
        print_out(*textwrap.wrap(explanation(figures), 120))
    for title, items in (inventory(model) | solid_inventory(model)).items():
        _print_list(title, items)
    _print_list("Sources", [f"{entry.values} ({entry.status}): {entry.source}" for entry in model.provenance])
    _print_list("Assumptions", list(model.notes))
