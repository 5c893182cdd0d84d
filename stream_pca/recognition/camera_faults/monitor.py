"""The camera-fault monitor of one source."""

from dataclasses import dataclass, field, replace

import numpy as np

from stream_pca.recognition.camera_faults.alarm import AlarmState
from stream_pca.recognition.camera_faults.causes import classify_cause, create_change
from stream_pca.recognition.camera_faults.descriptor import (
    DESCRIPTOR_DIMENSION,
    compute_drift_descriptor,
    compute_inverse_dct,
    is_duplicate_image,
)
from stream_pca.recognition.camera_faults.embedding_spectrum import compute_embedding_spectrum
from stream_pca.recognition.camera_faults.statistics import (
    CAMERA_DRIFT_CONFIG,
    get_illumination_shift,
)
from stream_pca.records.drift import DriftChange, DriftWindow, EmbeddingSpectrum, SourceDrift
from stream_pca.records.images import Image, Vectors
from stream_pca.vectors.drift.knn_detector import KnnResidualDetector

POST_CHANGE_FACES = 60
"""A window that raises an alarm may begin before the change, but this many faces follow it."""

MAX_HISTORY_LENGTH = 200


def _create_detector() -> KnnResidualDetector:
    return KnnResidualDetector.create_empty(DESCRIPTOR_DIMENSION, CAMERA_DRIFT_CONFIG)


@dataclass(eq=False)
class CameraFaultMonitor:
    """Collects a reference, checks a sliding window, and raises and ends alarms. Not thread-safe.

    A new monitor takes no arguments. The fields are the complete state: see `checkpoint`.
    """

    detector: KnnResidualDetector = field(default_factory=_create_detector)
    alarm: AlarmState = field(default_factory=AlarmState)
    history: tuple[DriftWindow, ...] = ()
    embedding_dimension: int = 0
    duplicate_count: int = 0
    spectrum: EmbeddingSpectrum | None = None
    """The result of the latest check."""

    def observe_face(self, embedding: Vectors, crop: Image, time: float) -> DriftChange | None:
        """Process one face of a sighting, whether or not it passes the quality gate.

        Parameters
        ----------
        embedding : ndarray of shape (dimension,)
            A change of dimension resets the monitor.
        crop : Image
            The stored crop.
        time : float
            Seconds since the epoch.

        Returns
        -------
        DriftChange or None
            The alarm or recovery that this face triggers.

        Raises
        ------
        ValueError
            If `embedding` is not one finite vector. The monitor is then unchanged.
        """
        if embedding.ndim != 1 or not np.isfinite(embedding).all():
            raise ValueError(
                f"embedding must be one finite vector, got shape {embedding.shape} with "
                f"{np.count_nonzero(~np.isfinite(embedding))} NaN or infinite values"
            )
        descriptor = compute_drift_descriptor(embedding, crop)
        if len(embedding) != self.embedding_dimension:
            self._reset_state()
            self.embedding_dimension = len(embedding)
        return self.observe_descriptor(descriptor, time)

    def observe_descriptor(self, descriptor: Vectors, time: float) -> DriftChange | None:
        """Like `observe_face`, for a result of `compute_drift_descriptor`."""
        detector, alarm = self.detector, self.alarm
        earlier = detector.window if detector.has_reference else detector.reference
        if is_duplicate_image(descriptor, earlier):
            self.duplicate_count += 1
            return None
        ratios = detector.update_statistics(descriptor[None]).threshold_ratios
        if not ratios:
            return None
        max_ratio = max(ratios.values())
        changed = alarm.apply_check(max_ratio, detector.sample_count, time, self._find_cause)
        window = DriftWindow(float(time), ratios, alarm.is_active)
        self.history = (*self.history, window)[-MAX_HISTORY_LENGTH:]
        self.spectrum = compute_embedding_spectrum(detector.reference, detector.window, ratios)
        self._grow_reference()
        return create_change(alarm.is_active, alarm.cause) if changed else None

    def get_status(self, source: str) -> SourceDrift:
        """Return the status. `source` is the name to use in the result and in its message."""
        detector, alarm, config = self.detector, self.alarm, self.detector.config
        if not detector.has_reference:
            count, capacity = len(detector.reference), config.min_reference_size
            return SourceDrift(
                source,
                None,
                count,
                capacity,
                None,
                repeats=self.duplicate_count,
                reference_faces=count,
            )
        change = create_change(True, alarm.cause) if alarm.is_active else None
        return SourceDrift(
            source,
            drifting=alarm.is_active,
            faces=len(detector.window),
            needed=config.window_size,
            message=change.format_message(source) if change else None,
            cause=change.cause if change else None,
            since=alarm.raised_at,
            repeats=self.duplicate_count,
            history=self.history,
            reference_faces=len(detector.reference),
            embedding=self.spectrum
            or compute_embedding_spectrum(detector.reference, detector.window[:0], {}),
        )

    def render_illumination_change(self) -> Vectors | None:
        """Return a (56, 56) map of the change, where 0.1 is 10% brighter. None without an alarm."""
        if not self.alarm.is_active:
            return None
        comparison = self.detector.compare_latest(POST_CHANGE_FACES)
        return compute_inverse_dct(get_illumination_shift(comparison))

    def accept_drift(self) -> None:
        """End any alarm and start a new reference from the latest faces.

        After an alarm, a reference that is still growing is kept and extended instead. It may lack
        a normal condition such as night, and its replacement would then lack the day.
        """
        detector, max_size = self.detector, self.detector.config.max_reference_size
        latest = np.concatenate([detector.reference, detector.window])[-POST_CHANGE_FACES:]
        is_extended = self.alarm.is_active and len(detector.reference) < max_size
        self._reset_state()
        if is_extended:
            self.detector.extend_reference(detector.reference[POST_CHANGE_FACES - max_size :])
        self._add_to_reference(latest)

    def clamp_times(self, max_time: float) -> None:
        """Lower the times of the checks and of the alarm to `max_time`, after a wrong clock."""
        self.history = tuple(replace(w, time=min(w.time, max_time)) for w in self.history)
        if self.alarm.raised_at is not None:
            self.alarm.raised_at = min(self.alarm.raised_at, max_time)

    def _reset_state(self) -> None:
        self.detector, self.alarm = _create_detector(), AlarmState()
        self.history, self.duplicate_count, self.spectrum = (), 0, None

    def _grow_reference(self) -> None:
        """Move the oldest step of a full window to the reference, if all of its checks passed.

        Even a few faulty faces in the reference would be the neighbors of all later ones, and so
        would hide the fault.
        """
        detector, config = self.detector, self.detector.config
        checks = self.history[-(config.window_size // config.step_size) :]
        if (
            len(detector.reference) < config.max_reference_size
            and len(detector.window) == config.window_size
            and not any(check.drifting or max(check.shares.values()) > 1 for check in checks)
        ):
            oldest, detector.window = np.split(detector.window, [config.step_size])
            self._add_to_reference(oldest)

    def _add_to_reference(self, descriptors: Vectors) -> None:
        is_new = [not is_duplicate_image(row, self.detector.reference) for row in descriptors]
        self.detector.extend_reference(descriptors[np.array(is_new, bool)])

    def _find_cause(self) -> str:
        return classify_cause(self.detector.compare_latest(POST_CHANGE_FACES))
