"""The margins of a user's controller, against python-control, the built-in law and sweeps of the simulation."""

import math
import subprocess
import sys
from dataclasses import replace

import control
import numpy as np
import pytest
from analysis.linear_arms import linear_arm

import met_gui as met
from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.gains import CONTROLLER, gain_set_in_force, read_gain_sets, switch_commands, write_gain_sets
from met_gui.analysis.measurement.step import measure_step
from met_gui.analysis.measurement.sweep import measure_sweep, plan_sweep
from met_gui.analysis.stability.loop import JointLoop, why_no_margins
from met_gui.analysis.stability.worst_case import margin_map
from met_gui.engine.commands import Engage
from support.arms import flywheel, load
from support.controllers import GAINS, built, computed_torque, pd

PID = {"kp": 900.0, "kd": 40.0, "ki": 3000.0}
C_PID = """
static double hidden;
int met_control(MetControl *io) {
    const double *k = io->parameters, error = io->command[0] - io->position[0];
    %s
    SUM += io->period * error;
    io->effort[0] = k[0] * error - k[1] * io->rate[0] + k[2] * SUM;
    return (int) (0.0 * hidden);
}
"""


def library(folder, total="io->state[0]", extra=""):
    return built(f"#define SUM {total}\n{C_PID % extra}", folder)


def margins(loop):
    return loop.phase_margin, loop.gain_margin, loop.lower_gain_margin


def wheel_under(law, **servo):
    sim = met.Simulation(flywheel(kp=1.0, kd=1.0, **servo))
    sim.set_controller(law, sample_hz=250.0, parameters=PID, states=1)
    return sim


@pytest.fixture(scope="module")
def expected():
    """Those of the PID on the wheel with a delay of one sample, by python-control."""
    period, z = 0.004, control.tf([1, 0], [1], 0.004)
    position, rate = (control.c2d(control.tf([1], poles), period) for poles in ([2, 0, 0], [2, 0]))
    loop = ((900 + 3000 * period * z / (z - 1)) * position + 40 * rate) / z
    frequency = np.geomspace(0.1, 0.999 * math.pi / period, 4000)
    gains, phases, *_ = control.stability_margins(control.frd(loop, frequency), returnall=True)
    return phases.min(), 20 * math.log10(gains[gains > 1].min()), -20 * math.log10(gains[gains < 1].max())


def test_a_law_with_state_matches_python_control(tmp_path, expected):
    loop = wheel_under(library(tmp_path), delay=0.004).loop_response("axle")
    assert (loop.method, loop.stable) == ("linearising the controller", True)
    assert margins(loop) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("total", "extra", "why"),
    [
        ("hidden", "", "two equal calls differ"),
        ("io->state[0]", "if (error > 0 && error < 2e-5 && io->rate[0] > 1e-6) SUM += 1e-7;", "not smooth"),
    ],
)
def test_a_law_that_cannot_be_linearised_is_swept_and_the_live_one_is_untouched(tmp_path, expected, total, extra, why):
    sim = wheel_under(library(tmp_path, total, extra), delay=0.004)
    loop = sim.loop_response("axle")
    assert (loop.method, why in loop.caveat) == ("a sweep", True)
    assert margins(loop) == pytest.approx(expected, abs=0.3)
    assert not sim.run(0.1)["axle.demand"].any()
    with pytest.raises(met.MetError, match=why):
        margin_map(OperatingPoint.of(sim._engine), "axle", size=2)
    sim.set_parameter("kd", 0.0)
    assert not sim.loop_response("axle").stable


def test_a_law_that_holds_no_position_is_not_called_stable(tmp_path):
    sim = met.Simulation(linear_arm("planar3"))
    source = "int met_control(MetControl *io) { io->effort[0] = met_gravity(io)[0] - io->rate[0]; return 0; }"
    sim.set_controller(built(source, tmp_path), "elbow")
    with pytest.raises(met.MetError, match="no position loop"):
        sim.loop_response("elbow")


@pytest.mark.parametrize("joints", [["elbow"], ["wrist", "shoulder"]])
@pytest.mark.parametrize("sensors", [{}, {"rate_source": "observer", "delay": 0.0007}, {"rate_source": "encoder"}])
def test_a_pd_controller_has_the_margins_of_the_built_in_pd_in_every_loop(joints, sensors):
    own, same = (met.Simulation(linear_arm("planar3", feedforward=0.0)) for _ in range(2))
    for joint in joints:
        own.set_gains(joint, **sensors or {"delay": 0.0})
        same.set_gains(joint, kp=300.0, ki=0.0, kd=12.0, sample_hz=2000.0, **sensors)
    own.set_controller(pd, joints, 2000.0, {"kp": 300.0, "kd": 12.0})
    for joint in ("shoulder", "elbow", "wrist"):
        found, wanted = (sim.loop_response(joint, q=[0.3, -0.8, 0.4], payload=1.0) for sim in (own, same))
        assert found.stable == wanted.stable
        assert (*margins(found), found.bandwidth) == pytest.approx(
            (*margins(wanted), wanted.bandwidth), abs=1e-3, nan_ok=True
        )
        assert found.step_response == pytest.approx(wanted.step_response, abs=1e-5)


def test_coupled_joints_and_the_models_terms_agree_with_the_simulation():
    sim = met.Simulation(linear_arm("planar3", delay=0.002))
    sim.set_controller(computed_torque, ["wrist", "shoulder"], 500.0, states=2)
    sim.run(2.0)
    for joint in ("shoulder", "elbow"):
        point = OperatingPoint.of(sim._engine)
        measured = measure_sweep(sim._engine, replace(plan_sweep(point, joint), duration=10.0))
        assert measured.agrees, measured.remark
        sim.run(2.0)
        step = measure_step(sim._engine, joint, 1e-3)
        assert np.abs(step.response - step.predicted).max() < 0.02
        sim.run(2.0)


def test_the_worst_case_and_autotune_see_the_controller():
    sim = met.Simulation(load("planar3"))
    sim.set_controller(pd, ["shoulder", "elbow"], parameters=GAINS)
    sim.run(1.0)
    worst = margin_map(OperatingPoint.of(sim._engine), "elbow", size=2).grid[0][0][1]
    there = sim.loop_response("elbow", q=list(worst.pose.values()))
    assert (there.method, there.phase_margin) == (
        "linearising the controller",
        pytest.approx(worst.margins.phase_margin),
    )
    for ask in (lambda: sim.autotune("elbow"), lambda: sim.natural_frequencies("servos")):
        with pytest.raises(met.MetError, match="a controller of your own has"):
            ask()
    result = sim.autotune()
    assert list(result.gains) == ["wrist"]
    assert sum("Not tuned" in note for note in result.notes) == 2


@pytest.mark.parametrize("words", ["torque mode", "velocity mode", "external controller"])
def test_no_margins_are_given_for_a_law_that_is_not_running(words):
    sim = met.Simulation(load("planar3"))
    assert not why_no_margins(sim._engine.readback, "elbow")
    if words.endswith("mode"):
        sim.set_mode("elbow", words.split()[0])
    else:
        sim._engine.submit(Engage("elbow", "servo", 1.0, "socket", False))  # alone, this reaches no device
    assert words in why_no_margins(sim._engine.readback, "elbow")
    asks = sim.loop_response, sim.autotune, lambda joint: margin_map(OperatingPoint.of(sim._engine), joint)
    for ask in (*asks, lambda _: sim.natural_frequencies("servos")):
        with pytest.raises(met.MetError, match=words):
            ask("elbow")
    assert sim.loop_response("wrist").method == "the built-in law's model"


CHILD = """
import pickle, sys
import met_gui as met
from met_gui.analysis.stability.loop import JointLoop
from met_gui.engine import user_calls
user_calls._FLAT_OUT_LOOKS = 10
for _ in range(4):
    try:
        print(JointLoop(pickle.load(sys.stdin.buffer), "axle").margins().phase_margin)
    except met.MetError as error:
        print(error)
"""


def test_a_worker_runs_only_what_was_allowed_and_outlives_a_law_that_fails_or_never_returns(tmp_path):
    from met_gui.console.worker import _send

    trap = "if (k[2] < 0 && error != 0) { for (volatile int on = k[2] < -1; on;) {} return 3; }"
    sim, points = wheel_under(library(tmp_path, extra=trap)), []
    for ki in (3000.0, -1.0, -2.0):
        sim.set_parameter("ki", ki)
        points.append(OperatingPoint.of(sim._engine))
    forbidden = replace(points[0], controller=replace(points[0].controller, allowed=False))
    with subprocess.Popen([sys.executable, "-c", CHILD], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        for point in (forbidden, *points):
            _send(child.stdin, point)
        refused, found, failed, hung = child.communicate(timeout=300)[0].decode().splitlines()
    assert "--allow-code" in refused
    assert float(found) == pytest.approx(JointLoop(points[0], "axle").margins().phase_margin)
    assert "returned the status 3" in failed
    assert "did not return" in hung


def test_a_gain_set_brings_the_parameters_back(tmp_path):
    sim = met.Simulation(flywheel())
    sim.set_controller(pd, parameters=GAINS)
    sets = {"first": gain_set_in_force(sim._engine.readback), "only": {CONTROLLER: {"kd": -3.0}}}
    write_gain_sets(tmp_path / "sets.toml", sets)
    assert read_gain_sets(tmp_path / "sets.toml", sim._engine.model) == sets
    for name, parameters in (("only", GAINS | {"kd": -3.0}), ("first", GAINS)):
        sim._engine.submit(*switch_commands(sets[name]))
        assert sim.parameters == parameters


@pytest.mark.filterwarnings("ignore:The overspeed monitor")
def test_trials_run_without_monitors_and_a_live_trip_is_named():
    plain, watched = (met.Simulation(flywheel(kp=100.0, kd=30.0, drive={"effort_limit": 200.0})) for _ in range(2))
    watched.set_monitor("axle", "overspeed", 1e-3)
    assert watched.autotune().gains == plain.autotune().gains != {}
    with pytest.raises(met.MetError, match="overspeed monitor of axle has tripped"):
        measure_step(watched._engine, "axle")
    with pytest.raises(met.MetError, match="overspeed monitor of axle has tripped"):
        met.identify(watched.tuned_arm(), watched.run(0.5))
