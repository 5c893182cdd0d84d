"""The built-in embedder: orientation histograms with a pretrained projection per cell."""

from collections.abc import Sequence

import numpy as np

from stream_pca.pretrained import load_pretrained_model
from stream_pca.records.images import CHIP_PX, Image, Vectors
from stream_pca.vision.descriptors import (
    CellGrid,
    compute_histograms,
    mirror_histograms,
    normalize_exposure,
)
from stream_pca.vision.embedders.specs import get_gradient_spec
from stream_pca.vision.imaging import convert_to_gray, resize_to_square

CELL_GRID = CellGrid(CHIP_PX, stride_px=6, row_count=18, column_count=16)

FILTER_BANK = ((1, 0.8), (2, 1.1), (3, 1.4), (3, 2.6))
"""The order of each derivative, and the sigma of the blur before it."""


class GradientEmbedder:
    """An `Embedder` that averages the two halves of a face and projects each cell's channels.

    The halves differ by illumination and pose far more than by identity. The projections whiten
    that difference, so they suppress both without training on two photos of one person. Nuisance
    attribute projection follows, or two impostors would match because of one camera's blur.
    """

    def __init__(self) -> None:
        self.spec = get_gradient_spec()

    def embed_faces(self, chips: Sequence[Image]) -> Vectors:
        """Return one row per chip. Chips may have any shape."""
        model = load_pretrained_model()
        projected = (project_cells(describe_halves(chip), model.cell_projections) for chip in chips)
        rows = [suppress_nuisance(row, model.nuisance_directions) for row in projected]
        return np.array(rows, np.float32).reshape(-1, self.spec.dimension)


def describe_halves(chip: Image) -> Vectors:
    """Return the histograms of the left and the mirrored right half: (2, cells, channels)."""
    image = normalize_exposure(resize_to_square(convert_to_gray(chip), CHIP_PX))
    layers = [
        (compute_histograms(image, order, sigma_px, CELL_GRID), order)
        for order, sigma_px in FILTER_BANK
    ]
    left = np.concatenate([histograms for histograms, _ in layers])
    right = np.concatenate([mirror_histograms(histograms, order) for histograms, order in layers])
    halves = np.stack([left, right])[..., : CELL_GRID.column_count // 2]
    return halves.reshape(2, len(left), -1).swapaxes(1, 2)


def project_cells(halves: Vectors, projections: Vectors) -> Vectors:
    """Average a result of `describe_halves`, project each cell, and flatten."""
    return np.asarray((halves.mean(axis=0)[:, None] @ projections).ravel(), np.float32)


def suppress_nuisance(vectors: Vectors, directions: Vectors) -> Vectors:
    """Along each orthogonal row of `directions`, remove a fraction equal to its squared norm."""
    return vectors - (vectors @ directions.T) @ directions
