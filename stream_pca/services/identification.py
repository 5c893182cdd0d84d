"""Identification, verification and embedding of the faces in photos."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stream_pca.errors import InputError
from stream_pca.recognition.photo import recognize_faces
from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.recognition.subjects import verify_embeddings
from stream_pca.records.faces import Face
from stream_pca.records.images import Image
from stream_pca.records.results import (
    EmbeddedFace,
    IdentificationResult,
    IdentifiedFace,
    VerificationResult,
)
from stream_pca.services.compute import ComputeBackend
from stream_pca.services.inputs import MediaInput, wrap_input_errors
from stream_pca.services.model.cache import ModelCache
from stream_pca.services.progress import ProgressCallback, iterate_with_progress
from stream_pca.vision.cache import PipelineCache
from stream_pca.vision.embedders.normalization import normalize_rows
from stream_pca.vision.pipeline import FacePipeline


@dataclass(frozen=True, eq=False)
class IdentificationService:
    """Identifies faces, and writes nothing. Call `ModelLoader.ensure_model_loaded` first."""

    model_cache: ModelCache
    pipelines: PipelineCache
    backend: ComputeBackend
    clock: Callable[[], float]
    progress: ProgressCallback

    def identify_image(self, media: MediaInput) -> list[IdentifiedFace]:
        """Return the faces of one photo, largest first. Raises `InputError` if it is unreadable."""
        (result,) = self.identify_images([media])
        if result.error:
            raise InputError(f"{result.file}: {result.error}")
        return list(result.faces)

    def identify_images(self, inputs: Sequence[MediaInput]) -> Iterator[IdentificationResult]:
        """Identify the faces of `inputs`, in parallel.

        Returns
        -------
        iterator of IdentificationResult
            One per input, in order. An unreadable input has an `error`. Each result reflects the
            writes that this process made before the result was yielded.
        """
        results = self._iterate_results(inputs, self.clock())
        return iterate_with_progress(self.progress, "Identifying", results, len(inputs))

    def _iterate_results(
        self, inputs: Sequence[MediaInput], now: float
    ) -> Iterator[IdentificationResult]:
        def identify_input(media: MediaInput) -> tuple[ModelSnapshot, IdentificationResult]:
            snapshot = self.model_cache.get_snapshot()
            return snapshot, self._identify_image(snapshot, media, now)

        results = self.backend.map_items(identify_input, inputs)
        for media, (snapshot, result) in zip(inputs, results, strict=True):
            # Workers run ahead of the consumer, which may have changed the gallery since.
            is_current = snapshot.matcher is self.model_cache.get_snapshot().matcher
            yield result if is_current else identify_input(media)[1]

    def _identify_image(
        self, snapshot: ModelSnapshot, media: MediaInput, now: float
    ) -> IdentificationResult:
        pipeline = self.pipelines.get_pipeline(snapshot.pipeline_config)
        try:
            with wrap_input_errors(media):
                recognized = recognize_faces(snapshot, pipeline, media.read_image(), now)
        except InputError as error:
            return IdentificationResult(media.label, str(error))
        faces = tuple(
            IdentifiedFace(face.box, match.name, match.nearest_name, match.score)
            for face, _, match in recognized
        )
        return IdentificationResult(media.label, faces=faces)


def embed_image(pipeline: FacePipeline, media: MediaInput) -> list[EmbeddedFace]:
    """Return the faces of a photo, largest first. Raises `InputError` if it is unreadable."""
    _, faces = detect_photo_faces(pipeline, media)
    return [
        EmbeddedFace(
            face.box,
            np.array(face.landmarks, np.float32) if face.landmarks else None,
            embedding,
            pipeline.spec.fingerprint,
            face.quality,
            face.rejection_reason,
            face.detection_score,
        )
        for face, embedding in zip(faces, normalize_rows(pipeline.embed_faces(faces)), strict=True)
    ]


def verify_images(
    snapshot: ModelSnapshot, pipeline: FacePipeline, first: MediaInput, second: MediaInput
) -> VerificationResult:
    """Compare the largest face of each photo. Raises `InputError` if either has none."""
    faces = []
    for media in (first, second):
        if not (detected := detect_photo_faces(pipeline, media)[1]):
            raise InputError(f"{media.label}: no face was found")
        faces.append(detected[0])
    match = verify_embeddings(snapshot.empty_matcher, *pipeline.embed_faces(faces))
    return VerificationResult(
        match.accepted, match.score, match.threshold, faces[0].box, faces[1].box
    )


def detect_photo_faces(pipeline: FacePipeline, media: MediaInput) -> tuple[Image, list[Face]]:
    """Return the pixels and their faces, largest first. An `InputError` includes the label."""
    try:
        with wrap_input_errors(media):
            image = media.read_image()
            return image, pipeline.detect_faces(image)
    except InputError as error:
        raise InputError(f"{media.label}: {error}") from None
