"""How much higher an embedder scores impostors than its calibration profile assumes."""

import math
from dataclasses import dataclass
from typing import Self

from stream_pca.records.embedders import CalibrationProfile, ImpostorMoments
from stream_pca.records.images import Vectors
from stream_pca.vectors.calibration import compute_pair_moments

TYPICAL_MOMENTS = ImpostorMoments(mean=0.12, std=0.14)
"""The highest moments on synthetic faces that a profile covers. Those of a sound 128-dimensional
network are slightly lower. Random unit vectors have this `std` at 51 dimensions."""

EXCESS_STD_FACTOR = 1.3
"""Synthetic faces understate the increase: they spread a sound network's scores more than real
faces do, but not a weak one's."""

MIN_PERSON_COUNT = 4
"""The pairs of fewer people give no usable upper bound on the standard deviation."""

CONFIDENCE_Z_SCORE = 2.0


@dataclass(frozen=True)
class ImpostorExcess:
    """The excess over `TYPICAL_MOMENTS`. The defaults leave every threshold unchanged."""

    offset: float = 0.0
    """The cosine that any two embeddings have from a common component."""
    std: float = 0.0
    """The added spread, as from few effective dimensions, in Fisher-transformed units."""

    @classmethod
    def from_evidence(
        cls, profile: CalibrationProfile, dimension: int, people: Vectors | None = None
    ) -> Self:
        """Estimate the excess from the synthetic faces, real faces and the dimension.

        Parameters
        ----------
        profile : CalibrationProfile
        dimension : int
            Scores between unrelated vectors have a deviation of at least 1 / sqrt(dimension).
        people : ndarray of shape (n, dimension), optional
            One unit row per real person. A network may find synthetic faces alike and still
            separate real ones, so the upper confidence bounds of these pairs cap the estimate.
        """
        moments = profile.reference_moments or TYPICAL_MOMENTS
        mean, std = moments.mean, moments.std
        if people is not None and len(people) >= MIN_PERSON_COUNT:
            real_mean, real_std = compute_pair_moments(people)
            error = CONFIDENCE_Z_SCORE / math.sqrt(math.comb(len(people), 2) - 1)
            mean = min(mean, real_mean + error * std * (1 - real_mean))
            std = min(std, real_std / (1 - error / math.sqrt(2)))
        return cls(
            offset=max(mean - TYPICAL_MOMENTS.mean, 0) / (1 - TYPICAL_MOMENTS.mean),
            std=EXCESS_STD_FACTOR * max(max(std, dimension**-0.5) - TYPICAL_MOMENTS.std, 0),
        )

    def raise_threshold(self, threshold: float, z_score: float) -> float:
        """Return the equivalent of a cosine `threshold` that lies `z_score` deviations out."""
        shift = math.tanh(z_score * self.std)
        widened = (threshold + shift) / (1 + threshold * shift)  # the addition formula of tanh
        return self.offset + (1 - self.offset) * widened
