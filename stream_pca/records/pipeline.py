"""The configuration with which a store converts images to embeddings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

from stream_pca.records.embedders import (
    NEURAL_PROFILE,
    PRECROPPED_NEURAL_PROFILE,
    CalibrationProfile,
    EmbedderSpec,
)

FeatureKind: TypeAlias = Literal["gradients", "pixels", "neural"]

FeatureChoice: TypeAlias = Literal["auto", FeatureKind]
"""What a user may request. "auto" is resolved when a store is initialized, and is never stored."""

_GRADIENT_COST = (
    "Gradient features miss about half of the photos from other cameras, and nearly every face "
    "that is turned by 45 degrees. A neural network named over 90% of both"
)
"""A summary of the measurements in docs/accuracy.md."""

_PROFILE_KEYS = (
    "tail_scale",
    "initial_tail_scale",
    "max_tail_scale",
    "impostor_location",
    "same_camera_location",
    "small_gallery_margin",
    "same_identity_threshold",
    "whitening_regularization",
    "shrinkage_pseudocount",
    "whitening_discount",
)
"""The numbers of a stored `CalibrationProfile`. These spellings are part of the store format."""


@dataclass(frozen=True)
class Extension:
    """A reference to a detector or embedder that the user supplies."""

    kind: Literal["plugin", "object"]
    """An entry point, which any process can load, or an object, which the caller must pass."""
    name: str
    """The entry point's name, a detector object's class or an embedder object's fingerprint."""

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}"


@dataclass(frozen=True)
class PipelineConfig:
    """A new store takes this configuration from its first command or its settings, and saves it."""

    features: FeatureKind = "gradients"
    cropped: bool = False
    """Each image is one precropped face or object, so detection is skipped."""
    detector: Path | Extension | None = None
    """A YuNet file or an extension that replaces the cascade or the downloaded weights."""
    embedder: Path | Extension | None = None
    """An ArcFace-style ONNX file or an extension that replaces the downloaded weights."""
    embedder_spec: EmbedderSpec | None = None
    """The spec of an embedder that is an `Extension`, for processes that do not load it."""

    def __str__(self) -> str:
        """Describe the configuration, for example "pixel features on precropped images"."""
        parts = " and ".join(str(part) for part in (self.detector, self.embedder) if part)
        text = f"{self.features.removesuffix('s')} features"
        return text + " on precropped images" * self.cropped + (f" with {parts}" if parts else "")

    @property
    def conversion_advice(self) -> str | None:
        """What the store loses without neural features. None if they are in use or do not apply."""
        return _GRADIENT_COST if self.features == "gradients" and not self.cropped else None

    def to_json(self) -> dict[str, Any]:
        """Return the stored form. Only an extension embedder adds the key "embedder_spec"."""
        return {
            "features": self.features,
            "cropped": self.cropped,
            "detector": self.detector and str(self.detector),
            "embedder": self.embedder and str(self.embedder),
            **({"embedder_spec": _encode_spec(self.embedder_spec)} if self.embedder_spec else {}),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Decode the result of `to_json`."""
        spec = stored.get("embedder_spec")
        return cls(
            stored["features"],
            stored["cropped"],
            _decode_component(stored["detector"]),
            _decode_component(stored["embedder"]),
            _decode_spec(spec) if spec else None,
        )


def _decode_component(text: str | None) -> Path | Extension | None:
    """Stored paths are absolute, so none starts with the prefix of an extension."""
    if not text:
        return None
    kind, _, name = text.partition(":")
    if kind == "plugin":
        return Extension("plugin", name)
    return Extension("object", name) if kind == "object" else Path(text)


def _encode_spec(spec: EmbedderSpec) -> dict[str, Any]:
    return {
        "fingerprint": spec.fingerprint,
        "dimension": int(spec.dimension),
        "alignment": spec.alignment,
        "calibration_profile": _encode_profile(spec.calibration_profile, NEURAL_PROFILE),
        "precropped_profile": _encode_profile(spec.precropped_profile, PRECROPPED_NEURAL_PROFILE),
        "aligns_precropped": spec.aligns_precropped,
        "discounts_repeats": spec.discounts_repeats,
        "is_image": spec.is_image,
        "index_kind": spec.index_kind,
    }


def _decode_spec(stored: Mapping[str, Any]) -> EmbedderSpec:
    return EmbedderSpec(
        stored["fingerprint"],
        stored["dimension"],
        stored["alignment"],
        _decode_profile(stored["calibration_profile"], NEURAL_PROFILE),
        _decode_profile(stored["precropped_profile"], PRECROPPED_NEURAL_PROFILE),
        stored["aligns_precropped"],
        stored["discounts_repeats"],
        stored["is_image"],
        stored["index_kind"],
    )


def _encode_profile(
    profile: CalibrationProfile, default: CalibrationProfile
) -> dict[str, Any] | None:
    """`default` is stored as null, so that it follows the installed version. So is infinity."""
    if profile == default:
        return None
    numbers = {key: float(getattr(profile, key)) for key in _PROFILE_KEYS}
    return {
        "tail_origin": profile.tail_origin,
        "ignores_brightness": profile.ignores_brightness,
        **{key: None if value == math.inf else value for key, value in numbers.items()},
    }


def _decode_profile(
    stored: Mapping[str, Any] | None, default: CalibrationProfile
) -> CalibrationProfile:
    if stored is None:
        return default
    numbers: dict[str, Any] = {
        key: math.inf if stored[key] is None else stored[key] for key in _PROFILE_KEYS
    }
    return CalibrationProfile(
        tail_origin=stored["tail_origin"],
        ignores_brightness=stored["ignores_brightness"],
        **numbers,
    )
