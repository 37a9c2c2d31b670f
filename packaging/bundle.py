"""Build MET as a folder that needs no Python: dist/met, and an archive of it.

    python3 packaging/bundle.py

It is built from MET's wheel in an environment of its own, build/bundle-env, so that no test tool can get in.
"""

import compileall
import os
import platform
import py_compile
import runpy
import shutil
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
ENVIRONMENT, DIST = ROOT / "build/bundle-env", ROOT / "dist"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run(module: str, *arguments: str | Path) -> None:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if subprocess.call([PYTHON, "-I", "-m", module, *arguments], cwd=ENVIRONMENT, env=environment):
        sys.exit(f"bundle: {module} failed, for the reason above. If that is not clear, remove {ENVIRONMENT}")


def main() -> None:
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, clear=True, with_pip=True, symlinks=os.name != "nt")
    install = "pip", "install", "--quiet", "--disable-pip-version-check"
    run(*install, "--only-binary=:all:", "-r", HERE / "requirements.txt", "-r", HERE / "requirements-bundle.txt")
    run(*install, "--no-deps", "--no-build-isolation", "--force-reinstall", ROOT)
    run("PyInstaller", "--noconfirm", "--workpath", ROOT / "build/pyinstaller", "--distpath", DIST, HERE / "met.spec")

    bundle = DIST / "met"
    # The user cannot write bytecode there, and unpacking may change the times that ordinary bytecode goes by.
    by_hash = py_compile.PycInvalidationMode.CHECKED_HASH
    compileall.compile_dir(bundle / "_internal/met_gui", quiet=1, stripdir=str(bundle), invalidation_mode=by_hash)
    if sys.platform == "linux":
        for file in (HERE / "met.desktop", HERE / "add-to-menu", ROOT / "resources/icons/met.svg"):
            shutil.copy(file, bundle)
    version = runpy.run_path(str(ROOT / "met_gui/version.py"))["__version__"]
    name = f"met-{version}-{platform.system()}-{platform.machine()}".lower()
    kind = "zip" if os.name == "nt" else "gztar"
    # When root unpacks it, the files would otherwise belong to whoever has the builder's user number there.
    archive = shutil.make_archive(str(DIST / name), kind, DIST, bundle.name, owner="root", group="root")
    print(f"Built {bundle} and {archive}")


if __name__ == "__main__":
    main()
