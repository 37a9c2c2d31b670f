"""A study's controllers. The user's word to run them travels with the plan, and so does each binary file."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from met_gui.errors import ErrorCode, MetError
from met_gui.features.controller import loading
from met_gui.features.controller.code import LARGEST_BINARY, Code, digest_of, read_bytes
from met_gui.features.controller.commands import SetController, controllers_among
from met_gui.model.notes import list_names
from met_gui.scenario.scenario import Scenario


def controllers_of(scenario: Scenario) -> list[Code]:
    return controllers_among(command for _, command in scenario.commands)


def without_paths(scenario: Scenario) -> Scenario:
    """Return the scenario as it is wherever its controllers' files lie."""
    commands = (
        (tick, replace(each, code=replace(each.code, path="")) if isinstance(each, SetController) else each)
        for tick, each in scenario.commands
    )
    return replace(scenario, commands=tuple(commands))


def binaries_of(scenario: Scenario) -> dict[str, bytes]:
    """Return the content of each library and FMU, by its hash."""
    codes = [code for code in controllers_of(scenario) if code.kind != "python"]
    found = {code.digest: read_bytes(Path(code.path), LARGEST_BINARY) for code in codes}
    if changed := [code.path for code in codes if digest_of(found[code.digest]) != code.digest]:
        raise MetError(f"{changed[0]} changed while it was read; run the study again")
    return found


def require_allowed(scenario: Scenario, allowed: bool) -> None:
    if not allowed and (names := [code.name for code in controllers_of(scenario)]):
        raise MetError(
            f"the study would run the controller {list_names(names)}, which is code and can do all that you can; "
            "if you trust it, give --allow-code",
            ErrorCode.CODE_NOT_ALLOWED,
        )


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="met-study-", ignore_cleanup_errors=True)


def ready_to_run(scenario: Scenario, binaries: Mapping[str, bytes], allowed: bool) -> Scenario:
    """Return the scenario, once this process may load its controllers. It may be on a computer without their files."""
    require_allowed(scenario, allowed)
    for code in controllers_of(scenario):
        if code.digest in binaries and not loading.is_allowed(code):
            path = Path(tempfile.mkdtemp(dir=_folder().name), Path(code.path).name)
            path.write_bytes(binaries[code.digest])
            loading.allow(replace(code, path=str(path)))
        loading.allow(code)
    return scenario
