"""The response to a search by photo."""

from typing import Self

from pydantic import Field

from stream_pca.schemas.base import OutputSchema
from stream_pca.schemas.events import BoxTuple
from stream_pca.schemas.http.images import DataUrl, encode_data_url
from stream_pca.schemas.search import PhotoSearch, SightingMatch


class SearchFaceSchema(OutputSchema):
    face: int = Field(description="Upload the photo again with this value as `face` to select it")
    box: BoxTuple
    picture: DataUrl


class SearchResponse(OutputSchema):
    """The faces of a photo, and the past sightings of one of them."""

    faces: list[SearchFaceSchema] = Field(description="From left to right")
    face: int | None = Field(
        description="The face that was sought. Null if none is dominant, and nothing was searched"
    )
    sightings: list[SightingMatch] = Field(description="Most similar first")

    @classmethod
    def from_record(cls, search: PhotoSearch) -> Self:
        faces = [
            SearchFaceSchema(
                face=number, box=face.box, picture=encode_data_url(face.crop_jpeg, "image/jpeg")
            )
            for number, face in enumerate(search.faces, 1)
        ]
        return cls(faces=faces, face=search.face, sightings=search.sightings)
