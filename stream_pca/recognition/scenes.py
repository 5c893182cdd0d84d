"""Creation of scene images."""

import math
import secrets
from collections.abc import Mapping, Sequence

import cv2

from stream_pca.recognition.photo import RecognizedFace
from stream_pca.records.faces import Face
from stream_pca.records.images import Image
from stream_pca.records.scenes import Scene, SceneFace

MAX_SCENE_PX = 1280
"""The limit on the longer side of a scene."""

SCENE_JPEG_QUALITY = 75


def encode_scene(image: Image) -> bytes:
    """Encode a BGR image as a JPEG whose longer side is at most `MAX_SCENE_PX`.

    The image is reduced by an integer factor, for which area interpolation has a fast path.
    """
    height, width = image.shape[:2]
    if (factor := math.ceil(max(width, height) / MAX_SCENE_PX)) > 1:
        size = max(1, width // factor), max(1, height // factor)
        divisible = image[: size[1] * factor, : size[0] * factor]
        image = cv2.resize(divisible, size, interpolation=cv2.INTER_AREA)  # type: ignore[assignment]
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, SCENE_JPEG_QUALITY])[1].tobytes()


def create_key() -> bytes:
    """Return a random key for a `Scene` or a `SceneFace`."""
    return secrets.token_bytes(16)


def create_photo_scene(
    image: Image,
    faces: Sequence[RecognizedFace],
    group_ids: Mapping[Face, bytes],
    fingerprint: str,
) -> Scene:
    """Return the scene that all sightings of one photo share.

    Parameters
    ----------
    image : ndarray
        The upright photo.
    faces : sequence of RecognizedFace
        Every face of `image`, including those outside the source's region.
    group_ids : mapping of Face to bytes
        The group id of each face that gets a sighting.
    fingerprint : str
        Identifies the embedder of `faces`.
    """
    scene_faces = [create_scene_face(each, group_ids.get(each.face), fingerprint) for each in faces]
    return Scene(create_key(), encode_scene(image), scene_faces)


def create_scene_face(face: RecognizedFace, group_id: bytes | None, fingerprint: str) -> SceneFace:
    """Return the record of a face that was detected in a single image."""
    person_id = face.match.person_id if face.match.accepted else None
    return SceneFace(create_key(), group_id, person_id, face.embeddings[0], fingerprint)
