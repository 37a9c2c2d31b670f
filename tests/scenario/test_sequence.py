from dataclasses import replace

import numpy as np
import pytest

import met_gui as met
from met_gui.engine.commands import Move, SetServo
from met_gui.errors import MetError
from met_gui.features.cartesian.commands import Fly
from met_gui.features.catalog import new_engine
from met_gui.features.structure.commands import AddPayload
from met_gui.files.demos import DEMOS
from met_gui.model.structure import Payload
from met_gui.model.toml.writer import model_toml
from met_gui.recording.run import next_run
from met_gui.scenario import sequence
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.scenario import ArmSource
from met_gui.scenario.sequence import clips, cut_waiting, new_sequence, open_sequence
from met_gui.scenario.waiting import find_cuts
from met_gui.scenario.writer import Flown, recorded_scenario
from met_gui.session import Session


def written(tmp_path, text, arm="planar3", duration=20):
    return new_sequence(f'format = 1\narm = "{arm}"\nduration_s = {duration}\n{text}', tmp_path / "mine.toml")


def played(scenario):
    player = ScenarioPlayer(scenario)
    player.run()
    return player


def flown_with_pauses(arm="planar3"):
    engine = new_engine(met.load(arm)._model)
    engine.advance(5000)
    engine.submit(Move({"elbow": 1.0}))
    engine.advance(12_000)
    for _ in range(200):
        engine.submit(Fly((-0.03, 0.0, 0.0)))
        engine.advance(10)
    engine.advance(12_000)
    return engine


def test_what_was_flown_is_cut_short_and_ends_where_it_did(tmp_path):
    engine = flown_with_pauses("pa10")
    document = new_sequence(Flown.of(Session(engine)).text(ArmSource("pa10"), tmp_path), tmp_path / "mine.toml")
    assert [(clip.text, len(clip.places)) for clip in clips(document.data)] == [("Move elbow", 1), ("Hand flying", 200)]
    with document.edit("Dress") as data:
        sequence.add(data, "caption", {"at_s": 9, "caption": "x" * 45})  # 4.5 s to read
        sequence.add(data, "camera", {"at_s": 23, "camera": {"span_m": 2, "move_s": 3}})
        sequence.add(data, "requirement", {"channel": "tool.x", "measure": "range", "from_s": 17, "at_least": 0.05})
    cuts = cut_waiting(document)
    document.save()
    scenario = read_scenario(tmp_path / "mine.toml")
    assert scenario.ticks == 31_000 - 1000 * cuts.seconds <= 16_000
    _, flight, caption, view, requirement = clips(document.data)
    assert 4.5 <= flight.start - caption.start < 5.5
    assert requirement.start == flight.start
    assert flight.end < view.start < view.end == view.start + 3 < scenario.ticks / 1000
    player = played(scenario)
    assert player.passed
    assert player.engine.readback.positions == pytest.approx(engine.readback.positions, abs=2e-4)


@pytest.mark.parametrize(
    ("command", "busy_until"),
    [
        ('signal = { joint = "wrist", shape = "square", amplitude_deg = 1, frequency_hz = 0.01 }', 20),
        ('push = { frame = "tool", force = [0, 0, 0.001], duration_s = 14 }', 15),
        ("jog = { joint = 'wrist', rate_deg_s = 0, duration_s = 14 }", 15),
        ("points = { time_s = [0, 14], wrist_deg = [0, 0] }", 15),
        ("add_payload = { mass = 1, size = [0.1, 0.1, 0.1], xyz = [3, 3, 0], velocity = [0.001, 0, 0] }", 20),
        ("add_payload = { mass = 1, size = [0.1, 0.1, 0.1], xyz = [3, 3, 0], spin_deg_s = [0, 0, 0.1] }", 20),
    ],
)
def test_nothing_is_cut_while_something_is_under_way(tmp_path, command, busy_until):
    text = f"gravity = [0, 0, 0]\ncommand = [{{ at_s = 1, {command} }}, {{ at_s = 10, guard = true }}]"
    spans = cut_waiting(written(tmp_path, text)).spans
    assert all(span.start >= 1000 * busy_until for span in spans)
    assert bool(spans) == (busy_until < 20)


def test_a_flight_begins_with_the_gains_that_it_had_although_later_ones_are_saved(tmp_path):
    engine = new_engine(met.load("planar3")._model, gravity=(0, 0, -9.81))
    engine.submit(Move({"elbow": 1.0}))
    engine.advance(300)
    engine.submit(SetServo("elbow", {"kp": 20.0}))
    engine.advance(100)
    saved = replace(engine.readback.tuned_model(), gravity=(0, 0, 0))
    (tmp_path / "arm.toml").write_text(model_toml(saved, tmp_path), "utf-8")
    text = Flown.of(Session(engine)).text(ArmSource(str(tmp_path / "arm.toml")), tmp_path)
    again = played(new_sequence(text, tmp_path / "mine.toml").value).engine
    assert again.readback.positions == pytest.approx(engine.readback.positions, abs=1e-9)


def test_an_arm_that_hunts_within_its_backlash_is_at_rest(tmp_path):
    document = written(tmp_path, "command = [{ at_s = 0, move = { wrist_roll_deg = 5 } }]", "ssrms", 40)
    assert cut_waiting(document).seconds >= 25


def test_a_wait_is_kept_if_what_follows_depends_on_it(tmp_path):
    """The integrator winds up against a jam while nothing moves, and then throws the joint."""
    commands = """command = [
        { at_s = 4, servo = { joint = "wrist", ki = 5 } },
        { at_s = 4, fault = { joint = "wrist", kind = "jam" } },
        { at_s = 4.1, step = { wrist_deg = 1 } },
        { at_s = 15, fault = { joint = "wrist", kind = "jam", severity = 0 } },
    ]"""
    document = written(
        tmp_path, "gravity = [0, 0, 0]\nstart = { joints = { wrist_deg = 0 } }\n" + commands, duration=15.5
    )
    before = played(document.value).engine.readback.positions
    assert [span.stop for span in cut_waiting(document).spans] == [4000]
    assert played(document.value).engine.readback.positions == pytest.approx(before, abs=1e-5)


def test_a_cut_never_changes_a_verdict(tmp_path):
    text = """command = [{ at_s = 8, move = { elbow_deg = 10 } }]
    requirement = [{ name = "Brisk", channel = "elbow.rate", measure = "rms", from_s = 8, at_least_deg = 20 }]"""
    document = written(tmp_path, text)
    (before,) = played(document.value).verdicts
    assert find_cuts(replace(document.value, requirements=()), only_first=True).spans == (range(1000, 8000),)
    cuts = cut_waiting(document)
    assert (cuts.seconds, cuts.kept_for) == (7, ("Brisk",))
    assert played(document.value).verdicts[0].value == pytest.approx(before.value, rel=1e-4)


def test_hours_of_standing_before_the_first_command_are_not_simulated(tmp_path):
    engine = new_engine(met.load("planar3")._model, step=0.002)
    flown = Flown.of(Session(engine))
    late = Flown(**vars(flown) | {"commands": [(10**8, Move({"elbow": 1.0}))], "ticks": range(10**8 + 500)})
    assert 120 < new_sequence(late.text(ArmSource("planar3"), tmp_path), tmp_path / "a.toml").data["duration_s"] < 241


def test_a_recording_that_begins_midway_becomes_a_scenario_or_is_refused(tmp_path):
    engine = new_engine(met.load("planar3")._model)
    engine.submit(SetServo("elbow", {"kp": 777.0}), Move({"shoulder": 0.5}))
    engine.advance(5000)
    first = engine.log.count
    engine.schedule([(5500, Move({"elbow": 0.3}))])
    run = next_run(engine, 3.0, first)[0]
    again = played(new_sequence(recorded_scenario(run, [], tmp_path), tmp_path / "a.toml").value).engine
    assert again.readback.drive("elbow").servo.kp == 777
    assert again.readback.positions == pytest.approx(engine.readback.positions, abs=2e-4)
    engine.submit(AddPayload(Payload(1.0, inertia=(0.01, 0.01, 0.01, 0, 0, 0), held=True)))
    engine.advance(100)
    with pytest.raises(MetError, match="began with a payload"):
        recorded_scenario(next_run(engine, 0.5, engine.log.count)[0], [], tmp_path)


def test_a_demo_is_edited_as_a_copy_and_a_cue_splits_into_its_caption_and_view(tmp_path):
    document = open_sequence(DEMOS / "redundancy.toml")
    before = document.value
    with document.edit("Drag") as data:
        sequence.move(data, [clip for clip in clips(data) if clip.lane == "camera"][1], 6.5)
    assert [move.tick for move in document.value.cues.moves] == [0, 6500, 15_000]
    assert document.value.cues.caption_ticks == before.cues.caption_ticks
    with document.edit("Delete") as data:
        sequence.delete(data, next(clip for clip in clips(data) if clip.lane == "caption"))
    assert (document.value.cues.at(0).caption, document.value.cues.at(0).plots) == ("", before.cues.at(0).plots)
    with pytest.raises(MetError, match="part of MET"):
        document.save()
    document.save(tmp_path / "copy.toml")
    assert read_scenario(tmp_path / "copy.toml").cues == document.value.cues


def test_a_spell_of_flying_is_moved_copied_and_deleted_whole_and_comments_stay(tmp_path):
    flying = "".join(
        f"[[command]]\nat_s = {2 + k / 10:g}\njog = {{ joint = 'wrist', rate_deg_s = 9 }}\n" for k in range(11)
    )
    text = f"{flying}\n# Last of all.\n[[command]]\nat_s = 4  # late\npose = 'home'\n"
    (path := tmp_path / "mine.toml").write_text(f'format = 1\narm = "planar3"\nduration_s = 5\n{text}')
    document = open_sequence(path)

    def starts_after(change, which, *values, **options):
        with document.edit("Change") as data:
            change(data, clips(data)[which], *values, **options)
        return [clip.start for clip in clips(document.data)], document.data["duration_s"]

    assert starts_after(sequence.move, 0, 1.0) == ([1, 4], 5)
    assert starts_after(sequence.duplicate, 0) == ([1, 3, 6], 7)
    with pytest.raises(MetError, match="mixed up"):
        starts_after(sequence.move, 1, 1.5)
    with pytest.raises(MetError, match="would pass"):
        starts_after(sequence.move, 2, 3.5, with_later=True)
    assert starts_after(sequence.move, 1, 4.0, with_later=True) == ([1, 4, 7], 8)
    assert starts_after(sequence.delete, 0) == ([4, 7], 8)
    assert starts_after(sequence.move, 1, 9.0) == ([4, 9], 11)
    document.save()
    assert "# Last of all.\n[[command]]\nat_s = 9" in path.read_text()
    assert "# late" in path.read_text()
    assert np.diff([tick for tick, _ in read_scenario(path).commands[:-1]]).tolist() == [100] * 10
