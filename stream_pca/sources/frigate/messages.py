"""Parsing of the messages on Frigate's `events` topic."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from stream_pca.errors import InputError
from stream_pca.records.frigate import ObjectUpdate
from stream_pca.records.images import Box

MAX_MESSAGE_BYTES = 1_000_000
"""A message has about 3 kB, and grows with the path of its object."""


def _convert_corners(corners: tuple[float, float, float, float]) -> Box:
    left, top, right, bottom = map(round, corners)
    if right < left or bottom < top:
        raise ValueError("expected left, top, right and bottom")
    return Box(left, top, right - left, bottom - top)


_Time = Annotated[float, Field(ge=0, lt=1e10)]
_Pixel = Annotated[float, Field(gt=-1e5, lt=1e5)]
_Corners = Annotated[tuple[_Pixel, _Pixel, _Pixel, _Pixel], AfterValidator(_convert_corners)]
# An id becomes a segment of a URL path, so it must not be "..".
_Identifier = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-][A-Za-z0-9_.-]*$", max_length=200)]


class _Position(BaseModel):
    frame_time: _Time
    box: _Corners


class _TrackedObject(_Position):
    id: _Identifier
    camera: Annotated[str, Field(pattern=r"^\PC+$", max_length=200)]
    label: str
    start_time: _Time
    end_time: _Time | None = None
    false_positive: bool = False
    snapshot: _Position | None = None


class _Message(BaseModel):
    type: Literal["new", "update", "end"]
    after: _TrackedObject


def parse_object_update(payload: bytes) -> ObjectUpdate | None:
    """Return the update in `payload`, or None unless its object is a true positive person.

    Raises `InputError` if `payload` is malformed. The error does not quote `payload`.
    """
    if len(payload) > MAX_MESSAGE_BYTES:
        raise InputError(f"the message has {len(payload)} bytes; the limit is {MAX_MESSAGE_BYTES}")
    try:
        message = _Message.model_validate_json(payload)
    except ValidationError as error:
        detail = error.errors()[0]
        key_path = ".".join(map(str, detail["loc"])) or "the message"
        raise InputError(f"{key_path} is invalid ({detail['type']})") from None
    person = message.after
    if person.label != "person" or person.false_positive:
        return None
    snapshot = person.snapshot or person
    return ObjectUpdate(
        person.id,
        person.camera,
        person.start_time,
        last_time=max(person.start_time, person.end_time or person.frame_time),
        has_ended=message.type == "end",
        snapshot_time=snapshot.frame_time,
        box_by_time={each.frame_time: Box._make(each.box) for each in (person, snapshot)},
    )
