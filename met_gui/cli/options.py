"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from met_gui.errors import MetError

Packages = Annotated[
    list[Path] | None, typer.Option("--package", metavar="FOLDER", help="Also look for ROS packages here. Repeatable.")
]
XacroArguments = Annotated[
    list[str] | None, typer.Option("--arg", metavar="NAME=VALUE", help="An argument of a xacro file. Repeatable.")
]


def parse_arguments(assignments: list[str] | None) -> dict[str, str]:
    arguments = {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise MetError(f"--arg {assignment!r} has no value; write it as NAME=VALUE")
        arguments[name.removesuffix(":")] = value  # xacro's own spelling is NAME:=VALUE
    return arguments
