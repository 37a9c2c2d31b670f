import pytest

from met_gui.console.state.frame_pacer import FramePacer


@pytest.fixture
def few_frames():
    """These tests have the real limit."""


def periods(costs, refresh_rate=60.0):
    """Return the time [ms] from each frame to the next, when the frames take these times [ms]."""
    now, found = [0.0], []
    pacer = FramePacer(lambda: now[0])
    pacer.refresh_rate = refresh_rate
    for cost in costs:
        for _ in ("reading", "painting"):
            with pacer.working():
                now[0] += cost / 2e3
        found.append(pacer.begin_frame())
    return found


@pytest.mark.parametrize(("refresh_rate", "period"), [(59.94, 16), (50, 20), (75, 13), (120, 16), (144, 13), (0, 16)])
def test_quick_frames_follow_the_screen(refresh_rate, period):
    assert periods([3] * 5, refresh_rate)[-1] == period


def test_slow_frames_leave_time_for_input_and_the_rate_recovers():
    found = periods([3] * 10 + [41] * 10 + [900] * 10 + [3] * 10)
    assert found[9::10] == [16, 51, 250, 16]


def test_one_slow_frame_changes_nothing():
    assert set(periods([3] * 10 + [400] + [3] * 10)) == {16}
