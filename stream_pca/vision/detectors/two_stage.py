"""Coarse-to-fine search for detectors that propose regions and then refine each."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence

from stream_pca.records.images import Frame, Image
from stream_pca.vision.detectors.base import (
    HIGH_CONFIDENCE_THRESHOLD,
    MAX_FACE_COUNT,
    MIN_SIZE_TOLERANCE,
    Detector,
    FramedDetection,
    SearchPlan,
    SearchResult,
)
from stream_pca.vision.geometry import RotatedBox, suppress_non_maxima
from stream_pca.vision.imaging import downsample_pyramid, slice_box, warp_crop

WINDOW_PX = 20
"""An image is downsampled until the smallest requested face has this side."""

FULL_SEARCH_PX = 1440
"""Up to this geometric mean side (1080p), a sparse detector's first pass covers all face sizes.
Its minimum size then rises with the side, so that a larger photo costs no more."""

MAX_IMAGE_TO_FACE_RATIO = 100
"""No pass searches for faces smaller than the mean side divided by this ratio."""

GROUP_SIZE_RATIO = 1.5
"""A detected face suggests other faces that are smaller by up to this factor."""

DETAIL_SIZE_RATIO, HEAD_RADIUS = 8, 0.7
"""A detection this many times smaller than a face, within this many sides of its center, is a part
of that head, such as an ear."""

SUBJECT_RATIO = 4
"""Faces above a quarter of the mean side matter most and cost least, so they get extra passes."""

FALLBACK_ROLL_ANGLES = (0.0, -math.radians(30), math.radians(30))
"""Tried on a photo in which the search has found no face."""

FALLBACK_IMAGE_PX, FALLBACK_MIN_SIZE_PX = 200, 24
"""The side to which the fallback resamples a photo, and its minimum face size there."""


class TwoStageDetector(Detector):
    """Runs the expensive stage on a few small patches only."""

    uses_color: bool
    """Whether images must be BGR. Otherwise they may be gray, which is cheaper for a frame."""

    @abstractmethod
    def propose_regions(
        self, image: Image, min_px: float, max_px: float, pass_indices: Sequence[int]
    ) -> list[RotatedBox]:
        """Return candidates with sides from `min_px` to `max_px`. Each index selects a grid."""

    @abstractmethod
    def refine_proposal(self, image: Image, proposal: RotatedBox) -> RotatedBox | None:
        """Return the face near the position, size and roll of `proposal`, or None."""

    def screen_area(
        self, image: Image, min_px: float, pass_indices: Sequence[int]
    ) -> list[RotatedBox] | None:
        """Return the proposals of all sizes, or None if `image` has no upright or rolled face."""
        return self.propose_regions(image, min_px, math.inf, pass_indices)

    def refine_tracked_face(self, image: Image, proposal: RotatedBox) -> RotatedBox | None:
        """Like `refine_proposal`, for a proposal of a `SearchPlan`."""
        return self.refine_proposal(image, proposal)

    def propose_rolled_regions(
        self, image: Image, min_px: float, pass_indices: Sequence[int]
    ) -> list[RotatedBox]:
        """Return candidates that `propose_regions` misses. Each index selects a roll direction."""
        return []

    def correct_roll(self, image: Image, box: RotatedBox) -> RotatedBox:
        """Return the refined `box` of a face that is not tracked, with a more accurate roll."""
        return box

    def detect_faces(self, image: Image, min_size_px: int) -> list[FramedDetection]:
        boxes = self._search_scales(image, min_size_px) or self._refine_proposals(
            image, self._propose_fallback_regions(image, min_size_px), min_size_px
        )
        return [FramedDetection.from_rotated_box(box, image) for box in boxes]

    def locate_faces(self, image: Image, min_size_px: int) -> list[FramedDetection]:
        boxes = self._search_scales(image, min_size_px)
        return [FramedDetection.from_rotated_box(box, image) for box in boxes]

    def detect_in_frame(self, frame: Frame, min_size_px: int, plan: SearchPlan) -> SearchResult:
        image = frame.get_color() if self.uses_color else frame.get_gray()
        boxes = self._refine_proposals(image, plan.proposals, min_size_px, is_tracked=True)
        proposals, may_contain_face = [], False
        for area in plan.areas:
            view = slice_box(image, area)
            if (in_view := self.screen_area(view, min_size_px, plan.pass_indices)) is None:
                continue
            may_contain_face = True
            if not _select_confident(in_view):
                in_view += self.propose_rolled_regions(view, min_size_px, plan.pass_indices)
            proposals += [proposal.translate_by(area.x, area.y) for proposal in in_view]
        known = [*plan.tracked_boxes, *_select_confident(boxes)]
        boxes += self._refine_proposals(image, proposals, min_size_px, known)
        boxes = suppress_non_maxima(boxes)
        detections = [FramedDetection.from_rotated_box(box, image) for box in boxes]
        return SearchResult(detections, may_contain_face)

    def _refine_proposals(
        self,
        image: Image,
        proposals: Iterable[RotatedBox],
        min_size_px: int,
        known: Iterable[RotatedBox] = (),
        *,
        is_tracked: bool = False,
    ) -> list[RotatedBox]:
        """Return the distinct faces at `proposals`, skipping those at a `known` face."""
        excluded = list(known)
        refine = self.refine_tracked_face if is_tracked else self.refine_proposal
        boxes = []
        for proposal in sorted(proposals, key=lambda box: -box.confidence)[: 4 * MAX_FACE_COUNT]:
            if not any(proposal.is_same_face(box) for box in excluded):
                box = refine(image, proposal)
                if box and box.side >= MIN_SIZE_TOLERANCE * min_size_px:
                    boxes.append(box if is_tracked else self.correct_roll(image, box))
                    excluded += _select_confident([box])
        return suppress_non_maxima(boxes)

    def _search_scales(self, image: Image, min_size_px: int) -> list[RotatedBox]:
        """Halve the minimum size while no face is found, or one is close to that size.

        Each halving costs four times as much, so a portrait is quick and a group is complete. A
        sparse pass misses about one face in twelve, so it is repeated on another grid for the
        sizes that the photo contains.
        """
        mean_side = math.sqrt(image.shape[0] * image.shape[1])
        limit_px = max(min_size_px, mean_side / MAX_IMAGE_TO_FACE_RATIO)
        start_px = max(limit_px, min_size_px * mean_side / FULL_SEARCH_PX if self.is_sparse else 0)
        reduced, factor = downsample_pyramid(image, start_px / WINDOW_PX)
        boxes: list[RotatedBox] = []

        def run_passes(min_px: float, max_px: float, *pass_indices: int) -> None:
            source, scale = (reduced, factor) if min_px >= start_px else (image, 1)
            proposals = self.propose_regions(source, min_px / scale, max_px / scale, pass_indices)
            proposals = [proposal.scale_coordinates(scale) for proposal in proposals]
            new = self._refine_proposals(image, proposals, min_size_px, _select_confident(boxes))
            boxes[:] = suppress_non_maxima(boxes + new)

        def estimate_min_size_px() -> float:
            return min((box.side for box in boxes), default=0) / GROUP_SIZE_RATIO

        searched_px = start_px
        run_passes(start_px, math.inf, 0)
        while searched_px > limit_px and estimate_min_size_px() < searched_px:
            searched_px, max_px = max(limit_px, searched_px / 2), searched_px * GROUP_SIZE_RATIO
            run_passes(searched_px, max_px, 0)
        if self.is_sparse:
            run_passes(max(searched_px, estimate_min_size_px() or start_px), math.inf, 1)
            if all(box.side < mean_side / SUBJECT_RATIO for box in boxes):
                run_passes(max(searched_px, mean_side / SUBJECT_RATIO), math.inf, 2, 3, 4, 5)
            return [box for box in boxes if not any(_is_detail_of(box, other) for other in boxes)]
        return boxes

    def _propose_fallback_regions(self, image: Image, min_size_px: int) -> list[RotatedBox]:
        """Propose a face that fills `image`, is rolled, or was missed by the sparse passes."""
        height, width = image.shape[:2]
        full = RotatedBox(width / 2, height / 2, max(width, height))
        proposals = [full.scale_side(side * min(width, height) / full.side) for side in (0.9, 1.2)]
        for index, roll in enumerate(FALLBACK_ROLL_ANGLES):
            view = full.rotate_by(roll).scale_side(1.2)
            patch = warp_crop(image, view, FALLBACK_IMAGE_PX)
            boxes = self.propose_regions(patch, FALLBACK_MIN_SIZE_PX, math.inf, [index])
            proposals += [view.map_from_patch(box, FALLBACK_IMAGE_PX) for box in boxes]
        return proposals + self.propose_rolled_regions(image, min_size_px, (0, 1))


def _is_detail_of(box: RotatedBox, other: RotatedBox) -> bool:
    return box.side * DETAIL_SIZE_RATIO < other.side and box.measure_distance(other) < HEAD_RADIUS


def _select_confident(boxes: Iterable[RotatedBox]) -> list[RotatedBox]:
    return [box for box in boxes if box.confidence >= HIGH_CONFIDENCE_THRESHOLD]
