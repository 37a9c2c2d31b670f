"""Use an installed MET as a stranger would: from another folder, with a fresh home and an empty environment.

    xvfb-run -a python3 packaging/check_install.py dist/met/met      a bundle
    xvfb-run -a python3 packaging/check_install.py VENV/bin/met      a wheel, or `pip install git+…`

Started by root, it runs MET as the user nobody, who must be able to read the installation and must not be able to
write to it. It is for Linux, compiles afresh, and takes some minutes. Only emulators are contacted.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NOBODY = 65534
# Under the GPL alone, or with it in part. The packages that only tests need are read from their pins.
GPL = re.compile(r"readline|gdbm|ffmpeg|Qt6?(Charts|DataVis|Graphs|Quick|Qml|VirtualKeyboard|WaylandCompositor)", re.I)

FILES = {
    "step.toml": """format = 1
arm = "planar3"
duration_s = 3
command = [{ at_s = 0, move = { elbow_deg = 30 } }]
requirement = [{ channel = "elbow.position", measure = "final", at_least_deg = 29, at_most_deg = 31 }]
""",
    "study.toml": 'format = 1\nscenario = "step.toml"\nvary = [{ parameter = "gains", factors = [1, 1.2, 1.4] }]\n',
    "routed.toml": """format = 1
arm = "planar3"
duration_s = 5
start = { joints = { elbow_deg = 0 } }
route = [{ joint = "elbow", profile = "bench-servo", role = "follower", resource = "emulator" }]
command = [{ at_s = 0.1, engage = "elbow" }, { at_s = 2.5, move = { elbow_deg = 10 } }]
requirement = [{ channel = "elbow.device_position", measure = "max", at_least_deg = 5 }]
""",
    # A stage and a driver that are imported by name.
    "stylus.toml": (ROOT / "tests/samples/scenario_teleoperation_v1.toml").read_text(encoding="utf-8"),
    "arm.xacro": """<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">
<xacro:property name="mass" value="${2 * 1.25}"/><link name="a"/>
<link name="b"><visual><geometry><mesh filename="b.stl"/></geometry></visual>
<inertial><mass value="${mass}"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="j" type="continuous"><parent link="a"/><child link="b"/></joint></robot>
""",
    "b.stl": "solid b\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\n"
    "endsolid b\n",
}


class Stranger:
    def __init__(self, program: Path, home: Path) -> None:
        self.program, self.home, self.failures = program, home, 0
        self._user = NOBODY if os.geteuid() == 0 else None
        self._environment = {"HOME": str(home), "PATH": os.defpath, "LANG": "C.UTF-8"}
        self._environment["DISPLAY"] = os.environ.get("DISPLAY", "")
        if authority := os.environ.get("XAUTHORITY"):
            shutil.copy(authority, home / ".Xauthority")
        for name, text in FILES.items():
            (home / name).write_text(text, encoding="utf-8")
        for path in (home, *home.iterdir()) if self._user else ():
            os.chown(path, NOBODY, NOBODY)

    def run(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.home,
            env=self._environment,
            user=self._user,
            group=self._user,
            extra_groups=[] if self._user else None,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
            check=False,
        )

    def judge(self, title: str, trouble: object) -> None:
        self.failures += bool(trouble)
        print(f"FAILED  {title}\n{trouble}" if trouble else f"ok      {title}", flush=True)

    def met(self, *arguments: str | Path, says: str = "", never: str = "Traceback") -> None:
        began, result = time.monotonic(), self.run(self.program, *arguments)
        good = result.returncode == 0 and re.search(says, result.stdout) and not re.search(never, result.stdout)
        title = f"met {' '.join(Path(each).name for each in arguments)} ({time.monotonic() - began:.0f} s)"
        self.judge(title, "" if good else f"exit status {result.returncode}\n{result.stdout}")


def files_in(folder: Path) -> set[Path]:
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def check_contents(user: Stranger, installation: Path, data: Path) -> None:
    found = user.run("find", installation, "-writable", "!", "-type", "l", "-print", "-quit").stdout
    user.judge("the user cannot write to the installation", found)
    for name in ("resources", "manipulators"):
        user.judge(f"it has all of {name}/", sorted(map(str, files_in(ROOT / name) - files_in(data / name))))


def check_bundle(user: Stranger, bundle: Path) -> None:
    notices = (bundle / "NOTICES.txt").read_text(encoding="utf-8")
    carried = {name.casefold().replace("_", "-") for name in re.findall(r"^(\S+) \d\S*: ", notices, re.MULTILINE)}
    for_tests = set(re.findall(r"^(\S+)==", (ROOT / "packaging/requirements-dev.txt").read_text(), re.MULTILINE))
    user.judge("its notices name what it carries", {"numba", "pyside6-essentials", "xacro"} - carried)
    user.judge("it carries nothing that only tests need", carried & for_tests)
    own = bundle / "_internal/met_gui"
    libraries = [path.name for path in bundle.rglob("*") if not path.is_relative_to(own)]
    user.judge("it carries nothing that is known to be under the GPL", list(filter(GPL.search, libraries)))
    said = user.run(bundle / "add-to-menu").stdout
    entry, icon = (next(user.home.rglob(name), None) for name in ("met.desktop", "met.svg"))
    good = entry and icon and f'Exec="{user.program}"' in entry.read_text(encoding="utf-8")
    user.judge("it adds itself to the menu", "" if good else said or "no entry was written")


def check_commands(user: Stranger, data: Path) -> None:
    user.met("doctor", says=r"ok +OpenGL", never="the trial|was frozen")
    user.met("console", "--quit-after", "2", "--screenshot", "console.png")
    demo = min((data / "resources/demos").glob("*.toml"))
    user.met("console", demo, "--quit-after", "2", "--screenshot", "demo.png")
    user.met("doctor", says=r"Kernel cache +\S+, compiled")
    user.met("check", "arm.xacro", says="mass 2.5 kg", never=r"b\.stl")
    user.met("run", "routed.toml", says="1 of 1 requirements met")
    user.met("run", "stylus.toml", says="1 of 1 requirements met")
    user.met("console", "routed.toml", "--quit-after", "6", "--record", "routed.mcap")
    user.met("check", "routed.mcap", says=r"(?i)elbow.*(engaged|follow)")
    user.met("run", "step.toml", "--record", "step.mcap", says="1 of 1 requirements met")
    user.met("export", "step.mcap", "step.mat")
    user.met("sweep", "study.toml", "--jobs", "2", says=r"\b3 of 3\b")
    user.met("report", "step.mcap", "report.html")
    for folder in ("manipulators", "resources/models", "resources/motions", "resources/demos"):
        for file in sorted((data / folder).glob("*.toml")):
            user.met("check", file.stem if folder.endswith(("manipulators", "models")) else file)


def main(program: Path) -> int:
    is_bundle = (program.parent / "_internal").is_dir()
    installation = program.parent if is_bundle else program.parent.parent
    data = next(installation.rglob("met_gui/_data"), None)
    if not (program.is_file() and data):
        sys.exit(f"{program} is not the `met` of a bundle or of an installed wheel")
    user = Stranger(program, Path(tempfile.mkdtemp(prefix="met-home-")))
    try:
        user.run(program, "--version")
    except OSError as error:
        sys.exit(f"cannot run {program}: {error.strerror}. Put it, and the Python that it uses, where all may read")
    check_contents(user, installation, data)
    if is_bundle:
        check_bundle(user, installation)
    check_commands(user, data)
    print(f"{user.failures} failed. The screenshots and other results are in {user.home}")
    return int(user.failures > 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()) if len(sys.argv) == 2 else __doc__)
