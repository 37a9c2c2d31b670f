"""Changes of structure in scenarios and recordings."""

import numpy as np
import pytest

import met_gui as met
from met_gui.features.force_control.feature import FEATURE as FORCE_CONTROL
from met_gui.features.structure.commands import Latch, SetKnownPayload
from met_gui.features.structure.feature import FEATURE
from met_gui.recording.run import last_minute
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.writer import save_as_scenario
from support.arms import load
from support.runs import SAMPLES, assert_same_bits


def played(path):
    player = ScenarioPlayer(read_scenario(path))
    player.run()
    return player


def test_the_sample_has_every_command_and_survives_a_recording_and_being_saved_again(tmp_path):
    player = played(SAMPLES / "scenario_space_v1.toml")
    given = [command for _, command in player.scenario.commands]
    assert set(map(type, given)) >= set(FEATURE.commands) - {SetKnownPayload, Latch}  # which other samples have
    assert set(map(type, given)) & set(FORCE_CONTROL.commands)
    assert (player.passed, list(player.engine.log.faults)) == (True, [])
    run = last_minute(player.engine)
    run.save(tmp_path / "a.mcap")
    opened = met.read_recording(tmp_path / "a.mcap")
    assert [event.command for event in opened.events if event.command] == given
    assert_same_bits(opened.repeat(), run)
    save_as_scenario(player.session, player.scenario.source, tmp_path / "again.toml")
    assert [command for _, command in read_scenario(tmp_path / "again.toml").commands] == given


def test_the_format_1_recording_with_channels_that_begin_late_opens_and_repeats():
    run = met.read_recording(SAMPLES / "recording_space_v1.mcap")
    assert run["payload1.mass"][[0, -1]].tolist() == [0.0, 2.0]
    assert run.repeat()["grapple1.force.z"] == pytest.approx(run["grapple1.force.z"], abs=1e-5)


@pytest.mark.parametrize("in_memory", [True, False])
def test_channels_that_begin_during_a_recording_are_zero_before(tmp_path, monkeypatch, in_memory):
    monkeypatch.setattr("met_gui.recording.reader._MOST_IN_MEMORY", 2**40 * in_memory)
    monkeypatch.setattr("met_gui.recording.reader._BLOCK_BYTES", 2**16)
    with met.Simulation(load("pa10")) as sim:
        sim.record(tmp_path / "a.mcap")
        sim.run(3.0)
        sim.add_payload(2.0, (0.01, 0.01, 0.01), held=True)
        later = sim.run(9.0)
    run = met.read_recording(tmp_path / "a.mcap")
    assert not run["grapple1.force.z"][:3000].any()
    assert np.array_equal(run["grapple1.force.z"][3000:], later["grapple1.force.z"])
    assert_same_bits(run.repeat(), run)


def test_a_run_begun_with_everything_in_force_repeats_from_its_snapshot():
    arm = load("ssrms")
    sim = met.Simulation(arm, base="floating", flexible=True)
    sim.add_payload(arm._model.payloads[0].name, held=True)
    sim.constrain("ball", "payload1", arm._model.root.name)
    sim.move(dict(zip(arm.joints, arm.home + 0.05, strict=True)))
    sim.run(1.0)
    run = sim.run(1.0)
    assert_same_bits(run.repeat(), run)


def test_a_scheduled_grapple_out_of_reach_is_a_fault_and_the_scenario_goes_on(tmp_path):
    path = tmp_path / "miss.toml"
    path.write_text(
        'format = 1\narm = "ets7"\nduration_s = 1\n'
        "[[command]]\nat_s = 0\nadd_payload = { mass = 5, size = 1, xyz = [1, 0, 0] }\n"
        "[[command]]\nat_s = 0.5\ngrapple = {}\n"
    )
    run = last_minute(played(path).engine)
    assert len(run.time) == 1000
    assert [(e.time, e.text[:24]) for e in run.events if e.kind == "fault"] == [(0.5, "payload1 is out of reach")]


def test_a_scenario_takes_the_next_free_names_as_a_script_does(tmp_path):
    add, hold = "add_payload = { mass = 5, size = 1 }", 'constrain = { kind = "ball", frame = "tool", here = true }'
    lines = [add, add, hold, hold, 'remove_payload = "payload1"', add, "reset = true", add, hold]
    text = "".join(f"[[command]]\nat_s = 0\n{line}\n" for line in lines)
    (tmp_path / "a.toml").write_text(f'format = 1\narm = "pa10"\nduration_s = 1\n{text}')
    given = [getattr(c, "constraint", c) for _, c in read_scenario(tmp_path / "a.toml").commands]
    names = " ".join(getattr(each, "name", "reset") for each in given)
    assert names == "payload1 payload2 contact1 contact2 payload1 payload1 reset payload1 contact1"
