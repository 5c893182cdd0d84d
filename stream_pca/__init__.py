"""Face recognition for cameras and directories, on an incremental PCA that keeps learning."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stream_pca.daemon import Daemon
    from stream_pca.errors import StreamPCAError
    from stream_pca.recognizer import Recognizer
    from stream_pca.records.access import Role
    from stream_pca.records.audit import AuditAction, AuditFilter
    from stream_pca.records.embedders import CalibrationProfile, EmbedderSpec
    from stream_pca.records.sightings import SightingFilter
    from stream_pca.settings import Settings, load_settings
    from stream_pca.subspace.estimator import StreamingPCA
    from stream_pca.vectors.stream import VectorStream
    from stream_pca.vision.protocols import Detection, Embedder, FaceDetector

# Imported on first use: scikit-learn alone takes longer to load than most commands take to run.
_MODULE_BY_NAME = {
    "AuditAction": "records.audit",
    "AuditFilter": "records.audit",
    "CalibrationProfile": "records.embedders",
    "Daemon": "daemon",
    "Detection": "vision.protocols",
    "Embedder": "vision.protocols",
    "EmbedderSpec": "records.embedders",
    "FaceDetector": "vision.protocols",
    "Recognizer": "recognizer",
    "Role": "records.access",
    "Settings": "settings",
    "SightingFilter": "records.sightings",
    "StreamPCAError": "errors",
    "StreamingPCA": "subspace.estimator",
    "VectorStream": "vectors.stream",
    "load_settings": "settings",
}

__all__ = [
    "AuditAction",
    "AuditFilter",
    "CalibrationProfile",
    "Daemon",
    "Detection",
    "Embedder",
    "EmbedderSpec",
    "FaceDetector",
    "Recognizer",
    "Role",
    "Settings",
    "SightingFilter",
    "StreamPCAError",
    "StreamingPCA",
    "VectorStream",
    "load_settings",
]


def __getattr__(name: str) -> object:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
