"""What is solid, what a touch means, and what the channels of clearance say."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose

import met_gui as met
from met_gui.collision.clearance import Clearance
from met_gui.collision.shapes import with_hulls
from met_gui.collision.solids import solids_of
from met_gui.features.contact.state import MOST_POINTS
from met_gui.model.geometry import Obstacle, Placement, Sphere, Visual
from met_gui.model.toml.reader import parse_model_toml
from met_gui.model.toml.writer import model_toml
from support.arms import BUNDLED, load
from support.robot_data import example_urdf
from support.solid_models import TABLE, G, block, box, faults, free_link, obstacle, scene
from support.solid_models import load as load_text

pytestmark = pytest.mark.filterwarnings("ignore:.*(has hit|begins|Solids touch).*:RuntimeWarning")
CUBE = 0.1, 0.1, 0.1
MOMENTS = [0.01 / 6] * 3  # of 1 kg as that cube


def test_the_floor_stops_an_arm_and_the_touch_is_a_fault():
    sim = met.Simulation(load("planar3"))
    sim.move({"shoulder": -0.5, "elbow": -1.0, "wrist": 0.0})
    run = sim.run(3.0)
    assert faults(run)[0].startswith("hand has hit the floor at")
    assert "hand has come within 28 mm of the floor" in [event.text for event in run.events]
    assert -0.005 < run["collision.clearance"].min() < 0
    touches = sim.touches
    assert {(touch.second, touch.intended) for touch in touches} == {("the floor", False)}
    assert sum(touch.force[2] for touch in touches) == pytest.approx(run["collision.force"][-1])
    assert_allclose([run[f"touch1.force.{axis}"][-1] for axis in "xyz"], touches[0].force, atol=1e-9)
    assert run["tool.contact_force.z"][-1] == pytest.approx(next(t.force[2] for t in touches if t.first == "hand"))


def test_nothing_is_solid_when_that_is_switched_off():
    sim = met.Simulation(load("planar3"), solid=False)
    sim.move({"shoulder": -0.5, "elbow": -1.0, "wrist": 0.0})
    run = sim.run(3.0)
    assert run["tool.z"][-1] < -0.3
    assert not faults(run)


def test_an_intended_touch_is_no_fault_and_counts_for_no_clearance_until_a_reset():
    sim = met.Simulation(load("pa10"))
    for intends in (True, False):
        sim.reset()
        sim.add_payload(1.0, MOMENTS, frame="world", xyz=(1, 0, 0.06))
        if intends:
            sim.intend_touch("floor", "payload1")
        run = sim.run(0.5)
        assert run["payload1.z"][-1] == pytest.approx(0.05 - G / 1e6, abs=1e-8)
        assert (bool(faults(run)), run["collision.scene_clearance"][-1] > 0.1) == (not intends, intends)
    with pytest.raises(met.MetError, match=r"flor.*floor"):
        sim.intend_touch("flor", "payload1")


@pytest.mark.parametrize("name", ["pa10", "puma560", example_urdf("panda")], ids=["pa10", "puma560", "panda"])
def test_the_channels_follow_the_exact_clearance(name):
    arm, random = load(name), np.random.default_rng(3)
    sim, clearance, q, errors = met.Simulation(arm), Clearance(arm._mechanism), arm.home, []
    while len(errors) < 150:
        target = np.clip(q + random.uniform(-1, 1, len(q)), *arm.limits.T)
        moves = {joint: at for joint, at in zip(arm.joints, target, strict=True) if "finger" not in joint}
        if clearance.first_hit([q, arm._model.positions(moves)]):
            continue
        q = np.array(arm._model.positions(moves))
        sim.move(moves)
        run = sim.run(1.5)
        positions = np.column_stack([run[f"{joint}.position"] for joint in arm.joints])
        found = run["collision.clearance"]
        errors += [found[k] / clearance.gaps(positions[k])[0].distance - 1 for k in range(0, 1500, 50)]
    print(f"worst {np.abs(errors).max():.1e}, median {np.median(np.abs(errors)):.1e}")
    assert np.abs(errors).max() < 0.02
    run = sim.run(1.2)
    at_rest = clearance.gaps([run[f"{joint}.position"][-1] for joint in arm.joints])[0]
    assert run["collision.clearance"][-1] == pytest.approx(at_rest.distance, abs=1e-6)


@pytest.mark.parametrize("speed", [0.1, 5.0, 100.0])
def test_nothing_passes_through_a_thin_wall(speed):
    wall = obstacle("wall", (0.001, 1, 1), (0.02 + 0.05 * speed, 0, 0))
    sim = met.Simulation(scene(block(0.1, (0.01, 0.01, 0.01), (0, 0, 0)), wall, gravity=(0, 0, 0), stiffness=1e8))
    sim.set_rates({"block_joint.x": speed})
    run = sim.run(0.3)
    assert run["block_joint.x.position"].max() < 0.02 + 0.05 * speed
    assert run["block_joint.x.rate"][-1] < 0


def test_an_impact_that_is_too_brief_to_resolve_says_so():
    sim = met.Simulation(scene(block(0.001, CUBE, (0, 0, 0.051)), TABLE, stiffness=1e9))
    assert any("too brief for the step" in event.text for event in sim.run(0.1).events)


def test_a_payload_that_is_put_inside_something_is_a_fault_and_is_not_thrown():
    sim = met.Simulation(load("pa10"))
    sim.add_payload(1.0, MOMENTS, frame="world", xyz=(1, 0, 0.02))
    run = sim.run(0.3)
    assert faults(run) == ["payload1 begins 30 mm inside the floor; put them apart"]
    assert_allclose(run["payload1.z"], 0.02, atol=1e-4)


def test_a_held_payload_is_solid_and_counts_for_the_clearance():
    sim = met.Simulation(load("planar3"))
    sim.add_payload(1.0, [0.09 / 6] * 3, com=(0.1, 0, 0), held=True, known=True)
    sim.move({"shoulder": 0.0, "elbow": 0.0, "wrist": -1.2})
    assert faults(sim.run(3.0))[0].startswith("payload1 has hit the floor")


def test_a_payload_with_no_shape_passes_through_the_arm_but_not_through_another():
    sim = met.Simulation(load("pa10"), np.zeros(7), gravity=(0, 0, 0))
    sim.add_payload(1.0, MOMENTS, frame="world", xyz=(-0.3, 0, 0.6), velocity=(1, 0, 0))
    sim.add_payload(1.0, MOMENTS, frame="world", xyz=(0.4, 0, 0.6))
    run = sim.run(0.8)
    assert faults(run) == ["payload2 has hit payload1 at 1 m/s"]
    assert run["payload1.velocity.x"][-1] + run["payload2.velocity.x"][-1] == pytest.approx(1.0)


def test_a_stack_stands_still_and_each_level_bears_those_above():
    blocks = [block(1, CUBE, (0.005 * k, 0, 0.05 + 0.1 * k), (0, 0, 7 * k), f"b{k}") for k in range(3)]
    sim = met.Simulation(scene(*blocks, TABLE))
    sim.run(0.5)
    assert np.ptp(sim.run(0.3)["b2_joint.x.position"]) < 1e-10
    assert_allclose([abs(touch.force[2]) for touch in sim.touches], np.array([3, 2, 1]) * G, rtol=1e-6)


def test_a_shape_s_own_material_comes_before_the_model_s():
    pad = obstacle("pad", (1, 1, 1), (0, 0, -0.5)) + "stiffness = 1000\ndamping = 60\n"
    run = met.Simulation(scene(block(1, CUBE, (0, 0, 0.05)), pad, stiffness=1e7)).run(1.0)
    assert run["block_joint.z.position"][-1] == pytest.approx(-G / 1000, rel=1e-3)


def test_more_contacts_than_the_limit_are_a_fault():
    feet = ", ".join(box((0.01,) * 3, (0.02 * (k % 9), 0.02 * (k // 9), 0)) for k in range(MOST_POINTS // 4 + 1))
    sim = met.Simulation(scene(free_link("brush", 1, 0.01, feet, (0, 0, 0.00505)), TABLE, gravity=(0, 0, 0)))
    assert f"more than the {MOST_POINTS} points" in faults(sim.run(0.001))[0]


def test_a_run_with_contact_repeats_bit_for_bit_from_its_middle(tmp_path):
    sim = met.Simulation(load("pa10"))
    sim.add_payload(1.0, MOMENTS, frame="world", xyz=(1, 0, 0.1), rpy=(0.3, 0.5, 0), velocity=(0.5, 0, 0))
    sim.move({"shoulder_pitch": 0.9})
    sim.run(0.137)
    run = sim.run(0.4)
    run.save(tmp_path / "run.mcap")
    again = met.read_recording(tmp_path / "run.mcap").repeat()
    assert run["collision.force"].max() > 2 * G
    for channel in ("payload1.x", "payload1.rz", "collision.force", "collision.clearance"):
        assert np.array_equal(again[channel], run[channel])


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_arm_reaches_its_named_poses_untouched(name):
    arm = load(name)
    clearance = Clearance(arm._mechanism)
    assert [clearance.first_hit([arm.home, q]) for q in arm.poses.values()] == [None] * len(arm.poses)


def test_neighbours_and_overlaps_are_left_out_and_listed_but_an_obstacle_is_not():
    reasons = {(each.first, each.second): each.reason for each in solids_of(load("phantom")._model).left_out}
    assert reasons["floor", "base"] == "the root link stands on it"
    assert reasons["base", "stylus"].endswith("at the pose 'rest'")
    assert "they are neighbours" in reasons.values()
    arm = scene(block(1, CUBE, (0, 0, 0)), TABLE, intended="[]")
    assert solids_of(arm._model).left_out == []
    assert faults(met.Simulation(arm).run(0.01)) == ["block begins 50 mm inside table; put them apart"]


def test_a_urdf_is_solid_by_its_collision_shapes_and_has_no_floor():
    arm = load(example_urdf("ur5"))
    assert all(link.collisions for link in arm._model.links if link.visuals)
    assert met.Simulation(arm).run(0.001)["collision.scene_clearance"][0] == 1000


@pytest.mark.parametrize(("split", "fall"), [("false", 0.014), ("true", 0.06)])
def test_a_concave_mesh_is_its_hull_unless_it_is_split(split, fall, tmp_path):
    section = np.array([(0, 0), (0.2, 0), (0.2, 0.02), (0.02, 0.02), (0.02, 0.1), (0, 0.1)])  # an angle iron
    mesh = trimesh.creation.extrude_triangulation(section, [(0, 1, 2), (0, 2, 3), (0, 3, 4), (0, 4, 5)], 0.2)
    mesh.export(tmp_path / "iron.stl")
    place = f'file = "{(tmp_path / "iron.stl").as_posix()}"\nrpy_deg = [90, 0, 0]\nxyz = [-0.1, 0.1, 0]'
    iron = f'[[obstacle]]\nname = "iron"\nshape = "mesh"\n{place}\nsplit = {split}\n'
    arm = scene(block(1, (0.04, 0.04, 0.04), (0, 0, 0.1)), iron, friction=1)
    run = met.Simulation(arm).run(0.2)
    assert run["block_joint.z.position"].min() == pytest.approx(-fall, abs=0.008)
    portable = met.Simulation(met.Arm(with_hulls(arm._model))).run(0.2)
    assert np.array_equal(portable["collision.force"], run["collision.force"])


def test_an_obstacle_whose_mesh_is_missing_is_refused():
    arm = scene(block(1, CUBE, (0, 0, 1)), '[[obstacle]]\nname = "jig"\nshape = "mesh"\nfile = "gone.stl"\n')
    with pytest.raises(met.MetError, match=r"obstacle 'jig'.*gone.stl is missing"):
        met.Simulation(arm)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[contact]\nstiffness = 0", "contact.*stiffness"),
        ("[contact]\nfriction = -1", "contact.*friction"),
        ('[contact]\nintended = [["a", "flor"]]', "flor.*floor"),
        ('[contact]\nintended = ["a", "floor"]', "intended"),
        ('collision = [{ shape = "box", size = [1, 0, 1] }]', "link 'a'.*collision number 1.*size"),
        ('collision = [{ shape = "hull", points = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]] }]', "one plane"),
        ('collision = [{ shape = "sphere", radius = 1, split = true }]', "takes no 'split'"),
        ('[contact]\nleft_out = [["a", "floor"]]', "left_out.*unknown link 'floor'"),
        ('[[port]]\nname = "p"\nframe = "b"', "port 'p'.*frame"),
        ('[[port]]\nname = "p"\nlatches = { angle_deg = 200 }', "port 'p'.*angle"),
        ('[[payload]]\nname = "x"\nmass = 1\nsize = 1\nfixture = { snare_s = 0 }', "fixture.*snare_s"),
    ],
)
def test_bad_keys_are_refused_by_name(text, message):
    with pytest.raises(met.MetError, match=message):
        load_text(f'[[link]]\nname = "a"\n{text}')


def test_every_key_of_contact_survives_saving(tmp_path):
    arm = met.load(Path(__file__).parents[2] / "samples/model_solids_v1.toml")
    saved = parse_model_toml(model_toml(arm._model, tmp_path, exact=True), tmp_path, "saved")
    assert saved == replace(arm._model, notes=saved.notes)
    assert arm._model.payload_geometry[0].fixture
    assert arm._model.links[0].collisions == ()


def test_a_flexible_link_that_is_fixed_to_the_root_is_not_excused_from_its_prop():
    prop = Obstacle("prop", Visual(Sphere(0.05), Placement((1.97, 0, 0.93))))
    assert "prop" not in {
        each.first for each in solids_of(replace(load("cantilever")._model, obstacles=(prop,))).left_out
    }


def test_a_carriage_slides_along_every_length_of_its_track_but_hits_the_end_stop():
    lengths = [obstacle("track", (0.6, 1, 0.1), (x, 0, -0.05)) for x in (0, 0.6, 1.2)]
    carriage = f'[base]\nkind = "rail"\ncollision = [{box((0.4, 0.4, 0.2), (0, 0, 0.1))}]\n'
    stop, ball = obstacle("track", (0.1, 1, 0.3), (1.25, 0, 0.15)), block(1, CUBE, (0, 0, 3))
    sim = met.Simulation(scene(carriage, *lengths, stop, ball, gravity=(0, 0, 0), intended="[]"), step=0.004)
    sim.move_base(1.1)
    run = sim.run(7.0)
    assert faults(run)[0].startswith("the vehicle has hit track")
    assert run["base.x"][np.argmax(run["collision.force"] > 0)] == pytest.approx(1.0, abs=0.002)


@pytest.mark.parametrize("name", ["ur3", "ur5", "ur10"])
def test_a_wrist_turns_right_round_past_the_hull_of_its_forearm_but_the_elbow_cannot_fold_flat(name):
    arm = load(example_urdf(name))
    assert arm.first_hit([[0, -1, 1, turn, 0, 0] for turn in (-3.1, 3.1)]) is None
    assert arm.first_hit([[0, -1.5, fold, 0, 0, 0] for fold in (1, 3.14)])


def test_a_model_can_leave_out_two_of_its_links():
    model, fold = load("planar3")._model, [1.57, 2.6, 2.09]
    (gap,) = (gap for gap in load("planar3").gaps(fold) if gap.distance < 0 and gap.second == "upper_arm")
    lenient = met.Arm(replace(model, contact=replace(model.contact, left_out=((gap.second, gap.first),))))
    assert (gap.first, gap.second) not in {(each.first, each.second) for each in lenient.gaps(fold)}
    assert (gap.second, gap.first, "the model says so") in solids_of(lenient._model).left_out


@pytest.mark.parametrize(("x", "turn", "is_fault"), [(0.0, 0.1, False), (0.0, 1.5, True), (0.9, 0.0, True)])
def test_a_payload_may_touch_a_port_only_as_it_comes_in(x, turn, is_fault):
    beam = '[[payload]]\nname = "beam"\nmass = 1\nsize = [2, 0.1, 0.1]\n'
    arm = scene(beam, f'[[port]]\nname = "cradle"\nguide = [{box((0.3, 0.3, 0.1), (0, 0, -0.1))}]\n', intended="[]")
    sim = met.Simulation(arm)
    sim.add_payload("beam", frame="world", xyz=(x, 0, 0.02), rpy=(0, 0, turn))
    run = sim.run(0.1)
    assert run["collision.force"].any()
    assert bool(faults(run)) == is_fault


FAR_ARM = """
[[link]]
name = "far"
mass = 1
inertia = { xx = 0.01, yy = 0.01, zz = 0.01 }
[[joint]]
name = "far"
parent = "ground"
child = "far"
xyz = [0, 0, 3]
"""


def floating(shape):
    return f'[base]\nkind = "floating"\nmass = 100\ninertia = {{ xx = 5, yy = 5, zz = 5 }}\ncollision = [{shape}]\n'


def slider(name, mass, x, drive="passive = true"):
    return f"""
[[link]]
name = "{name}"
mass = {mass}
inertia = {{ xx = 0.01, yy = 0.01, zz = 0.01 }}
collision = [{box(CUBE)}]
[[joint]]
name = "{name}"
type = "prismatic"
parent = "ground"
child = "{name}"
axis = [1, 0, 0]
xyz = [{x}, 0, 0]
{drive}
"""


def test_a_wall_that_is_fixed_to_the_root_link_belongs_to_the_scene():
    wall = f'[[link]]\nname = "wall"\ncollision = [{box(CUBE, (0.3, 0, 0))}]\n'
    wall += '[[joint]]\nname = "bolts"\ntype = "fixed"\nparent = "ground"\nchild = "wall"\n'
    sim = met.Simulation(scene(wall, slider("block", 1, 0), intended="[]"))
    sim.set_rates({"block": 1.0})
    run = sim.run(0.3)
    assert run["collision.scene_clearance"][0] == pytest.approx(0.2)
    assert faults(run) == ["block has hit wall at 1 m/s"]


def test_a_payload_without_a_shape_hits_the_vehicle():
    vehicle = floating(box((2, 2, 2)))
    sim = met.Simulation(scene(FAR_ARM, vehicle, gravity=(0, 0, 0), intended="[]"))
    sim.add_payload(1.0, MOMENTS, frame="world", xyz=(1.2, 0, 0), velocity=(-1, 0, 0))
    run = sim.run(0.5)
    assert faults(run)[0].startswith("payload1 has hit the vehicle")
    assert run["payload1.x"].min() > 1.04


def test_a_pair_that_is_named_as_intended_is_never_left_out():
    sim = met.Simulation(scene(slider("a", 1, 0), slider("b", 1, 0.1), intended='[["a", "b"]]', stiffness=1e5))
    sim.set_rates({"a": 0.5})
    assert sim.run(0.1)["b.rate"][-1] == pytest.approx(0.5, rel=0.01)
    vehicle = floating(box((1, 1, 0.2), (0, 0, 0.1)))
    standing = scene(FAR_ARM, vehicle, intended='[["vehicle", "floor"]]', floor=0)
    assert met.Simulation(standing).run(1.0)["base.z"][-1] == pytest.approx(-101 * G / 1e6, rel=0.01)


@pytest.mark.parametrize("table", [TABLE, f"collision = [{box((1, 1, 1), (0, 0, -0.5))}]\n"], ids=["obstacle", "link"])
@pytest.mark.parametrize("depth", [0.0009, 0.009])
def test_a_light_block_that_begins_in_a_table_is_neither_thrown_nor_dropped(table, depth):
    run = met.Simulation(scene(table, block(0.05, CUBE, (0, 0, 0.05 - depth)), stiffness=1e5)).run(0.3)
    assert np.abs(run["block_joint.z.position"]).max() < 2e-5
    assert any("begins" in event.text for event in run.events)


def test_an_impact_from_close_by_has_its_whole_peak():
    wall = obstacle("wall", (0.1, 1, 1), (0.1001, 0, 0))
    sim = met.Simulation(scene(wall, slider("block", 2, 0), stiffness=1e6), step=0.002)
    sim.run(0.01)
    sim.set_rates({"block": 0.5})
    assert sim.run(0.1)["collision.force"].max() == pytest.approx(0.5 * np.sqrt(2e6), rel=0.02)


@pytest.mark.parametrize("step", [0.002, 0.00025])
def test_a_sudden_load_on_an_undamped_contact_peaks_at_twice_its_size(step):
    driven = slider("block", 0.2, 0, "effort_limit = 1000\nmotor = { inertia = 0 }")
    sim = met.Simulation(scene(obstacle("wall", (0.1, 1, 1), (0.1, 0, 0)), driven, stiffness=1e6), step=step)
    sim.set_torque("block", 0)
    sim.run(0.1)
    sim.set_torque("block", 500)
    assert sim.run(0.1)["collision.force"].max() == pytest.approx(1000, rel=0.02)


def test_a_near_miss_reads_as_its_gap():
    sim = met.Simulation(scene(FAR_ARM, obstacle("post", CUBE, (1, 0.1001, 1)), gravity=(0, 0, 0), intended="[]"))
    sim.add_payload(1.0, MOMENTS, frame="world", xyz=(0.8013, 0, 1), velocity=(1, 0, 0))
    assert sim.run(0.4)["collision.clearance"].min() == pytest.approx(1e-4, rel=0.02)


def test_what_one_payload_might_touch_does_not_pass_to_the_next():
    sim = met.Simulation(load("pa10"))
    first = sim.add_payload(1.0, MOMENTS, frame="world", xyz=(1, 0, 0.06))
    sim.intend_touch(first, "floor")
    assert not faults(sim.run(0.2))
    sim.remove_payload(first)
    assert sim.add_payload(1.0, MOMENTS, frame="world", xyz=(1, 0, 0.06)) == first
    assert faults(sim.run(0.2))
