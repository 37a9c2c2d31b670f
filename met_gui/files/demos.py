"""The demos that come with MET. Each is a plain scenario file, with a picture beside it."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from met_gui.paths import RESOURCES

DEMOS = RESOURCES / "demos"
_ORDER = (
    *("tuning", "payload", "gpib", "recoil", "booms", "berthing", "capture", "pick_and_place", "redundancy"),
    *("teleoperation", "ball", "blend", "computed_torque", "runaway"),
)


@dataclass(frozen=True)
class Demo:
    path: Path
    title: str
    description: str
    picture: Path

    @property
    def name(self) -> str:
        return self.path.stem


def read_demo(path: Path, picture: Path) -> Demo:
    """Read only as much of a scenario as a list shows."""
    from met_gui.files.toml_file import read_toml_text  # `met --help` lists the demos, and must stay quick

    try:
        head = tomllib.loads(read_toml_text(path, kind="scenario").partition("\n[")[0])
    except (ValueError, RecursionError):  # opening it says what is wrong
        head = {}
    return Demo(path, str(head.get("name", path.stem)), str(head.get("description", "")), picture)


@cache
def demos() -> tuple[Demo, ...]:
    """Return them in the order of the gallery."""
    return tuple(read_demo(DEMOS / f"{name}.toml", DEMOS / f"{name}.png") for name in _ORDER)


def demo_or_file(text: str) -> str:
    """Return the path of the demo of that name, or else the text as it is."""
    return str(DEMOS / f"{text.casefold()}.toml") if text.casefold() in _ORDER else text
