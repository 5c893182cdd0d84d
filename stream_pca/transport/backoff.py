"""Delays between retries."""

import re
from datetime import UTC
from email.utils import parsedate_to_datetime
from random import Random

MAX_RETRY_AFTER_S = 3600.0
"""Upper bound on `Retry-After`, so that one wrong header cannot suspend delivery for days."""


class Backoff:
    """Capped exponential backoff with equal jitter. Not thread-safe.

    Each delay is uniform between half of a ceiling and the ceiling, so that clients do not retry
    simultaneously.

    Parameters
    ----------
    initial_delay_s, max_delay_s : float
        The ceiling starts at `initial_delay_s` and doubles up to `max_delay_s`.
    random : Random, optional
        The source of the jitter.
    """

    def __init__(
        self, initial_delay_s: float, max_delay_s: float, random: Random | None = None
    ) -> None:
        self._initial_delay_s, self._max_delay_s = initial_delay_s, max_delay_s
        self._random = random or Random()
        self._ceiling_s = 0.0

    def compute_next_delay(self) -> float:
        """Count one failure, and return the seconds to wait before the next attempt."""
        self._ceiling_s = min(2 * self._ceiling_s or self._initial_delay_s, self._max_delay_s)
        return self._random.uniform(self._ceiling_s / 2, self._ceiling_s)

    def reset_delay(self) -> None:
        """Start from `initial_delay_s` again, after a success."""
        self._ceiling_s = 0.0


def parse_retry_after(header: str | None, now: float) -> float:
    """Return the seconds that a `Retry-After` header requests (RFC 9110, section 10.2.3).

    `header` is a number of seconds or an HTTP date, and `now` is in seconds since the epoch.
    The result is between 0 and `MAX_RETRY_AFTER_S`, and 0 for an absent or malformed header.
    """
    text = (header or "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        return min(float(text), MAX_RETRY_AFTER_S)
    try:
        date = parsedate_to_datetime(text)
        delay_s = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
    except (ValueError, OverflowError):
        return 0.0
    return min(max(delay_s, 0.0), MAX_RETRY_AFTER_S)
