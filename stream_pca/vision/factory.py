"""Creating the detector and the embedder that a `PipelineConfig` names."""

import hashlib
from dataclasses import replace
from typing import Any

from stream_pca.errors import ModelError
from stream_pca.records.embedders import EmbedderSpec
from stream_pca.records.pipeline import Extension, PipelineConfig
from stream_pca.vision.alignment import ALIGNMENT_VERSION
from stream_pca.vision.detectors.base import Detector
from stream_pca.vision.detectors.cascade import CascadeDetector
from stream_pca.vision.detectors.external import ExternalDetector
from stream_pca.vision.detectors.yunet import YuNetDetector
from stream_pca.vision.embedders.external import ExternalEmbedder
from stream_pca.vision.embedders.gradients import GradientEmbedder
from stream_pca.vision.embedders.neural import OnnxEmbedder
from stream_pca.vision.embedders.pixels import PixelEmbedder
from stream_pca.vision.extensions import Role, check_fingerprint_reuse, load_plugin
from stream_pca.vision.model_files import ModelFileCache
from stream_pca.vision.overrides import UserObjects
from stream_pca.vision.protocols import Embedder


def create_detector(
    config: PipelineConfig, objects: UserObjects, model_files: ModelFileCache, provider: str
) -> Detector:
    """Return the configured detector. The default is YuNet for an ONNX embedder, else the cascade.

    A precropped store detects faces only in videos, and always with the cascade.
    """
    if config.cropped:
        return CascadeDetector()
    if isinstance(config.detector, Extension):
        detector = _load_extension("detector", config.detector, objects)
        return ExternalDetector(detector, fingerprint=config.detector.name)
    if config.detector:
        return YuNetDetector(config.detector, provider)
    if config.features == "neural" and not isinstance(config.embedder, Extension):
        return YuNetDetector(model_files.fetch_file(model_files.detector), provider)
    return CascadeDetector()


def create_embedder(
    config: PipelineConfig, objects: UserObjects, model_files: ModelFileCache, provider: str
) -> Embedder:
    """Return the configured embedder. The default for neural features is SFace."""
    if config.features != "neural":
        return PixelEmbedder() if config.features == "pixels" else GradientEmbedder()
    if isinstance(config.embedder, Extension):
        embedder = ExternalEmbedder(_load_extension("embedder", config.embedder, objects))
        check_fingerprint_reuse(config.embedder_spec, embedder.spec)
        return embedder
    return OnnxEmbedder(config.embedder or model_files.fetch_file(model_files.embedder), provider)


def create_pipeline_spec(
    config: PipelineConfig, detector: Detector, embedder: Embedder
) -> EmbedderSpec:
    """Return the spec in effect, whose fingerprint covers detector, alignment and embedder.

    The embedder's own fingerprint suffices for precropped images, and for the built-in features
    with the cascade.
    """
    spec = embedder.spec.adapt_to_input(precropped=config.cropped)
    if config.cropped or (config.features != "neural" and config.detector is None):
        return spec
    stages = f"{detector.fingerprint} {spec.alignment}-{ALIGNMENT_VERSION}"
    digest = hashlib.sha256(stages.encode()).hexdigest()
    return replace(spec, fingerprint=f"{spec.fingerprint}+{digest[:8]}")


def _load_extension(role: Role, extension: Extension, objects: UserObjects) -> Any:
    if extension.kind == "plugin":
        return load_plugin(role, extension.name)
    if (role, extension) not in objects:
        raise ModelError(
            f"this store uses the {role} object {extension.name!r}. Pass that object as "
            f"Recognizer({role}=...), or convert the store with `stream-pca rebuild --{role} "
            "default`"
        )
    return objects[role, extension]
