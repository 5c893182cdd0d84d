"""The stored columns of each kind of event."""

import json

import pytest

from stream_pca.errors import StoreError
from stream_pca.schemas.events import CameraEvent, DriftEvent, RebuildEvent
from stream_pca.storage.codecs.events import decode_event, encode_event
from tests.storage.stores import create_sighting

SIGHTING_DETAIL = {"score": 0.5, "box": [1, 2, 3, 4], "generation": 1}
OPTIONAL_KEYS = {"time_source": "exif", "file": "a.mp4", "offset_s": 0.0, "provisional_id": -7}
CASES = [
    (create_sighting(), ("sighting", 1.0, "door", None, SIGHTING_DETAIL)),
    (
        create_sighting(person_id=3, name="Ana", **OPTIONAL_KEYS),
        ("sighting", 1.0, "door", 3, SIGHTING_DETAIL | OPTIONAL_KEYS),
    ),
    (
        create_sighting(unclear=True),
        ("sighting", 1.0, "door", None, SIGHTING_DETAIL | {"unclear": True}),
    ),
    (
        CameraEvent(time=2, source="gate", healthy=False, message="m", provisional_id=-8),
        ("camera", 2.0, "gate", None, {"healthy": False, "message": "m", "provisional_id": -8}),
    ),
    (
        DriftEvent(time=3, source="gate", drifting=False, cause="darker", message="m"),
        ("drift", 3.0, "gate", None, {"drifting": False, "cause": "darker", "message": "m"}),
    ),
    (
        RebuildEvent(time=4, generation=2, accepted=False, message="m"),
        ("rebuild", 4.0, None, None, {"generation": 2, "accepted": False, "message": "m"}),
    ),
]


def create_row(kind, time, source, person_id, detail, name=None, **columns):
    """Return the columns that `EventRepository` selects, for the event with id 9."""
    columns = dict.fromkeys(["stranger_id", "visit_number", "label"]) | columns
    return 9, kind, time, source, person_id, detail, time, *columns.values(), name


@pytest.mark.parametrize(("event", "columns"), CASES)
def test_stored_columns_are_fixed_and_unknown_keys_are_ignored(event, columns):
    expected = dict(zip(["kind", "time", "source", "person_id", "detail"], columns, strict=True))
    assert json.loads(json.dumps(encode_event(event))) == expected | {"end_time": event.time}
    row = create_row(*columns[:-1], columns[-1] | {"unknown": 1}, event.name)
    assert decode_event(row) == event.model_copy(update={"id": 9})


@pytest.mark.parametrize(("event", "columns"), CASES)
def test_every_field_of_an_event_type_is_covered_by_a_case(event, columns):
    stored_keys = {key for _, other in CASES if other[0] == columns[0] for key in other[-1]}
    column_fields = {"event", "id", "time", "source", "name", "person_id", "provisional_id"}
    column_fields |= {"end_time", "stranger_id", "visit_number", "labeled"}
    assert type(event).model_fields.keys() - column_fields == stored_keys - column_fields


def test_unclear_sighting_that_was_assigned_to_a_person_is_not_unclear():
    row = create_row("sighting", 1.0, "door", 3, SIGHTING_DETAIL | {"unclear": True}, "Ana")
    assert decode_event(row).unclear is False


@pytest.mark.parametrize(("person_id", "expected"), [(None, (5, 2)), (3, (None, None))])
def test_only_a_stranger_has_a_stranger_id_and_a_visit_number(person_id, expected):
    columns = "sighting", 1.0, "door", person_id, SIGHTING_DETAIL
    sighting = decode_event(create_row(*columns, stranger_id=5, visit_number=2))
    assert (sighting.stranger_id, sighting.visit_number) == expected


@pytest.mark.parametrize("columns", [columns for _, columns in CASES])
def test_damaged_row_raises_store_error(columns):
    kind, *header, detail = columns
    invalid_details = [None, [], "text", *(detail | {key: [{}]} for key in detail)]
    for missing_key in detail.keys() - OPTIONAL_KEYS.keys() - {"unclear"}:
        invalid_details.append({key: detail[key] for key in detail.keys() - {missing_key}})
    for invalid_detail in invalid_details:
        with pytest.raises(StoreError):
            decode_event(create_row(kind, *header, invalid_detail))
    with pytest.raises(StoreError):
        decode_event(create_row("unknown", *header, detail))
