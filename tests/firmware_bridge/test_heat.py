import math

import pytest

from firmware_bridge.heat import HeatEstimate


@pytest.mark.parametrize("overrun", [0.0, 0.1, 0.3])
def test_the_reader_waits_for_as_long_as_it_may_and_never_overheats(overrun):
    """libfprint's own rule is stepped beside ours for an hour. Each cancellation takes `overrun` seconds."""
    now, heat, waits, rests = 0.0, 0.269, [], []
    estimate = HeatEstimate(now)
    while now < 3600:
        waits.append(estimate.begin_capture(now) + overrun - now)
        now, heat = now + waits[-1], 1 - (1 - heat) * math.exp(-waits[-1] / 180)
        assert heat < 0.731
        rests.append(estimate.end_capture(now) - now)
        now, heat = now + rests[-1], heat * math.exp(-rests[-1] / 540)
    assert waits[0] > 170 and min(waits) > 0.8 and max(rests) < 1.4
    assert waits[-1] / (waits[-1] + rests[-1]) > 0.45


def test_a_cool_reader_is_ready_again_at_once_after_a_touch():
    estimate = HeatEstimate(0)
    estimate.begin_capture(0)
    assert estimate.end_capture(5) == 5


def test_a_finger_that_stays_for_minutes_costs_only_a_short_rest():
    estimate = HeatEstimate(0)
    estimate.begin_capture(0)
    assert estimate.end_capture(100_000) == 100_002
    assert estimate.begin_capture(100_002) == pytest.approx(100_002.6)
