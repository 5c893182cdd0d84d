"""The evidence that a track shows a face that counts, and not a false or a distant detection."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from stream_pca.vision.detectors.base import HIGH_CONFIDENCE_THRESHOLD
from stream_pca.vision.geometry import RotatedBox

CLEAR_SIZE_RATIO, MIN_FULL_SIZE_COUNT = 1.2, 2
"""A face counts after one detection at this multiple of `min_size_px`, or this many at
`min_size_px`. Measured sizes vary, so one detection at that size may be of a smaller face."""

UNDERSIZED_DURATION_S = 2.0
"""A slightly smaller face counts after this long, since boxes underestimate some faces."""

MIN_WEAK_DETECTION_COUNT = 3
"""A moving face with this many detections is reported, however low their confidence."""

MAX_BADGE_RATIO = 0.4
"""Even a baby's face is larger than this fraction of the face of the person who carries it."""


@dataclass
class ConfirmationEvidence:
    """Accumulates the detections of one track."""

    min_size_px: int
    score: float = 0.0
    """Reaches 1 with one confident detection or with several weak ones."""
    full_size_count: int = 0
    """The number of detections of at least `min_size_px`."""
    first_confident_s: float = math.inf
    last_crowded_s: float = -math.inf
    """When the unconfirmed track was last adjacent to a confirmed one."""
    _is_large_enough: bool = False
    _is_on_torso: bool = False

    def add_detection(self, box: RotatedBox, width: int, height: int, now_s: float) -> None:
        """Count a detection in a frame of that size, at the offset `now_s`."""
        is_confident = box.confidence >= HIGH_CONFIDENCE_THRESHOLD
        if is_confident:
            self.first_confident_s = min(self.first_confident_s, now_s)
        self.score += 1 if is_confident else box.confidence
        self.full_size_count += box.side >= self.min_size_px
        self._is_large_enough |= self.full_size_count >= MIN_FULL_SIZE_COUNT
        # The size of a face that the border cuts can be wrong by a factor of 2.
        is_whole = min(box.x, box.y, width - box.x, height - box.y) >= box.side / 2
        self._is_large_enough |= is_whole and box.side >= CLEAR_SIZE_RATIO * self.min_size_px

    def update_torso_test(self, box: RotatedBox, wearers: Iterable[RotatedBox]) -> None:
        """Test whether `box` is a print, a badge or a fold on the chest below one of `wearers`."""

        def is_on_torso_of(wearer: RotatedBox) -> bool:
            dx, dy = abs(box.x - wearer.x) / wearer.side, (box.y - wearer.y) / wearer.side
            is_badge_sized = box.side < MAX_BADGE_RATIO * wearer.side
            is_suspect = is_badge_sized or self.first_confident_s == math.inf
            return is_suspect and dx < 1.25 and 0.75 < dy < 4.5

        self._is_on_torso = any(map(is_on_torso_of, wearers))

    def is_sufficient(self, duration_s: float) -> bool:
        """Return whether to confirm a track that has lasted for `duration_s`."""
        counts = self._is_large_enough or duration_s >= UNDERSIZED_DURATION_S
        return counts and self.score >= 1 and not self._is_on_torso

    def is_sufficient_at_end(self, *, is_static: bool) -> bool:
        """Return whether to confirm a track that ends unconfirmed."""
        is_persistent = self.full_size_count >= MIN_WEAK_DETECTION_COUNT and not is_static
        is_credible = self.score >= 1 and self.full_size_count >= MIN_FULL_SIZE_COUNT
        return (is_persistent or is_credible) and not self._is_on_torso
