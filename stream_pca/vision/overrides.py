"""Resolving a `PipelineConfig` from the arguments of a call, the store and the settings."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias, get_args

from stream_pca.errors import UsageError
from stream_pca.records.pipeline import Extension, FeatureChoice, PipelineConfig
from stream_pca.vision.extensions import (
    Role,
    check_fingerprint_reuse,
    check_protocol,
    list_plugins,
    read_embedder_spec,
)
from stream_pca.vision.protocols import Embedder, FaceDetector

if TYPE_CHECKING:
    from stream_pca.settings import Settings

DetectorLike: TypeAlias = str | os.PathLike[str] | FaceDetector
EmbedderLike: TypeAlias = str | os.PathLike[str] | Embedder

UserObjects: TypeAlias = dict[tuple[Role, Extension], Any]
"""The detector and embedder objects that a caller has passed, by their stored references."""

DEFAULT_NAME = "default"
"""As `detector` or `embedder`, returns a store to the built-in choice."""


@dataclass(frozen=True, eq=False)
class PipelineOverrides:
    """The parts of a `PipelineConfig` that the user has specified. None keeps the stored value.

    Parameters
    ----------
    features : {"auto", "gradients", "pixels", "neural"}, optional
        "auto" is equivalent to None.
    cropped : bool, optional
    detector : str, path or FaceDetector, optional
        An ONNX file, the name of an entry point in `stream_pca.detectors`, "default", or an
        object. An existing file takes precedence over a name.
    embedder : str, path or Embedder, optional
        The same, with the group `stream_pca.embedders`. It implies `features="neural"`.
    """

    features: FeatureChoice | None = None
    cropped: bool | None = None
    detector: DetectorLike | None = None
    embedder: EmbedderLike | None = None

    def __bool__(self) -> bool:
        values = (self.cropped, self.detector, self.embedder)
        return self.features not in (None, "auto") or any(value is not None for value in values)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Return the overrides that `settings` specifies."""
        return cls(settings.features, settings.cropped, settings.detector, settings.embedder)

    def resolve_config(self, stored: PipelineConfig | None, settings: Settings) -> PipelineConfig:
        """Apply the overrides to `stored`, or to `settings` while the store has no config."""
        return self.apply_to(stored or self.from_settings(settings).apply_to(PipelineConfig()))

    def is_automatic(self, settings: Settings) -> bool:
        """Return whether a new store's features depend on the availability of the default networks.

        Precropped images need not show faces, so their default is always gradient features.
        """
        config = self.resolve_config(None, settings)
        is_unspecified = {self.features, settings.features} <= {None, "auto"}
        return is_unspecified and config.features != "neural" and not config.cropped

    def apply_to(self, config: PipelineConfig) -> PipelineConfig:
        """Return `config` with the overrides applied. No model file or plugin is loaded.

        Raises
        ------
        UsageError
            If `features` is unknown or conflicts with `embedder`, or an object does not implement
            its protocol.
        """
        has_embedder = _is_specified(self.embedder)
        requested = None if self.features == "auto" else self.features
        features = requested or ("neural" if has_embedder else config.features)
        if features not in (kinds := get_args(FeatureChoice)):
            raise UsageError(f"features must be one of {', '.join(kinds)}, not {features!r}")
        if has_embedder and features != "neural":
            raise UsageError(f"embedder requires neural features, not features={features!r}")
        cropped = config.cropped if self.cropped is None else self.cropped
        detector = _resolve_component("detector", self.detector, config.detector)
        if features != "neural":
            return PipelineConfig(features, cropped, detector)
        embedder = _resolve_component("embedder", self.embedder, config.embedder)
        spec = config.embedder_spec if embedder == config.embedder else None
        if _is_object(self.embedder):
            spec = read_embedder_spec(self.embedder)
            check_fingerprint_reuse(config.embedder_spec, spec)
        return PipelineConfig(features, cropped, detector, embedder, spec)

    def collect_objects(self) -> UserObjects:
        """Return the user's objects. Raise `UsageError` if one does not implement its protocol."""
        values: dict[Role, Any] = {"detector": self.detector, "embedder": self.embedder}
        return {
            (role, _create_reference(role, value)): value
            for role, value in values.items()
            if _is_object(value)
        }


def _is_object(value: object) -> bool:
    return value is not None and not isinstance(value, str | os.PathLike)


def _is_specified(value: object) -> bool:
    return _is_object(value) or bool(value)


def _create_reference(role: Role, instance: object) -> Extension:
    check_protocol(role, instance)
    is_embedder = role == "embedder"
    name = read_embedder_spec(instance).fingerprint if is_embedder else type(instance).__name__
    return Extension("object", name)


def _resolve_component(
    role: Role, value: Any, current: Path | Extension | None
) -> Path | Extension | None:
    if not _is_specified(value):
        return current
    if _is_object(value):
        return _create_reference(role, value)
    # The functions of os.path do not raise for an unknown user or an invalid name.
    text = os.path.expanduser(value)  # noqa: PTH111
    if not os.path.isfile(text):  # noqa: PTH113
        if text == DEFAULT_NAME:
            return None
        if Extension("plugin", text) == current or text in list_plugins(role):
            return Extension("plugin", text)
    return Path(text).resolve()
