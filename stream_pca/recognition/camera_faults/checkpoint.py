"""The stored format of a `CameraFaultMonitor`. Every key, field name and order here is released."""

import json
from collections.abc import Mapping

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured

from stream_pca.recognition.camera_faults.alarm import AlarmState
from stream_pca.recognition.camera_faults.monitor import CameraFaultMonitor
from stream_pca.recognition.camera_faults.statistics import CAMERA_DRIFT_CONFIG
from stream_pca.records.drift import DriftWindow, EmbeddingSpectrum
from stream_pca.vectors.drift.knn_detector import KnnResidualDetector

_STATISTIC_NAMES = tuple(CAMERA_DRIFT_CONFIG.min_thresholds)

_SPECTRUM_FIELDS = (
    "explained_variance",
    "reference_explained_variance",
    "noise_edge",
    "above_edge",
    "new_above_edge",
)
"""The order of the optional list "spectrum", which format 1 lacks."""

_DESCRIPTOR_DTYPE = np.dtype(
    [
        ("features", np.float32, 64),
        ("pixels", np.float32, 36),
        ("detail", np.float32, 16),
        ("bands", np.float32, 4),
        ("grain", np.float32),
        ("scene", np.float32),
    ]
)


def encode_checkpoint(monitor: CameraFaultMonitor) -> dict[str, np.ndarray]:
    """Return the complete state of `monitor` as arrays that `numpy.savez` stores without pickle."""
    detector, alarm = monitor.detector, monitor.alarm
    history = [[check.time, check.drifting, *check.shares.values()] for check in monitor.history]
    progress: dict[str, object] = {
        "width": monitor.embedding_dimension,
        "faces": detector.sample_count,
        "repeats": monitor.duplicate_count,
        "limits": detector.thresholds,
        "over": alarm.exceedance_count,
        "calm": alarm.recovery_margin,
        "cause": alarm.cause,
        "since": alarm.raised_at,
        "recovered": alarm.face_count_at_recovery,
        "relapses": alarm.flap_count,
    }
    if spectrum := monitor.spectrum:
        progress["spectrum"] = [getattr(spectrum, name) for name in _SPECTRUM_FIELDS]
    return {
        "normal": unstructured_to_structured(detector.reference, _DESCRIPTOR_DTYPE),
        "window": unstructured_to_structured(detector.window, _DESCRIPTOR_DTYPE),
        "history": np.array(history, np.float64).reshape(-1, 2 + len(_STATISTIC_NAMES)),
        "progress": np.array(json.dumps(progress)),
    }


def decode_checkpoint(arrays: Mapping[str, np.ndarray]) -> CameraFaultMonitor:
    """Return the monitor that `encode_checkpoint` wrote to `arrays`.

    Raises `KeyError` or `ValueError` if `arrays` is damaged.
    """
    _validate_arrays(arrays)
    progress = json.loads(str(arrays["progress"]), parse_constant=_reject_constant)
    detector = KnnResidualDetector(
        CAMERA_DRIFT_CONFIG,
        reference=structured_to_unstructured(arrays["normal"]),
        window=structured_to_unstructured(arrays["window"]),
        sample_count=progress["faces"],
        thresholds=progress["limits"],
    )
    alarm = AlarmState(
        exceedance_count=progress["over"],
        recovery_margin=progress["calm"],
        cause=progress["cause"],
        raised_at=progress["since"],
        face_count_at_recovery=progress["recovered"],
        flap_count=progress["relapses"],
    )
    history = tuple(
        DriftWindow(time, dict(zip(_STATISTIC_NAMES, ratios, strict=True)), bool(drifting))
        for time, drifting, *ratios in arrays["history"].tolist()
    )
    monitor = CameraFaultMonitor(detector, alarm, history, progress["width"], progress["repeats"])
    if "spectrum" in progress:
        values = dict(zip(_SPECTRUM_FIELDS, progress["spectrum"], strict=True))
        monitor.spectrum = EmbeddingSpectrum(**values)
    return monitor


def _validate_arrays(arrays: Mapping[str, np.ndarray]) -> None:
    for name in ("normal", "window"):
        descriptors = arrays[name]
        if descriptors.dtype != _DESCRIPTOR_DTYPE or descriptors.ndim != 1:
            raise ValueError(f"{name} has dtype={descriptors.dtype}, shape={descriptors.shape}")
        if len(descriptors) and not np.isfinite(structured_to_unstructured(descriptors)).all():
            raise ValueError(f"{name} contains NaN or infinity")
    history = arrays["history"]
    if history.shape[1:] != (2 + len(_STATISTIC_NAMES),) or not np.isfinite(history).all():
        raise ValueError(f"history has shape={history.shape}, or contains NaN or infinity")


def _reject_constant(text: str) -> None:
    raise ValueError(f"progress contains {text}")
