"""Selection of the face that belongs to the bounding box of a whole person."""

import math
from collections.abc import Sequence
from dataclasses import replace

from stream_pca.records.faces import Face
from stream_pca.records.images import Box, Image
from stream_pca.vision.pipeline import FacePipeline

MARGIN_FRACTION = 0.5
"""The context for detection and for the stored crop, as a fraction of the box's shorter side."""

MIN_FACE_FRACTION = 1 / 16
"""A standing adult's face has about 1/10 of their height. A smaller one is in the background."""

MAX_SIDE_OFFSET = 0.35
"""Of the face's center from the box's, as a fraction of the box's width."""

MAX_HEADROOM, RAISED_ARM_FRACTION = 0.75, 0.15
"""The space above a face: face heights for hair or a hat, plus a fraction of the box's height."""

MIN_COST_MARGIN = 0.25
"""Two faces whose costs differ by less than this are ambiguous."""


def find_person_face(
    pipeline: FacePipeline, image: Image, person_box: Box, other_boxes: Sequence[Box]
) -> Face | None:
    """Detect the face of the person in `person_box`, with its position in the pixels of `image`.

    `other_boxes` are the other people in `image`. Returns None if `select_head` does.
    """
    margin_px = round(MARGIN_FRACTION * min(person_box.w, person_box.h))
    left, top = max(0, person_box.x - margin_px), max(0, person_box.y - margin_px)
    right = max(0, person_box.x + person_box.w + margin_px)
    bottom = max(0, person_box.y + person_box.h + margin_px)
    if not (region := image[top:bottom, left:right].copy()).size:
        return None
    faces = [
        replace(
            face,
            box=face.box._replace(x=face.box.x + left, y=face.box.y + top),
            landmarks=tuple((x + left, y + top) for x, y in face.landmarks),
        )
        for face in pipeline.detect_faces(region)
    ]
    index = select_head([face.box for face in faces], person_box, other_boxes)
    return None if index is None else faces[index]


def select_head(
    face_boxes: Sequence[Box], person_box: Box, other_boxes: Sequence[Box]
) -> int | None:
    """Return the index of the face at the head of `person_box`.

    A face that fits one of `other_boxes` better is excluded. Returns None if no face fits, or two
    fit about equally: a missing name is preferable to a bystander's.
    """
    candidates = sorted(
        (cost, index)
        for index, face_box in enumerate(face_boxes)
        if (cost := _compute_head_cost(face_box, person_box)) < math.inf
        and all(cost <= _compute_head_cost(face_box, other) for other in other_boxes)
    )
    is_ambiguous = len(candidates) > 1 and candidates[1][0] - candidates[0][0] < MIN_COST_MARGIN
    return None if is_ambiguous or not candidates else candidates[0][1]


def _compute_head_cost(face: Box, person: Box) -> float:
    """Return the face's offset from the top center relative to the limits, or infinity."""
    if face.h < MIN_FACE_FRACTION * person.h or face.w > 1.5 * person.w or not person.h:
        return math.inf
    side_offset = abs(face.x + face.w / 2 - person.x - person.w / 2) / (MAX_SIDE_OFFSET * person.w)
    headroom_px = face.y - person.y
    top_offset = abs(headroom_px) / (MAX_HEADROOM * face.h + RAISED_ARM_FRACTION * person.h)
    is_above = headroom_px < -face.h / 3
    return math.inf if is_above or max(side_offset, top_offset) > 1 else side_offset + top_offset
