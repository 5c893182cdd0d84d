"""Motion gating: restricts detection passes to the parts of a scene that have changed."""

import cv2
import numpy as np
from numpy.typing import NDArray

from stream_pca.records.images import Box, Image
from stream_pca.vision.imaging import compute_median, downsample_pyramid

CELLS_PER_FACE = 5
"""At least this many cells span the smallest face. Averaging over a cell removes most noise."""

MIN_DIFFERENCE, CONTRAST_FRACTION, NOISE_FACTOR = 2.0, 0.15, 7.5
"""A cell has changed if its difference exceeds all of: this many gray levels, this fraction of
the scene's standard deviation, and this multiple of the median difference."""

PASSES_PER_CHANGE = 3
"""A cell gets this many passes after its last change, since one sparse pass can miss a face."""

MAX_AREA_COUNT = 6
"""More changed areas than this are merged into their bounding box."""


class MotionGate:
    """Compares each cell of a scene with its value at its last change.

    Parameters
    ----------
    min_size_px : float
        The side of the smallest face, which determines the cell size.
    """

    def __init__(self, min_size_px: float) -> None:
        self._max_cell_px = min_size_px / CELLS_PER_FACE
        self._background: NDArray[np.float32] = np.empty((0, 0), np.float32)
        self._pending_passes: Image = np.empty((0, 0), np.uint8)

    @property
    def is_idle(self) -> bool:
        """Whether every change has had all of its passes."""
        return not self._pending_passes.any()

    def select_areas(self, gray: Image, pass_count: int) -> list[Box]:
        """Return the areas of `gray` to search, with a margin, and count `pass_count` passes."""
        reduced, cell_px = downsample_pyramid(gray, self._max_cell_px)
        cells = reduced.astype(np.float32)
        if cells.shape != self._background.shape:
            self._background = cells
            self._pending_passes = np.full(cells.shape, PASSES_PER_CHANGE, np.uint8)
        changed = self._detect_changes(cells)
        self._background[changed] = cells[changed]
        self._pending_passes[changed] = PASSES_PER_CHANGE
        if self.is_idle:
            return []
        kernel_size = 2 * round(CELLS_PER_FACE / 2 * self._max_cell_px / cell_px) + 1
        mask = cv2.dilate(self._pending_passes, np.ones((kernel_size, kernel_size), np.uint8))
        self._pending_passes -= np.minimum(self._pending_passes, pass_count)
        contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        boxes = [cv2.boundingRect(contour) for contour in contours]
        union = cv2.boundingRect(mask)
        if len(boxes) > MAX_AREA_COUNT or sum(w * h for _, _, w, h in boxes) > union[2] * union[3]:
            boxes = [union]
        return [Box(*(value * cell_px for value in box)) for box in boxes]

    def cancel_passes(self) -> None:
        """Drop the remaining passes of all changes so far."""
        self._pending_passes[:] = 0

    def _detect_changes(self, cells: NDArray[np.float32]) -> NDArray[np.bool_]:
        # An exposure change scales the whole scene and adds no face, so it is compensated.
        sample = np.s_[::3, ::3]
        self._background *= compute_median((cells[sample] + 1) / (self._background[sample] + 1))
        difference = np.abs(cells - self._background)
        std = float(cells[sample].std())
        noise = min(NOISE_FACTOR * compute_median(difference[sample]), std / 2)
        return np.asarray(difference > max(MIN_DIFFERENCE, CONTRAST_FRACTION * std, noise))
