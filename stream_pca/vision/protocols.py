"""The extension points of the pipeline: `FaceDetector` and `Embedder`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:  # the quick commands avoid importing NumPy
    from numpy.typing import ArrayLike

    from stream_pca.records.embedders import EmbedderSpec
    from stream_pca.records.images import Image, Vectors


@dataclass(frozen=True, eq=False)
class Detection:
    """One detected face. A detector may return any object with these attributes."""

    box: tuple[float, float, float, float]
    """x, y, width and height in pixels, from forehead to chin. It may cross the image border."""
    score: float
    """The confidence, from 0 to 1. A score of 0.5 or more confirms a track at once."""
    landmarks: ArrayLike | None = None
    """(5, 2) pixel coordinates x, y: both eyes, the nose tip and both mouth corners, each pair
    from left to right in the image. If None, the pretrained regressor locates them."""


class FaceDetector(Protocol):
    """Finds faces in an image. Calls to a user's detector are serialized by a lock."""

    def detect_faces(self, image: Image, min_size_px: int) -> Sequence[Detection]:
        """Detect the faces in a photo, a video frame or a stored crop.

        Parameters
        ----------
        image : ndarray of shape (height, width, 3)
            8-bit BGR pixels.
        min_size_px : int
            Faces with a shorter side need not be reported.

        Returns
        -------
        list of Detection
            In any order.
        """


class Embedder(Protocol):
    """Maps aligned faces to vectors. Calls to a user's embedder are serialized by a lock."""

    @property
    def spec(self) -> EmbedderSpec:
        """The fingerprint, dimension, alignment and calibration profile."""

    def embed_faces(self, chips: Sequence[Image]) -> Vectors:
        """Compute one embedding per chip, independently of the other chips.

        Parameters
        ----------
        chips : sequence of ndarray of shape (112, 112, 3)
            8-bit BGR faces, aligned as `spec.alignment` specifies.

        Returns
        -------
        ndarray of shape (len(chips), spec.dimension)
            Finite values. The rows of a user's embedder are L2-normalized afterwards.
        """
