"""Converts events to and from rows of `events`. The keys in this module are the store format."""

from collections.abc import Sequence
from typing import Any

from stream_pca.errors import StoreError
from stream_pca.schemas.events import CameraEvent, DriftEvent, Event, RebuildEvent, Sighting


def encode_event(event: Event) -> dict[str, Any]:
    """Return the values of the columns, apart from `id`. A person's name is never copied."""
    detail: dict[str, Any]
    if isinstance(event, Sighting):
        detail = {"score": event.score, "box": event.box, "generation": event.generation}
        detail |= {"file": event.file, "offset_s": event.offset_s}
        detail["unclear"] = event.unclear or None
        detail["time_source"] = event.time_source
    elif isinstance(event, CameraEvent):
        detail = {"healthy": event.healthy, "message": event.message}
    elif isinstance(event, DriftEvent):
        detail = {"drifting": event.drifting, "cause": event.cause, "message": event.message}
    else:
        detail = {"generation": event.generation, "accepted": event.accepted}
        detail["message"] = event.message
    detail["provisional_id"] = event.provisional_id
    return {
        "kind": event.kind,
        "time": event.time,
        "end_time": event.end_time if isinstance(event, Sighting) else event.time,
        "source": event.source,
        "person_id": event.person_id if isinstance(event, Sighting) else None,
        "detail": {key: value for key, value in detail.items() if value is not None},
    }


def decode_event(row: Sequence[Any]) -> Event:
    """Decode the columns that `EventRepository` selects, the last of which is the person's name.

    Unknown keys of `detail` are ignored. Raises `StoreError` for a missing key or an invalid value.
    """
    event_id, kind, time, source, person_id, detail, end_time = row[:7]
    stranger_id, visit_number, label, name = row[7:]
    try:
        fields = {"id": event_id, "time": time, "provisional_id": detail.get("provisional_id")}
        if kind == "sighting":
            fields.update(source=source, name=name, person_id=person_id)
            fields.update(score=detail["score"], box=detail["box"], generation=detail["generation"])
            fields.update(file=detail.get("file"), offset_s=detail.get("offset_s"))
            fields.update(end_time=end_time, time_source=detail.get("time_source"))
            # A sighting can be assigned to a person after it is stored.
            fields["unclear"] = person_id is None and detail.get("unclear", False)
            if person_id is None:
                fields.update(stranger_id=stranger_id, visit_number=visit_number)
            fields["labeled"] = label is not None
            return Sighting.model_validate(fields)
        fields["message"] = detail["message"]
        if kind == "camera":
            return CameraEvent(source=source, healthy=detail["healthy"], **fields)
        if kind == "drift":
            drifting, cause = detail["drifting"], detail["cause"]
            return DriftEvent(source=source, drifting=drifting, cause=cause, **fields)
        if kind == "rebuild":
            generation, accepted = detail["generation"], detail["accepted"]
            return RebuildEvent(generation=generation, accepted=accepted, **fields)
    except (AttributeError, KeyError, ValueError):  # not chained, since it may quote a name
        pass
    raise StoreError(f"the stored event {event_id} is damaged; restore a backup")
