"""Recognition in a single image."""

from typing import NamedTuple

from stream_pca.recognition.decision import Match, resolve_duplicate_identities
from stream_pca.recognition.pose import is_side_view
from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.records.faces import Face
from stream_pca.records.images import Box, Image, Vectors
from stream_pca.vision.pipeline import FacePipeline


class RecognizedFace(NamedTuple):
    """A face with its (1, dimension) `embeddings` and its match."""

    face: Face
    embeddings: Vectors
    match: Match


def recognize_faces(
    snapshot: ModelSnapshot, pipeline: FacePipeline, image: Image, now: float
) -> list[RecognizedFace]:
    """Return the faces of `image`, largest first, without those suppressed at the time `now`."""
    faces = pipeline.detect_faces(image)
    embeddings = list(pipeline.embed_faces(faces)[:, None])
    matches = resolve_duplicate_identities(
        [
            snapshot.matcher.match_face(rows, is_side_view=is_side_view([face]))
            for face, rows in zip(faces, embeddings, strict=True)
        ]
    )
    return [
        each
        for each in map(RecognizedFace, faces, embeddings, matches)
        if not is_suppressed(snapshot, each.match, each.embeddings, each.face.box, now)
    ]


def is_suppressed(
    snapshot: ModelSnapshot,
    match: Match,
    embeddings: Vectors,
    box: Box,
    now: float,
    *,
    is_static: bool = False,
) -> bool:
    """Return whether to drop a detection as a non-face. An accepted `match` is never dropped."""
    return not match.accepted and snapshot.is_non_face(embeddings, box, now, is_static=is_static)
