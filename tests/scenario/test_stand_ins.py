"""A requirement never passes on a value that nothing measured."""

import pickle

import numpy as np
import pytest

import met_gui as met
from met_gui.features.catalog import new_engine
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario
from support.arms import load

WIDE = {"rad": "at_most_rad = 1e9", "rad/s": "at_most_rad = 1e9"}


def judged(folder, channel, commands="", arm="puma560", head="", keys='measure = "peak"'):
    """Return the verdict on a bound so wide that any measured value keeps it."""
    units = {each.name: each.unit for each in new_engine(load(arm)._model).telemetry.channels}
    requirement = f'[[requirement]]\nchannel = "{channel}"\n{keys}\n{WIDE.get(units[channel], "at_most = 1e9")}'
    text = f'format = 1\narm = "{arm}"\nduration_s = 2\n{head}\ncommand = [{commands}]\n{requirement}'
    (folder / "scenario.toml").write_text(text)
    player = ScenarioPlayer(read_scenario(folder / "scenario.toml"))
    player.run()
    assert player.passed == player.verdicts[0].passed
    return player.verdicts[0]


STOP = "{ at_s = 1, stop = true }"
PAYLOAD = "{ at_s = 0, add_payload = { mass = 1, size = 0.1, held = true } }"
WELD = '{ at_s = 0, constrain = { kind = "weld", frame = "tool", here = true } }'
FLOOR = '{ at_s = 0, constrain = { kind = "surface", frame = "tool", here = true } }'
PRESS = '{ at_s = 0, press = { constraint = "contact1", force = 5 } }'
LINE = "{ at_s = 0, line = { xyz = [0.4, 0.3, 0.3], speed_m_s = 0.01 } }"


@pytest.mark.parametrize(
    ("channel", "commands", "cause"),
    [
        ("elbow.device_position", "", "device"),
        ("elbow.device_torque", "", "no device"),
        ("elbow.error", STOP, "at 1 s: elbow had no set point"),
        ("elbow.command", '{ at_s = 0.5, mode = { joint = "elbow", mode = "limp" } }', "at 0.5 s"),
        ("elbow.target", '{ at_s = 0.5, mode = { joint = "elbow", mode = "brake" } }', "at 0.5 s"),
        ("elbow.error", f"{FLOOR}, {PRESS}", "force control"),
        ("loop.lateness", "", "not paced"),
        ("payload1.z", "", "no payload1"),
        ("payload2.z", PAYLOAD, "no payload2"),
        ("payload1.z", PAYLOAD + ', { at_s = 1, remove_payload = "payload1" }', "at 1 s"),
        ("contact1.gap", "", "not in force"),
        ("contact1.gap", WELD + ', { at_s = 1, open_constraint = "contact1" }', "at 1 s"),
        ("contact2.force.z", WELD, "not in force"),
        ("grapple1.moment.x", "", "not in force"),
        ("base.travel", "", "not on its rail"),
        ("press.error", FLOOR, "not pressing"),
        ("flying.miss", "{ at_s = 0, jog = { joint = 'waist', rate_deg_s = 5, duration_s = 5 } }", "no target"),
        ("flying.reason", "", "not being flown"),
        ("patterns.clipped", "", "no motion"),
        ("ball.height", "{ at_s = 0, add_wall = { distance_m = 0.1 } }", "no ball"),
        ("wall.force", "{ at_s = 0, add_ball = {} }", "no wall"),
        ("stylus.force.y", "", "no stylus"),
    ],
)
def test_a_stand_in_fails_and_the_verdict_says_why(tmp_path, channel, commands, cause):
    verdict = judged(tmp_path, channel, commands)
    assert not verdict.passed
    assert verdict.judgement().value is None
    assert "nothing measured it" in verdict.describe()
    assert cause in verdict.describe()


@pytest.mark.parametrize(
    ("channel", "commands", "keys"),
    [
        ("elbow.error", STOP, 'measure = "peak"\nto_s = 1'),
        ("elbow.error", STOP + ", { at_s = 1.5, clear_stop = true }", 'measure = "final"'),
        ("elbow.position", STOP, 'measure = "range"'),
        ("waist.error", '{ at_s = 0.5, mode = { joint = "elbow", mode = "limp" } }', 'measure = "peak"'),
        ("payload1.z", PAYLOAD, 'measure = "range"'),
        ("contact1.gap", WELD, 'measure = "peak"'),
        ("contact1.force.z", WELD + ', { at_s = 1, open_constraint = "contact1" }', 'measure = "peak"\nfrom_s = 1.5'),
        ("contact1.force.z", FLOOR.replace("here = true", "xyz = [0, 0, -5]"), 'measure = "peak"'),
        ("press.force", f"{FLOOR}, {PRESS}", 'measure = "mean"'),
        ("flying.miss", LINE, 'measure = "peak"'),
        ("ball.height", "{ at_s = 0, add_ball = {} }", 'measure = "max"'),
    ],
)
def test_a_measured_value_passes(tmp_path, channel, commands, keys):
    verdict = judged(tmp_path, channel, commands, keys=keys)
    assert verdict.passed, verdict.describe()


@pytest.mark.parametrize("flexible", [False, True])
def test_bending_is_measured_only_while_the_links_bend(tmp_path, flexible):
    verdict = judged(tmp_path, "upper_boom.deflection.z", arm="ssrms", head=f"flexible = {str(flexible).lower()}")
    assert verdict.passed == flexible


def test_a_passive_joint_has_no_error(tmp_path):
    assert "passive" in judged(tmp_path, f"{load('pendulum').joints[0]}.error", arm="pendulum").describe()


def test_every_channel_that_rests_at_zero_has_a_source_or_is_truly_zero():
    """A new channel must say what it measures, or be listed here as a count, a flag or a true zero."""
    engine = new_engine(load("ssrms")._model)
    engine.advance(10)
    ring = engine.telemetry
    rows = ring.read(0, 10)[1]
    staged = [ring.channels[k] for k in range(len(ring.plain_columns), len(ring.channels)) if not rows[:, k].any()]
    true_zeros = ("base.", "tool.contact_", *(f"touch{number}.force." for number in range(1, 5)))
    always = {each.name.split(".")[-1] for each in staged if not (each.source or each.name.startswith(true_zeros))}
    flags = {"device_position_valid", "device_torque_valid", "payload"}
    assert always == {"mass", "holding", "flexible", "engaged", "mode", "playing", "present", "wanted"} | flags


def test_a_run_with_its_channels_sources_can_be_pickled():
    sim = met.Simulation(load("pa10"))
    sim.add_ball()
    sim.fly((0.0, 0.0, 0.01))
    run = sim.run(0.01)
    assert np.array_equal(pickle.loads(pickle.dumps(run))["flying.pace"], run["flying.pace"])
