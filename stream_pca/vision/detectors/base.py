"""The interface between the pipeline and its detectors, which extends `FaceDetector`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from stream_pca.records.images import Box, Frame, Image
from stream_pca.vision.geometry import CROP_FACE_BOX, RotatedBox
from stream_pca.vision.protocols import Detection

HIGH_CONFIDENCE_THRESHOLD = 0.5
"""False detections very seldom reach this confidence."""

MAX_FACE_COUNT = 256
"""Per image. Beyond this count, the most confident detections are kept."""

MIN_SIZE_TOLERANCE = 0.85
"""A detection may be this fraction of `min_size_px`, since boxes underestimate some faces."""

MAX_REFINEMENT_DISTANCE = 0.5
"""A detection matches a proposal whose center is within this many sides."""


@dataclass(frozen=True, eq=False)
class FramedDetection(Detection):
    """A detection inside its image, with the square that alignment and tracking use."""

    box: Box
    rotated_box: RotatedBox = field(kw_only=True)

    @classmethod
    def from_rotated_box(cls, rotated_box: RotatedBox, image: Image) -> Self:
        """Return the detection whose `box` is `rotated_box`, unrotated and clipped to `image`."""
        box = rotated_box.clip_to_image(image.shape[1], image.shape[0])
        points = [(point.real, point.imag) for point in rotated_box.landmarks]
        landmarks = np.array(points) if points else None
        return cls(box, rotated_box.confidence, landmarks, rotated_box=rotated_box)


@dataclass(frozen=True)
class SearchPlan:
    """Where one video frame needs detection. At least one of `proposals` and `areas` is set."""

    proposals: Sequence[RotatedBox]
    """The predicted positions of the tracked faces that are due for an observation. Each has the
    confidence of its last detection."""
    areas: Sequence[Box]
    """The parts of the frame that have changed and may contain a new face."""
    pass_indices: Sequence[int]
    """The detection passes to run over `areas`."""
    tracked_boxes: Sequence[RotatedBox]
    """The faces that are tracked reliably, and need no detection unless they are proposals."""


@dataclass(frozen=True)
class SearchResult:
    """The outcome of a `SearchPlan`."""

    detections: Sequence[FramedDetection] = ()
    """The distinct faces that the plan requests, by descending confidence."""
    may_contain_face: bool = True
    """False if another pass over the plan's areas is useless until they change."""


class Detector(ABC):
    """A `FaceDetector` that also serves video tracking and stored crops. Thread-safe."""

    is_sparse: bool = False
    """Whether one pass can miss a face that a pass with another index finds."""

    fingerprint: str
    """Identifies the detector, whose boxes and landmarks determine the chips."""

    @abstractmethod
    def detect_faces(self, image: Image, min_size_px: int) -> list[FramedDetection]:
        """Return the distinct faces of at least `min_size_px`, by descending confidence."""

    @abstractmethod
    def detect_in_frame(self, frame: Frame, min_size_px: int, plan: SearchPlan) -> SearchResult:
        """Run the detections that `plan` requests."""

    def locate_faces(self, image: Image, min_size_px: int) -> list[FramedDetection]:
        """Like `detect_faces`, but without any fallback search, so an empty result is cheap."""
        return self.detect_faces(image, min_size_px)

    def locate_in_crop(self, crop: Image) -> RotatedBox:
        """Return the face of a stored crop, fitted to landmarks if the detector provides them."""
        return CROP_FACE_BOX


def select_nearest(boxes: Iterable[RotatedBox], proposal: RotatedBox) -> RotatedBox | None:
    """Return the box nearest to `proposal` within `MAX_REFINEMENT_DISTANCE`, or None."""
    nearby = (box for box in boxes if proposal.measure_distance(box) < MAX_REFINEMENT_DISTANCE)
    return min(nearby, key=proposal.measure_distance, default=None)
