import pytest

from stream_pca.sources.liveness import FrameTiming


def create_timing(arrival_times_s, read_timeout_s=None):
    timing = FrameTiming(read_timeout_s)
    for arrival_s in arrival_times_s:
        timing.add_frame(arrival_s, is_after_outage=False)
    return timing


def test_one_frame_in_six_seconds_is_healthy_from_the_start_and_may_lose_one():
    first = create_timing([0])
    assert not (first.is_stalled(6.5) or first.has_timed_out(6.5))
    steady = create_timing([0, 6, 12])
    assert not steady.is_stalled(19)
    assert steady.is_stalled(24.5) and not steady.has_timed_out(24.5)
    assert steady.has_timed_out(28)


def test_fast_camera_is_stalled_long_before_its_timeout():
    timing = create_timing([index / 25 for index in range(51)])
    assert timing.interval_s == pytest.approx(0.04)
    assert not timing.is_stalled(3)
    assert timing.is_stalled(4) and not timing.has_timed_out(4)


def test_bursts_are_not_stalls():
    timing = create_timing(
        [4 * segment + index / 1000 for segment in (0, 1) for index in range(99)]
    )
    assert not timing.is_stalled(8.5)


def test_outage_is_not_a_frame_interval():
    timing = create_timing([0, 0.1])
    timing.add_frame(100, is_after_outage=True)
    assert timing.is_stalled(102)


def test_configured_timeout_does_not_adapt():
    timing = create_timing([0, 6], read_timeout_s=7)
    assert (timing.has_timed_out(12.9), timing.has_timed_out(13.1)) == (False, True)
