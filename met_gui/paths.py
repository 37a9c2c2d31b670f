"""Where MET's own data lives, in a checkout or an installed wheel."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
_DATA = PACKAGE / "_data" if (PACKAGE / "_data").is_dir() else PACKAGE.parent
RESOURCES = _DATA / "resources"
MANIPULATORS = _DATA / "manipulators"
