"""Converts model records to and from their stored JSON.

The keys in this module are the store format, so renaming a dataclass field does not change it.
Decoders ignore unknown keys, and raise `StoreError` for a missing key or an invalid value.
"""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar, get_args

from stream_pca.errors import StoreError, UsageError
from stream_pca.records.model import Calibration, Generation, Spectrum
from stream_pca.records.pipeline import FeatureKind, PipelineConfig
from stream_pca.records.store import StoreState

T = TypeVar("T")


def parse_json(text: str | bytes) -> Any:
    with _translate_errors("JSON"):
        return json.loads(text)


def decode_pipeline_config(stored: Any) -> PipelineConfig:
    """Decode and validate the result of `PipelineConfig.to_json`."""
    with _translate_errors("pipeline configuration"):
        if stored["features"] not in get_args(FeatureKind):
            raise ValueError(f"unknown features={stored['features']!r}")
        _check_type(stored["cropped"], bool)
        return PipelineConfig.from_json(stored)


def encode_calibration(calibration: Calibration) -> dict[str, Any]:
    return {
        "generation_id": calibration.generation_id,
        "revision": calibration.revision,
        "false_name_rate": calibration.false_name_rate,
        "threshold": calibration.threshold,
        "rests_on": calibration.rests_on,
    }


def decode_calibration(stored: Any) -> Calibration:
    with _translate_errors("calibration"):
        return Calibration(
            generation_id=_check_type(stored["generation_id"], int),
            revision=_check_type(stored["revision"], int),
            false_name_rate=_check_finite(stored["false_name_rate"]),
            threshold=None if stored["threshold"] is None else _check_finite(stored["threshold"]),
            rests_on=_check_type(stored["rests_on"], str),
        )


def encode_spectrum(spectrum: Spectrum) -> dict[str, Any]:
    return {
        "samples": spectrum.samples,
        "effective_samples": spectrum.effective_samples,
        "variances": list(spectrum.variances),
        "total_variance": spectrum.total_variance,
        "explained_variance": spectrum.explained_variance,
        "noise_edge": spectrum.noise_edge,
        "above_edge": spectrum.above_edge,
        "noise_method": spectrum.noise_method,
    }


def decode_spectrum(stored: Any) -> Spectrum:
    with _translate_errors("spectrum"):
        return Spectrum(
            samples=_check_type(stored["samples"], int),
            effective_samples=_check_finite(stored["effective_samples"]),
            variances=tuple(map(_check_finite, stored["variances"])),
            total_variance=_check_finite(stored["total_variance"]),
            explained_variance=_check_finite(stored["explained_variance"]),
            noise_edge=_check_finite(stored["noise_edge"]),
            above_edge=_check_type(stored["above_edge"], int),
            noise_method=_check_type(stored["noise_method"], str),
        )


def encode_generation(generation: Generation) -> dict[str, Any]:
    return {
        "id": generation.id,
        "created_at": generation.created_at,
        "fingerprint": generation.fingerprint,
        "last_face_id": generation.last_face_id,
        "spectrum": encode_spectrum(generation.spectrum),
        "rotation_deg": generation.rotation_deg,
        "threshold": generation.threshold,
    }


def decode_generation(stored: Any) -> Generation:
    with _translate_errors("generation summary"):
        return Generation(
            id=_check_type(stored["id"], int),
            created_at=_check_finite(stored["created_at"]),
            fingerprint=_check_type(stored["fingerprint"], str),
            last_face_id=_check_type(stored["last_face_id"], int),
            spectrum=decode_spectrum(stored["spectrum"]),
            rotation_deg=_decode_statistic(stored["rotation_deg"]),
            threshold=_decode_statistic(stored["threshold"]),
        )


def decode_state(columns: Mapping[Any, Any], calibration: Calibration | None) -> StoreState:
    """Decode the state row, given as `columns` by name, apart from its `calibration` column."""
    with _translate_errors("state"):
        config = columns["recipe"]
        return StoreState(
            store_id=_check_type(columns["store_id"], str),
            pipeline_config=None if config is None else decode_pipeline_config(config),
            revision=_check_type(columns["revision"], int),
            fingerprint=columns["fingerprint"],
            pending_erasure_count=_check_type(columns["erasing"], int),
            retention=_check_type(columns["retention"], dict),
            calibration=calibration,
        )


@contextmanager
def _translate_errors(record_name: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise StoreError(f"the stored {record_name} is damaged: missing key {error}") from None
    except (AttributeError, TypeError, ValueError, OverflowError, UsageError) as error:
        raise StoreError(f"the stored {record_name} is damaged: {error}") from None


def _check_type(value: Any, expected_type: type[T]) -> T:
    if not isinstance(value, expected_type):
        raise TypeError(f"expected {expected_type.__name__}, got {type(value).__name__}")
    return value


def _check_finite(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError(f"expected a finite number, got {value}")
    return float(value)


def _decode_statistic(value: Any) -> float | None:
    """Decode an optional number that is only displayed. A non-finite one is treated as absent."""
    return float(value) if value is not None and math.isfinite(value) else None
