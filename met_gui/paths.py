"""Where MET's own data and code live, in a checkout, an installed wheel or a bundle."""

import sys
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
_DATA = PACKAGE / "_data" if (PACKAGE / "_data").is_dir() else PACKAGE.parent
RESOURCES = _DATA / "resources"
MANIPULATORS = _DATA / "manipulators"
IS_BUNDLE = bool(getattr(sys, "frozen", False))
# What start_new_session is elsewhere: on Windows, a child with these flags outlives the closing of the terminal.
OWN_GROUP = 0x08000200 if sys.platform == "win32" else 0  # CREATE_NO_WINDOW and CREATE_NEW_PROCESS_GROUP


def own_command(module: str, *arguments: str) -> list[str]:
    """Return the command line that runs a module of this very MET in a child process, as `python -m` would.

    It needs nothing of the environment or the working folder. The module "met_gui" is the `met` command.
    """
    script = [] if IS_BUNDLE else ["-P", str(PACKAGE / "__main__.py")]  # a bundle has no interpreter but itself
    return [sys.executable, *script, "--child", module, *arguments]
