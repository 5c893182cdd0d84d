"""The results of a search by face."""

from dataclasses import dataclass

from pydantic import Field

from stream_pca.errors import InputError
from stream_pca.schemas.events import Sighting


class SightingMatch(Sighting):
    """A sighting that a search found."""

    similarity: float = Field(description="The cosine to the face sought. `score` is unrelated")


@dataclass(frozen=True)
class SearchFace:
    """One face of the photo of a search."""

    box: tuple[int, int, int, int]
    crop_jpeg: bytes


@dataclass(frozen=True)
class PhotoSearch:
    """The faces of a photo, and the sightings of one of them."""

    file: str
    faces: tuple[SearchFace, ...]
    """From left to right. Never empty."""
    face: int | None
    """The face that was sought, counting from 1. None if the caller must select one."""
    sightings: list[SightingMatch]
    """Most similar first."""

    def check_face_selected(self) -> None:
        """Raise `InputError`, which lists the faces, if `face` is None."""
        if self.face is None:
            choices = ", ".join(
                f"{number} at x={face.box[0]}, y={face.box[1]}"
                for number, face in enumerate(self.faces, 1)
            )
            raise InputError(
                f"{self.file}: none of its {len(self.faces)} faces is dominant. Select one with "
                f"--face, or with `face` in the library: {choices}"
            )
