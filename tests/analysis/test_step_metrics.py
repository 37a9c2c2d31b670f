import math

import numpy as np
import pytest

import met_gui as met

TIME = np.linspace(0.0, 20.0, 20_001)


def second_order(damping, w=3.0):
    ringing = w * math.sqrt(1 - damping**2)
    return 1 - np.exp(-damping * w * TIME) * (np.cos(ringing * TIME) + damping * w / ringing * np.sin(ringing * TIME))


@pytest.mark.parametrize(("start", "size"), [(0.0, 1.0), (0.0, -0.2), (5.0, 0.01), (-3.0, -2.0), (2.0, -2.0)])
def test_metrics_do_not_depend_on_start_sign_or_clock(start, size):
    lag = met.step_metrics(TIME + 7.0, start + size * -np.expm1(-TIME / 0.5))
    assert (lag.rise_time, lag.settling_time) == pytest.approx((0.5 * math.log(9), 0.5 * math.log(50)), rel=1e-5)
    assert lag.overshoot == pytest.approx(0.0, abs=1e-6)
    ringing = met.step_metrics(TIME, start + size * second_order(0.3))
    assert ringing.overshoot == pytest.approx(100 * math.exp(-math.pi * 0.3 / math.sqrt(0.91)), abs=1e-3)
    assert ringing.settled


@pytest.mark.parametrize("response", [second_order(0.0), second_order(-0.05), second_order(0.02), TIME, np.sin(TIME)])
def test_a_response_that_never_settles_is_called_so(response):
    for target in (None, 1.0):
        metrics = met.step_metrics(TIME, response, target)
        assert not metrics.settled
        assert metrics.settling_time == math.inf


def test_a_response_that_stops_short_of_its_target_has_not_settled():
    metrics = met.step_metrics(TIME, 0.8 * second_order(0.9), target=1.0)
    assert (metrics.rise_time, metrics.overshoot, metrics.settled) == (math.inf, 0.0, False)


def test_a_flat_response_has_no_rise():
    metrics = met.step_metrics(TIME, np.full_like(TIME, 0.3))
    assert math.isnan(metrics.rise_time)
    assert (metrics.overshoot, metrics.settling_time) == (0.0, 0.0)
    assert not met.step_metrics(TIME, np.full_like(TIME, 0.3), target=1.0).settled


@pytest.mark.parametrize(
    ("time", "response", "message"),
    [
        ([0, 1, 2], [0, 1], "3 times but 2"),
        ([0], [0], "at least two"),
        ([0, 1, 1], [0, 1, 1], "must increase"),
        ([0, 1], [0, math.nan], "sample 1 of the response"),
        ("now", [0, 1], "sequence of numbers"),
    ],
)
def test_bad_input_is_refused(time, response, message):
    with pytest.raises(met.MetError, match=message):
        met.step_metrics(time, response)
