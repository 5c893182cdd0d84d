"""The JSON of stranger groups, non-faces and corrections. A sighting itself is in `events`."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field

from stream_pca.records.sightings import CorrectionEffect, NonFace, StrangerGroup
from stream_pca.schemas.base import OutputSchema
from stream_pca.schemas.events import Timestamp

_EFFECT_MESSAGES = {
    CorrectionEffect.BLOCKED: "Images like this one will not get that name again",
    CorrectionEffect.LIMITED: (
        "This face closely resembles that person's enrolled faces, so other images of it may still "
        "get the name. Remove any wrong enrolled face, or enroll this face under its own name"
    ),
    CorrectionEffect.NONE: "Its picture has expired, so later sightings are not affected",
}


class StrangerGroupSchema(OutputSchema):
    """The sightings of one person who is not enrolled."""

    id: int = Field(description="The `stranger_id` of its sightings, which never changes")
    sightings: tuple[int, ...] = Field(description="All undismissed sighting ids, newest first")
    first_time: Timestamp
    last_time: Timestamp
    sources: tuple[str, ...]

    @classmethod
    def from_record(cls, group: StrangerGroup) -> Self:
        return cls(
            id=group.id,
            sightings=group.sightings,
            first_time=group.first_time,
            last_time=group.last_time,
            sources=group.sources,
        )


class NonFaceSchema(OutputSchema):
    """The detections that one dismissal labeled as not a face."""

    id: int
    dismissed_at: Timestamp
    sightings: tuple[int, ...] = Field(description="Ids of the unexpired hidden sightings")
    sources: tuple[str, ...]

    @classmethod
    def from_record(cls, non_face: NonFace) -> Self:
        return cls(
            id=non_face.id,
            dismissed_at=non_face.dismissed_at,
            sightings=non_face.sightings,
            sources=non_face.sources,
        )


class CorrectionSchema(OutputSchema):
    """The outcome of marking a sighting's name as wrong."""

    corrected: int = Field(description="The sighting id")
    learned: bool = Field(description="False if its faces have expired, so no hard negative exists")
    effect: CorrectionEffect
    message: str = Field(description="`effect` as a sentence")

    @classmethod
    def from_effect(cls, sighting_id: int, effect: CorrectionEffect) -> Self:
        learned, message = effect is not CorrectionEffect.NONE, _EFFECT_MESSAGES[effect]
        return cls(corrected=sighting_id, learned=learned, effect=effect, message=message)


class RestoredSightingsSchema(OutputSchema):
    """The outcome of undoing a naming or a dismissal."""

    restored: Sequence[int] = Field(description="The sighting ids")
