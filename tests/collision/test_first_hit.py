"""Where a path first hits something, against the distances at densely sampled postures."""

from dataclasses import replace

import numpy as np
import pytest

from met_gui.collision.clearance import Clearance, PlacedPayload, Surroundings
from met_gui.model.structure import Payload
from support.arms import load
from support.scenes import UP, among, under_a_shelf


def least(clearance, q):
    return min(gap.distance for gap in clearance.gaps(q, 10.0))


def test_a_wire_between_two_far_postures_is_hit_where_the_link_meets_it():
    clearance = Clearance(among("planar3", wire=((0.001, 1, 0.001), (0.7, 0, 1.0)))._mechanism)
    path = [[0.1, 0, 0], [2.5, 0, 0]]
    assert min(least(clearance, q) for q in path) > 0.01
    hit = clearance.first_hit(path)
    assert hit.gap.second == "wire"
    assert -3e-4 < least(clearance, hit.q) <= 0
    assert np.pi / 4 - 0.06 < hit.q[0] < np.pi / 4  # the wire is at 45°, and the link has a thickness
    assert hit.along == pytest.approx((hit.q[0] - 0.1) / 2.4)


@pytest.mark.parametrize("postures", [1, 2000])
def test_a_small_excursion_or_corner_is_not_cut_off(postures):
    arm = under_a_shelf()
    clearance = Clearance(arm._mechanism)
    touch = clearance.first_hit([arm.home, arm.home + UP]).q
    before, deeper = touch - 0.004 * UP, touch + 0.002 * UP
    for corners in ([before, deeper, before], [before, deeper, deeper - [0, 0.05, 0]]):
        assert clearance.first_hit([corners[0], corners[2]]) is None
        path = np.vstack([np.linspace(*corners[k : k + 2], postures + 1) for k in range(2)])
        assert clearance.first_hit(path).q == pytest.approx(touch, abs=3e-4)


def test_an_arm_may_back_away_from_a_touch_but_not_go_deeper_or_come_back():
    arm = under_a_shelf()
    clearance = Clearance(arm._mechanism)
    inside = clearance.first_hit([arm.home, arm.home + UP]).q + 0.01 * UP
    assert clearance.first_hit([inside, inside]) is None
    assert clearance.first_hit([inside, arm.home]) is None
    assert clearance.first_hit([inside, inside + 0.002 * UP]).gap.second == "shelf"
    assert clearance.first_hit([inside, arm.home, inside - 0.005 * UP]).along > 1.9


def test_a_held_payload_hits_what_the_arm_would_miss():
    arm = among("planar3", post=((0.02, 1, 0.02), (0.95, 0, 1.25)))
    path, model = [[0.3, 0, 0], [1.3, 0, 0]], arm._mechanism.manipulator
    rod = PlacedPayload(Payload(1.0, (0, 0, 0), (0.05, 0.05, 0.05, 0, 0, 0)), np.eye(4), model.tool)
    assert Clearance(arm._mechanism).first_hit(path) is None
    gap = Clearance(arm._mechanism, Surroundings({"payload1": rod})).first_hit(path).gap
    assert (gap.first, gap.second) == ("payload1", "post")
    allowed = Surroundings({"payload1": rod}, intended=[("post", "payload1")])
    assert Clearance(arm._mechanism, allowed).first_hit(path) is None


@pytest.mark.parametrize("name", ["pa10", "ssrms"])
def test_no_sampled_posture_touches_before_the_first_hit(name):
    arm, random = load(name), np.random.default_rng(0)
    clearance, hits = Clearance(arm._mechanism), 0
    for _ in range(TRIALS := 8):
        path = [arm.home, *np.clip(arm.home + random.uniform(-1.6, 1.6, (2, len(arm.home))), *arm.limits.T)]
        hit = clearance.first_hit(path)
        for along in np.linspace(0, hit.along - 1e-3 if hit else 2 - 1e-9, 100):
            k = int(along)
            assert not clearance.gaps(path[k] + (along - k) * (path[k + 1] - path[k]), 0.0)
        hits += bool(hit) and -3e-4 * np.linalg.norm(arm.pose(0 * arm.home)[:3, 3]) < least(clearance, hit.q) <= 0
    assert 0 < hits < TRIALS


def test_nothing_is_hit_where_nothing_is_solid():
    arm = under_a_shelf()
    model = arm._mechanism.manipulator
    ghost = type(arm)(replace(model, contact=replace(model.contact, solid=False)))
    assert Clearance(ghost._mechanism).first_hit([arm.home, arm.home + UP]) is None
