"""The serving model, its drift status and its figures."""

from typing import Self

from pydantic import Field

from stream_pca.records.drift import SourceDrift
from stream_pca.records.model import DriftSummary
from stream_pca.records.pipeline import FeatureKind
from stream_pca.records.store import StoreStatus
from stream_pca.schemas.base import OutputSchema
from stream_pca.schemas.drift_report import EmbeddingSpectrumOutput
from stream_pca.schemas.events import Timestamp
from stream_pca.schemas.http.images import DataUrl


class DriftStatusSchema(OutputSchema):
    """The drift status of one source."""

    source: str
    drifting: bool | None = Field(description="Null until the source's reference is complete")
    faces: int = Field(description="In the reference until it is complete, then in the window")
    needed: int = Field(description="The capacity of that reference or window")
    cause: str | None
    message: str | None
    since: Timestamp | None
    reference_faces: int
    embedding: EmbeddingSpectrumOutput | None

    @classmethod
    def from_record(cls, drift: SourceDrift) -> Self:
        return cls(
            source=drift.source,
            drifting=drift.drifting,
            faces=drift.faces,
            needed=drift.needed,
            cause=drift.cause,
            message=drift.message,
            since=drift.since,
            reference_faces=drift.reference_faces,
            embedding=EmbeddingSpectrumOutput.from_record(drift.embedding),
        )


class ModelResponse(OutputSchema):
    """The serving generation, and the drift status of each source."""

    generation: int
    time: Timestamp = Field(description="When the generation was built")
    samples: int
    components: int
    explained_variance: float
    noise_edge: float
    above_edge: int
    sources: list[DriftStatusSchema]

    @classmethod
    def from_record(cls, summary: DriftSummary) -> Self:
        generation = summary.history[-1]
        return cls(
            generation=generation.id,
            time=generation.created_at,
            samples=generation.spectrum.samples,
            components=len(generation.spectrum.variances),
            explained_variance=generation.spectrum.explained_variance,
            noise_edge=generation.spectrum.noise_edge,
            above_edge=generation.spectrum.above_edge,
            sources=[DriftStatusSchema.from_record(source) for source in summary.sources],
        )


class FeaturesResponse(OutputSchema):
    """The features of the store."""

    features: FeatureKind
    conversion_advice: str | None = Field(
        description="What the store loses without neural features. Null if they do not apply"
    )

    @classmethod
    def from_record(cls, status: StoreStatus) -> Self:
        features = status.pipeline_config.features
        return cls(features=features, conversion_advice=status.conversion_advice)


class FigureImageSchema(OutputSchema):
    label: str
    url: DataUrl


class FigureSchema(OutputSchema):
    id: str
    title: str
    caption: str
    images: list[FigureImageSchema] = Field(description="Several images are the steps of a slider")
