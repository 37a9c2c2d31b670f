"""Both laws with real sensors and timing: against python-control, on a model written out here, and against the tick."""

import math
from dataclasses import replace

import control
import numpy as np
import pytest
from analysis.linear_arms import linear_arm
from analysis.test_loop import assert_margins_agree, grows

import met_gui as met
from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.measurement.sweep import measure_sweep, plan_sweep
from met_gui.analysis.stability.loop import loops_of
from met_gui.analysis.stability.swept import sweep_loop
from met_gui.engine.commands import SetSignal
from met_gui.model.manipulator import Mimic, with_belief
from met_gui.model.structure import Payload
from met_gui.servo.defaults import complete
from support.arms import flywheel, pendulum
from support.controllers import computed_torque

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:control", "ignore::RuntimeWarning")

INERTIA, VISCOUS, LAG = 2.0, 0.5, 4e-4
GAINS = {
    "pid": {"kp": 6000.0, "ki": 50000.0, "kd": 200.0},
    "cascade": {"position_gain": 25.0, "rate_gain": 200.0, "rate_integral_gain": 3000.0},
}


def wheel(law, step=0.001, **servo):
    sim = met.Simulation(flywheel(INERTIA, motor={"viscous": VISCOUS, "current_lag": LAG}), step=step)
    sim.set_gains("axle", law=law, **GAINS[law], **servo)
    return sim


def held_plant(period, delay):
    """From the demand to the position, without the delay's whole samples (Åström and Wittenmark's extra state)."""
    plant = control.ss(
        [[0, 1, 0], [0, -VISCOUS / INERTIA, 1 / INERTIA], [0, 0, -1 / LAG]], [0, 0, 1 / LAG], [1, 0, 0], 0
    )
    whole, part = divmod(delay / period + 1e-12, 1.0)
    early, late = control.c2d(plant, part * period), control.c2d(plant, (1 - part) * period)
    a = np.block([[late.A @ early.A, late.A @ early.B], [np.zeros((1, 4))]])
    return control.ss(a, np.vstack([late.B, 1]), [1, 0, 0, 0], 0, period), int(whole)


class Reference:
    """One loop as a function of z."""

    def __init__(self, law, loop, sample_hz, delay, rate_source, rate_window=1, rate_filter_hz=0.0, notch2_hz=0.0):
        self.dt, self.law, self.loop = 1 / sample_hz, law, loop
        self.plant, self.samples = held_plant(self.dt, delay)
        self.source, self.window, self.corner = rate_source, rate_window, math.tau * rate_filter_hz
        w = math.tau * notch2_hz
        notch = control.tf([1, 0.1 * w, w * w], [1, w, w * w])
        self.notch = control.c2d(notch, self.dt, "tustin", prewarp_frequency=w) if w else lambda z: 1.0

    def __call__(self, z):
        h, g, w = self.dt, GAINS[self.law], self.corner
        plant, integral = self.plant(z) * self.notch(z) / z**self.samples, h * z / (z - 1)
        if self.source == "observer":  # predict, then correct the position by 2ω·h and the rate by ω²·h of the miss
            miss = 1 / (1 + (2 * w * h + w * w * h * integral) / (z - 1))
            rate, position = w * w * integral * miss, 1 - (1 - 2 * w * h) * miss
        else:
            kept = math.exp(-w * h) if w else 0.0
            rate, position = (1 - z**-self.window) / (self.window * h) * (1 - kept) * z / (z - kept), 1.0
        if self.law == "pid":
            return plant * ((g["kp"] + g["ki"] * integral) * position + g["kd"] * rate)
        driven = plant * (g["rate_gain"] + g["rate_integral_gain"] * integral)
        inner, outer = driven * rate, driven * g["position_gain"] * position
        return {"torque": inner + outer, "velocity": inner, "position": outer / (1 + inner)}[self.loop]


TIMINGS = [
    *({"sample_hz": rate, "delay": samples / rate} for rate in (1000.0, 4000.0, 8000.0) for samples in (0.0, 1.37)),
    {"sample_hz": 800.0, "delay": 0.00045},
    {"sample_hz": 4000.0, "delay": 0.0003, "rate_window": 4, "rate_filter_hz": 500.0, "notch2_hz": 300.0},
    {"sample_hz": 8000.0, "delay": 0.0002, "rate_source": "observer", "rate_filter_hz": 160.0},
    {"sample_hz": 40000.0, "delay": 0.00401},
]
LOOPS = [(law, loop) for law in GAINS for loop in loops_of(law)]


@pytest.mark.parametrize("timing", TIMINGS, ids=lambda timing: ",".join(map(str, timing.values())))
@pytest.mark.parametrize(("law", "loop"), LOOPS)
def test_each_loop_agrees_with_python_control(law, loop, timing):
    timing = {"rate_source": "encoder"} | timing
    found, reference = wheel(law, **timing).loop_response("axle", loop), Reference(law, loop, **timing)
    assert_margins_agree(found, reference, points=400 if reference.samples < 10 else 1500)
    z = np.exp(1j * math.tau * found.frequency[:-1] * reference.dt)
    assert found.open_loop[:-1] == pytest.approx(reference(z), rel=1e-3, abs=1e-8)


def test_the_length_of_the_tick_has_no_part():
    arm = linear_arm("planar3", sample_hz=800.0, delay=0.00045, gearbox={"stiffness": 3e4}, rate_source="encoder")
    coarse, fine = (met.Simulation(arm, step=step).loop_response("elbow") for step in (2e-3, 5e-5))
    assert coarse.open_loop == pytest.approx(fine.open_loop, rel=1e-9)


def planar(law="pid", **servos):
    sim = met.Simulation(linear_arm("planar3"))
    for joint in ("shoulder", "elbow", "wrist"):
        sim.set_gains(joint, law=law, **servos.get(joint, {}))
    return sim


def long_delays():
    sim = planar()
    for joint in ("shoulder", "elbow", "wrist"):
        gains = sim.gains(joint)
        slow = {"kp": gains["kp"] / 25, "ki": gains["ki"] / 125, "kd": gains["kd"] / 12}
        sim.set_gains(joint, sample_hz=40000.0, delay=0.02001, **slow)
    return sim


def changed(name, **changes):
    model = linear_arm("planar3")._model
    return replace(model, joints=tuple(replace(j, **changes) if j.name == name else j for j in model.joints))


def linked():
    model = changed("wrist", mimic=Mimic("elbow", -0.7, 0.1))
    poses = {"home": {name: at for name, at in model.poses["home"].items() if name != "wrist"}}
    return met.Simulation(met.Arm(complete(replace(model, poses=poses))))


def coupled(**gearbox):
    drive = linear_arm("planar3")._model.joint("wrist").drive
    gear = replace(drive.gearbox, coupled=(("elbow", 0.8 * drive.gearbox.ratio),), **gearbox)
    return met.Simulation(met.Arm(changed("wrist", drive=replace(drive, gearbox=gear))))


def in_velocity_mode():
    sim = planar("cascade")
    sim.set_velocity("wrist", 0.0)
    return sim


ENCODER = {"rate_source": "encoder"}
UNRELATED = {"shoulder": {"sample_hz": 777.0, "delay": 0.0007}, "wrist": {"sample_hz": 8000.0, **ENCODER}}
SET_UPS = {
    "encoder at 4 kHz": (lambda: wheel("pid", sample_hz=4000.0, delay=0.00033, rate_window=3, **ENCODER), "axle"),
    "observer": (lambda: wheel("cascade", sample_hz=8000.0, rate_source="observer", rate_filter_hz=160.0), "axle"),
    "two notches": (lambda: wheel("cascade", notch_hz=200.0, notch2_hz=310.0, delay=0.0004, **ENCODER), "axle"),
    "777 Hz beside 1 and 8 kHz": (lambda: planar("cascade", **UNRELATED), "shoulder"),
    "1 kHz beside 777 Hz and 8 kHz": (lambda: planar(**UNRELATED), "elbow"),
    "8 kHz beside 777 Hz and 1 kHz": (lambda: planar(**UNRELATED), "wrist"),
    "20 ms at 40 kHz": (long_delays, "elbow"),
    "mimic": (linked, "elbow"),
    "coupled motor": (coupled, "wrist"),
    "joint that turns another's motor": (coupled, "elbow"),
    "elastic and coupled": (lambda: coupled(stiffness=2e3, damping=1.0), "wrist"),
    "neighbour in velocity mode": (in_velocity_mode, "elbow"),
}


@pytest.mark.parametrize("name", SET_UPS)
def test_the_tick_goes_unstable_at_the_gain_margin(name):
    make, joint = SET_UPS[name]
    loop = make().loop_response(joint)
    assert loop.stable
    assert not grows(make(), joint, loop.gain_margin - 0.2, loop.gain_margin_frequency, seconds=1.5)
    assert grows(make(), joint, loop.gain_margin + 0.2, loop.gain_margin_frequency, seconds=1.5)


def test_the_tick_goes_unstable_at_the_gain_margin_of_the_position_loop():
    make = SET_UPS["two notches"][0]
    loop = make().loop_response("axle", "position")
    for beyond in (-0.2, 0.2):
        gain = loop.gain_margin + beyond
        assert grows(make(), "axle", gain, loop.gain_margin_frequency, ["position_gain"]) == (beyond > 0)


@pytest.mark.parametrize("name", SET_UPS)
def test_the_predicted_step_is_the_simulated_one(name):
    make, joint = SET_UPS[name]
    sim = make()
    loop, start = sim.loop_response(joint), sim.run(1.0)[f"{joint}.command"][-1]  # every servo samples at 1 s
    sim.set_target(joint, start + 1e-5)
    run = sim.run(min(loop.step_time[-1], 2.0))
    position = run[f"{joint}.position"]
    predicted = np.interp(run.time - run.time[0], loop.step_time, loop.step_response)
    assert (position - position[0]) / 1e-5 == pytest.approx(predicted, abs=2e-3)


def test_the_step_of_the_velocity_loop_is_that_of_velocity_mode():
    sim = SET_UPS["two notches"][0]()
    loop = sim.loop_response("axle", "velocity")
    sim.set_velocity("axle", 1e-5)
    run = sim.run(loop.step_time[-1])
    assert run["axle.rate"] / 1e-5 == pytest.approx(np.interp(run.time, loop.step_time, loop.step_response), abs=5e-3)


@pytest.mark.parametrize("name", [name for name in SET_UPS if "40 kHz" not in name])
def test_a_sweep_of_the_tick_is_the_prediction(name):
    make, joint = SET_UPS[name]
    sim = make()
    measured = measure_sweep(sim._engine, replace(plan_sweep(OperatingPoint.of(sim._engine), joint), duration=8.0))
    assert measured.agrees, measured.remark


@pytest.mark.parametrize("beyond", [-0.3, 0.3])
def test_a_neighbour_that_is_unstable_only_at_its_own_rate_is_seen_and_named(beyond):
    sim = planar(**UNRELATED)
    factor = 10 ** ((sim.loop_response("elbow").gain_margin + beyond) / 20)
    sim.set_gains("elbow", **{name: factor * sim.gains("elbow")[name] for name in GAINS["pid"]})
    loop = sim.loop_response("wrist")
    assert (loop.stable, "elbow" in loop.culprits) == (beyond < 0, beyond > 0)


@pytest.mark.parametrize("build", [linked, coupled])
def test_a_users_controller_on_linked_joints_is_linearised_as_the_tick_runs_it(build):
    sim = build()
    sim.set_controller(computed_torque, sample_hz=500.0, states=3)
    sim.run(2.0)
    point = OperatingPoint.of(sim._engine)
    for joint in point.driven[1:]:
        loop, swept = sim.loop_response(joint), sweep_loop(point, point.servo_index(joint))
        assert loop.method == "linearising the controller"
        assert swept.margins.phase_margin == pytest.approx(loop.phase_margin, abs=0.3)
        assert swept.margins.gain_margin == pytest.approx(loop.gain_margin, abs=0.1)


def test_a_mimic_joint_has_its_leaders_loop_and_is_tuned_with_it():
    sim = linked()
    loop = sim.loop_response("wrist")
    assert (loop.joint, loop.gain_margin) == ("elbow", sim.loop_response("elbow").gain_margin)
    assert "wrist is linked to elbow" in loop.caveat
    result = sim.autotune("wrist")
    assert (result.met, list(result.gains)) == (True, ["elbow"])


def test_only_what_the_controller_knows_is_fed_forward():
    servo = replace(flywheel()._model.joint("axle").drive.servo, kp=98.1, kd=20.0)
    arm = pendulum(servo=servo)

    def upright(arm=arm):
        return met.Simulation(arm, q=[-math.pi / 2])

    def unfed(sim, **arguments):
        """The toppling stiffness that is left, in weights of the bare rod."""
        return 10.0 * (1.0 - 1.0 / sim.loop_response("pivot", **arguments).step.final_value)

    assert unfed(upright()) == pytest.approx(0.0, abs=1e-3)
    model = replace(arm._model, links=tuple(replace(link, mass=3.0 * link.mass) for link in arm._model.links))
    assert unfed(upright(met.Arm(with_belief(model, arm._model)))) == pytest.approx(2.0, abs=1e-3)
    for known in (False, True):
        sim = upright()
        sim.add_payload(0.5, [1e-3] * 3, (1.0, 0.0, 0.0), held=True, known=known)
        assert unfed(sim) == pytest.approx(0.0 if known else 0.5, abs=1e-3)
    sim = upright()
    sim.set_known_payload(0.2, (1.0, 0.0, 0.0))
    assert unfed(sim, payload=Payload(0.5, (1.0, 0.0, 0.0))) == pytest.approx(0.3, abs=1e-3)


@pytest.mark.parametrize(("make", "joint"), [(linked, "elbow"), (coupled, "wrist"), (coupled, "elbow")])
def test_the_fit_sees_a_motor_through_its_linkage(make, joint):
    model = make()._engine.model
    drive = model.joint(joint).drive
    lossy = replace(drive, gearbox=replace(drive.gearbox, efficiency=0.8))
    sim = met.Simulation(met.Arm(model.with_drives({joint: lossy}) if make is linked else model))
    sim._engine.submit(SetSignal(joint, "sine", 0.1, 1.0))
    run = sim.run(3.0)
    found = met.identify(met.Arm(run.model), run)
    motor = found.arm._model.joint(joint).drive.motor
    assert not {"inertia", "viscous"} & set(found.joints[joint].unexcited)
    assert (motor.inertia, motor.viscous) == pytest.approx((drive.motor.inertia, drive.motor.viscous), rel=0.03)


@pytest.mark.parametrize(("make", "count"), [(linked, 2), (coupled, 3)])
def test_natural_frequencies_count_each_motor_once_under_either_law(make, count):
    sim = make()
    as_pid = sim.natural_frequencies("servos")
    sim.set_gains("shoulder", ki=0.0)
    sim.set_gains("shoulder", law="cascade")
    assert (len(as_pid), len(sim.natural_frequencies("brakes"))) == (count, 0)
    assert sim.natural_frequencies("servos") == pytest.approx(as_pid)
