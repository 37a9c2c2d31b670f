import json
import math
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from numpy.testing import assert_allclose, assert_array_equal

import met_gui as met
from met_gui.engine import commands
from met_gui.errors import CancelledError
from met_gui.files.toml_document import TomlDocument
from met_gui.model.loading import read_model
from met_gui.model.meshes import mesh_paths, read_mesh
from met_gui.model.toml.reader import parse_model_toml
from met_gui.model.toml.writer import model_toml, write_model_toml
from met_gui.model.urdf.writer import write_urdf
from met_gui.recording import layout, reader
from met_gui.recording.run import last_minute, readback_at
from met_gui.recording.writer import Recorder
from support.arms import load
from support.robot_data import example_urdf
from support.runs import SAMPLES, assert_same_bits, first_sample_commands
from support.waiting import wait_until


@pytest.fixture
def sim():
    with met.Simulation(load("puma560")) as sim:
        yield sim


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.mcap"


@pytest.fixture(scope="module")
def small_file(tmp_path_factory):
    """A recording of several chunks, with its run."""
    path = tmp_path_factory.mktemp("recording") / "small.mcap"
    sim = met.Simulation(load("planar3"))
    sim.move({"elbow": 0.3})
    run = sim.run(6.0)
    run.save(path)
    return path.read_bytes(), run


def test_a_saved_run_opens_whole(sim, path):
    sim.run(0.25)
    sim.move({"elbow": np.float32(-1.1)})
    sim.set_fault("waist", "dead_motor")
    sim.push("tool", force=[1, 2, 3])
    run = sim.run(25.0)
    run.save(path)
    opened = met.read_recording(path)
    assert_same_bits(opened, run, apart_from=())
    assert (opened.events, opened.units, opened.model) == (run.events, run.units, run.model)
    assert [snapshot.tick for snapshot in opened.snapshots] == [250]
    assert_same_bits(opened.repeat(), run)


def test_an_empty_run_opens(sim, path):
    sim.run(0.0).save(path)
    assert met.read_recording(path).time.size == 0


def test_a_run_made_in_real_time_with_sliders_moving_repeats_bit_for_bit(sim, path):
    sim.start()
    sim.move({"waist": 1.0})
    sim.record(path)
    for k in range(100):
        sim.set_gains("shoulder", kp=9000.0 + 37.7 * k, lowpass_hz=400.0 - k)
        sim.move({"elbow": -2.0 + 0.01 * k})
        if k == 50:
            sim.play_trajectory(SAMPLES / "trajectory_v1.csv")
        time.sleep(0.004)
    sim.stop_recording()
    live, opened = sim.stop(), met.read_recording(path)
    assert sum(event.kind == "command" for event in opened.events) == 201
    assert_array_equal(opened["loop.lateness"], live["loop.lateness"][np.isin(live.time, opened.time)])
    assert_same_bits(opened.repeat(), opened)


def test_the_last_minute_repeats_from_the_middle_of_a_trajectory(sim, path):
    engine = sim._engine
    engine.submit(commands.PlayTrajectory((0.0, 40.0, 200.0), {"waist": (0.0, 2.0, -1.0)}))
    engine.schedule([(k * 1000, commands.SetServo("waist", {"kd": 400.0 + k})) for k in range(100)])
    engine.advance(100_500)
    last_minute(engine).save(path)
    opened = met.read_recording(path)
    assert (opened.time[0], len(opened.time)) == (41.0, 59_500)
    assert [snapshot.tick for snapshot in opened.snapshots] == [41_000, *range(50_000, 100_001, 10_000)]
    assert_same_bits(opened.repeat(), opened)


def test_a_flat_out_run_waits_for_the_recorder(path):
    with met.Simulation(load("planar3")) as sim:
        sim._engine.set_speed(math.inf)
        sim.record(path)
        sim._engine.start(end_tick=150_000)
        wait_until(lambda: not sim._engine.running, 120.0)
    opened = met.read_recording(path)
    assert_array_equal(opened.time, np.arange(150_000) * 0.001)
    assert len(opened.snapshots) == 16


def test_an_independent_reader_decodes_the_same_numbers(sim, path):
    sim.move({"elbow": -1.0})
    run = sim.run(0.2)
    run.save(path)
    with path.open("rb") as file:
        mcap = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        stored = next(json.loads(each.data) for each in mcap.iter_attachments() if each.name == "recording.json")
        decoded = list(mcap.iter_decoded_messages(topics=["/met/telemetry"]))
        events = [json.loads(each.decoded_message.data) for each in mcap.iter_decoded_messages(topics=["/met/events"])]
    assert [channel["name"] for channel in stored["channels"]] == ["time", *run.channels]
    for channel in stored["channels"]:
        assert_array_equal([getattr(each.decoded_message, channel["field"]) for each in decoded], run[channel["name"]])
    assert [each.message.log_time for each in decoded] == list(range(0, 200_000_000, 1_000_000))
    assert events[0]["command"] == {"type": "move", "targets": {"elbow": -1.0}}


def test_meshes_travel_with_the_recording(path):
    arm = load(example_urdf("ur5"))
    met.Simulation(arm).run(0.01).save(path)
    opened = met.read_recording(path).model
    assert opened.joints == arm._model.joints
    for ours, original in zip(mesh_paths(opened), mesh_paths(arm._model), strict=True):
        assert ours.parent != original.parent
        parts = {part.colour: part.vertices[part.faces] for part in read_mesh(ours)}
        assert set(parts) == {part.colour for part in read_mesh(original)}
        for part in read_mesh(original):
            assert_array_equal(parts[part.colour], part.vertices[part.faces])


@pytest.mark.parametrize("how", ["model", "document", "urdf"])
def test_an_arm_that_is_saved_from_a_recording_has_meshes_that_outlast_the_process(path, how):
    met.Simulation(load(example_urdf("ur5"))).run(0.01).save(path)
    model, saved = met.read_recording(path).model, path.with_suffix(".urdf" if how == "urdf" else ".toml")
    if how == "document":
        TomlDocument(model_toml(model, saved.parent), saved, parse_model_toml, kind="model").save()
    else:
        (write_urdf if how == "urdf" else write_model_toml)(model, saved)
    meshes = mesh_paths(read_model(saved))
    assert len(meshes) == len(mesh_paths(model))
    assert all(mesh.is_file() and mesh.is_relative_to(path.parent) for mesh in meshes)


def test_a_recording_never_silently_replaces_a_file(sim, path):
    path.write_text("precious")
    for write in (sim.run(0.01).save, sim.record):
        with pytest.raises(met.MetError, match="already exists"):
            write(path)
    assert path.read_text() == "precious"
    sim.run(0.01).save(path, overwrite=True)
    assert met.read_recording(path).time.size == 10


def test_a_failed_save_leaves_the_old_file_and_no_litter(sim, path, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    path.write_text("precious")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(met.MetError, match="No space left"):
        sim.run(0.01).save(path, overwrite=True)
    assert [file.read_text() for file in path.parent.iterdir()] == ["precious"]


KILLED = """
import sys, time, met_gui as met
sim = met.Simulation(met.load("ssrms"))
sim.record(sys.argv[1])
sim.start()
sim.move({"elbow": 1.0})
while True:
    print(sim._session.recorder.seconds, flush=True)
    time.sleep(0.02)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
def test_a_killed_recording_opens_with_all_but_its_last_second(path):
    with subprocess.Popen([sys.executable, "-c", KILLED, path], stdout=subprocess.PIPE, text=True) as process:
        while (reached := float(process.stdout.readline())) < 2.0:
            pass
        process.send_signal(signal.SIGKILL)
    opened = met.read_recording(path)
    assert opened.time[-1] > reached - 1.0
    assert "cut off" in opened.events[-1].text
    assert_same_bits(opened.repeat(), opened)


FULL = """
import resource, sys, time, met_gui as met
sim = met.Simulation(met.load("puma560"))
sim.move({"waist": 2.0})
resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))
sim.record(sys.argv[1])
sim.start()
while sim._session.recorder.recording:
    time.sleep(0.01)
print(len(sim.run(0.1).time))
try:
    sim.stop_recording()
except met.MetError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX limits")
def test_when_no_more_can_be_written_the_recording_stops_and_the_simulation_goes_on(sim, path):
    result = subprocess.run([sys.executable, "-c", FULL, path], capture_output=True, text=True, timeout=120, check=True)
    assert result.stdout.startswith(f"100\nThe recording to {path} stopped")
    assert "File too large" in result.stderr  # the run's own warning
    assert met.read_recording(path).time.size > 100


def test_a_recorder_that_falls_a_whole_ring_behind_says_so(sim, path, monkeypatch):
    recorder = Recorder(sim._engine, path)
    monkeypatch.setattr(sim._engine.telemetry, "read", lambda start, stop, columns: (start + 7, np.zeros((0, 1))))
    recorder.stop()
    assert "7 rows too far behind" in str(recorder.error)


def test_a_long_recording_goes_through_a_temporary_file(small_file, path, monkeypatch):
    monkeypatch.setattr(reader, "_MOST_IN_MEMORY", 0)
    monkeypatch.setattr(reader, "_BLOCK_BYTES", 100_000)
    path.write_bytes(small_file[0])
    shares = []
    assert_same_bits(reader.read_recording(path, shares.append), small_file[1])
    assert shares == sorted(shares)
    assert shares[-1] > 0.9


def test_opening_can_be_cancelled(small_file, path):
    def cancel(share):
        raise CancelledError

    path.write_bytes(small_file[0])
    with pytest.raises(CancelledError):
        reader.read_recording(path, cancel)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(["cut", "flip", "zero", "drop"]), st.integers(0, 2**32))
def test_damage_gives_a_refusal_or_true_numbers(small_file, tmp_path_factory, damage, seed):
    content, run = bytearray(small_file[0]), small_file[1]
    rng = np.random.default_rng(seed)
    at = int(rng.choice([rng.integers(len(content)), rng.integers(20_000), len(content) - 1 - rng.integers(2000)]))
    if damage == "flip":
        content[at] ^= 1 << int(rng.integers(8))
    else:
        content[at : len(content) if damage == "cut" else at + 64] = bytes(64) if damage == "zero" else b""
    path = tmp_path_factory.getbasetemp() / "damaged.mcap"
    path.write_bytes(content)
    try:
        opened = met.read_recording(path)
    except met.MetError as error:
        refusal = str(error)
    else:
        assert_array_equal(opened["elbow.torque"], run["elbow.torque"][: len(opened.time)])
        assert len(opened.time) == len(run.time) or "cut off" in opened.events[-1].text
        return
    assert "damaged.mcap" in refusal


@pytest.mark.parametrize(
    ("content", "message"), [(b"", "not an MCAP"), (b"format = 1\n", "not an MCAP"), (None, "No such")]
)
def test_other_files_are_refused(path, content, message):
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(met.MetError, match=message):
        met.read_recording(path)


def test_a_newer_format_is_refused(small_file, path, monkeypatch):
    path.write_bytes(small_file[0])
    monkeypatch.setattr(layout, "FORMAT", 0)
    with pytest.raises(met.MetError, match="update MET"):
        met.read_recording(path)


def test_a_state_that_points_outside_its_model_is_not_run(sim):
    run = sim.run(0.01)
    run.snapshots[0].state.plans["samples"][0] = 99
    with pytest.raises(met.MetError, match="does not fit"):
        run.repeat()


def test_awkward_names_get_distinct_fields_and_keep_their_own(path):
    model = load("planar3")._model
    joints = [replace(joint, name=name) for joint, name in zip(model.joints, ["=1+1", "<b>", "B"], strict=True)]
    run = met.Simulation(met.Arm(replace(model, joints=tuple(joints), poses={}))).run(0.01)
    run.save(path)
    assert_same_bits(met.read_recording(path), run)
    with path.open("rb") as file:
        first = next(make_reader(file, decoder_factories=[DecoderFactory()]).iter_decoded_messages(["/met/telemetry"]))
    assert first.decoded_message.x1_1_torque == run["=1+1.torque"][0]
    assert first.decoded_message.b_torque_2 == run["B.torque"][0]


def test_the_format_1_sample_opens_and_repeats():
    run = met.read_recording(SAMPLES / "recording_v1.mcap")
    assert (run.time[0], len(run.time), run.model.name) == (0.1, 200, "Planar 3")
    assert {type(event.command) for event in run.events} == first_sample_commands()
    assert run["elbow.command"][0] != run["elbow.command"][50]
    assert list(run["shoulder.device_position"][24:26]) == [0.0, 0.75]
    again = run.repeat()
    for channel in run.channels:
        assert_allclose(again[channel], run[channel], atol=1e-7, err_msg=channel)


@pytest.mark.parametrize("version", [1, 2])
def test_a_trigger_that_was_armed_before_a_recording_still_watches_its_channel(version):
    run = met.read_recording(SAMPLES / f"recording_trigger_v{version}.mcap")
    again = run.repeat()
    for each in (run, again):
        assert [event.text.split(" is ")[0] for event in each.events if "correcting" in event.text] == [
            "A correcting motion begins, since ball.velocity.z"
        ]
    for channel in run.channels:
        assert_allclose(again[channel], run[channel], atol=1e-7, err_msg=channel)


def test_the_format_2_sample_of_real_servos_opens_and_repeats():
    """It begins in mid-run, with demands on their way, an observer, noise, a told payload and a believed model."""
    run = met.read_recording(SAMPLES / "recording_servos_v2.mcap")
    again = run.repeat()
    assert run.model.believed.mass < run.model.mass
    assert readback_at(run, run.snapshots[0]).tuned_model().moving_joints[0].drive.monitors == ()
    for channel in run.channels:
        assert_allclose(again[channel], run[channel], atol=1e-7, err_msg=channel)


def test_a_format_1_recording_repeats_with_its_rounded_timing_its_tachometer_and_its_payload_known():
    run = met.read_recording(SAMPLES / "recording_servos_v1.mcap")
    again = run.repeat()
    assert np.ptp(run["elbow.position"]) > 0.01
    assert run["payload2.mass"][-1] == 2.0
    for joint in ("shoulder", "elbow", "wrist"):
        assert_allclose(again[f"{joint}.position"], run[f"{joint}.position"], atol=1e-6, err_msg=joint)


def test_a_format_1_recording_with_a_mimic_joint_repeats_with_a_linkage():
    run = met.read_recording(SAMPLES / "recording_mimic_v1.mcap")
    again = run.repeat()
    assert_allclose(again["lift.position"], run["lift.position"], atol=5e-3)
    assert_allclose(again["level.position"][-1], -again["lift.position"][-1], atol=1e-8)
