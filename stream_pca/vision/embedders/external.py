"""The adapter that validates a user's `Embedder`."""

from collections.abc import Sequence

import numpy as np

from stream_pca.records.images import CHIP_PX, Image, Vectors
from stream_pca.vision.embedders.normalization import normalize_rows
from stream_pca.vision.extensions import CallGuard, read_embedder_spec
from stream_pca.vision.imaging import resize_to_square
from stream_pca.vision.protocols import Embedder


class ExternalEmbedder:
    """Passes copies of the chips, all of `CHIP_PX`, to `embedder` and L2-normalizes the result."""

    def __init__(self, embedder: Embedder) -> None:
        self.spec = read_embedder_spec(embedder)
        self._embedder, self._guard = embedder, CallGuard(embedder, "embed_faces")

    def embed_faces(self, chips: Sequence[Image]) -> Vectors:
        """Return one unit row per chip.

        Raises `ModelError` if the embedder raises, or returns a wrong shape, NaN or infinity.
        """
        expected_shape = (len(chips), self.spec.dimension)
        if not len(chips):
            return np.empty(expected_shape, np.float32)
        resized = [resize_to_square(chip, CHIP_PX) for chip in chips]
        with self._guard.protect_call():
            result = self._embedder.embed_faces(resized)
            with self._guard.protect_result():  # under the lock, as `result` may be a reused buffer
                rows = np.array(result, np.float64)
                if rows.shape != expected_shape:
                    raise ValueError(f"expected shape {expected_shape}, got {rows.shape}")
                if not np.isfinite(rows).all():
                    raise ValueError("the embeddings contain NaN or infinity")
        return normalize_rows(rows)
