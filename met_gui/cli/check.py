"""`met check`."""

import math
import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from met_gui.cli.options import Packages, XacroArguments, parse_arguments
from met_gui.cli.printing import compile_with_progress, print_table

if TYPE_CHECKING:
    from met_gui.model.manipulator import Joint, Manipulator


def check(
    file: Annotated[str, typer.Argument(help="A bundled arm's name, or a file.")],
    package: Packages = None,
    arg: XacroArguments = None,
) -> None:
    """Read a file, and print what it holds and every assumption made."""
    from met_gui.model.loading import read_model
    from met_gui.model.meshes import mesh_notes
    from met_gui.servo.defaults import complete

    model = read_model(file, packages=package or [], arguments=parse_arguments(arg))
    model = model.with_notes(mesh_notes(model))
    compile_with_progress()
    print_model(complete(model))


def _joint_row(joint: "Joint") -> list[str]:
    scale, unit = (1.0, " m") if joint.kind == "prismatic" else (math.degrees(1.0), "°")
    drive, (lower, upper) = joint.drive, joint.limits
    return [
        joint.name,
        joint.kind + (f", mimics {joint.mimic.leader}" if joint.mimic else ""),
        "free" if math.isinf(lower) and math.isinf(upper) else f"{lower * scale:.4g} to {upper * scale:.4g}{unit}",
        f"{(drive.rate_limit or 0.0) * scale:.4g}{unit}/s",
        "none" if math.isinf(drive.effort_limit) else f"{drive.effort_limit:.4g} {joint.effort_unit}",
        *(f"{gain:.4g}" for gain in (drive.servo.kp, drive.servo.ki, drive.servo.kd)),
    ]


def _print_list(title: str, items: list[str]) -> None:
    if items:
        print(f"\n{title}")
    for item in items:
        print(textwrap.fill(item, 120, initial_indent="  - ", subsequent_indent="    ", break_long_words=False))


def print_model(model: "Manipulator") -> None:
    print(model.name + (f": {model.description}" if model.description else ""))
    print(f"{len(model.moving_joints)} joints, {len(model.links)} links, mass {model.mass:.6g} kg, tool {model.tool}\n")
    header = ["Joint", "Kind", "Range", "Rate limit", "Effort limit", "kp", "ki", "kd"]
    print_table(header, [_joint_row(joint) for joint in model.moving_joints])
    _print_list("Sources", [f"{entry.values} ({entry.status}): {entry.source}" for entry in model.provenance])
    _print_list("Assumptions", list(model.notes))
