import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import trimesh

import met_gui as met
from met_gui.analysis.studies.case import run_case
from met_gui.analysis.studies.study import read_study
from met_gui.errors import MetError
from met_gui.model.loading import read_model
from met_gui.model.scene import with_scene, without_scene
from met_gui.model.scene_file import parse_scene, read_scene
from met_gui.scenario.player import ScenarioPlayer
from met_gui.scenario.reader import read_scenario
from met_gui.scenario.writer import save_as_scenario
from support.command_line import met_here
from support.runs import SAMPLES

bundled = cache(read_model)
BENCH = SAMPLES / "scene_v1.toml"
BALL = '[[obstacle]]\nname = "{}"\nshape = "sphere"\nradius = 0.1\n'
PART = '[[payload]]\nname = "{}"\nmass = 1\nsize = 0.1\n'


def test_a_placed_payload_rests_on_its_table_from_the_start_and_after_a_reset(tmp_path):
    sim = met.Simulation(met.load("pa10", scene=BENCH))
    for _ in range(2):
        run = sim.run(0.5)
        place = [run[f"payload1.{each}"][-1] for each in ("x", "y", "z", "yaw")]
        assert place == pytest.approx([0.7, 0.1, 0.26, np.radians(30)], abs=1e-4)
        assert run["collision.force"][-1] == pytest.approx(0.5 * 9.81, rel=1e-4)
        assert not sim._engine.log.faults
        sim.remove_payload("payload1")
        sim.reset()
    assert sim.add_payload("Block, 1 kg", held=True) == "payload2"
    sim.tuned_arm().save(tmp_path / "arm.toml")
    saved, plain = read_model(tmp_path / "arm.toml"), bundled("pa10")
    assert (saved.obstacles, saved.ports, saved.contact) == (plain.obstacles, plain.ports, plain.contact)
    assert [each.name for each in saved.payloads] == [each.name for each in plain.payloads]


def test_a_scene_stands_on_the_floor_of_an_arm_whose_origin_is_above_it():
    model = read_model("puma560", scene=BENCH)
    heights = model.obstacles[-2].visual.origin, model.payload_geometry[-1].start, model.ports[-1].origin
    assert model.contact.floor < -0.6
    assert [each.xyz[2] - model.contact.floor for each in heights] == pytest.approx([0.18, 0.26, 0.1])


def test_a_held_payload_comes_first_and_a_parked_one_stays(tmp_path):
    text = PART.format("a") + "xyz = [2, 0, 1]\nparked = true\n" + PART.format("b") + "held = true\n"
    (tmp_path / "s.toml").write_text(f"format = 1\n{text}")
    run = met.Simulation(met.load("pa10", scene=tmp_path / "s.toml")).run(0.1)
    assert (run["payload2.x"][-1], run["payload2.z"][-1]) == (2, 1)
    assert run["payload1.z"][-1] == pytest.approx(run["tool.z"][-1], abs=1e-6)


def test_taking_the_scene_away_leaves_the_arm_with_its_own_things():
    arm = bundled("ssrms")
    model = with_scene(arm, read_scene(BENCH))
    assert (len(model.obstacles), len(model.ports)) == (len(arm.obstacles) + 2, 2)
    assert without_scene(model) == arm


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BALL.format("Base"), "obstacle 'Base': the arm has a link of that name; rename the scene's obstacle"),
        (PART.format("block, 1 kg"), "the arm has a payload of that name"),
        (BALL.format("floor"), "MET keeps that name"),
        (BALL.format("a") + PART.format("a"), "the scene has the obstacle 'a' too"),
        (BALL.format("a") + '[contact]\nintended = [["a", "finger"]]', "unknown link, obstacle, port or payload"),
        (BALL.format("a") + '[contact]\nintended = [["base", "floor"]]', "neither 'base' nor 'floor' is in the scene"),
        ('[[port]]\nname = "a"\nframe = "truss"', "port 'a': unknown frame 'truss'"),
        (PART.format("a") + "held = true\nxyz = [0, 0, 0]", "held, and also placed"),
        (PART.format("a") + "parked = true", "parked, but has no place"),
        ("".join(PART.format(k) + "xyz = [0, 0, 0]\n" for k in range(40)), "40 payloads at the start"),
        ('[[obstacle]]\nname = "a"\nshape = "mesh"\nfile = "gone.stl"', "gone.stl does not exist"),
    ],
)
def test_a_scene_that_cannot_be_used_says_why(text, words, tmp_path):
    with pytest.raises(MetError, match=words):
        with_scene(bundled("pa10"), parse_scene(f"format = 1\n{text}", tmp_path, "s.toml"))


def test_the_command_line_checks_a_scene_alone_and_on_an_arm(tmp_path):
    assert "part: 0.5 kg, centre of mass at (0, 0, 0.03) m, free at (0.7" in met_here("check", BENCH).stdout
    (path := tmp_path / "s.toml").write_text("format = 1\n" + BALL.format("lamp") + "xyz = [0, 0.1, 0.45]")
    for arguments in (("pa10", "--scene", path), (path, "--arm", "pa10")):
        refused = met_here("check", *arguments)
        assert (refused.returncode, " mm inside lamp" in refused.stderr) == (2, True)
    assert "is a scene" in met_here("tune", path).stderr
    assert "not a scene" in met_here("check", "pa10", "--scene", SAMPLES / "model_v1.toml").stderr
    assert "leave --scene out" in met_here("check", "ball", "--scene", path).stderr


def test_a_scenario_names_its_scene_a_study_has_it_and_a_recording_needs_no_file(tmp_path):
    (cell := tmp_path / "cell").mkdir()
    trimesh.creation.box((0.2, 0.2, 0.2)).export(cell / "crate.stl")
    crate = '[[obstacle]]\nname = "crate"\nshape = "mesh"\nfile = "crate.stl"\nxyz = [0, -0.7, 0.1]\n'
    (cell / "s.toml").write_text(BENCH.read_text() + crate)
    wanted = '[[requirement]]\nchannel = "collision.force"\nmeasure = "final"\nat_least = 4.9\nat_most = 4.91'
    (tmp_path / "a.toml").write_text(f'format = 1\narm = "pa10"\nscene = "cell/s.toml"\nduration_s = 0.3\n{wanted}')
    (tmp_path / "b.toml").write_text(
        'format = 1\nscenario = "a.toml"\n[[vary]]\nparameter = "coulomb"\nfactors = [1, 2]'
    )
    study = read_study(tmp_path / "b.toml")
    assert run_case(study.plan, study.cases[-1]).status == "passed"

    player = ScenarioPlayer(read_scenario(tmp_path / "a.toml"))
    player.session.record(tmp_path / "run.mcap")
    player.run()
    player.session.close()
    save_as_scenario(player.session, source := player.scenario.source, cell / "again.toml")
    assert 'scene = "s.toml"' in (cell / "again.toml").read_text()
    (cell / "s.toml").write_text(BENCH.read_text())
    for stale in (source, replace(source, scene=None)):
        with pytest.raises(MetError, match="save the scene first"):
            save_as_scenario(player.session, stale, tmp_path / "stale.toml")

    shutil.rmtree(cell)
    assert "bit for bit" in met_here("run", tmp_path / "run.mcap").stdout
