"""Writing the report: gathering the facts of a run, and its final margins, for the template."""

import base64
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from met_gui.analysis.conditions.structure import Structure, readback_after
from met_gui.analysis.progress import part_of
from met_gui.analysis.report.charts import chart_joint, chart_requirement, chart_tool, find_engagements
from met_gui.analysis.report.contact import find_contact
from met_gui.analysis.report.controllers import final_controller, find_tenures
from met_gui.analysis.report.duty import drive_duties, structural_loads
from met_gui.analysis.report.gains import follow_settings, gain_tables
from met_gui.analysis.report.loops import bode_plots, final_loops, with_external_controllers
from met_gui.analysis.report.protection import find_stops, monitor_rows
from met_gui.analysis.report.templates import render
from met_gui.analysis.sizing.drives import HEADINGS, drive_figures, explanation
from met_gui.analysis.stability.specification import DEFAULT_SPECIFICATION
from met_gui.engine.commands import EmergencyStop, SetServo
from met_gui.engine.facts import CutOff
from met_gui.engine.telemetry import Progress, no_progress
from met_gui.errors import MetError
from met_gui.features.controller import loading
from met_gui.features.controller.code import Code
from met_gui.features.controller.commands import SetParameter
from met_gui.features.structure.readback import StructureInForce, structure_of
from met_gui.files.writing import atomic_write, check_writable
from met_gui.model.estimates import estimated, mark
from met_gui.model.geometry import Array
from met_gui.model.manipulator import Manipulator
from met_gui.model.notes import list_names
from met_gui.model.structure import GRAPPLES, Payload
from met_gui.model.toml.writer import model_hash
from met_gui.recording.reader import recorded_version
from met_gui.recording.run import Run, readback_at
from met_gui.scenario.requirements import standing_judgements
from met_gui.scenario.scenario import SCENARIO_EVENT

DrawArm = Callable[[Manipulator, Array, Mapping[str, Payload]], bytes]  # as scene.portrait.draw_portrait
_MOST_REQUIREMENTS_PLOTTED = 24
_MOST_BODE_PLOTS = 48


@dataclass(frozen=True, slots=True)
class StudySection:
    """A study's findings, ready for the page."""

    html: str
    verdict: str
    passed: bool
    scenario: str  # its name, and the hash of its model, by which the report says if it is of another
    model_hash: str


def check_report_path(path: Path, overwrite: bool) -> None:
    """Refuse before the slow work what would be refused after it."""
    if path.suffix.casefold() not in (".html", ".htm"):
        raise MetError(f"cannot write a report to {path}: end the name in .html")
    check_writable(path, overwrite=overwrite)


def write_report(
    run: Run,
    path: Path,
    draw_arm: DrawArm,
    progress: Progress = no_progress,
    *,
    recording: Path | None = None,
    overwrite: bool = False,
    allowed: Iterable[Code] = (),
    scenario: str = "",
    study: StudySection | None = None,
) -> None:
    """Write the page, whole or not at all. Safe on any thread. ``recording`` is the file that the run was read from.

    A controller is run, for its margins, only if this process has allowed it, or if it is among those
    that are ``allowed``, which is how a worker process is told. ``scenario`` names one that has not ended yet, and
    so is not among the events.
    """
    for code in allowed:
        if code.source or code.kind != "python":  # a mere hash cannot come from another process
            loading.allow(code)
    check_report_path(path, overwrite)
    if not run.telemetry.ticks:
        raise MetError("the run has no samples, so there is nothing to report; it never ran, or its file was cut off")
    played = [event.text for event in run.events if event.kind == SCENARIO_EVENT]
    facts = _facts(run, draw_arm, progress, recording)
    page = render("report.html", scenario=played[-1] if played else scenario, study=study, **facts)
    with atomic_write(path, overwrite=overwrite) as stream:
        stream.write(page)
    progress(1.0)


def _facts(run: Run, draw_arm: DrawArm, progress: Progress, recording: Path | None) -> dict[str, object]:
    telemetry, joints = run.telemetry, run.model.moving_joints
    progress(0.0)
    final, changes = follow_settings(run)
    q = np.array([telemetry.rows[-1, telemetry.column(f"{joint.name}.position")] for joint in joints])
    at_end = readback_after(run, telemetry.ticks.stop - 1, part_of(progress, 0.05, 0.15))
    coordinates = np.append(q, structure_of(at_end).coordinates[len(q) :])
    drawable = bool((np.abs(coordinates) < 1e6).all())
    payloads = {frame: each.payload for frame, each in structure_of(at_end).payloads.items() if drawable}
    picture = draw_arm(run.model, coordinates if drawable else np.array(run.model.home), payloads)
    structure = Structure.of(at_end, gravity=final.gravity)
    tenures = find_tenures(run)
    if tenures:  # such a run is not repeated, so only its channels tell what presses at the end
        pressing = "collision.force" in run and run["collision.force"][-1] > 0.0
        structure = replace(
            structure, contact="solids press on each other, which the linear model leaves out" * bool(pressing)
        )
    controller = final_controller(run, tenures)
    found = final_loops(run, final, structure, q, controller, part_of(progress, 0.15, 0.7))
    contact = find_contact(run, part_of(progress, 0.7, 0.75))
    loads, load_plots = structural_loads(run, part_of(progress, 0.75, 0.8))
    idle = {*(controller.command.joints if controller else ()), *with_external_controllers(run)}

    engagements, charts = find_engagements(run), []
    judgements = standing_judgements(run.events)
    for number, joint in enumerate(joints):
        progress(0.8 + 0.15 * number / len(joints))
        charts.append(chart_joint(run, joint, engagements[joint.name]))
    plottable = [(number, each) for number, each in enumerate(judgements, 1) if each.channel in run]
    plotted = sorted(sorted(plottable, key=lambda entry: entry[1].passed)[:_MOST_REQUIREMENTS_PLOTTED])
    lateness = run["loop.lateness"]
    during = [event for event in run.events if not event.command or event.order > run.snapshots[0].order]
    faults = [event for event in during if event.kind == "fault" or isinstance(event.command, EmergencyStop)]
    return {
        "model": run.model,
        "final": final,
        "gravity": math.hypot(*final.gravity),
        "structure": _structure_rows(structure_of(at_end)),
        "passive": [joint.name for joint in joints if joint.passive],
        "model_hash": model_hash(run.model),
        "source": recording.name if recording else "",
        "recorded_version": recorded_version(recording) if recording else "",
        "written": datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        "ticks": telemetry.ticks,
        "step": telemetry.step,
        "paced": bool(lateness.any()),
        "late_ticks": int(np.count_nonzero(lateness > telemetry.step)),
        "picture": base64.b64encode(picture).decode(),
        "drawn_at_end": drawable,
        "judgements": judgements,
        "requirement_plots": [(number, each, chart_requirement(run, each)) for number, each in plotted],
        "engagements": engagements,
        "gain_tables": gain_tables(final, idle),
        "idle": [joint.name for joint in joints if joint.name in idle],
        "tenures": tenures,
        "monitors": monitor_rows(final),
        "contact": contact,
        "stops": find_stops(run),
        "without_loops": found.without,
        "changes": changes,
        "loops": found.at_the_demand,
        "every_loop": found.loops,
        "why_no_loops": found.why_none,
        "bode": [
            (loop, bode_plots(loop, found.worst.get(loop.joint) if loop.loop == "torque" else None))
            for loop in (
                found.loops if len(found.loops) <= _MOST_BODE_PLOTS else found.at_the_demand[:_MOST_BODE_PLOTS]
            )
        ],
        "worst_cases": found.worst,
        "without_worst": found.without_worst,
        "why_one_pose": found.why_one_pose,
        "specification": DEFAULT_SPECIFICATION,
        "mark": mark,
        "has_estimates": any(estimated(joint.drive) for joint in final.moving_joints if joint.has_motor),
        "figure_headings": HEADINGS,
        "drive_figures": (figures := drive_figures(final)),
        "figures_explained": explanation(figures),
        "duties": drive_duties(run, final),
        "loads": loads,
        "load_plots": load_plots,
        "charts": charts,
        "tool_plots": chart_tool(run),
        "faults": faults,
        "faults_at_start": _faults_at_start(run),
        "cut_off": any(isinstance(event.facts, CutOff) for event in run.events),
        "log": [
            e
            for e in run.events
            if e.kind not in ("requirement", SCENARIO_EVENT) and not isinstance(e.command, SetServo | SetParameter)
        ],
    }


def _structure_rows(space: StructureInForce) -> dict[str, str]:
    base = space.base
    where = {"fixed": "Fixed", "rail": f"On its rail, at {space.travel[0]:.3f} m", "floating": "Floating"}[base.kind]
    payloads = [
        f"{payload.name or f'{payload.mass:g} kg'} as {frame}, "
        + (f"held by {list_names(holders)}" if holders else "parked" if parked else "not held")
        for frame, (payload, holders, parked, _) in space.payloads.items()
    ]
    ties = [f"{n} ({c.kind}, {c.frame} to {c.other})" for n, c in space.constraints.items() if n not in GRAPPLES]
    return {
        "Base": where + (f", with a vehicle of {base.mass:g} kg" if base.mass and base.kind == "floating" else ""),
        "Links": f"Flexible: {list_names(list(space.beams))}" if space.flexible and space.beams else "Rigid",
        "Payloads": "; ".join(payloads) or "None",
        "Constraints": "; ".join(ties) or "None",
    }


def _faults_at_start(run: Run) -> list[str]:
    """Return the faults that the run began with, of which it may have no event."""
    start = readback_at(run, run.snapshots[0])
    found = ["The emergency stop is on"] if start.stopped else []
    for joint in run.model.moving_joints:
        found += [f"{joint.name} has a fault: {fault.replace('_', ' ')}" for fault in start.faults(joint.name)]
    return found
