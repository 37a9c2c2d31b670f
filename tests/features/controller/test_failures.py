"""Whatever a controller does wrong, it is a fault event, and the built-in servos take over without a jump."""

import math
import subprocess
import sys

import numpy as np
import pytest

import met_gui as met
from met_gui.engine.facts import ControllerFailed
from support.arms import load
from support.controllers import built
from support.runs import assert_same_bits

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def faulty(io):
    io.effort[0] = io.gravity[0] + 300.0 * (io.command[0] - io.position[0]) - 30.0 * io.rate[0]
    if io.time > 0.3:
        if io.parameters[0] == 1:
            raise ValueError("too hot")
        if io.parameters[0] == 2:
            io.effort[0] += io.position[7]
        if io.parameters[0] == 3:
            io.effort[0] *= math.nan
        if io.parameters[0] == 4:
            io.effort[0] /= io.parameters[0] - 4


def assert_taken_over(sim, run):
    (fault,) = [event for event in run.events if event.kind == "fault"]
    assert fault.time == pytest.approx(0.301, abs=0.0011)
    assert np.abs(np.diff(run["elbow.torque"][290:305])).max() < 1.0
    assert abs(run["elbow.error"][300]) > 0.01  # which the built-in gains would turn into a blow
    assert run["elbow.position"][-1] == pytest.approx(0.2, abs=1e-3)
    assert sim.parameters is None
    assert_same_bits(run.repeat(), run)
    return fault


def moving(law, **parameters):
    sim = met.Simulation(load("planar3"))
    sim.set_controller(law, "elbow", parameters=parameters)
    sim.move({"elbow": 0.2})
    return sim


@pytest.mark.parametrize(
    ("way", "words"), [(1, "ValueError: too hot"), (2, "IndexError"), (3, "not finite"), (4, "divide by zero")]
)
def test_a_python_fault_names_its_line(way, words):
    sim = moving(faulty, way=way)
    fault = assert_taken_over(sim, sim.run(4.0))
    assert fault.facts == ControllerFailed(faulty.__code__.co_firstlineno + 2 + 2 * way)
    assert words in fault.text
    assert f"line {fault.facts.line}" in fault.text


def test_a_failed_status_from_c_is_named(tmp_path):
    source = """int met_control(MetControl *io) {
        io->effort[0] = met_gravity(io)[0] + 300 * (io->command[0] - io->position[0]) - 30 * io->rate[0];
        return io->time > 0.3 ? -7 : 0;
    }"""
    sim = moving(built(source, tmp_path))
    assert "status -7" in assert_taken_over(sim, sim.run(4.0)).text


def test_a_library_without_the_function_and_a_file_that_is_none_are_refused(tmp_path):
    (tmp_path / "text.so").write_text("hello")
    for path, message in (
        (built("int other(void) { return 0; }", tmp_path), "met_control"),
        (tmp_path / "text.so", "load"),
    ):
        with pytest.raises(met.MetError, match=message):
            moving(path)


HANGS = """import time, met_gui as met
from met_gui.engine import user_calls
for how in ("stop", "quit", "flat out"):
    user_calls._FLAT_OUT_LOOKS = user_calls._PACED_LOOKS = 10 if how == "flat out" else 10**9
    sim = met.Simulation(met.load("planar3"))
    sim.set_controller("law.py", "elbow")
    if how == "flat out":
        sim.run(0.05)  # so that the call hangs on a thread that has been used before
        run = sim.run(0.2)
        sim.set_controller("law.py", "elbow", parameters={"until": 1.0})
        assert not [event for event in sim.run(0.1).events if event.kind == "fault"]
        print(len(run.time))
    else:
        sim.start()
        while sim.time < 0.1:
            time.sleep(0.01)
        time.sleep(0.1)
        if how == "stop":
            sim.emergency_stop()
        run = sim.stop()
        print(sim._engine.readback.stopped)
    print(*(event.text for event in run.events if event.kind == "fault"))
"""


def test_one_that_never_returns_defeats_neither_stop_nor_quitting_nor_a_run(tmp_path):
    """In a process of its own, since the abandoned threads spin until that ends."""
    law = 'PARAMETERS = {"until": 0.0995}\n'
    law += "def law(io):\n    while io.time > io.parameters[0]: io.effort[0] = io.bias[0]\n"
    (tmp_path / "law.py").write_text(law)
    done = subprocess.run([sys.executable, "-c", HANGS], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    fault = "The controller law.py, at line 3, did not return from a sample. The built-in servos have its joints"
    assert done.stdout.splitlines() == ["True", fault, "False", fault, "200", fault]
