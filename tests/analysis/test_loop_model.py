"""A loop's plant, sensitivity, poles, response to a load and exported model."""

import math
import runpy

import control
import numpy as np
import pytest
from analysis.linear_arms import linear_arm
from scipy.io import loadmat

import met_gui as met
from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.stability.loop import JointLoop
from support.arms import flywheel

GAINS = {"kp": 1500.0, "ki": 9000.0, "kd": 90.0}
CASCADE = {"law": "cascade", "position_gain": 12.0, "rate_gain": 90.0, "rate_integral_gain": 600.0}
FILTERED = {"rate_source": "encoder", "notch_hz": 120.0, "lowpass_hz": 200.0, "delay": 0.0015}


def wheel(settings, loop="torque"):
    simulation = met.Simulation(flywheel(2.0, motor={"viscous": 0.5}, **GAINS))
    return JointLoop(OperatingPoint.of(simulation._engine), "axle").response(settings, loop)


def at(system, loop):
    return system(np.exp(2j * np.pi * loop.frequency * system.dt))


def test_a_rigid_axis_agrees_with_python_control_throughout():
    loop, z = wheel({}), control.tf([1, 0], [1], 0.001)
    held = control.c2d(control.ss([[0, 1], [0, -0.25]], [[0], [0.5]], np.eye(2), 0), 0.001)
    gains = control.ss(1500.0 + 9.0 * z / (z - 1)) * control.ss([], [], [], [[1, 0]], 0.001)
    gains += control.ss([], [], [], [[0, 90.0]], 0.001)
    loaded = control.feedback(held, gains)[0, 0]
    assert loop.plant[:-1] == pytest.approx(at(held[0, 0], loop)[:-1], rel=1e-3)
    assert loop.sensitivity == pytest.approx(1 / (1 + at(gains * held, loop)), rel=1e-3)
    fine = np.exp(1j * np.linspace(0.01, math.pi, 20_000))
    assert loop.peak_sensitivity == pytest.approx(np.abs(1 / (1 + (gains * held)(fine))).max(), rel=1e-3)
    assert np.sort_complex(loop.poles) == pytest.approx(np.sort_complex(np.log(loaded.poles()) / 0.001), rel=1e-3)
    expected = np.array(control.step_response(loaded, 0.001 * np.arange(500)).outputs)
    found = np.interp(0.001 * np.arange(500), loop.load_time, loop.load_response)
    assert found == pytest.approx(expected, abs=1e-3 * expected.max())


@pytest.mark.parametrize(
    ("settings", "name"),
    [(FILTERED, "torque"), *((CASCADE | FILTERED, name) for name in ("torque", "velocity", "position"))],
)
def test_the_exported_models_have_the_responses_that_are_drawn(tmp_path, settings, name):
    loop = wheel(settings, name)
    for suffix in ("py", "mat"):
        loop.export(tmp_path / f"loop.{suffix}")
    module, matlab = runpy.run_path(str(tmp_path / "loop.py")), loadmat(tmp_path / "loop.mat")
    for part in ("open_loop", "plant"):
        *matrices, period = (matlab[part][key][0, 0] for key in ("A", "B", "C", "D", "Ts"))
        for system in (module[part], control.ss(*matrices, period.item())):
            assert at(system, loop) == pytest.approx(getattr(loop, part), rel=1e-5, abs=1e-12)
    closed = control.feedback(control.ss(*loop.state_space())).poles()
    assert max(np.abs(closed[:, None] - np.exp(0.001 * loop.poles)).min(axis=0)) < 1e-6


def test_a_bad_export_is_refused_and_loses_nothing(tmp_path):
    loop, kept = wheel({}), tmp_path / "loop.py"
    kept.write_text("mine")
    for path, words in ((kept, "exists"), (tmp_path / "loop.m", r"\.py .* \.mat")):
        with pytest.raises(met.MetError, match=words):
            loop.export(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


def test_the_response_to_a_load_is_what_a_push_on_a_geared_arm_gives():
    simulation = met.Simulation(arm := linear_arm("ssrms"))
    loop = simulation.loop_response("wrist_roll")
    rest = simulation.run(0.1)
    start = [rest[f"{name}.position"][-1] for name in arm.joints]
    simulation.push(moment=0.5 * arm.jacobian(start)[3:, -1])
    pushed = simulation.run(float(loop.load_time[-1]))["wrist_roll.position"] - start[-1]
    expected = 0.5 * np.interp(0.001 * np.arange(len(pushed)), loop.load_time, loop.load_response)
    assert pushed == pytest.approx(expected, abs=0.05 * np.abs(expected).max())


@pytest.mark.parametrize("arm", ["puma560", "planar3"])
def test_python_control_finds_the_same_margins_in_the_export(tmp_path, arm):
    loop = met.Simulation(met.load(arm)).loop_response("elbow")
    loop.export(tmp_path / "loop.py")
    _, phase_margin, _, crossover = control.margin(runpy.run_path(str(tmp_path / "loop.py"))["open_loop_response"])
    assert (phase_margin, crossover / math.tau) == pytest.approx(
        (loop.phase_margin, loop.phase_margin_frequency), rel=1e-3
    )
