"""Telling MET's TOML formats apart. It goes by single lines, so that a mistyped file still gets the right advice."""

import re
from pathlib import Path
from typing import Literal

from met_gui.files.places import is_file
from met_gui.files.toml_file import read_toml_text

Kind = Literal["model", "study", "gain sets", "scenario", "device profile", "motion"]

_TELLING_LINES: list[tuple[Kind, str]] = [
    ("motion", r"\[\[ *posture *\]\]"),
    ("study", r"""scenario *= *["']|\[\[ *vary *\]\]"""),
    ("gain sets", r"\[ *set *[.\]]|set\."),
    ("scenario", r"""duration_s *=|arm *= *["'][^#]|\[\[(command|requirement)\]\]"""),  # arm = "#…" is a colour
    ("device profile", r"""driver *= *["'][^#]"""),
    ("motion", r"frequencies_hz *="),  # last, since a scenario may hold a motion
]


def toml_kind(path: Path) -> Kind | None:
    """Return None for anything but a TOML file that exists."""
    if path.suffix.casefold() != ".toml" or not is_file(path):
        return None
    text = read_toml_text(path, kind="TOML").replace("\r", "\n").replace("\t", " ")
    return next((kind for kind, line in _TELLING_LINES if re.search(f"(?m)^ *({line})", text)), "model")
