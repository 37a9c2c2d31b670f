import sys

import numpy as np
import pytest
from mcap.reader import make_reader
from numpy.testing import assert_array_equal
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

import met_gui as met
from support.arms import load
from support.runs import SAMPLES

JOINT_STATE = "sensor_msgs/msg/JointState"
ANGLES = np.sin(0.02 * np.arange(100))


def record(path, kind, stamped=True):
    """Two publishers share the topic, as an arm and its gripper do. Messages arrive late, and unevenly."""
    store = get_typestore(Stores.ROS1_NOETIC if kind == "ros1" else Stores.ROS2_HUMBLE)
    types, serialize = store.types, store.serialize_ros1 if kind == "ros1" else store.serialize_cdr
    if kind == "ros1":
        writer = rosbag1.Writer(path)
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[kind])
    with writer:
        topic = writer.add_connection("/joint_states", JOINT_STATE, typestore=store)
        writer.add_connection("/chatter", "std_msgs/msg/String", typestore=store)
        for row, angle in enumerate(ANGLES):
            time = 1_700_000_000 * 10**9 + row * 8_000_000
            stamp = types["builtin_interfaces/msg/Time"](*divmod(time * stamped, 10**9))
            header = types["std_msgs/msg/Header"](*[row] * (kind == "ros1"), stamp, "")
            order = slice(None, None, (-1) ** row)
            parts = (
                ["wrist", "elbow"][order],
                np.array([-angle, angle][order]),
                np.zeros(0),
                np.array([1.0, 2 * angle][order]),
            )
            for each in (parts, (["finger"], np.ones(1), np.zeros(0), np.zeros(0))):
                message = serialize(types[JOINT_STATE](header, *each), JOINT_STATE)
                writer.write(topic, time + stamped * (row % 3) * 10**6, message)


@pytest.mark.parametrize(
    ("kind", "name", "inside", "stamped"),
    [
        ("ros1", "rig.bag", "", True),
        ("ros1", "rig.bag", "", False),
        ("SQLITE3", "rig", "", True),
        ("SQLITE3", "rig", "rig.db3", True),
        ("MCAP", "rig", "metadata.yaml", True),
        ("MCAP", "rig", "rig.mcap", True),
    ],
)
def test_a_bag_gives_its_joint_states_at_their_stamps(tmp_path, kind, name, inside, stamped):
    record(tmp_path / name, kind, stamped)
    log = met.read_log(tmp_path / name / inside, load("planar3"))
    assert (log.channels, log.telemetry.step) == (
        ["elbow.position", "elbow.torque", "wrist.position", "wrist.torque"],
        0.008,
    )
    assert_array_equal(
        [log["elbow.position"], log["wrist.position"], log["elbow.torque"]], [ANGLES, -ANGLES, 2 * ANGLES]
    )
    notes = " ".join(log.notes)
    assert [words in notes for words in ("finger", "/chatter", "SI was assumed")] == [True] * 3
    assert ("their arrival" in notes, "ows that repeat" in notes) == (not stamped, False)


def test_a_damaged_bag_and_a_missing_package_are_named(tmp_path, monkeypatch):
    record(path := tmp_path / "rig.bag", "ros1")
    path.write_bytes(path.read_bytes()[:6000])
    with pytest.raises(met.MetError, match=r"rig\.bag: it is damaged"):
        met.read_log(path)
    monkeypatch.setitem(sys.modules, "rosbags", None)
    with pytest.raises(met.MetError, match="pip install rosbags"):
        met.read_log(path)


def messages(path):
    found = {}
    with AnyReader([path]) as bag:
        for connection, _, data in bag.messages():
            found.setdefault(connection.topic, []).append(bag.deserialize(data, connection.msgtype))
    return found


def test_rosbags_reads_every_message_of_a_recording(tmp_path):
    with met.Simulation(load("planar3")) as sim:
        sim.record(tmp_path / "run.mcap")
        sim.move({"elbow": 0.5})
        sim.run(0.02)
        sim.set_base("floating", mass=50.0, inertia=(5.0, 5.0, 5.0))
        sim.run(0.03)
    run, found = met.read_recording(tmp_path / "run.mcap"), messages(tmp_path / "run.mcap")
    assert_array_equal([each.elbow_position for each in found["/met/telemetry"]], run["elbow.position"])
    assert found["/met/telemetry/space"][-1].base_x == run["base.x"][-1]
    assert len(found["/met/events"]) == len(run.events)
    for path in (tmp_path / "run.mcap", *SAMPLES.glob("*_v2.mcap")):
        with path.open("rb") as stream:
            mcap = make_reader(stream)
            assert mcap.get_header().profile == "ros2"
            assert {each.message_encoding for each in mcap.get_summary().channels.values()} == {"cdr"}


@pytest.mark.parametrize("suffix", [".mcap", ".bag"])
def test_an_export_is_byte_for_byte_what_rosbags_makes_of_the_same_messages(tmp_path, suffix):
    sim = met.Simulation(arm := load("puma560"))
    sim.move({"elbow": -1.0})
    (run := sim.run(0.05)).export(path := tmp_path / f"joints{suffix}")
    states = messages(path)["/joint_states"]
    assert [each.header.stamp.nanosec for each in states] == list(range(0, 50_000_000, 1_000_000))
    assert states[0].name == arm.joints
    for field, quantity in (("position", "position"), ("velocity", "rate"), ("effort", "torque")):
        assert_array_equal([getattr(each, field)[2] for each in states], run[f"elbow.{quantity}"])
    store = get_typestore(Stores.ROS1_NOETIC if suffix == ".bag" else Stores.ROS2_HUMBLE)
    serialize = store.serialize_ros1 if suffix == ".bag" else store.serialize_cdr
    with AnyReader([path]) as bag:
        for connection, _, data in bag.messages():
            assert serialize(bag.deserialize(data, connection.msgtype), connection.msgtype) == data


def test_a_bag_never_replaces_a_recording(tmp_path):
    (run := met.Simulation(load("planar3")).run(0.01)).save(tmp_path / "run.mcap")
    with pytest.raises(met.MetError, match="it is a recording"):
        run.export(tmp_path / "run.mcap", overwrite=True)
    assert met.read_recording(tmp_path / "run.mcap").channels == run.channels
