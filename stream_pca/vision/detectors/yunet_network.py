"""The YuNet network (Wu, Peng and Yu, 2023) on ONNX Runtime, and the decoding of its outputs."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from stream_pca.errors import ModelError, UsageError
from stream_pca.records.images import Image
from stream_pca.vision.detectors.yunet_graph import OUTPUT_NAME, STRIDES_PX, rewrite_graph
from stream_pca.vision.model_files import read_model_file
from stream_pca.vision.runtime import CPU_PROVIDER, create_session

MAX_OVERLAP = 0.3
"""The intersection over union above which non-maximum suppression merges two boxes."""


class Prediction(NamedTuple):
    """One face, in the pixels of the network's input."""

    score: float
    box_xywh: Sequence[float]
    landmarks: Sequence[complex]

    def scale_coordinates(self, factor: float) -> "Prediction":
        """Return the prediction in an image that is `factor` times as large."""
        box_xywh = [value * factor for value in self.box_xywh]
        return Prediction(self.score, box_xywh, [point * factor for point in self.landmarks])


class YuNetNetwork:
    """Runs YuNet on images of any size. Thread-safe.

    Parameters
    ----------
    path : Path
        A YuNet model in ONNX format, 2023mar or later.
    provider : str, default="CPUExecutionProvider"
        ONNX Runtime's execution provider.

    Attributes
    ----------
    digest : str
        The SHA-256 of the file.

    Raises
    ------
    ModelError
        If `path` is unreadable or is not such a model.
    """

    def __init__(self, path: Path, provider: str = CPU_PROVIDER) -> None:
        model = read_model_file(path)
        self.digest = hashlib.sha256(model).hexdigest()
        try:
            rewritten, self._has_logits = rewrite_graph(model)
            self._session = create_session(rewritten, provider)
            self._input_name = self._session.get_inputs()[0].name
            self.predict_faces(np.zeros((64, 96, 3), np.uint8), min_score=0.5)
        except UsageError:
            raise
        except Exception as error:  # The runtime's exceptions have no common base class.
            raise ModelError(
                f"detector {path} is not a YuNet model in ONNX format (2023mar or later)"
            ) from error

    def predict_faces(self, image: Image, min_score: float) -> list[Prediction]:
        """Return the distinct faces of the BGR `image` above `min_score`, by descending score."""
        height, width = image.shape[:2]
        padded_shape = tuple(side + -side % STRIDES_PX[-1] for side in (height, width))
        batch = np.zeros((1, 3, *padded_shape), np.float32)
        for plane, channel in zip(batch[0], cv2.split(image), strict=True):
            plane[:height, :width] = channel
        (cells,) = self._session.run([OUTPUT_NAME], {self._input_name: batch})
        factors = _apply_sigmoid(cells[:2]) if self._has_logits else cells[:2]
        squared_scores = factors[0] * factors[1]
        (indices,) = (squared_scores > min_score**2).nonzero()
        if not len(indices):
            return []
        scores = np.sqrt(squared_scores[indices]).tolist()
        grid = _compute_grid(*padded_shape)[indices]
        return _decode_cells(cells[2:, indices].T, grid, scores, min_score)


def _apply_sigmoid(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))  # The exponential form can overflow.


def _decode_cells(
    geometry: NDArray[np.float32], grid: NDArray[np.int16], scores: list[float], min_score: float
) -> list[Prediction]:
    """Return the predictions that survive non-maximum suppression.

    A row of `geometry` has the center, the log of the size, and the landmarks. Positions are
    offsets from the cell's corner, and all are in units of cells. `grid` has their rows of
    `_compute_grid`.
    """
    pairs, corners, strides_px = geometry.reshape(len(grid), -1, 2), grid[:, None, :2], grid[:, 2:]
    points = (pairs + corners) * strides_px[:, None]
    sizes = np.exp(pairs[:, 1]) * strides_px
    boxes = np.concatenate([points[:, 0] - sizes / 2, sizes], axis=1).tolist()
    return [
        Prediction(scores[index], boxes[index], [complex(*xy) for xy in points[index, 2:].tolist()])
        for index in cv2.dnn.NMSBoxes(boxes, scores, min_score, MAX_OVERLAP)
    ]


@lru_cache(maxsize=64)
def _compute_grid(height: int, width: int) -> NDArray[np.int16]:
    """Return the column, the row and the stride of each cell of an input of that size."""
    grids = []
    for stride_px in STRIDES_PX:
        rows, columns = np.indices((height // stride_px, width // stride_px), np.int16)
        grids.append(np.dstack([columns, rows, np.full_like(rows, stride_px)]).reshape(-1, 3))
    return np.concatenate(grids)
