"""The head pose of a probe, as far as it affects the threshold."""

import math
from collections.abc import Iterable

import numpy as np

from stream_pca.records.faces import Face
from stream_pca.vision.geometry import estimate_yaw

MIN_SIDE_VIEW_YAW = math.radians(30)
"""Landmarks understate a turn: a head at 45 degrees measures 30 to 50, a frontal one under 20."""


def is_side_view(faces: Iterable[Face]) -> bool:
    """Return whether all of the non-empty `faces` are seen from the side."""
    return all(
        bool(face.landmarks)
        and estimate_yaw(np.array([complex(*point) for point in face.landmarks]))
        > MIN_SIDE_VIEW_YAW
        for face in faces
    )
