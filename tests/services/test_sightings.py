from datetime import UTC, datetime

import pytest

from stream_pca import SightingFilter
from stream_pca.errors import NotFoundError
from stream_pca.services.sightings import SightingService
from tests.scenes import ANA, BEN
from tests.streams import record_portraits


def test_sightings_are_filtered_and_paginated(enrolled_recognizer, clock):
    services = enrolled_recognizer.services
    service = SightingService(services.store, services.retention, page_size=2)
    (ana,) = record_portraits(enrolled_recognizer, ANA, 5)
    (ben,) = record_portraits(enrolled_recognizer, BEN, 5, source="yard")
    clock.now += 100
    later_ids = [event.id for event in record_portraits(enrolled_recognizer, ANA, 6, 7, 8)]
    midpoint = datetime.fromtimestamp(clock.now - 50, UTC)

    def list_ids(limit=None, **fields):
        paginated = [each.id for each in service.iterate_sightings(SightingFilter(**fields), limit)]
        sightings = enrolled_recognizer.sightings(SightingFilter(**fields), limit=limit)
        assert [each.id for each in sightings] == paginated
        return paginated[::-1]

    assert list_ids() == [ana.id, ben.id, *later_ids]
    assert list_ids(limit=3) == list_ids(since=midpoint) == later_ids
    assert list_ids(until=midpoint, name="Ana") == [ana.id]
    assert list_ids(source="yard") == [ben.id]
    with pytest.raises(NotFoundError):
        list_ids(name="Anna")
