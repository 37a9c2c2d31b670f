import pytest

from met_gui.analysis.diagnostician import Diagnostician
from met_gui.engine import commands
from met_gui.features.catalog import new_engine
from support.arms import BUNDLED, flywheel, load, monitors_off


def labels(name, *given, seconds=1.0, q=None):
    """Return every (joint, label) that is shown at some time after the commands."""
    engine = new_engine(load(name)._model, q)
    diagnostician, seen = Diagnostician(engine.mechanism, engine.telemetry), set()
    engine.submit(*given)
    for _ in range(20):
        engine.advance(round(seconds * 50))
        seen |= {(found.joint, found.label) for found in diagnostician.diagnose(engine.tick)}
    return seen


def elbow_home(name):
    return load(name).home[load(name).joints.index("elbow")]


@pytest.mark.parametrize("name", BUNDLED)
def test_a_resting_arm_has_no_complaint(name):
    assert not labels(name)


@pytest.mark.parametrize("name", BUNDLED)
@pytest.mark.parametrize(("shape", "frequency"), [("square", 0.2), ("square", 2.0), ("sine", 1.0), ("sine", 20.0)])
def test_a_test_signal_is_not_taken_for_instability(name, shape, frequency):
    seen = labels(name, commands.SetSignal("elbow", shape, 0.03, frequency), seconds=35.0)
    assert "unstable" not in {label for _, label in seen}


@pytest.mark.parametrize(
    ("name", "gains", "seconds"),
    [
        ("puma560", {"kd": 4000.0}, 1),
        ("planar3", {"kd": 0.0}, 5),
        ("ssrms", {"kd": 6e6}, 2),
        ("ssrms", {"ki": 2e7}, 60),
    ],
)
def test_instability_is_named(name, gains, seconds):
    given = commands.SetServo("elbow", gains), commands.SetTarget("elbow", elbow_home(name) + 0.02)
    assert ("elbow", "unstable") in labels(name, *given, seconds=seconds)


def test_limits_and_stops_are_named():
    assert ("elbow", "torque limit") in labels("puma560", commands.SetTarget("elbow", -1.0))
    assert ("elbow", "rate limit") in labels("puma560", commands.Move({"elbow": 0.5}))
    assert ("waist", "hard stop") in labels("puma560", commands.Push("trunk", moment=(0, 0, 200)), seconds=3)
    assert ("elbow", "jammed") in labels("puma560", commands.SetFault("elbow", "jam"))


def test_a_wrist_singularity_names_the_joint_that_leads_out_of_it():
    q = load("puma560").home
    q[4] = 0.0
    assert labels("puma560", q=q) == set()  # at rest it would never leave
    assert ("wrist_bend", "singularity") in labels("puma560", commands.Move({"waist": 0.3}), q=q)


def test_a_sweep_is_not_taken_for_instability():
    seen = labels("puma560", commands.Sweep("elbow", 40.0, 5.0, 200.0, 4.0), seconds=5.0)
    assert "unstable" not in {label for _, label in seen}


def test_a_stuck_encoder_that_drives_a_joint_into_its_stop_is_not_blamed_on_gains():
    engine = new_engine(load("ssrms")._model)
    diagnostician, seen = Diagnostician(engine.mechanism, engine.telemetry), set()
    engine.submit(*monitors_off(engine.model))
    engine.submit(commands.SetFault("elbow", "stuck_encoder"), commands.Move({"elbow": elbow_home("ssrms") + 0.2}))
    for _ in range(160):
        engine.advance(250)
        found = diagnostician.diagnose(engine.tick)
        assert (found[0].joint, found[0].label) == ("elbow", "stuck encoder")
        seen |= set(found)
    assert "unstable" not in {each.label for each in seen}
    shaken = [each.predicate for each in seen if each.label == "shaken"]
    assert shaken
    assert all("by elbow, which has a stuck encoder" in words for words in shaken)


@pytest.mark.parametrize(("name", "gains"), [("puma560", {"kd": 4000.0}), ("planar3", {"kd": 0.0, "ki": 1e5})])
def test_the_joints_that_an_unstable_one_shakes_are_not_called_unstable(name, gains):
    given = commands.SetServo("elbow", gains), commands.SetTarget("elbow", elbow_home(name) + 0.02)
    assert {joint for joint, label in labels(name, *given, seconds=5) if label == "unstable"} == {"elbow"}


def test_a_runaway_from_a_push_is_not_blamed_on_gains():
    engine = new_engine(flywheel(1.0, kp=1.0)._model)
    engine.submit(commands.Push("wheel", moment=(0, 0, 9e4)), commands.SetEffortLimit("axle", 1.0))
    assert not engine.advance(20_000)
    assert "Lower the push on wheel" in engine.log.faults[-1].text
