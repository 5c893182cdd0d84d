"""The JSON of the command `status`."""

from typing import Self

from stream_pca.records.damage import DamagedCrop
from stream_pca.records.model import Calibration
from stream_pca.records.receivers import ReceiverStatus
from stream_pca.records.retention import RetentionStatus
from stream_pca.records.store import StoreStatus
from stream_pca.schemas.base import OutputSchema


class CalibrationOutput(OutputSchema):
    generation_id: int
    revision: int
    false_name_rate: float
    threshold: float | None
    rests_on: str

    @classmethod
    def from_record(cls, calibration: Calibration) -> Self:
        return cls(
            generation_id=calibration.generation_id,
            revision=calibration.revision,
            false_name_rate=calibration.false_name_rate,
            threshold=calibration.threshold,
            rests_on=calibration.rests_on,
        )


class ReceiverOutput(OutputSchema):
    key: str
    kind: str
    label: str
    configured: bool
    backlog: int
    failure_count: int
    rejected_count: int
    lost_count: int
    error: str | None

    @classmethod
    def from_record(cls, receiver: ReceiverStatus) -> Self:
        return cls(
            key=receiver.key,
            kind=receiver.kind,
            label=receiver.label,
            configured=receiver.configured,
            backlog=receiver.backlog,
            failure_count=receiver.failure_count,
            rejected_count=receiver.rejected_count,
            lost_count=receiver.lost_count,
            error=receiver.error,
        )


class RetentionOutput(OutputSchema):
    faces_days: float
    sightings_days: float
    max_megabytes: float
    hold_reason: str | None
    audit_days: float

    @classmethod
    def from_record(cls, retention: RetentionStatus) -> Self:
        return cls(
            faces_days=retention.faces_days,
            sightings_days=retention.sightings_days,
            max_megabytes=retention.max_megabytes,
            hold_reason=retention.hold_reason,
            audit_days=retention.audit_days,
        )


class DamagedCropOutput(OutputSchema):
    face_id: int
    role: str
    name: str | None
    sighting_id: int | None
    has_valid_vector: bool

    @classmethod
    def from_record(cls, crop: DamagedCrop) -> Self:
        return cls(
            face_id=crop.face.id,
            role=crop.face.role.value,
            name=crop.face.name,
            sighting_id=crop.face.sighting_id,
            has_valid_vector=crop.has_valid_vector,
        )


class StatusOutput(OutputSchema):
    """A `StoreStatus`, with the keys of its pipeline configuration at the top level."""

    location: str
    size_bytes: int
    format: int
    people: int
    faces: int
    sightings: int
    generation: int | None
    waiting: int
    calibration: CalibrationOutput | None
    daemon_running: bool
    cameras: dict[str, str | None]
    receivers: list[ReceiverOutput]
    retention: RetentionOutput
    pending_erasures: int
    damaged_crops: list[DamagedCropOutput]
    features: str
    conversion_advice: str | None
    cropped: bool
    detector: str | None
    embedder: str | None
    threshold: float | None

    @classmethod
    def from_record(cls, status: StoreStatus) -> Self:
        calibration, config = status.calibration, status.pipeline_config
        return cls(
            location=status.location,
            size_bytes=status.size_bytes,
            format=status.format,
            people=status.people,
            faces=status.faces,
            sightings=status.sightings,
            generation=status.generation.id if status.generation else None,
            waiting=status.waiting,
            calibration=CalibrationOutput.from_record(calibration) if calibration else None,
            daemon_running=status.daemon_running,
            cameras=dict(status.cameras),
            receivers=[ReceiverOutput.from_record(receiver) for receiver in status.receivers],
            retention=RetentionOutput.from_record(status.retention),
            pending_erasures=status.pending_erasures,
            damaged_crops=[DamagedCropOutput.from_record(crop) for crop in status.damaged_crops],
            features="auto" if status.is_feature_choice_pending else config.features,
            conversion_advice=status.conversion_advice,
            cropped=config.cropped,
            detector=str(config.detector) if config.detector else None,
            embedder=str(config.embedder) if config.embedder else None,
            threshold=calibration.threshold if calibration else None,
        )
