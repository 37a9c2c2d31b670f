"""A plant from a chirp, against plants that SciPy simulates and loops that python-control closes."""

import math
from dataclasses import replace

import control
import numpy as np
import pytest
from analysis.linear_arms import linear_arm
from scipy.signal import chirp, lsim

import met_gui as met
from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.measurement.sweep import measure_sweep
from met_gui.engine.commands import Sweep
from support.arms import flywheel
from support.rig_logs import rig_columns, write_log

ROTOR, LINK, STIFFNESS, DAMPING, VISCOUS, STEP = 0.8, 1.2, 30_000.0, 8.0, 2.0, 0.001
RESONANCE = math.sqrt(STIFFNESS * (1 / ROTOR + 1 / LINK)) / math.tau
GAINS = {"kp": 600.0, "ki": 2000.0, "kd": 40.0}


def two_masses(side):
    gear = np.array([[-1 / ROTOR, 1 / ROTOR], [1 / LINK, -1 / LINK]])
    a = np.block([[np.zeros((2, 2)), np.eye(2)], [STIFFNESS * gear, DAMPING * gear - np.diag([VISCOUS / ROTOR, 0])]])
    return a, np.array([[0], [0], [1 / ROTOR], [0]]), np.eye(4)[[int(side == "joint")]], np.zeros((1, 1))


@pytest.fixture
def logged(tmp_path):
    def read(**columns):
        units = {"position": "rad", "command": "rad", "torque": "N*m"}
        header = ",".join(["time [s]", *(f"axle.{name} [{units[name]}]" for name in columns)])
        table = np.column_stack([np.arange(len(columns["position"])) * STEP, *columns.values()])
        np.savetxt(tmp_path / "rig.csv", table, delimiter=",", header=header, comments="")
        return met.read_log(tmp_path / "rig.csv")

    return read


def chirped(side="motor", late=3, seed=0):
    """Return the position, with noise and counts, and the torque, which acts ``late`` samples after it is logged."""
    t = np.arange(12_000) * STEP
    torque = 20.0 * chirp(t, 1.0, t[-1], 150.0, "logarithmic", phi=0.0)
    position = lsim(two_masses(side), np.append(np.zeros(late), torque)[: len(t)], t, interp=False)[1]
    return np.round(position / 1e-6 + np.random.default_rng(seed).normal(0, 0.3, len(t))) * 1e-6, torque


@pytest.mark.parametrize("side", ["motor", "joint"])
def test_a_chirp_gives_the_inertia_the_resonance_the_delay_and_the_margins(logged, side):
    position, torque = chirped(side)
    position[500:520] = np.nan
    plant = met.measure_plant(logged(position=position, torque=torque), "axle")
    assert (plant.inertia, plant.resonance) == pytest.approx((ROTOR + LINK, RESONANCE), rel=0.02)
    assert plant.antiresonance == pytest.approx(
        math.sqrt(STIFFNESS / LINK) / math.tau if side == "motor" else math.inf, rel=0.02
    )
    assert plant.delay == pytest.approx(3.5 * STEP, abs=0.2 * STEP)  # the hold is half a sample

    z = control.tf([1, 0], [1], STEP)
    law = GAINS["kp"] + GAINS["ki"] * STEP * z / (z - 1) + GAINS["kd"] * (z - 1) / (z * STEP)
    true = control.ss(law / z**3) * control.c2d(control.ss(*two_masses(side)), STEP)
    loop = met.Simulation(flywheel(7.0, rate_source="encoder", **GAINS)).loop_response("axle", plant=plant)
    at_crossover = true(np.exp(1j * math.tau * loop.phase_margin_frequency * STEP))
    assert loop.stable == (np.abs(control.feedback(true).poles()).max() < 1)
    assert abs(at_crossover) == pytest.approx(1.0, abs=0.05)
    assert abs(loop.phase_margin) == pytest.approx(abs(np.degrees(np.angle(-at_crossover))), abs=2.0)


@pytest.mark.parametrize("into", ["effort", "command"])
def test_a_closed_loop_is_no_bias_whether_swept_or_read_from_its_log(logged, into):
    gear, motor = {"stiffness": STIFFNESS, "damping": DAMPING}, {"inertia": ROTOR, "viscous": VISCOUS}
    sim = met.Simulation(flywheel(LINK, motor=motor, gearbox=gear, delay=0.002, encoder_step=1e-6, **GAINS))
    sweep = Sweep("axle", 20.0 if into == "effort" else 0.003, 1.0, 120.0, 10.0, into)
    swept = measure_sweep(sim._engine, sweep).plant
    sim._engine.submit(sweep)
    run = sim.run(11.0)
    command = run["axle.command"] + run["loop.injection"] * (into == "command")
    from_log = met.measure_plant(
        logged(position=run["axle.encoder"], torque=run["axle.demand"], command=command), "axle"
    )
    for plant in (swept, from_log):
        assert (plant.inertia, plant.resonance, plant.delay) == pytest.approx((2.0, RESONANCE, 0.0025), rel=0.05)
        assert sim.loop_response("axle", plant=plant).phase_margin == pytest.approx(
            sim.loop_response("axle").phase_margin, abs=2.0
        )
    assert OperatingPoint.of(sim._engine).model.joint("axle").drive.servo.delay == 0.002


@pytest.mark.parametrize("joint", ["elbow", "wrist"])
def test_the_plant_of_a_coupled_joint_is_its_motors(joint, tmp_path):
    model = linear_arm("planar3")._model
    drive = model.joint("wrist").drive
    gear = replace(drive.gearbox, coupled=(("elbow", 0.8 * drive.gearbox.ratio),))
    arm = met.Arm(model.with_drives({"wrist": replace(drive, gearbox=gear)}))
    sim = met.Simulation(arm)
    loop = sim.loop_response(joint)
    sim._engine.submit(Sweep(joint, 1.0, 2.0, 100.0, 4.0, "effort"))
    columns = {k: v for k, v in rig_columns(sim.run(4.5), steps=(STEP, STEP)).items() if "command" not in k}
    plant = met.measure_plant(met.read_log(write_log(tmp_path / "rig.csv", columns), arm), joint)
    band = (plant.frequency > 8.0) & (plant.frequency < 60.0)
    predicted = np.interp(plant.frequency, loop.frequency, np.abs(loop.plant) * loop.frequency**2) / plant.frequency**2
    assert np.abs(plant.response[band]) == pytest.approx(predicted[band], rel=0.05)


def test_a_log_that_shows_no_plant_gives_no_number(logged):
    (position, torque), t = chirped(), np.arange(12_000) * STEP
    noise = np.random.default_rng(1).normal(size=len(t))
    for words, columns in (
        ("no torque", {"position": position}),
        ("moves", {"position": 0 * position, "torque": torque}),
        ("moves", {"position": np.where(np.arange(len(t)) % 200 > 20, position, np.nan), "torque": torque}),
        ("too weak", {"position": noise, "torque": torque}),
        ("narrow|close together", {"position": -np.sin(20 * t), "torque": np.sin(20 * t)}),
        ("stamps are late", {"position": position, "torque": np.roll(torque, 6)}),
        ("sign", {"position": position, "torque": -torque}),
    ):
        with pytest.raises(met.MetError, match=words):
            met.measure_plant(logged(**columns), "axle")


def test_a_log_in_the_wrong_units_gives_no_loop(logged):
    position, torque = chirped()
    plant = met.measure_plant(logged(position=position, torque=torque / 35.0), "axle")
    with pytest.raises(met.MetError, match=r"0\.029 times the model's inertia; check the units"):
        met.Simulation(flywheel(2.0, **GAINS)).loop_response("axle", plant=plant)


def test_a_coarse_encoders_noise_round_the_loop_is_not_taken_for_the_plant(logged):
    sim = met.Simulation(flywheel(2.0, encoder_step=math.tau / 2**17, **GAINS))
    sim._engine.submit(Sweep("axle", 20.0, 1.0, 100.0, 10.0))
    run = sim.run(10.5)
    plant = met.measure_plant(logged(position=run["axle.encoder"], torque=run["axle.demand"]), "axle")
    assert plant.inertia == pytest.approx(2.0, rel=0.03)
    assert plant.band[1] < 100.0


def test_dry_friction_does_not_flatter_the_margins():
    sim = met.Simulation(flywheel(2.0, motor={"coulomb": (3.0, 3.0)}, **GAINS))
    plant = measure_sweep(sim._engine, Sweep("axle", 20.0, 1.0, 60.0, 8.0)).plant
    assert plant.inertia == pytest.approx(2.0, rel=0.03)
    found, true = sim.loop_response("axle", plant=plant), sim.loop_response("axle")
    assert found.phase_margin == pytest.approx(true.phase_margin, abs=1.0)
