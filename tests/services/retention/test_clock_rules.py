import pytest

from stream_pca.records.retention import ClockReading, ClockState
from stream_pca.services.retention.clock_rules import DAY_S, apply_reading

START_TIME = 1_800_000_000


def create_reading(day):
    return ClockReading(START_TIME + day * DAY_S, 0, 0)


@pytest.mark.parametrize(
    ("days", "expected_day"),
    [
        pytest.param([1, 2.04, 3], 3, id="daily cron job"),
        pytest.param([365], 0, id="one jump"),
        pytest.param([365, 365.001, 365.1, 365.49], 0, id="several commands after a jump"),
        pytest.param([365, 0.1, 365.6], 0.1, id="a correction cancels the jump"),
        pytest.param([365, 730], 0, id="two different faults"),
        pytest.param([365, 10, 366], 0, id="a lower reading contradicts the jump"),
        pytest.param([200, 200.2, 200.5], 200.5, id="daemon after downtime"),
        pytest.param([7, 14, 21], 14, id="weekly command"),
        pytest.param([90, 180, 270, 360], 180, id="quarterly command"),
        pytest.param([7, 372, 372.1], 0, id="a fault after downtime"),
        pytest.param([-30, -29.9], 0, id="backward jump"),
        pytest.param([-30, 3], 0, id="a forward reading does not confirm a backward jump"),
        pytest.param([-30, -29.5], -29.5, id="steady after a backward jump"),
    ],
)
def test_trusted_reading(days, expected_day):
    state = ClockState(create_reading(0))
    for day in days:
        state = apply_reading(state, create_reading(day))
        assert len(state.pending) <= 2
    assert state.trusted == create_reading(expected_day)
