"""Who was present on which day."""

import datetime
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Attendance:
    """One person's visits on one local day. A visit that spans midnight counts on both days."""

    date: datetime.date
    name: str
    first_seen: datetime.datetime
    last_seen: datetime.datetime
    """Like `first_seen`, it has the UTC offset of its instant, and lies within `date`."""
    visit_count: int
