"""What to tell a user who lacks an optional package."""

import sys

from met_gui.paths import IS_BUNDLE


def how_to_get(requirement: str) -> str:
    if IS_BUNDLE:
        return f"A bundle cannot be added to; install MET with pip, and run: pip install {requirement}"
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable  # a bare pip may be another Python's
    return f"Run: {python} -m pip install {requirement}"
