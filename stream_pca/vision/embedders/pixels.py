"""Gray levels as the embedding, as in the textbook eigenface method."""

from collections.abc import Sequence

import numpy as np

from stream_pca.records.images import Image, Vectors
from stream_pca.vision.embedders.specs import PIXEL_IMAGE_PX, PIXEL_SPEC
from stream_pca.vision.imaging import convert_to_gray, resize_to_square


class PixelEmbedder:
    """An `Embedder` that returns a chip's 64x64 gray levels in 0..1, row by row."""

    spec = PIXEL_SPEC

    def embed_faces(self, chips: Sequence[Image]) -> Vectors:
        """Return one row per chip. Chips may have any shape."""
        images = [resize_to_square(convert_to_gray(chip), PIXEL_IMAGE_PX) for chip in chips]
        return np.array(images, np.float32).reshape(-1, self.spec.dimension) / np.float32(255)
