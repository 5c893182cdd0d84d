"""The face pipeline of one configuration: from images to stored samples."""

from __future__ import annotations

import pickle
import socket
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from stream_pca.errors import StoreError, UsageError
from stream_pca.records.faces import Face
from stream_pca.records.gallery import FaceSample
from stream_pca.records.images import Image, Region, Vectors
from stream_pca.records.pipeline import Extension, PipelineConfig
from stream_pca.vision.detectors.base import MAX_FACE_COUNT, FramedDetection
from stream_pca.vision.jpeg import decode_jpeg, encode_jpeg
from stream_pca.vision.model_files import ModelFileCache
from stream_pca.vision.overrides import UserObjects
from stream_pca.vision.runtime import CPU_PROVIDER

if TYPE_CHECKING:
    from stream_pca.vision.tracking.video import VideoTracker


class FacePipeline:
    """A detector, the alignment and an embedder. Thread-safe.

    A pipeline is pickled by reference: the receiving process loads the same configuration once,
    and raises `UsageError` if that has another fingerprint.

    Parameters
    ----------
    config : PipelineConfig
    min_size_px : int, default=40
        The side of the smallest face to detect.
    objects : UserObjects, optional
        The objects that `config` references, from `PipelineOverrides.collect_objects`.
    model_files : ModelFileCache, optional
        The source of the default networks.
    provider : str, default="CPUExecutionProvider"
        ONNX Runtime's execution provider.

    Attributes
    ----------
    config : PipelineConfig
        The configuration to store. It includes the spec of a user's embedder.
    spec : EmbedderSpec
        The embedder's spec, adapted to `config.cropped`. Its fingerprint also covers the detector
        and the alignment.

    Raises
    ------
    ModelError
        If a model file, plugin or object is unavailable or invalid. The methods raise it if a
        detector or embedder fails or returns an invalid result.
    UsageError
        If a network needs `provider`, and it is unavailable.
    """

    def __init__(
        self,
        config: PipelineConfig,
        min_size_px: int = 40,
        objects: UserObjects | None = None,
        model_files: ModelFileCache | None = None,
        provider: str = CPU_PROVIDER,
    ) -> None:
        # These import OpenCV, which the quick commands avoid.
        from stream_pca.vision.analyzer import FaceAnalyzer
        from stream_pca.vision.factory import create_detector, create_embedder, create_pipeline_spec

        references = (config.detector, config.embedder)
        self._objects = {key: each for key, each in (objects or {}).items() if key[1] in references}
        self._model_files, self._provider = model_files or ModelFileCache(), provider
        self._detector = create_detector(config, self._objects, self._model_files, provider)
        self._embedder = create_embedder(config, self._objects, self._model_files, provider)
        if isinstance(config.embedder, Extension):
            config = replace(config, embedder_spec=self._embedder.spec)
        self.config, self.min_size_px = config, min_size_px
        self.spec = create_pipeline_spec(config, self._detector, self._embedder)
        self._analyzer = FaceAnalyzer(self.spec, precropped=config.cropped)

    @property
    def has_sparse_detector(self) -> bool:
        """Whether `locate_faces` needs several passes, and so costs several times as much."""
        return self._detector.is_sparse

    def detect_faces(self, image: Image) -> list[Face]:
        """Return the aligned and assessed faces of a BGR photo, largest first."""
        if self.config.cropped:
            return [self._analyzer.analyze_precropped(image)]
        detections = self._detector.detect_faces(image, self.min_size_px)[:MAX_FACE_COUNT]
        faces = [self._analyzer.analyze_detection(image, detection) for detection in detections]
        return sorted(faces, key=lambda face: -face.box.w * face.box.h)

    def locate_faces(self, image: Image, min_size_px: int | None = None) -> list[FramedDetection]:
        """Return the detections in a BGR image by descending score, with no fallback or chips."""
        return self._detector.locate_faces(image, min_size_px or self.min_size_px)[:MAX_FACE_COUNT]

    def realign_crop(self, crop: Image) -> Face:
        """Return the face of a crop that any pipeline stored, with this pipeline's chip."""
        if self.config.cropped:
            return self._analyzer.analyze_precropped(crop)
        return self._analyzer.analyze_crop(crop, self._detector)

    def create_tracker(
        self, region: Region | None = None, *, is_live: bool = False
    ) -> VideoTracker:
        """Return a tracker for one source. Only a face inside `region` starts a track."""
        from stream_pca.vision.tracking.video import VideoTracker

        return VideoTracker(
            self._detector, self._analyzer, self.min_size_px, region, is_live=is_live
        )

    def embed_faces(self, faces: Sequence[Face]) -> Vectors:
        """Return the embeddings of `faces`, with shape (len(faces), spec.dimension)."""
        return self._embedder.embed_faces([face.chip for face in faces])

    def embed_crop(self, crop_jpeg: bytes) -> Vectors | None:
        """Return the (spec.dimension,) embedding of a stored crop, or None if it is damaged."""
        crop = decode_jpeg(crop_jpeg)
        return None if crop is None else np.asarray(self.embed_faces([self.realign_crop(crop)])[0])

    def create_samples(
        self, faces: Sequence[Face], group_id: bytes, embeddings: Vectors | None = None
    ) -> list[FaceSample]:
        """Return `faces` as the samples of one group. `embeddings` is computed if it is None."""
        embeddings = self.embed_faces(faces) if embeddings is None else embeddings
        return [
            FaceSample(
                group_id,
                embedding,
                self.spec.fingerprint,
                encode_jpeg(face.crop),
                face.quality,
                passes_quality_gate=face.rejection_reason is None,
            )
            for face, embedding in zip(faces, embeddings, strict=True)
        ]

    def reembed_sample(self, sample: FaceSample) -> FaceSample:
        """Return `sample`, re-embedded from its crop if it has another fingerprint."""
        if sample.fingerprint == self.spec.fingerprint:
            return sample
        if (embedding := self.embed_crop(sample.crop_jpeg)) is None:
            raise StoreError(f"cannot compute a {self.spec.fingerprint} embedding: damaged crop")
        return replace(sample, embedding=embedding, fingerprint=self.spec.fingerprint)

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            objects = pickle.dumps(self._objects)
        except Exception as error:  # An object's own __reduce__ can raise anything.
            raise UsageError(
                f"cannot send {self.config} to another process: {type(error).__name__}: {error}"
            ) from error
        arguments = (self.config, self.min_size_px, objects, self._model_files, self._provider)
        return _restore_pipeline, (*arguments, self.spec.fingerprint)


@lru_cache(maxsize=1)
def _restore_pipeline(
    config: PipelineConfig,
    min_size_px: int,
    objects: bytes,
    model_files: ModelFileCache,
    provider: str,
    fingerprint: str,
) -> FacePipeline:
    """`fingerprint` is part of the cache key, so a replaced model file is loaded again."""
    pipeline = FacePipeline(config, min_size_px, pickle.loads(objects), model_files, provider)
    if pipeline.spec.fingerprint != fingerprint:
        raise UsageError(
            f"the worker on {socket.gethostname()} has other {config}: its fingerprint is "
            f"{pipeline.spec.fingerprint!r}, expected {fingerprint!r}"
        )
    return pipeline
