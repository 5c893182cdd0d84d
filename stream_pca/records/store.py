"""The state and the status of a store."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from stream_pca.records.damage import DamagedCrop
from stream_pca.records.model import Calibration, Generation
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.records.receivers import ReceiverStatus
from stream_pca.records.retention import RetentionStatus

StrPath: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class StoreState:
    """The single state row, which a process polls to detect changes by other processes."""

    store_id: str
    pipeline_config: PipelineConfig | None
    """None until the store processes its first image."""
    revision: int
    """Incremented by each change to the gallery."""
    fingerprint: str | None
    """Identifies the embedder in use."""
    pending_erasure_count: int
    """Number of forgotten people whose data the subspace or the files may still contain."""
    retention: Mapping[str, float]
    """The retention keys that were last set explicitly."""
    calibration: Calibration | None
    """A cached copy, so that `status` does not have to load the gallery."""


@dataclass(frozen=True)
class StoreStatus:
    """The result of `Recognizer.status`."""

    location: str
    size_bytes: int
    format: int
    pipeline_config: PipelineConfig
    is_feature_choice_pending: bool
    """The store is new and its features are `auto`. `pipeline_config` is then the fallback."""
    people: int
    faces: int
    """Number of enrolled faces."""
    sightings: int
    generation: Generation | None
    waiting: int
    """Number of training faces that were stored after `generation` was built."""
    calibration: Calibration | None
    daemon_running: bool
    cameras: Mapping[str, str | None]
    """For each camera of the running daemon, its error, or None if the camera is healthy."""
    receivers: tuple[ReceiverStatus, ...]
    retention: RetentionStatus
    pending_erasures: int
    """Number of forgotten people whose data the store's files may still contain."""
    damaged_crops: tuple[DamagedCrop, ...]
    """The damaged crops detected so far. `rebuild --refit` verifies every crop."""

    @property
    def conversion_advice(self) -> str | None:
        """What the store loses without neural features, if a conversion is advisable."""
        return None if self.is_feature_choice_pending else self.pipeline_config.conversion_advice


@dataclass(frozen=True)
class RestoreResult:
    """The result of `Recognizer.restore`."""

    forgotten_count: int
    """Number of people in the backup who were omitted because the replaced store forgot them."""
    erasures_known: bool
    """False if the backup's own store was absent or unreadable. Erasures made after the backup
    are then unknown, and must be repeated with `forget`."""
    dropped_token_count: int = 0
    """The backup's named tokens that were omitted, because later revocations are unknown."""
