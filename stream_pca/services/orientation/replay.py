"""The recent frames of a source, kept so that a new correction applies to its first visitor."""

import math

from stream_pca.records.images import Frame
from stream_pca.vision.temporal import MAX_AGE_S
from stream_pca.vision.tracking.state import MAX_STATIC_TIMEOUT_S

VISIT_GAP_S = 3.0
"""A visit ends after this time without a visible face."""

LEAD_IN_S = 2.0
"""A replay starts up to this long before a visit, or before the frame that decides a correction."""

MIN_STEP_S, MAX_FRAME_COUNT, MAX_PIXEL_COUNT = 0.09, 24, 25_000_000
"""The spacing and the bounds of the buffer. On overflow, every second frame is dropped. All cameras
can fill theirs at once, as they do at start-up, so the bounds determine the peak memory."""


class ReplayBuffer:
    """Holds the frames of the current visit, until a result of that visit is released.

    A visit is a period with visible faces. While `covers_visit` is true, a processor can be
    replaced by one that receives `frames`, with no sighting lost and none repeated.

    Attributes
    ----------
    frames : list of Frame
    is_in_visit : bool
    covers_visit : bool
    """

    def __init__(self) -> None:
        self.frames: list[Frame] = []
        self.is_in_visit = self.covers_visit = False
        self._last_face_s, self._step_s = -math.inf, MIN_STEP_S

    def add_frame(self, frame: Frame, *, has_faces: bool, is_needed: bool) -> None:
        """Advance to `frame`. Unless `is_needed`, the buffer is emptied to release its memory."""
        now_s, was_in_visit = frame.offset_s, self.is_in_visit
        if has_faces:
            self._last_face_s = now_s
        self.is_in_visit = now_s - self._last_face_s < VISIT_GAP_S
        if self.is_in_visit != was_in_visit:
            self.covers_visit = self.is_in_visit
        if not is_needed or (self.is_in_visit and not self.covers_visit):
            self.clear_frames()
            return
        if not self.is_in_visit:
            self.frames = [each for each in self.frames if now_s - each.offset_s <= LEAD_IN_S]
        for each in self.frames:
            if now_s - each.offset_s > MAX_AGE_S:  # Only a replay reads it again, which is rare.
                each.clear_cache()
        if not self.frames or now_s - self.frames[-1].offset_s >= self._step_s:
            self.frames.append(frame)
        if len(self.frames) > max(2, min(MAX_FRAME_COUNT, MAX_PIXEL_COUNT / _count_pixels(frame))):
            self.frames = self.frames[::2]
            self._step_s = (now_s - self.frames[0].offset_s) / len(self.frames)

    def covers_open_tracks(self, offset_s: float) -> bool:
        """Return whether `frames` holds all that a processor may still report at `offset_s`.

        Without a visible face for the longest track timeout, only unconfirmed tracks are open.
        """
        return self.covers_visit or offset_s - self._last_face_s > MAX_STATIC_TIMEOUT_S

    def clear_frames(self) -> None:
        """Drop the frames. The current visit can then not be replayed."""
        self.frames, self.covers_visit, self._step_s = [], False, MIN_STEP_S


def _count_pixels(frame: Frame) -> int:
    return frame.width * frame.height
