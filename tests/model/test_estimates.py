"""What MET fills in stays an estimate, however the model is saved."""

import tomllib
from pathlib import Path

import pytest

import met_gui as met
from met_gui.analysis.gains import gain_set_of, read_gain_sets, write_gain_sets
from met_gui.model.estimates import as_data
from met_gui.model.toml.writer import model_hash, model_toml
from met_gui.recording.attachments import pack_model, unpack_model

BARE = """format = 1
link = [{ name = "base" }, { name = "arm", mass = 4, com = [0.3, 0, 0], inertia = { xx = 0.1, yy = 0.1, zz = 0.1 } }]
[[joint]]
name = "elbow"
parent = "base"
child = "arm"
axis = [0, 1, 0]
"""
PLACEMENT = {"name", "parent", "child", "axis"}
SAVED_BY_THE_RELEASE = Path(__file__).parents[1] / "samples" / "model_saved_estimates_v1.toml"


@pytest.fixture
def load(tmp_path):
    def load(more="", text=BARE):
        (tmp_path / "given.toml").write_text(text + more, "utf-8")
        return met.load(tmp_path / "given.toml")

    return load


@pytest.fixture
def saved(tmp_path):
    def saved(arm):
        """Return the keys that saving gives the joint's drive, and the arm opened again."""
        arm.save(path := tmp_path / "saved.toml", overwrite=True)
        file = tomllib.loads(path.read_text("utf-8"))
        assert "notes" not in file
        return {key: value for key, value in file["joint"][0].items() if key not in PLACEMENT}, met.load(path)

    return saved


def drive(arm):
    return arm._model.joint("elbow").drive


def has_note(arm, start):
    return any(note.startswith(start) for note in arm.notes)


@pytest.mark.parametrize(
    "given",
    [
        "",
        "passive = true",
        "motor = { inertia = 0.0, coulomb = 0.5 }",
        "servo = { kp = 300.0 }",
        *(f'servo = {{ preset = "{name}" }}' for name in ("odrive", "moteus", "mit", "ros2_control")),
        'servo = { preset = "moteus", sample_hz = 30000.0 }',
        'motor = { current_lag_s = 0.001 }\nservo = { preset = "odrive" }',
    ],
)
def test_saving_writes_what_was_given_and_nothing_else(load, saved, given):
    arm = load(given)
    keys, again = saved(arm)
    assert keys == tomllib.loads(given)
    assert (drive(again), again.estimates, again.notes) == (drive(arm), arm.estimates, arm.notes)


def test_a_ratio_added_after_saving_does_not_multiply_the_stand_in(load, tmp_path):
    load().save(tmp_path / "saved.toml")
    text = (tmp_path / "saved.toml").read_text("utf-8")
    geared = load(text=text.replace("[[joint]]\n", "[[joint]]\ngearbox = { ratio = 101 }\n"))
    assert geared.drive_figures()["elbow"].reflected_inertia == pytest.approx(0.2 * (0.1 + 4 * 0.3**2))


def test_a_removed_stand_in_stays_removed(load, saved):
    _, again = saved(load("motor = { inertia = 0 }"))
    assert drive(again).motor.inertia == 0.0
    assert not has_note(again, "No rotor")


@pytest.mark.parametrize("preset", ["none", "odrive", "moteus"])
def test_tuning_one_gain_makes_the_gains_data(load, saved, preset):
    sim = met.Simulation(load())
    sim.set_gains("elbow", preset=preset)
    assert saved(sim.tuned_arm())[0].get("servo", {"preset": "none"}) == {"preset": preset}
    assert has_note(sim.tuned_arm(), "No gains")

    gain = "position_gain" if preset == "odrive" else "kp"
    estimate = sim.gains("elbow")[gain]
    sim.set_gains("elbow", **{gain: 1.5 * estimate})
    keys, again = saved(tuned := sim.tuned_arm())
    assert drive(again).servo == drive(tuned).servo
    assert not has_note(tuned, "No gains")
    assert not has_note(again, "No gains")
    assert has_note(again, "No rotor")
    assert not keys.keys() & {"rate_limit_deg_s", "acceleration_limit_deg_s2", "brake_effort"}

    sim.set_gains("elbow", **{gain: estimate})  # as Undo does
    assert has_note(sim.tuned_arm(), "No gains")


def test_tuning_a_given_gain_keeps_the_estimated_ones_that_it_was_tuned_with(load, saved):
    sim = met.Simulation(load("servo = { kp = 300.0 }"))
    sim.set_gains("elbow", kp=400.0)
    assert saved(sim.tuned_arm())[0]["servo"].keys() == {"kp", "ki", "kd"}


def test_a_mimic_joints_widened_range_is_not_saved(load, tmp_path):
    follower = '[[joint]]\nname = "jaw"\nparent = "arm"\nchild = "jaw"\nmimic = { leader = "elbow" }\n'
    text = BARE.replace('{ name = "base" }', '{ name = "base" }, { name = "jaw" }')
    arm = load(f"limits_deg = [-90, 90]\n{follower}limits_deg = [0, 10]\n", text)
    arm.save(tmp_path / "saved.toml")
    file = tomllib.loads((tmp_path / "saved.toml").read_text("utf-8"))
    assert (file["joint"][1]["limits_deg"], "notes" in file) == ([0, 10], False)
    assert met.load(tmp_path / "saved.toml").notes == arm.notes
    assert unpack_model(pack_model(arm._model)) == arm._model


def test_a_gain_set_names_its_estimates(load, tmp_path):
    sets = {"first": gain_set_of(load("servo = { kp = 300.0 }")._model)}
    for _ in range(2):  # as the menu rewrites its file
        write_gain_sets(path := tmp_path / "gains.toml", sets, overwrite=True)
        sets = read_gain_sets(path)
    assert tomllib.loads(path.read_text("utf-8"))["set"]["first"]["elbow"]["estimated"] == ["ki", "kd", "dead_band"]


def test_a_recording_holds_the_estimates_and_knows_them(load):
    model = load('servo = { preset = "odrive" }')._model
    again = unpack_model(pack_model(model))
    assert again == model
    assert again.joint("elbow").drive.estimates == model.joint("elbow").drive.estimates != ()
    assert model_toml(again, Path()) == model_toml(model, Path())
    assert model_hash(model) == model_hash(model.with_drives({"elbow": as_data(model.joint("elbow").drive)}))


def test_a_file_saved_by_the_release_keeps_its_numbers_and_gets_its_estimates_back(load, saved):
    """Its kp was tuned before it was saved, although its note says that no gains are given."""
    text = SAVED_BY_THE_RELEASE.read_text("utf-8")
    arm, joint = load(text=text), tomllib.loads(text)["joint"][0]
    assert (drive(arm).motor.inertia, drive(arm).servo.kd) == (joint["motor"]["inertia"], joint["servo"]["kd"])
    assert has_note(arm, "No rotor")
    assert not has_note(arm, "No gains")
    assert saved(arm)[0] == {"servo": {gain: joint["servo"][gain] for gain in ("kp", "ki", "kd")}}

    geared = load(text=text.replace("[[joint]]\n", "[[joint]]\ngearbox = { ratio = 101 }\n"))
    assert "inertia" in geared.estimates["elbow"]
    assert "inertia" in load(text=text.replace("mass = 4", "mass = 7")).estimates["elbow"]
    edited = load(text=text.replace(f"inertia = {joint['motor']['inertia']!r}", "inertia = 0.05"))
    assert not has_note(edited, "No rotor")
