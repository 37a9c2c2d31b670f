import math
import tomllib

import pytest
import yaml

import met_gui as met
from met_gui.analysis.gains import drive_export, gain_set_of, read_gain_sets, switch_commands, write_gain_sets
from met_gui.model.drive import SERVO_SETTINGS
from met_gui.model.estimates import estimated
from met_gui.model.presets import PRESETS
from support.arms import load

REAL = [name for name in PRESETS if name != "none"]
DATA_SHEET = """format = 1
link = [{ name = "base" }, { name = "arm", mass = 4, com = [0.3, 0, 0], inertia = { xx = 0.1, yy = 0.1, zz = 0.1 } }]
[[joint]]
name = "elbow"
parent = "base"
child = "arm"
axis = [0, 1, 0]
gearbox = { ratio = 101, stiffness = 2.5e4, efficiency = 0.8 }
[joint.motor]
inertia = 1.1e-4
torque_constant = 0.125
resistance = 0.42
inductance = 0.65e-3
voltage = 48
current_limit = 12
viscous = 9e-4
coulomb = 0.07
stiction = 0.09
[joint.servo]
encoder_bits = 17
"""


@pytest.fixture
def read(tmp_path):
    def read(servo="", text=DATA_SHEET):
        (tmp_path / "arm.toml").write_text(text + servo)
        return met.load(tmp_path / "arm.toml")

    return read


def drive_of(arm):
    return arm._model.moving_joints[0].drive


def saved(arm, folder):
    arm.save(folder / "saved.toml", overwrite=True)
    return met.load(folder / "saved.toml")


def test_a_data_sheets_spellings_are_converted(read):
    text = DATA_SHEET.replace("voltage", "current_loop_hz = 800\nvoltage")
    drive = drive_of(read("encoder_noise_rad = 1e-7", text))
    assert drive.motor.current_lag == pytest.approx(1 / (math.tau * 800))
    assert drive.servo.encoder_step == pytest.approx(math.tau / 131072 / 101)
    assert drive.peak_effort == pytest.approx(151.5)
    assert drive_of(read('feedback = "joint"')).servo.encoder_step == pytest.approx(math.tau / 131072)
    with pytest.raises(met.MetError, match="current_lag_s and current_loop_hz are both given"):
        read("", text.replace("voltage", "current_lag_s = 0.001\nvoltage"))


@pytest.mark.parametrize("preset", REAL)
@pytest.mark.parametrize("chosen", ["in the file", "in the run"])
def test_the_gains_that_come_with_a_preset_carry_out_a_move_and_stay_estimates(read, tmp_path, preset, chosen):
    text = DATA_SHEET
    if preset == "mit":  # its ranges suit an actuator with a low ratio and little friction
        text = text.replace("ratio = 101", "ratio = 9").replace("efficiency = 0.8", "efficiency = 1")
        text = text.replace("coulomb = 0.07\nstiction = 0.09\n", "")
    sim = met.Simulation(read(f'preset = "{preset}"' if chosen == "in the file" else "", text))
    sim.set_gains("elbow", preset=preset)
    servo = drive_of(sim.tuned_arm()).servo
    assert {name: getattr(servo, name) for name in PRESETS[preset].settings} == PRESETS[preset].settings
    sim.move({"elbow": 0.3})
    run = sim.run(2.5)
    assert abs(run["elbow.position"][-1] - 0.3) < 0.02
    assert not [event for event in run.events if event.kind == "fault"]
    again = drive_of(saved(sim.tuned_arm(), tmp_path))
    assert again.motor == drive_of(sim.tuned_arm()).motor
    assert {name: getattr(again.servo, name) for name in PRESETS[preset].settings} == PRESETS[preset].settings
    assert ("rate_gain" if servo.law == "cascade" else "kp") in estimated(again)


def test_a_slower_drive_gets_a_slower_loop_and_a_faster_one_keeps_it():
    sim = met.Simulation(load("planar3"))
    before = sim.gains("wrist")
    sim.set_gains("wrist", preset="ros2_control", sample_hz=2000)
    assert sim.gains("wrist")["kp"] == before["kp"]
    for joint in ("shoulder", "elbow"):
        sim.set_gains(joint, preset="ros2_control")
    sim.move({"shoulder": 0.3, "elbow": 0.3})
    assert abs(sim.run(6.0)["elbow.position"][-200:] - 0.3).max() < 1e-3


def test_gains_in_a_drives_units_are_read_set_and_saved_as_typed(read, tmp_path):
    typed = {"pos_gain": 20, "vel_gain": 0.16, "vel_integrator_gain": 0.32, "vel_limit": 50}
    arm = read('preset = "odrive"\n[joint.servo.drive_gains]\n' + "\n".join(f"{k} = {v}" for k, v in typed.items()))
    drive, sim = drive_of(arm), met.Simulation(arm)
    assert drive.servo.rate_gain == pytest.approx(0.16 * 101**2 / math.tau)
    assert drive.servo.velocity_limit == pytest.approx(50 * math.tau / 101)
    assert drive.motor.current_lag == 0.001
    rest = {"vel_integrator_limit": math.inf, "encoder_bandwidth": 1000}
    assert sim.drive_gains("elbow") == pytest.approx(typed | rest)
    saved(arm, tmp_path)
    written = typed | {"vel_integrator_limit": math.inf}
    assert tomllib.loads((tmp_path / "saved.toml").read_text())["joint"][0]["servo"]["drive_gains"] == written
    sim.set_drive_gains("elbow", vel_gain=0.08, vel_limit=math.inf)
    assert sim.gains("elbow")["rate_gain"] == pytest.approx(drive.servo.rate_gain / 2)
    assert drive_of(sim.tuned_arm()).servo.velocity_limit == 0


def test_a_moteus_has_no_integrator_until_it_is_given_one(read):
    sim = met.Simulation(read('preset = "moteus"\ndrive_gains = { kp = 6000, kd = 300 }'))
    assert (sim.drive_gains("elbow")["ki"], sim.drive_gains("elbow")["ilimit"]) == (0, 0)
    sim.set_drive_gains("elbow", ki=100)
    assert sim.drive_gains("elbow")["ilimit"] == pytest.approx(151.5)


@pytest.mark.parametrize(
    ("preset", "setting", "message"),
    [
        ("mit", {"ki": 5}, "MIT mode has no integrator"),
        ("mit", {"kp": 501}, "MIT mode takes 0 to 500"),
        ("odrive", {"notch_hz": 80}, "ODrive has no notch"),
        ("odrive", {"law": "pid"}, 'runs only the law "cascade"'),
        ("odrive", {"sample_hz": 1000}, "samples at 8000 Hz"),
        ("odrive", {"rate_filter_hz": 0}, "encoder_bandwidth is 0"),
        ("moteus", {"sample_hz": 40000}, "15000 to 30000 Hz"),
        ("moteus", {"ki": 5, "integrator_limit": 0}, "ilimit is 0"),
        ("ros2_control", {"lowpass_hz": 20}, "no low-pass"),
        ("ros2_control", {"sample_hz": 333.3}, "update_rate is a whole number"),
        ("odrvie", {}, "did you mean 'odrive'"),
    ],
)
def test_what_a_drive_cannot_do_is_refused_in_a_file_and_in_a_run(read, preset, setting, message):
    setting = {"preset": preset, **setting}
    with pytest.raises(met.MetError, match=message):
        read("\n".join(f"{name} = {value!r}" for name, value in setting.items()))
    sim = met.Simulation(arm := read())
    with pytest.raises(met.MetError, match=message):
        sim.set_gains("elbow", **setting)
    assert drive_of(sim.tuned_arm()) == drive_of(arm)


@pytest.mark.parametrize(
    ("servo", "message"),
    [
        ("drive_gains.kp = 3", "elbow has no preset"),
        ('preset = "odrive"\ndrive_gains.kp = 3', "ODrive has no gain 'kp'; choose from pos_gain"),
        ('preset = "odrive"\ndrive_gains.vel_limit = 0', "or inf for no limit"),
        ('preset = "moteus"\ndrive_gains.kd = -1', "kd is -1"),
        ('preset = "moteus"\nkp = 1\ndrive_gains.kp = 3', "given too; keep one"),
        ("encoder_counts_per_motor_turn = 4096", "both given"),
    ],
)
def test_bad_gains_in_a_file_are_refused(read, servo, message):
    with pytest.raises(met.MetError, match=message):
        read(servo)


def test_amps_need_a_torque_constant_and_mit_mode_a_turning_joint(read):
    with pytest.raises(met.MetError, match="torque_constant"):
        met.Simulation(load("planar3")).set_gains("elbow", preset="industrial")
    slide = DATA_SHEET.replace("axis =", 'type = "prismatic"\naxis =')
    with pytest.raises(met.MetError, match="not a slide"):
        read('preset = "mit"', slide)
    with pytest.raises(met.MetError, match="not a slide"):
        met.Simulation(read("", slide)).set_gains("elbow", preset="mit")


def test_a_preset_allows_only_what_its_drive_has():
    free = {name for name in SERVO_SETTINGS if PRESETS["mit"].allows(name)}
    assert {"kp", "kd", "feedforward", "delay"} <= free
    assert not free & {"law", "ki", "rate_gain", "notch_hz", "notch2_width", "lowpass_hz"}
    assert all(map(PRESETS["none"].allows, SERVO_SETTINGS))


@pytest.mark.parametrize("name", ["1", "on", "a: b # \\u2028é"])
def test_the_yaml_keeps_names_as_text_and_gains_as_doubles(read, tmp_path, name):
    text = DATA_SHEET.replace('"elbow"', f'"{name}"')
    sim = met.Simulation(arm := read('preset = "ros2_control"\ndrive_gains = { p = 100, d = 1e-5 }', text))
    sim.export_gains(tmp_path / "controllers.yaml")
    found = yaml.safe_load((tmp_path / "controllers.yaml").read_text("utf-8"))
    parameters = found["joint_trajectory_controller"]["ros__parameters"]
    gains = parameters["gains"][arm.joints[0]]
    assert (parameters["joints"], found["controller_manager"]["ros__parameters"]["update_rate"]) == (arm.joints, 100)
    assert [repr(gains[each]) for each in ("p", "i", "d", "u_clamp_min")] == ["100.0", "0.0", "1e-05", "-151.5"]


def test_an_export_that_cannot_be_right_is_refused(tmp_path):
    sim = met.Simulation(load("planar3"))
    with pytest.raises(met.MetError, match="no joint with a preset"):
        sim.export_gains(tmp_path / "gains.txt")
    sim.set_gains("elbow", preset="odrive")
    with pytest.raises(met.MetError, match="wrist has no preset"):
        sim.export_gains(tmp_path / "gains.txt", "wrist")
    with pytest.raises(met.MetError, match=r"end the name in \.txt"):
        sim.export_gains(tmp_path / "gains.yaml")
    assert not list(tmp_path.iterdir())
    assert drive_export(sim.tuned_arm()._model)[0].count("pos_gain") == 1


def test_gain_sets_bring_back_the_law_and_the_preset(tmp_path):
    sim, path = met.Simulation(load("planar3")), tmp_path / "gains.toml"
    sets = {"pid": gain_set_of(sim.tuned_arm()._model)}
    sim.set_gains("elbow", preset="odrive", velocity_limit=2.0, friction_feedforward=0.5)
    sim.set_gains("wrist", law="cascade", notch2_hz=200)
    sets["drives"] = gain_set_of(sim.tuned_arm()._model)
    write_gain_sets(path, sets | {"as released": {"wrist": {"kp": 90.0, "ki": 0.0, "kd": 3.0}}})
    for name in ("pid", "drives"):
        sim._engine.submit(*switch_commands(read_gain_sets(path)[name]))
        assert gain_set_of(sim.tuned_arm()._model) == sets[name]
    sim._engine.submit(*switch_commands(read_gain_sets(path)["as released"]))
    assert (sim.gains("wrist")["law"], sim.gains("wrist")["kp"]) == ("pid", 90)
