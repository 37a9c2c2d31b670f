"""The set-up script, with stand-ins for the programs that would change the machine."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "packaging/bootstrap.py"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stand-ins are shell scripts")


@pytest.fixture
def bootstrap(tmp_path):
    """The script as a module, in a checkout of its own with two pins."""
    folder = tmp_path / "a checkout" / "packaging"
    folder.mkdir(parents=True)
    (folder / "requirements.txt").write_text("# A comment\nSome_Thing==1.2\n")
    (folder / "requirements-dev.txt").write_text("checker==3.0\n")
    shutil.copytree(SCRIPT.parents[1] / "met_gui/doctor", folder.parent / "met_gui/doctor")
    spec = importlib.util.spec_from_file_location("bootstrap", shutil.copy(SCRIPT, folder))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def steps(bootstrap, monkeypatch):
    """The commands that the script would have run."""
    commands = []
    monkeypatch.setattr(bootstrap, "succeeds", lambda command: commands.append(" ".join(map(str, command))) or True)
    return commands


@pytest.fixture
def site_packages(bootstrap):
    """That of a real, empty environment."""
    bootstrap.make_environment()
    return next(bootstrap.VENV.glob("lib/python*/site-packages"))


def pretend_installed(site_packages, *names, checkout=None):
    for name in names:
        (site_packages / f"{name}.dist-info").mkdir()
        (site_packages / f"{name}.dist-info/RECORD").touch()
    if checkout:
        (site_packages / "met_gui-0.1.0.dist-info").mkdir()
        origin = {"url": checkout.as_uri(), "dir_info": {"editable": True}}
        (site_packages / "met_gui-0.1.0.dist-info/direct_url.json").write_text(json.dumps(origin))


def run_script(bootstrap, *arguments, cwd=None):
    """Run the script in a process of its own, as on a machine that has every system package."""
    code = "import sys, bootstrap as b; b.missing_system_parts = lambda testing: {}; sys.exit(b.main(sys.argv[1:]))"
    environment = {**os.environ, "PYTHONPATH": str(bootstrap.ROOT / "packaging")}
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=120)


def test_a_fresh_environment_gets_the_pins_and_then_met(bootstrap, site_packages, steps):
    bootstrap.install_packages([bootstrap.RUN_PINS])
    pins, met = (step for step in steps if "pip install" in step)
    assert pins.endswith(f"--requirement={bootstrap.RUN_PINS}")
    assert met.endswith(f"--editable {bootstrap.ROOT}")


def test_what_is_done_is_skipped(bootstrap, site_packages, steps):
    pretend_installed(site_packages, "some_thing-1.2", checkout=bootstrap.ROOT)
    bootstrap.make_environment()
    bootstrap.install_system_parts({})
    bootstrap.install_packages([bootstrap.RUN_PINS])
    assert steps == []


@pytest.mark.parametrize("installed", [["some_thing-1.2"], ["some_thing-1.1", "checker-3.0"]])
def test_a_missing_or_changed_pin_is_installed(bootstrap, site_packages, steps, installed):
    pretend_installed(site_packages, *installed, checkout=bootstrap.ROOT)
    bootstrap.install_packages([bootstrap.RUN_PINS, bootstrap.DEVELOPMENT_PINS])
    assert steps[-1].endswith(f"--requirement={bootstrap.DEVELOPMENT_PINS}")


def test_a_moved_checkout_is_linked_again(bootstrap, site_packages, steps, tmp_path):
    pretend_installed(site_packages, "some_thing-1.2", checkout=tmp_path / "the old place")
    bootstrap.install_packages([bootstrap.RUN_PINS])
    assert steps[-1].endswith(f"--editable {bootstrap.ROOT}")


def test_an_environment_whose_python_has_gone_is_made_again(bootstrap, site_packages):
    bootstrap.PYTHON.unlink()
    bootstrap.make_environment()
    assert bootstrap.supported_version(bootstrap.PYTHON)


def test_a_folder_that_is_no_environment_is_left_alone(bootstrap, capsys):
    bootstrap.VENV.mkdir()
    (bootstrap.VENV / "thesis.tex").touch()
    assert bootstrap.main([]) == 2
    assert "is not a Python environment" in capsys.readouterr().err
    assert (bootstrap.VENV / "thesis.tex").exists()


def test_an_unsuitable_python_is_named(bootstrap, monkeypatch, capsys):
    monkeypatch.setattr(bootstrap, "ask", lambda python, code: "3.9")
    assert bootstrap.main([]) == 2
    assert "MET needs Python 3.11 to" in capsys.readouterr().err


def test_a_failure_of_pip_names_the_way_out(bootstrap, site_packages, monkeypatch):
    monkeypatch.setattr(bootstrap, "succeeds", lambda command: "ensurepip" in command)
    with pytest.raises(bootstrap.SetupError, match="Check the network"):
        bootstrap.install_packages([bootstrap.RUN_PINS])


def test_only_missing_libraries_are_listed(bootstrap, monkeypatch):
    monkeypatch.setattr(bootstrap, "LIBRARIES", {"libc.so.6": "libc6", "libabsent.so.9": "libabsent9"})
    monkeypatch.setenv("PATH", "")
    for_tests = bootstrap.missing_system_parts(testing=True)
    assert set(for_tests.values()) - {"fonts-dejavu-core"} == {"libabsent9", "xvfb"}
    assert "Xvfb" not in bootstrap.missing_system_parts(testing=False)


@pytest.mark.parametrize(("user", "start"), [(0, "env "), (1000, "sudo env ")])
def test_debian_installs_through_sudo_unless_root(bootstrap, steps, monkeypatch, user, start):
    monkeypatch.setattr(bootstrap, "is_debian_like", lambda: True)
    monkeypatch.setattr(os, "geteuid", lambda: user)
    bootstrap.install_system_parts({"libGL.so.1": "libgl1"})
    update, install = steps
    assert update.endswith("update")
    assert install.startswith(start)
    assert install.endswith("install -y --no-install-recommends libgl1")


def test_other_systems_are_told_what_they_lack(bootstrap, steps, monkeypatch, capsys):
    monkeypatch.setattr(bootstrap, "is_debian_like", lambda: False)
    bootstrap.install_system_parts({"libGL.so.1": "libgl1"})
    assert steps == []
    assert "lacks libGL.so.1" in capsys.readouterr().err


def test_met_gets_the_arguments_the_folder_and_standard_output(bootstrap, site_packages, tmp_path):
    pretend_installed(site_packages, "some_thing-1.2", checkout=bootstrap.ROOT)
    (site_packages / "met_gui.py").write_text("import os, sys; print(sys.argv[1:], os.getcwd()); sys.exit(7)")
    result = run_script(bootstrap, "check", "my arm.urdf", cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (7, f"['check', 'my arm.urdf'] {tmp_path}\n", "")


@pytest.mark.skipif(not shutil.which("Xvfb"), reason="needs Xvfb")
def test_the_tests_get_a_screen_that_ends_with_them(bootstrap, site_packages):
    pretend_installed(site_packages, "some_thing-1.2", "checker-3.0", checkout=bootstrap.ROOT)
    (site_packages / "pytest.py").write_text(
        "import ctypes, os, sys\n"
        "x11 = ctypes.CDLL('libX11.so.6')\n"
        "x11.XOpenDisplay.restype = ctypes.c_void_p\n"
        "display = ctypes.c_void_p(x11.XOpenDisplay(None))\n"
        "print(x11.XDisplayWidth(display, 0), x11.XDisplayHeight(display, 0), *sys.argv[1:])\n"
        "print(open(f'/proc/{os.getppid()}/task/{os.getppid()}/children').read())\n"
        "sys.exit(5)\n"
    )
    result = run_script(bootstrap, "test", "-k", "servo")
    screen, children = result.stdout.strip().splitlines()
    assert (result.returncode, screen) == (5, "1920 1200 -k servo")
    assert not any(Path("/proc", child).exists() for child in children.split())


def test_a_screen_that_fails_to_start_is_explained(bootstrap, tmp_path, monkeypatch):
    (tmp_path / "Xvfb").write_text("#!/bin/sh\necho 'no keymap' >&2\n")
    (tmp_path / "Xvfb").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(bootstrap.SetupError, match="Xvfb did not start: no keymap"), bootstrap.virtual_screen():
        pass
