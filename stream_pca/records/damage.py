"""Stored faces that are damaged."""

from dataclasses import dataclass

from stream_pca.records.gallery import FaceRole


@dataclass(frozen=True)
class FaceReference:
    """Identifies a stored face in messages."""

    id: int
    role: FaceRole
    person_id: int | None
    name: str | None
    """The person whose enrolled face or hard negative this is."""
    sighting_id: int | None

    def __str__(self) -> str:
        if self.name is not None:
            return f"{self.role} face {self.id} of {self.name}"
        if self.sighting_id is not None:
            return f"face {self.id} of sighting {self.sighting_id}"
        return f"{self.role} face {self.id}"


@dataclass(frozen=True)
class DamagedCrop:
    """A face whose crop is missing or cannot be decoded. A crop cannot be repaired."""

    face: FaceReference
    has_valid_vector: bool
    """If true, the face is used until the store is converted to other features."""

    def __str__(self) -> str:
        if self.has_valid_vector:
            message = f"{self.face} has a damaged crop; its embedding is still used"
        else:
            message = f"{self.face} has a damaged crop and no valid embedding; it is not used"
        if self.face.role is FaceRole.ENROLLED:
            message += f". Enroll another photo, then run `stream-pca remove-face {self.face.id}`"
        return message
