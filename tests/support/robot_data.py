"""The URDFs of the example-robot-data package, which serve as real vendors' files."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

ROBOTS = Path(str(distribution("example-robot-data").locate_file("cmeel.prefix/share/example-robot-data/robots")))
EMPTY_URDF = ROBOTS / "ur_description/urdf/ur3.urdf"  # has no links, so no reader loads it


@cache
def example_urdfs() -> list[Path]:
    """Return every URDF that describes a robot."""
    return sorted(path for path in ROBOTS.rglob("*.urdf") if path != EMPTY_URDF)


def example_urdf(name: str) -> Path:
    """Return the URDF called ``name``.urdf or ``name``_robot.urdf, such as "panda" or "ur5"."""
    return next(path for path in example_urdfs() if path.stem in (name, f"{name}_robot"))
