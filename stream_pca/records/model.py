"""Generations of the model, and their calibration."""

from dataclasses import dataclass

from stream_pca.records.drift import SourceDrift


@dataclass(frozen=True)
class Spectrum:
    """How a subspace distributes the variance of its training faces."""

    samples: int
    """Number of training faces."""
    effective_samples: float
    """Number of independent training faces, after exponential decay."""
    variances: tuple[float, ...]
    total_variance: float
    explained_variance: float
    """The fraction of `total_variance` that the components explain."""
    noise_edge: float
    """The upper Marchenko-Pastur edge."""
    above_edge: int
    """Number of components whose variance exceeds `noise_edge`."""
    noise_method: str


@dataclass(frozen=True)
class Generation:
    """The metadata of one immutable version of the subspace."""

    id: int
    created_at: float
    fingerprint: str
    """Identifies the embedder whose output the subspace was fitted on."""
    last_face_id: int
    """The id of the newest stored face that training has processed."""
    spectrum: Spectrum
    rotation_deg: float | None
    """Mean principal angle to the previous generation's leading components, if comparable."""
    threshold: float | None
    """The acceptance threshold at creation. None if the gallery was empty."""


@dataclass(frozen=True)
class Calibration:
    """The acceptance threshold for one generation and one gallery revision."""

    generation_id: int
    revision: int
    false_name_rate: float
    threshold: float | None
    """The median of the per-person thresholds. None if the gallery is empty."""
    rests_on: str
    """A description of the evidence from which `threshold` was estimated."""


@dataclass(frozen=True)
class DriftSummary:
    """The history of the subspace, and the drift state of each source."""

    history: tuple[Generation, ...]
    """Oldest first. The last generation is serving."""
    sources: tuple[SourceDrift, ...]
