"""Set MET up in this checkout, then run it.

    python3 packaging/bootstrap.py [MET ARGUMENTS]           opens the console, or runs another `met` command
    python3 packaging/bootstrap.py test [PYTEST ARGUMENTS]   runs the tests on a virtual screen

Each step looks at what is there and does only what is missing. This file runs before anything is installed, so it
keeps to the standard library, and to syntax that an old Python can read far enough to say that it is too old.
"""

from __future__ import annotations

import ctypes
import json
import os
import platform
import re
import runpy
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
RUN_PINS = ROOT / "packaging/requirements.txt"
DEVELOPMENT_PINS = ROOT / "packaging/requirements-dev.txt"

PYTHON_MINORS = range(11, 16)  # 3.11 is the oldest that MET runs on, 3.15 the newest that the pinned Qt takes
SCREEN = "1920x1200x24"
TEST_WORKERS = ("-n", "3", "--dist", "loadgroup")  # the routing tests spend most of their time waiting
XVFB_PATIENCE = 60  # [s]
LIBRARIES: dict[str, str] = runpy.run_path(str(ROOT / "met_gui/doctor/linux_libraries.py"))["LIBRARIES"]


class SetupError(Exception):
    """A step failed. The message names the cause and the way out."""


def say(message: str) -> None:
    print(f"bootstrap: {message}", file=sys.stderr, flush=True)  # standard output belongs to `met`


def succeeds(command: Sequence[str | Path]) -> bool:
    """Run a step of the set-up where the user can watch it."""
    try:
        return subprocess.run(command, stdout=sys.stderr, check=False).returncode == 0
    except OSError as error:
        say(f"cannot run {command[0]}: {error.strerror}")
        return False


def ask(python: str | Path, code: str) -> str | None:
    """Return what another interpreter prints for ``code``, or None if it fails."""
    try:
        result = subprocess.run([python, "-I", "-c", code], capture_output=True, text=True, check=False)
    except OSError:
        return None
    return result.stdout.strip() if result.returncode == 0 else None


# The system's packages


def missing_system_parts(*, testing: bool) -> dict[str, str]:
    """Return what this Linux machine lacks, each with its Debian package."""
    missing = {library: package for library, package in LIBRARIES.items() if not loads(library)}
    if not any(Path("/usr/share/fonts").rglob("*.[ot]t[fc]")):
        missing["a font"] = "fonts-dejavu-core"
    if testing and not shutil.which("Xvfb"):
        missing["Xvfb"] = "xvfb"
    if testing and not (Path("/usr/bin/cc").exists() or shutil.which("cc")):  # for controllers, FMUs, OpenHaptics
        missing["a C compiler"] = "gcc"
    if testing and not Path("/usr/include/pthread.h").exists():
        missing["the C library's headers"] = "libc6-dev"
    return missing


def loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def is_debian_like() -> bool:
    return Path("/etc/debian_version").exists() and shutil.which("apt-get") is not None


def install_system_parts(missing: dict[str, str]) -> None:
    """Install the parts, or name them. The set-up goes on either way, since commands with no window need none."""
    if not missing:
        return
    packages = list(missing.values())
    if not is_debian_like():
        say(f"this system lacks {', '.join(missing)}; install them (Debian's names: {' '.join(packages)})")
        return
    say(f"installing system packages: {' '.join(packages)}")
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-q"]
    succeeds([*apt, "update"])  # one dead source makes this fail, yet the packages may still install
    if not succeeds([*apt, "install", "-y", "--no-install-recommends", *packages]):
        say(f"they could not be installed; have an administrator run: apt-get install {' '.join(packages)}")


# The virtual environment


def supported_version(python: str | Path) -> str | None:
    """Return a version such as "3.12" if the interpreter runs and MET runs on it."""
    version = ask(python, "import sys; print('%d.%d' % sys.version_info[:2])")
    return version if version in [f"3.{minor}" for minor in PYTHON_MINORS] else None


def base_python() -> str:
    """Return this interpreter, or else a suitable one from the PATH."""
    for candidate in [sys.executable, *(f"python3.{minor}" for minor in PYTHON_MINORS)]:
        if supported_version(candidate):
            return candidate
    raise SetupError(
        f"MET needs Python 3.{PYTHON_MINORS[0]} to 3.{PYTHON_MINORS[-1]}, and this is {platform.python_version()}; "
        "install one of those and run this again"
    )


def require_ensurepip(python: str | Path) -> None:
    """Debian and Ubuntu leave out the part of Python that puts pip in a new environment."""
    if ask(python, "import ensurepip") is None:
        install_system_parts({"Python's venv module": f"python{supported_version(python)}-venv"})


def make_environment() -> None:
    if supported_version(PYTHON):
        return
    if VENV.is_dir() and any(VENV.iterdir()) and not (VENV / "pyvenv.cfg").exists():
        raise SetupError(f"{VENV} is not a Python environment; move it away and run this again")
    python = base_python()
    say(f"making {VENV}")
    if not succeeds([python, "-m", "venv", "--clear", "--without-pip", VENV]):
        raise SetupError(f"cannot make {VENV}; check that you may write there and that the disk has room")


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def read_pins(path: Path) -> dict[str, str]:
    """Return the pins that hold for every Python."""
    lines = (
        line.partition("#")[0].strip() for line in path.read_text(encoding="utf-8").splitlines() if ";" not in line
    )
    return {canonical(name): version for name, _, version in (line.partition("==") for line in lines if line)}


def installed_versions(site_packages: Path) -> dict[str, str]:
    """Return the packages whose installation finished: pip writes RECORD last."""
    folders = (record.parent.stem.partition("-") for record in site_packages.glob("*.dist-info/RECORD"))
    return {canonical(name): version for name, _, version in folders}


def is_linked_to_checkout(site_packages: Path) -> bool:
    """Tell whether MET is installed as an editable link to this very folder, which may have been moved or copied."""
    for path in site_packages.glob("met_gui-*.dist-info/direct_url.json"):
        origin = json.loads(path.read_text(encoding="utf-8"))
        return bool(origin["url"] == ROOT.as_uri() and origin.get("dir_info", {}).get("editable"))
    return False


def pip_install(arguments: Sequence[str | Path]) -> None:
    if ask(PYTHON, "import pip") is None:
        require_ensurepip(PYTHON)
        if not succeeds([PYTHON, "-I", "-m", "ensurepip"]):
            raise SetupError(f"cannot put pip in {VENV}; install your Python's venv package and run this again")
    if not succeeds([PYTHON, "-I", "-m", "pip", "install", "--disable-pip-version-check", *arguments]):
        raise SetupError(
            "pip failed, for the reason above. Check the network and the free disk space, and run this again. If a "
            f"pinned version has no build for Python {supported_version(PYTHON)}, remove {VENV} and use Python 3.11"
        )


def install_packages(pin_files: Sequence[Path]) -> None:
    site_packages = Path(ask(PYTHON, "import sysconfig; print(sysconfig.get_path('purelib'))") or VENV)
    installed = installed_versions(site_packages)
    if not all(read_pins(path).items() <= installed.items() for path in pin_files):
        say("installing the pinned Python packages")
        # Wheels only: a missing one should fail at once, not after an attempt to compile LLVM's bindings.
        pip_install(["--only-binary=:all:", *(f"--requirement={path}" for path in pin_files)])
    if not is_linked_to_checkout(site_packages):
        say("installing MET")
        pip_install(["--no-deps", "--no-build-isolation", "--editable", ROOT])


# Running


@contextmanager
def virtual_screen() -> Iterator[str]:
    """Run Xvfb on a free display and yield that display's name."""
    if not shutil.which("Xvfb"):
        raise SetupError("the tests need Xvfb; install it (Debian's package is xvfb) and run this again")
    # Without -noreset the server restarts whenever its last client leaves, and refuses the next one meanwhile.
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", SCREEN, "-nolisten", "tcp", "-noreset"]
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log) as server:
        try:
            pipe = server.stdout
            number = pipe.readline().strip() if pipe and select.select([pipe], [], [], XVFB_PATIENCE)[0] else b""
            if not number.isdigit():
                log.seek(0)
                raise SetupError(f"Xvfb did not start: {log.read().decode(errors='replace').strip()}")
            yield f":{number.decode()}"
        finally:
            server.terminate()


def run_tests(arguments: Sequence[str]) -> int:
    command: list[str | Path] = [PYTHON, "-m", "pytest", *(arguments or TEST_WORKERS)]
    if platform.system() != "Linux":
        return subprocess.call(command, cwd=ROOT)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that Xvfb and pytest end too
    with virtual_screen() as display:
        environment = {**os.environ, "DISPLAY": display, "QT_QPA_PLATFORM": "xcb"}
        environment["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads spin, and the workers fill the cores already
        environment.pop("WAYLAND_DISPLAY", None)
        return subprocess.call(command, cwd=ROOT, env=environment)


def run_met(arguments: Sequence[str]) -> int:
    command = [str(PYTHON), "-P", "-m", "met_gui", *arguments]
    if os.name == "posix":
        os.execv(PYTHON, command)  # signals then reach MET itself
    return subprocess.call(command)


def main(arguments: Sequence[str]) -> int:
    testing = bool(arguments) and arguments[0] == "test"
    try:
        make_environment()
        if platform.system() == "Linux":
            install_system_parts(missing_system_parts(testing=testing))
        install_packages([RUN_PINS, DEVELOPMENT_PINS] if testing else [RUN_PINS])
        return run_tests(arguments[1:]) if testing else run_met(arguments)
    except SetupError as error:
        say(str(error))
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
