from random import Random

import pytest

from stream_pca.transport.backoff import MAX_RETRY_AFTER_S, Backoff, parse_retry_after

NOW = 784111777.0  # Sun, 06 Nov 1994 08:49:37 GMT


def test_delays_double_with_jitter_up_to_the_maximum_and_reset():
    backoff = Backoff(1, 8, Random(0))
    ceilings = [1, 2, 4] + [8] * 2000
    delays = [backoff.compute_next_delay() for _ in ceilings]
    assert all(c / 2 <= delay <= c for c, delay in zip(ceilings, delays, strict=True))
    assert len(set(delays)) == len(delays)
    backoff.reset_delay()
    assert 0.5 <= backoff.compute_next_delay() <= 1


@pytest.mark.parametrize(
    ("header", "expected_s"),
    [
        (" 120 ", 120),
        ("Sun, 06 Nov 1994 08:50:07 GMT", 30),
        ("Sunday, 06-Nov-94 08:50:07 GMT", 30),
        ("Sun Nov  6 08:50:07 1994", 30),
        ("Sun, 06 Nov 1994 08:00:00 GMT", 0),
        ("Fri, 31 Dec 9999 23:59:59 GMT", MAX_RETRY_AFTER_S),
        ("9" * 400, MAX_RETRY_AFTER_S),
        *((malformed, 0) for malformed in (None, "", "-5", "nan", "soon")),
    ],
)
def test_retry_after_is_parsed_and_bounded(header, expected_s):
    assert parse_retry_after(header, NOW) == expected_s
