import csv
import random
from dataclasses import replace
from io import StringIO
from zoneinfo import ZoneInfo

import pytest

from stream_pca import SightingFilter
from stream_pca.errors import StoreError
from stream_pca.records.audit import AuditFilter
from stream_pca.records.times import format_iso_time, format_iso_times
from stream_pca.services.attendance import AttendanceService
from stream_pca.services.csv_export import SIGHTING_COLUMNS, CsvExportService
from tests.storage.stores import add_person, create_sighting, run_sql

CLOCK_CHANGE_TIME = 1761440400
"""2025-10-26 01:00 UTC, when clocks went back in Europe."""


@pytest.mark.parametrize("zone_name", ["Europe/Berlin", "Asia/Kathmandu", "America/St_Johns"])
def test_batch_time_format_equals_the_single_one(zone_name):
    rng, zone = random.Random(0), ZoneInfo(zone_name)
    times = [CLOCK_CHANGE_TIME + rng.uniform(-9000, 9000) for _ in range(500)]
    times += [CLOCK_CHANGE_TIME + each for each in (-2e-7, -0.001, 0, 0.001, 0.9999996)]
    assert format_iso_times(times, zone) == [format_iso_time(time, zone) for time in times]


def test_page_has_the_name_from_after_a_rename(store):
    with store.write() as tx:
        person_id = add_person(tx, "Ana")
        for _ in range(3):
            tx.events.add_event(create_sighting(person_id=person_id))
    service = CsvExportService(store, AttendanceService(store), page_size=1)
    chunks = service.export_sightings(SightingFilter(), None, None)
    lines = [next(chunks) for _ in range(3)]
    with store.write() as tx:
        tx.people.rename_person(person_id, "Anna")
    assert [row["name"] for row in csv.DictReader([*lines, *chunks])] == ["Ana", "Ana", "Anna"]


def test_pages_have_the_values_of_the_json_by_capture_time(store):
    rng = random.Random(0)
    with store.write() as tx:
        person_id = add_person(tx, 'Zoë, "Z"')
        for index in range(20):
            fields = {"file": "a\nb.mp4", "offset_s": 1.5} if index % 2 else {"unclear": True}
            time = CLOCK_CHANGE_TIME + rng.randrange(5)
            person = rng.choice([person_id, None])
            tx.events.add_event(
                create_sighting(time=time, end_time=time + 9, person_id=person, **fields)
            )
        expected = [each.as_json() for each in tx.events.list_sightings(SightingFilter(), 20)]
    service = CsvExportService(store, AttendanceService(store), page_size=3)
    chunks = service.export_sightings(SightingFilter(), 19, None)
    header, first_page = next(chunks), next(chunks)
    with store.write() as tx:  # The row that the next page continues from.
        tx.events.remove_events([expected[2]["id"]])
    assert list(csv.DictReader(StringIO("".join([header, first_page, *chunks])))) == [
        {key: "" if row.get(key) is None else str(row[key]) for key in SIGHTING_COLUMNS}
        for row in expected[:19]
    ]
    with store.read() as tx:
        assert tx.audit.list_entries(AuditFilter(), 1)[0].action == "export_sightings"
    run_sql(store, "UPDATE events SET detail = '{}'")
    with pytest.raises(StoreError):
        list(replace(service, page_size=50).export_sightings(SightingFilter(), None, None))
