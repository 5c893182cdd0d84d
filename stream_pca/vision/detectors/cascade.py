"""The built-in detector: Lienhart's Viola-Jones cascade, which ships with OpenCV."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np

from stream_pca.records.images import Image
from stream_pca.vision.detectors.base import HIGH_CONFIDENCE_THRESHOLD
from stream_pca.vision.detectors.pool import ObjectPool
from stream_pca.vision.detectors.two_stage import WINDOW_PX, TwoStageDetector
from stream_pca.vision.geometry import RotatedBox
from stream_pca.vision.imaging import (
    convert_to_gray,
    downsample_pyramid,
    measure_intensity,
    normalize_contrast,
    warp_crop,
)

ClassifierPool: TypeAlias = ObjectPool[cv2.CascadeClassifier]

BORDER_PX = 4
"""Padding around each pyramid level, so that a fifth of a face may lie outside the image."""

SCALE_STEP = 1.2
"""The ratio between the pyramid levels of one pass. Other passes fall between these levels."""

PROPOSAL_PX, PATCH_PX = 54, 84
"""A proposal is refined at `PROPOSAL_PX` in a patch of `PATCH_PX`. OpenCV tests every position
only for faces of at least twice the window, and this leaves room for a face a quarter smaller."""

UNDERSIZE_RATIO = 0.87
"""A face below this fraction of its proposal may be smaller than every tested window."""

MIN_VOTES, HIGH_CONFIDENCE_VOTES = 3, 16
"""The numbers of agreeing windows for any detection, and for `HIGH_CONFIDENCE_THRESHOLD`."""

VERIFIER_NAMES = ("alt", "default")
"""Cascades that must confirm a face with few votes. Each has different false positives."""

MIN_PATCH_CONTRAST = 25
"""A patch is amplified to this standard deviation. The cascade skips windows below 10."""

SHADOW_LEVEL = 64
"""A pass raises darker areas to this level. Normalizing all illumination loses faces."""

ROLL_TOLERANCE = math.radians(18)
"""Approximately the roll that the cascade tolerates."""


class CascadeDetector(TwoStageDetector):
    """Proposes on a grid seven times as sparse as the usual one, and refines each hit densely."""

    fingerprint = "cascade"
    is_sparse, uses_color = True, False

    def __init__(self) -> None:
        self._primary = ObjectPool(partial(_load_classifier, "alt2"))
        self._verifiers = [ObjectPool(partial(_load_classifier, name)) for name in VERIFIER_NAMES]

    def propose_regions(
        self, image: Image, min_px: float, max_px: float, pass_indices: Sequence[int]
    ) -> list[RotatedBox]:
        octave, factor = downsample_pyramid(image, min_px / WINDOW_PX)
        octave = normalize_contrast(convert_to_gray(octave))
        max_px = min(max_px, min(image.shape[:2]) * WINDOW_PX / (WINDOW_PX - 2 * BORDER_PX))
        passes = (self._run_pass(octave, factor, min_px, max_px, index) for index in pass_indices)
        return _group_windows([window for windows in passes for window in windows])

    def _run_pass(
        self, octave: Image, factor: int, min_px: float, max_px: float, index: int
    ) -> list[RotatedBox]:
        """Return the accepted windows. `octave` is the image downsampled by `factor`."""
        # Golden-ratio offsets spread any run of consecutive passes evenly between two levels.
        side = min_px * SCALE_STEP ** (index * 0.618 % 1)
        windows: list[RotatedBox] = []
        while side <= max_px:
            octave, extra_factor = downsample_pyramid(octave, side / WINDOW_PX / factor)
            factor *= extra_factor
            scale = side / WINDOW_PX
            level = cv2.resize(octave, None, fx=factor / scale, fy=factor / scale)
            level = _normalize_illumination(np.asarray(level), SHADOW_LEVEL)
            left, top = BORDER_PX + index % 2, BORDER_PX + (index + index // 2) % 2
            level = cv2.copyMakeBorder(level, top, BORDER_PX, left, BORDER_PX, cv2.BORDER_REPLICATE)
            with self._primary.acquire_instance() as classifier:
                boxes = classifier.detectMultiScale(level, 2, 0, maxSize=(WINDOW_PX, WINDOW_PX))
            windows += [
                RotatedBox(float(x - left + w / 2) * scale, float(y - top + h / 2) * scale, side)
                for x, y, w, h in boxes
            ]
            side *= SCALE_STEP
        return windows

    def refine_proposal(self, image: Image, proposal: RotatedBox) -> RotatedBox | None:
        scan = partial(_scan_patch, self._primary, image)
        raw = scan(proposal, normalize=False)
        if raw and raw.side < UNDERSIZE_RATIO * proposal.side:
            raw = _select_best(raw, scan(raw.scale_side(UNDERSIZE_RATIO), normalize=False))
        if raw and raw.confidence >= HIGH_CONFIDENCE_THRESHOLD:
            return raw
        # Few votes can also result from uneven illumination, or from roll.
        normalized = scan(proposal, normalize=True)
        best = _select_best(raw, normalized)
        if best is None or best.confidence >= HIGH_CONFIDENCE_THRESHOLD:
            return best
        normalize = best is normalized
        rolled = [scan(best.rotate_by(sign * ROLL_TOLERANCE), normalize) for sign in (-1, 1)]
        best = _select_best(best, *rolled) or best
        if best.confidence >= HIGH_CONFIDENCE_THRESHOLD:
            return best
        confidences = [best.confidence]
        for verifier in self._verifiers:
            verified = _scan_patch(verifier, image, best, normalize)
            if verified is None or verified.measure_distance(best) > 0.25:
                return None
            confidences.append(verified.confidence)
        return replace(best, confidence=float(np.median(confidences)))


def _load_classifier(name: str) -> cv2.CascadeClassifier:
    directory = Path(cv2.__file__).with_name("data")
    # On Windows, OpenCV cannot open a path with a character outside ASCII, such as a user's name.
    document = (directory / f"haarcascade_frontalface_{name}.xml").read_text("utf-8")
    storage = cv2.FileStorage(document, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    classifier = cv2.CascadeClassifier()
    classifier.read(storage.getFirstTopLevelNode())
    return classifier


def _scan_patch(
    pool: ClassifierPool, image: Image, proposal: RotatedBox, normalize: bool
) -> RotatedBox | None:
    """Return the box near `proposal` with the most votes, if it has `MIN_VOTES`."""
    patch_box = proposal.scale_side(PATCH_PX / PROPOSAL_PX)
    patch = convert_to_gray(warp_crop(image, patch_box, PATCH_PX))
    if normalize:
        patch = _normalize_illumination(patch, 255)
    # Contrast is measured in the center, since a dark face may have a bright background.
    center = slice(PATCH_PX // 4, -PATCH_PX // 4)
    mean, std = measure_intensity(patch[center, center])
    gain = MIN_PATCH_CONTRAST / max(std, 1.0)
    if gain > 1:
        patch = np.asarray(cv2.addWeighted(patch, gain, patch, 0, 128 - gain * mean), np.uint8)
    with pool.acquire_instance() as classifier:
        boxes = np.array(classifier.detectMultiScale(patch, 1.1, 0, minSize=(2 * WINDOW_PX,) * 2))
    groups = _group_windows([RotatedBox(x + w / 2, y + h / 2, w) for x, y, w, h in boxes.tolist()])
    if not groups or groups[0].confidence < _compute_confidence(MIN_VOTES):
        return None
    return patch_box.map_from_patch(groups[0], PATCH_PX)


def _normalize_illumination(gray: Image, max_level: int) -> Image:
    """Divide each pixel by the local mean, which is clipped to `max_level`."""
    illumination = cv2.blur(gray, (2 * WINDOW_PX + 1,) * 2)
    divisor = np.minimum(np.maximum(illumination, np.uint8(8)), np.uint8(max_level))
    return np.asarray(cv2.divide(gray, divisor, scale=min(max_level, 128)))


def _select_best(*boxes: RotatedBox | None) -> RotatedBox | None:
    return max(filter(None, boxes), key=lambda box: box.confidence, default=None)


def _compute_confidence(vote_count: int) -> float:
    return vote_count / (vote_count + HIGH_CONFIDENCE_VOTES)


def _group_windows(windows: list[RotatedBox]) -> list[RotatedBox]:
    """Cluster `windows` by two mean-shift iterations. Return the means, largest cluster first."""
    groups = []
    remaining = np.array([(window.x, window.y, window.side) for window in windows])
    while len(remaining):
        mean = remaining[0]
        for _ in range(2):
            members = (np.abs(remaining - mean) < mean[2] * np.array([0.25, 0.25, 0.4])).all(axis=1)
            members[0] = True
            mean = remaining[members].mean(axis=0)
        x, y, side = mean.tolist()
        groups.append(RotatedBox(x, y, side, confidence=_compute_confidence(int(members.sum()))))
        remaining = remaining[~members]
    return sorted(groups, key=lambda box: -box.confidence)
