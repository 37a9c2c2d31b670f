import pytest

from met_gui.simulation import commands
from met_gui.simulation.diagnosis import Diagnostician
from met_gui.simulation.engine import Engine
from support.arms import BUNDLED, load


def labels(name, *given, seconds=1.0, q=None):
    """Return every (joint, label) that is shown at some time after the commands."""
    engine = Engine(load(name)._model, q)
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
    assert labels("puma560", q=q) == {("wrist_bend", "singularity")}


def test_a_sweep_is_not_taken_for_instability():
    seen = labels("puma560", commands.Sweep("elbow", 40.0, 5.0, 200.0, 4.0), seconds=5.0)
    assert "unstable" not in {label for _, label in seen}
