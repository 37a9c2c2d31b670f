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
    name: str
    title: str
    description: str

    @property
    def path(self) -> Path:
        return DEMOS / f"{self.name}.toml"

    @property
    def picture(self) -> Path:
        return self.path.with_suffix(".png")


@cache
def demos() -> tuple[Demo, ...]:
    """Return them in the order of the gallery."""
    texts = ((name, (DEMOS / f"{name}.toml").read_text("utf-8")) for name in _ORDER)
    heads = ((name, tomllib.loads(text.partition("\n[")[0])) for name, text in texts)
    return tuple(Demo(name, head["name"], head["description"]) for name, head in heads)


def demo_or_file(text: str) -> str:
    """Return the path of the demo of that name, or else the text as it is."""
    return str(DEMOS / f"{text.casefold()}.toml") if text.casefold() in _ORDER else text
