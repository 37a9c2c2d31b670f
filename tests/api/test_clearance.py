"""Clearance in scripts, and what the analyses make of solids."""

from dataclasses import replace

import numpy as np
import pytest

import met_gui as met
from met_gui.analysis.conditions.operating_point import OperatingPoint
from met_gui.analysis.stability.worst_case import margin_map
from met_gui.errors import MetError
from met_gui.model.geometry import MeshFile, Visual
from met_gui.model.manipulator import without_contact
from support.runs import SAMPLES
from support.scenes import UP, under_a_shelf

GANTRY, ARM = met.load(SAMPLES / "model_contact_v1.toml"), under_a_shelf()


def test_distances_and_hits_are_those_found_by_hand():
    """The hand is a ball of 20 mm radius, and the post's flat side is at x = 0.3 m."""
    assert GANTRY.clearance([0.2, 0]) == pytest.approx(0.08)
    assert GANTRY.clearance([0.29, 0]) == pytest.approx(-0.01)
    nearest = GANTRY.gaps([0.2, 0])[0]
    assert (nearest.first, nearest.second, nearest.points[1, 0]) == ("hand", "post", pytest.approx(0.3))
    assert GANTRY.first_hit([[0, 0], [0.9, 0]]).q == pytest.approx([0.28, 0], abs=2e-4)
    assert GANTRY.first_hit([[0, 0], [0, 0.25], [0.9, 0.25], [0.9, 0]]) is None
    assert GANTRY.first_hit([[0.29, 0]]).second == "post"
    assert ("carriage", "hand", "they are neighbours") in GANTRY.left_out_pairs


def test_a_move_is_checked_without_being_made():
    sim = met.Simulation(GANTRY)
    assert str(sim.foresee(sim.move, {"reach": 0.9}).hit).startswith("hand would hit post at (0.3, 0, 0.52) m")
    assert sim.foresee(sim.move_tool, [0.2, 0, 0.6], speed=0.2).path[-1] == pytest.approx([0.2, 0.1], abs=1e-4)
    assert sim.foresee().hit is None
    run = sim.run(0.1)
    assert (run.events, run["reach.command"].any()) == ([], False)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda sim: GANTRY.clearance([0]), "q"),
        (lambda sim: GANTRY.first_hit([0, 0]), "each posture"),
        (lambda sim: GANTRY.first_hit([]), "a path is a list"),
        (lambda sim: sim.foresee(sim.engage, "lift"), "choose from move"),
        (lambda sim: sim.foresee({"lift": 0}), "choose from move"),
        (lambda sim: sim.foresee(sim.move, {"lift": 9}), "out of range"),
    ],
)
def test_bad_input_is_refused(call, words):
    with pytest.raises(MetError, match=words):
        call(met.Simulation(GANTRY))


def test_nothing_seems_clear_for_want_of_solids(tmp_path):
    model = GANTRY._model
    lost = replace(model.links[-1], collisions=(Visual(MeshFile(tmp_path / "gone.stl")),))
    for changed, words in [
        (without_contact(model), "nothing was solid"),
        (replace(model, links=(*model.links[:-1], lost)), "no mesh could be read for hand"),
    ]:
        sim = met.Simulation(arm := met.Arm(changed))
        for check in (lambda arm=arm: arm.clearance([0, 0]), sim.foresee):
            with pytest.raises(MetError, match=r"solid|mesh"):
                check()
        run = sim.run(0.01)
        for channel, bound in [("collision.clearance", {"at_least": 0.0}), ("collision.force", {"at_most": 1.0})]:
            judged = met.judge(run, channel=channel, measure="min", **bound)
            assert not judged.passed
            assert words in judged.found


def test_linear_analyses_say_that_solids_press_and_go_on_once_they_are_apart():
    sim = met.Simulation(GANTRY)
    free = sim.loop_response("reach").phase_margin
    sim.move({"reach": -0.14})
    run = sim.run(1.0)
    for analysis in (lambda: sim.loop_response("reach"), sim.natural_frequencies, sim.autotune):
        with pytest.raises(MetError, match="hand presses on cushion"):
            analysis()
    assert "hand presses on cushion" in met.judge(run, joint="reach", measure="phase_margin", at_least_deg=1).found
    with pytest.raises(MetError, match="solids press"):
        met.identify(GANTRY, run)
    assert sim.loop_response("reach", q=[0, 0]).phase_margin == pytest.approx(free)
    sim.move({"reach": 0})
    sim.run(1.0)
    assert sim.loop_response("reach").phase_margin == pytest.approx(free)


def test_no_worst_case_and_no_exciting_trajectory_is_in_collision():
    found = margin_map(OperatingPoint.of(met.Simulation(ARM)._engine), "shoulder", size=4)
    grid = [case for row in found.grid[0] for case in row]
    assert [case.collides for case in grid] == [ARM.clearance([*case.pose.values()]) <= 0 for case in grid]
    assert any(case.collides for case in grid)
    assert min(ARM.clearance([*case.pose.values()]) for case in found.overall.cases) > 0

    for arm, hits in ((ARM, False), (met.Arm(without_contact(ARM._model)), True)):
        planned = met.plan_excitation(arm, ARM.home + 0.1 * UP, duration=6)
        assert bool(ARM.first_hit(np.column_stack([*planned.positions.values()])[::5])) is hits
