"""The JSON of the command `drift`."""

from typing import Self

from pydantic import Field

from stream_pca.records.drift import EmbeddingSpectrum, SourceDrift
from stream_pca.records.model import DriftSummary, Generation
from stream_pca.schemas.base import OutputSchema
from stream_pca.schemas.events import Timestamp


class DriftWindowOutput(OutputSchema):
    time: float = Field(description="Seconds since the epoch")
    shares: dict[str, float]
    drifting: bool


class EmbeddingSpectrumOutput(OutputSchema):
    """A source's latest embeddings, on the principal components of its reference."""

    explained_variance: float
    reference_explained_variance: float = Field(description="Of held-out reference faces")
    noise_edge: float = Field(description="The Marchenko-Pastur edge, in units of variance")
    above_edge: int = Field(description="Components of the reference, plus `new_above_edge`")
    new_above_edge: int = Field(description="Directions above the noise that the reference lacks")

    @classmethod
    def from_record(cls, spectrum: EmbeddingSpectrum | None) -> Self | None:
        if spectrum is None:
            return None
        return cls(
            explained_variance=spectrum.explained_variance,
            reference_explained_variance=spectrum.reference_explained_variance,
            noise_edge=spectrum.noise_edge,
            above_edge=spectrum.above_edge,
            new_above_edge=spectrum.new_above_edge,
        )


class SourceDriftOutput(OutputSchema):
    source: str
    drifting: bool | None
    faces: int
    needed: int
    message: str | None
    cause: str | None
    since: float | None = Field(description="Seconds since the epoch")
    repeats: int
    history: list[DriftWindowOutput]
    reference_faces: int
    embedding: EmbeddingSpectrumOutput | None

    @classmethod
    def from_record(cls, drift: SourceDrift) -> Self:
        return cls(
            source=drift.source,
            drifting=drift.drifting,
            faces=drift.faces,
            needed=drift.needed,
            message=drift.message,
            cause=drift.cause,
            since=drift.since,
            repeats=drift.repeats,
            history=[
                DriftWindowOutput(time=each.time, shares=dict(each.shares), drifting=each.drifting)
                for each in drift.history
            ],
            reference_faces=drift.reference_faces,
            embedding=EmbeddingSpectrumOutput.from_record(drift.embedding),
        )


class GenerationOutput(OutputSchema):
    generation: int
    time: Timestamp
    components: int
    samples: int
    effective_samples: float
    total_variance: float
    explained_variance: float
    noise_edge: float
    above_edge: int
    noise_method: str
    rotation_deg: float | None

    @classmethod
    def from_record(cls, generation: Generation) -> Self:
        spectrum = generation.spectrum
        return cls(
            generation=generation.id,
            time=generation.created_at,
            components=len(spectrum.variances),
            samples=spectrum.samples,
            effective_samples=spectrum.effective_samples,
            total_variance=spectrum.total_variance,
            explained_variance=spectrum.explained_variance,
            noise_edge=spectrum.noise_edge,
            above_edge=spectrum.above_edge,
            noise_method=spectrum.noise_method,
            rotation_deg=generation.rotation_deg,
        )


class DriftOutput(GenerationOutput):
    """The serving generation, with the state of each source and all generations."""

    sources: list[SourceDriftOutput]
    history: list[GenerationOutput]


class EmptyDriftOutput(OutputSchema):
    """Replaces `DriftOutput` for a store without a generation."""

    samples: int = 0
    components: int = 0
    explained_variance: int = 0
    noise_edge: int = 0
    above_edge: int = 0
    sources: list[SourceDriftOutput]
    history: tuple[()] = ()


def create_drift_output(summary: DriftSummary) -> DriftOutput | EmptyDriftOutput:
    """Convert the result of `Recognizer.drift`."""
    sources = [SourceDriftOutput.from_record(source) for source in summary.sources]
    if not (history := [GenerationOutput.from_record(each) for each in summary.history]):
        return EmptyDriftOutput(sources=sources)
    return DriftOutput(**dict(history[-1]), sources=sources, history=history)
