import pickle
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

import met_gui as met
from met_gui.engine.channels import Channel
from met_gui.engine.events import Event
from met_gui.engine.facts import EngagedBefore
from met_gui.engine.telemetry import StoredRows
from met_gui.logs import files, table
from met_gui.logs.mapping import read_mapping, write_mapping
from support.arms import flywheel, load
from support.runs import SAMPLES

TIMES = np.arange(400) * 0.01
ANGLES, TORQUES = 0.5 * np.sin(2 * TIMES), 3.0 * np.cos(2 * TIMES)
HEADER = "time [s],elbow.position [rad],elbow.torque [N*m]"


def written(path, header, *columns):
    np.savetxt(path, np.transpose(columns), delimiter=",", header=header, comments="")
    return path


def read(tmp_path, header, *columns, channels=None):
    return met.read_log(written(tmp_path / "rig.csv", header, *columns), load("planar3"), channels)


def noted(log, words):
    return any(words in note for note in log.notes)


def text_of(header, separator=",", clock=repr):
    rows = zip(TIMES.tolist(), ANGLES.tolist(), TORQUES.tolist(), strict=True)
    return header + "\n" + "".join(f"{clock(t)}{separator}{q!r}{separator}{tau!r}\n" for t, q, tau in rows)


def on_the_day(seconds):
    return (datetime(2024, 5, 1, 23, 59, 58) + timedelta(seconds=seconds)).isoformat(" ")


FORMS = {
    "MET": text_of(HEADER),
    "NumPy": text_of("# Rig 4\n# time [s] elbow [rad] elbow_torque [N m]", " "),
    "NumPy with commas in the header": text_of("# " + HEADER, " "),
    "a row of units": text_of("Time,Elbow Angle,Elbow Torque\ns,rad,Nm"),
    "units twice": text_of(HEADER + "\n[s],-,Nm"),
    "a preamble": text_of("Logger,v2\nTime,12:30:00\nRate,100\n\n" + HEADER),
    "German": text_of(HEADER).replace(",", ";").replace(".", ",").replace("w,", "w."),
    "suffixes": text_of("t_ms\tElbowPos_rad\telbow_effort_Nm", "\t", lambda t: repr(1e3 * t)),
    "PlotJuggler": text_of("__time,/joint_states/elbow/position,/joint_states/elbow/effort", clock=lambda t: t + 1.7e9),
    "nanoseconds since 1970": text_of("timestamp" + HEADER[8:], clock=lambda t: 17 * 10**17 + round(t * 1e9)),
    "dates": text_of(HEADER[8:], clock=on_the_day),
    "cut short": text_of(HEADER) + "4.0,0.4",
    "Windows": text_of(HEADER.replace("*", "·")).replace("\n", "\r\n").encode("cp1252"),
    "Unicode text": text_of(HEADER.replace(",", "\t"), "\t").encode("utf-16"),
    "rostopic": text_of("%time,field.name0,field.position0,field.effort0", clock=lambda t: f"{round(t * 1e9)},elbow"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_writing_a_log_gives_the_same_one(tmp_path, form):
    (tmp_path / "rig.csv").write_bytes(FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode())
    log = met.read_log(tmp_path / "rig.csv", load("planar3"))
    assert (log.units, log.telemetry.step) == ({"elbow.position": "rad", "elbow.torque": "N·m"}, 0.01)
    assert_array_equal(log.telemetry.rows, np.transpose([TIMES, ANGLES, TORQUES]))
    assert (log.files, log.origins, log.simulated) == (["rig.csv"], {"elbow": "measured"}, False)


def test_uneven_stamps_are_resampled_without_weakening_the_acceleration(tmp_path):
    times, omega = np.cumsum(np.random.default_rng(1).uniform(0.008, 0.013, 2000)), 2 * np.pi * 6
    times -= times[0]
    log = read(tmp_path, "time [ms],Elbow [deg]", 1e3 * times, np.degrees(0.01 * np.sin(omega * times)))
    exact = np.diff(0.01 * np.sin(omega * log.time), 2).std()
    assert_allclose(np.diff(log["elbow.position"], 2).std(), exact, rtol=5e-4)
    assert np.diff(np.interp(log.time, times, 0.01 * np.sin(omega * times)), 2).std() < 0.995 * exact
    assert noted(log, "interpolated")


@pytest.mark.parametrize(
    "stamps", [np.round(TIMES / 0.04) * 0.04, TIMES + np.random.default_rng(2).uniform(0, 0.004, 400)]
)
def test_a_coarse_or_jittery_clock_does_not_roughen_even_samples(tmp_path, stamps):
    log = read(tmp_path, HEADER, stamps, ANGLES, TORQUES)
    assert log.telemetry.step == pytest.approx(0.01, rel=1e-3)
    assert_array_equal(log["elbow.position"], ANGLES)
    assert noted(log, "Even steps were used")


def test_a_gap_stays_empty_and_a_lost_sample_is_bridged(tmp_path):
    kept, torques = np.r_[:100, 150:300, 301:400], np.where((TIMES > 1.995) & (TIMES < 2.095), np.nan, TORQUES)
    log = read(tmp_path, HEADER, TIMES[kept], ANGLES[kept], torques[kept])
    assert_array_equal(np.flatnonzero(np.isnan(log["elbow.position"])), np.r_[100:150])
    assert_array_equal(np.flatnonzero(np.isnan(log["elbow.torque"])), np.r_[100:150, 200:210])
    assert log["elbow.position"][300] == pytest.approx(ANGLES[300], abs=1e-7)
    assert noted(log, "a gap in elbow.position, of 0.51 s at 0.99 s")


def test_a_few_stray_samples_are_not_joined_up_and_can_be_left_out(tmp_path):
    torques = np.where(np.arange(400) % 100, np.nan, TORQUES)
    assert_array_equal(read(tmp_path, HEADER, TIMES, ANGLES, torques)["elbow.torque"], torques)
    assert read(tmp_path, HEADER, TIMES, ANGLES, torques, channels={"elbow.torque": None}).channels == [
        "elbow.position"
    ]


def test_topics_on_their_own_rows_and_rows_out_of_order_come_together(tmp_path):
    none, swapped = np.full(400, np.nan), np.r_[:50, 51, 50, 52:800]
    rows = np.array([np.r_[TIMES, TIMES + 0.003], np.r_[ANGLES, none], np.r_[none, 3 * np.cos(2 * (TIMES + 0.003))]])
    log = read(tmp_path, HEADER, *rows[:, np.argsort(rows[0])][:, swapped])
    assert_array_equal(log["elbow.position"], ANGLES)
    assert_allclose(log["elbow.torque"][1:], TORQUES[1:], atol=2e-4)


def test_wrapped_angles_are_unwrapped_and_keep_to_their_commands(tmp_path):
    angles, name = 3.1 + 4.0 * TIMES, flywheel().joints[0]
    wrapped = [np.angle(np.exp(1j * each)) for each in (angles, angles + 0.1)]
    log = met.read_log(written(tmp_path / "a.csv", f"t [s],{name} [rad],{name}_cmd [rad]", TIMES, *wrapped), flywheel())
    assert_allclose(log[f"{name}.position"], angles)
    assert_allclose(log[f"{name}.command"], angles + 0.1)


def test_motors_in_two_files_with_no_time_come_to_coupled_joints_by_a_mapping_file(tmp_path):
    elbow, wrist, efforts = ANGLES, -0.3 * ANGLES**2, np.array([TORQUES, 0.2 * ANGLES])
    gears = np.array([[-50.0, 0.0], [20.0, 40.0]])
    turns = gears @ [elbow - 0.25, wrist] / (2 * np.pi)
    amps = np.linalg.solve(gears.T, efforts) / [[0.1], [0.05]]
    paths = [written(tmp_path / "angles.csv", "M2,M3", *turns), written(tmp_path / "amps.csv", "M2,M3", *1e3 * amps)]
    log = met.read_log(paths, load("planar3"), SAMPLES / "log_mapping_v1.toml")
    assert_allclose(log.telemetry.rows, np.transpose([TIMES / 5, elbow, efforts[0], wrist, efforts[1]]), atol=1e-12)
    write_mapping(log.mapping, tmp_path / "again.toml")
    assert read_mapping(tmp_path / "again.toml") == read_mapping(SAMPLES / "log_mapping_v1.toml")


def test_the_models_gears_undo_what_its_own_motors_did(tmp_path):
    arm = load("puma560")
    ratio = arm._model.joint("elbow").drive.gearbox.ratio
    channels = {"elbow.motor_angle": ("a", "rad"), "elbow.motor_torque": ("b", "Nm")}
    log = met.read_log(written(tmp_path / "a.csv", "t,a,b", TIMES, ratio * ANGLES, TORQUES / ratio), arm, channels)
    assert abs(ratio) > 10
    assert_allclose([log["elbow.position"], log["elbow.torque"]], [ANGLES, TORQUES], atol=1e-12)


def test_a_matlab_file_is_read_by_its_variables_with_no_arm(tmp_path):
    savemat(tmp_path / "rig.mat", {"t": TIMES, "rig": {"q": np.c_[ANGLES, TIMES], "volts": TORQUES / 35}, "gain": 35.0})
    log = met.read_log(
        tmp_path / "rig.mat", channels={"time": "t", "x.position": "rig.q(1)", "x.torque": ("rig.volts", 35)}
    )
    assert_allclose(log.telemetry.rows, np.transpose([TIMES, ANGLES, TORQUES]))
    assert [noted(log, words) for words in ("gain = 35", "left out: rig.q(2)", "'rig.q(1)' has no unit")] == [True] * 3
    assert isinstance(log, met.Run)
    assert_array_equal(pickle.loads(pickle.dumps(log))["x.torque"], log["x.torque"])


@pytest.mark.parametrize(
    ("header", "columns", "channels", "message"),
    [
        ("t [s],elbow,elbow.torque [Nm]", (TIMES, ANGLES, TORQUES), None, "'elbow' has no unit"),
        ("t [s],elbow [rad],elbow_torque", (TIMES, ANGLES, TORQUES), None, "'elbow_torque' has no unit"),
        ("time,elbow [rad]", (1e3 * TIMES, ANGLES), None, "'time' has no unit"),
        ("t [s],elbow [rad]", (TIMES, np.degrees(ANGLES)), None, "may be degrees"),
        ("t [ms],elbow [rad]", (TIMES / 10, np.sin(20 * TIMES)), None, "units of its position and of the time"),
        ("t [s],elbow [mm]", (TIMES, ANGLES), None, "cannot be in mm"),
        ("t [s],hip [rad],knee [rad]", (TIMES, ANGLES, ANGLES), None, r"knee .rad.\) is mapped .* the right arm"),
        ("elbow [rad],wrist [rad]", (ANGLES, ANGLES), None, "no time column"),
        (HEADER, (TIMES % 2, ANGLES, TORQUES), None, "line 202: the time goes back"),
        (HEADER, (np.r_[0, TIMES[1:] + 1.7e9], ANGLES, TORQUES), None, "wrong time stamp"),
        (HEADER, (np.nan * TIMES, ANGLES, TORQUES), None, "no numbers"),
        (HEADER, ([], [], []), None, "no rows of numbers"),
        (HEADER + "\ns,deg,Nm", (TIMES, ANGLES, TORQUES), None, "cannot be in rad or deg"),
        (HEADER, (0 * TIMES, ANGLES, TORQUES), None, "fewer than two samples"),
        ("t [s],elbow_current [A]", (TIMES, TORQUES), None, "no torque constant"),
        (HEADER, (TIMES, ANGLES, TORQUES), {"wrist.position": "elbw"}, "unknown column 'elbw'"),
        (HEADER, (TIMES, ANGLES, TORQUES), {"elbow.speed": "time"}, "unknown quantity 'speed'"),
        (HEADER, (TIMES, ANGLES, TORQUES), {"elbow.torque": ("elbow.torque", 0)}, "is zero"),
    ],
)
def test_what_cannot_be_right_is_refused_with_its_cause(tmp_path, header, columns, channels, message):
    with pytest.raises(met.MetError, match=rf"rig\.csv.*{message}"):
        read(tmp_path, header, *columns, channels=channels)


@pytest.mark.parametrize(
    ("header", "columns", "doubt"),
    [
        (HEADER, (TIMES, ANGLES, np.nan * TORQUES), "no torque for elbow"),
        (HEADER, (TIMES, 0 * ANGLES, TORQUES), "no motion of elbow"),
        (HEADER, (TIMES, ANGLES, 1e3 * TORQUES), "times its limit"),
        (HEADER, (TIMES, ANGLES, 1e-3 * TORQUES), "times its limit"),
        ("t [s],elbow [deg],elbow_vel [rad/s]", (TIMES, ANGLES, np.cos(2 * TIMES)), "57.4 times the slope"),
        ("t [s],elbow [rad],elbow_cmd [mrad]", (TIMES, ANGLES, ANGLES), "command is 0.001 times"),
        ("t [s],elbow_pos [rad],elbow_enc [rad]", (TIMES, ANGLES, ANGLES), "could both be elbow.position"),
    ],
)
def test_what_looks_wrong_is_said(tmp_path, header, columns, doubt):
    assert noted(read(tmp_path, header, *columns), doubt)
    assert read(tmp_path, HEADER, TIMES, ANGLES, TORQUES).notes == ["The log has nothing for shoulder and wrist."]


def test_the_limits_on_size_hold(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as stream:
        stream.truncate(files.LARGEST_CSV + 1)
    with pytest.raises(met.MetError, match="over 200 MB"):
        met.read_log(tmp_path / "huge.csv")
    savemat(tmp_path / "rig.mat", {"t": np.zeros(1001)}, do_compression=True)
    monkeypatch.setattr(table, "MOST_VALUES", 1000)
    for path in (tmp_path / "rig.mat", written(tmp_path / "rig.csv", HEADER, TIMES, ANGLES, TORQUES)):
        with pytest.raises(met.MetError, match="over 1,000 values"):
            met.read_log(path)


SHORT = HEADER + "\n0,0.1,1\n0.01,0.11,2\n0.02,0.12,\n0.03,0.13,4\n0.04,0.14,5\n"


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.integers(0, len(SHORT)), st.integers(0, 30), st.text(',;"\n\t\0.-e9[]#: ', max_size=6))
def test_damage_gives_a_refusal_or_a_sound_log(tmp_path_factory, at, length, inserted):
    (path := tmp_path_factory.getbasetemp() / "damaged.csv").write_text(SHORT[:at] + inserted + SHORT[at + length :])
    try:
        log = met.read_log(path, load("planar3"))
    except met.MetError:
        return
    assert all(np.isfinite(log[name]).any() and not np.isinf(log[name]).any() for name in log)


@pytest.fixture(scope="module")
def run():
    sim = met.Simulation(load("planar3"))
    sim.move({"elbow": 0.5})
    return sim.run(0.4)


@pytest.mark.parametrize("name", ["run.mcap", "export.csv", "export.mat", "export.mcap", "export.bag"])
def test_mets_own_files_are_logs_that_say_they_are_simulated(tmp_path, run, name):
    (run.save if name == "run.mcap" else run.export)(tmp_path / name)
    log = met.read_log(tmp_path / name, load("planar3"))
    log.export(tmp_path / "again.csv")
    for each in (log, met.read_log(tmp_path / "again.csv")):
        assert each.simulated
        assert each.notes[0] == "This is MET's own simulation, not a measurement."
        for channel in ("elbow.position", "elbow.torque", "wrist.command", "shoulder.rate"):
            assert_array_equal(each[channel], run[channel])
    with pytest.raises(met.MetError, match=r"right arm|recorded on"):
        met.read_log(tmp_path / name, flywheel())


@pytest.mark.parametrize("emulated", [True, False])
def test_a_routed_joints_log_is_what_its_device_read(tmp_path, run, emulated):
    """The device is read every fifth tick from tick 100 on, and each reading is held until the next."""
    rows, ticks = run.telemetry.rows.copy(), np.arange(400)
    held, valid = np.sin(0.02 * (ticks - ticks % 5)), ticks >= 100
    rows[:, run.telemetry.column("elbow.device_position")] = held * valid
    rows[:, run.telemetry.column("elbow.routed")] = valid
    added = {"elbow.device_torque": 2 * held, "elbow.device_position_valid": valid, "elbow.device_torque_valid": valid}
    channels = [*run.telemetry.channels, *(Channel(name, "") for name in added)]
    events = [Event(0.0, "notice", "", 0, 0, facts=EngagedBefore("elbow", "joint", "bench", emulated))]
    telemetry = StoredRows(channels, 0.001, 0, np.column_stack([rows, *added.values()]))
    met.Run(telemetry, events, run.model, run.snapshots).save(tmp_path / "bench.mcap")
    log = met.read_log(tmp_path / "bench.mcap")
    origins = {"shoulder": "simulated", "elbow": "emulated" if emulated else "measured", "wrist": "simulated"}
    assert (log.origins, log.simulated, noted(log, "emulator")) == (origins, emulated, emulated)
    assert np.isnan(log["elbow.position"][:100]).all()
    assert_allclose(log["elbow.position"][100:396], np.sin(0.02 * ticks[100:396]), atol=1e-5)
    assert_allclose(log["elbow.torque"][100:396], 2 * np.sin(0.02 * ticks[100:396]), atol=3e-3)
    log.recording.export(tmp_path / "readings.mcap")
    assert_allclose(met.read_log(tmp_path / "readings.mcap")["elbow.position"], log["elbow.position"], atol=1e-9)
    for name in ("bag.mcap", "log.mat"):
        log.export(tmp_path / name)
        assert met.read_log(tmp_path / name, load("planar3")).origins == origins | {
            "elbow": "emulated" if emulated else "device"
        }
