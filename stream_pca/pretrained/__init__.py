"""The pretrained model: what a new store knows about faces before it contains one.

`tools/make_pretrained.py` fitted it on 1,000 people from Labeled Faces in the Wild, collected and
labeled by Huang, Ramesh, Berg and Learned-Miller at UMass Amherst. The training landmarks of the
regressor are model-labeled, by YuNet. The file holds aggregates only: no face and no embedding.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_pca.records.images import Vectors

MODEL_PATH = Path(__file__).with_name("model.npz")

IMPOSTOR_TAIL_REGULARIZATION = 4.0
"""The whitening regularization with which `impostor_tail` was scored, in mean variances."""


@dataclass(frozen=True, eq=False)
class ImpostorTail:
    """The distribution of scores between single photos of two different held-out people."""

    mean: float
    std: float
    rates: Vectors
    """False match rates, descending from 0.5 to 1e-5."""
    scores: Vectors
    """The fraction `rates[i]` of the pairs scores above `scores[i]`."""


class PretrainedModel:
    """A landmark regressor, the gradient embedder's weights and PCA, and eigenfaces.

    The large arrays are stored quantized, and each is decoded on first access.

    Parameters
    ----------
    arrays : mapping of str to ndarray
        The contents of the file at `MODEL_PATH`.
    """

    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._arrays = arrays
        self.fingerprint = str(arrays["fingerprint"])
        """Changes whenever the gradient embedding of a crop does."""
        self.landmark_regressors: Vectors = arrays["aligner"]
        """(stages, inputs, 10): each stage's map from a descriptor to five landmark offsets."""
        self.frontal_face_weights: Vectors = arrays["face_test"]
        """(inputs,): maps the last stage's descriptor to 1 for a face and 0 for a non-face."""
        self.mean_face: Vectors = arrays["mean_face"]
        """(CHIP_PX, CHIP_PX) gray values in 0..1."""
        self.eigenface_variances: Vectors = arrays["eigenface_variances"]
        self.mean: Vectors = arrays["mean"]
        """The mean gradient embedding. `components` and `variances` are in the same space."""
        self.variances: Vectors = arrays["variances"]
        self.total_variance = float(arrays["total_variance"])
        self.sample_count = int(arrays["samples"])
        mean, std = arrays["tail_moments"].tolist()
        self.impostor_tail = ImpostorTail(mean, std, arrays["tail_rates"], arrays["tail_scores"])

    @cached_property
    def components(self) -> Vectors:
        """(rank, dimension), with orthonormal rows."""
        rows = _dequantize_unit_rows(self._arrays["axes"])
        # One Newton-Schulz iteration restores the orthonormality that quantization lost.
        return np.asarray(1.5 * rows - 0.5 * (rows @ rows.T) @ rows, np.float32)

    @cached_property
    def eigenfaces(self) -> Vectors:
        """(150, 64, 64), each with unit L2 norm."""
        faces = self._arrays["eigenfaces"]
        return _dequantize_unit_rows(faces.reshape(len(faces), -1)).reshape(faces.shape)

    @cached_property
    def cell_projections(self) -> Vectors:
        """(cells, channels, outputs): each cell's map from its histogram to coordinates."""
        return self._arrays["mixers"].astype(np.float32)

    @cached_property
    def nuisance_directions(self) -> Vectors:
        """(count, dimension): where blur, noise and compression move an embedding."""
        return self._arrays["camera_marks"].astype(np.float32)


@cache
def load_pretrained_model() -> PretrainedModel:
    """Return the model that ships with the package. The file is read once per process."""
    with np.load(MODEL_PATH) as arrays:
        return PretrainedModel(dict(arrays))


def _dequantize_unit_rows(quantized: NDArray[np.int8]) -> Vectors:
    rows = quantized.astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows
