"""Extraction of face candidates, each with a few samples, from photos and videos."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from stream_pca.errors import InputError
from stream_pca.recognition.diversity import select_diverse_samples
from stream_pca.recognition.subjects import FaceCandidate
from stream_pca.records.faces import Face
from stream_pca.records.gallery import FaceSample
from stream_pca.records.images import Box, Image
from stream_pca.services.compute import ComputeBackend
from stream_pca.services.inputs import MediaInput, wrap_input_errors
from stream_pca.services.orientation.source import SourceGeometry
from stream_pca.services.orientation.stage import CorrectedTracker
from stream_pca.services.video import track_video
from stream_pca.sources import Video
from stream_pca.storage import Store
from stream_pca.vision.pipeline import FacePipeline

NO_FACE_MESSAGE = "no face was found in it"


@dataclass(frozen=True, eq=False)
class ExtractionResult:
    """The faces of one input. A truncated video has both `candidates` and an `error`."""

    label: str
    content_hash: bytes = b""
    candidates: tuple[FaceCandidate, ...] = ()
    """From left to right."""
    error: str | None = None
    is_known: bool = False
    """The content was processed before, so it was not decoded."""


@dataclass(frozen=True, eq=False)
class FaceExtractor:
    """Detects, tracks and embeds the faces of a file. Picklable, for a cluster's workers."""

    pipeline: FacePipeline
    max_samples_per_track: int

    def extract_faces(self, media: MediaInput, content_hash: bytes = b"") -> ExtractionResult:
        """Return the candidates of `media`. An `InputError` becomes the result's `error`.

        Group ids derive from `content_hash`, so pass it if the samples are to be stored.
        """
        candidates: list[FaceCandidate] = []
        error = None
        try:
            with wrap_input_errors(media):
                content = media.open()
                if isinstance(content, Video):  # `extend` keeps the items yielded before an error
                    candidates.extend(self._extract_from_video(content, media.label, content_hash))
                else:
                    candidates.extend(self._extract_from_photo(content, content_hash))
        except InputError as input_error:
            error = str(input_error)
        candidates.sort(key=lambda candidate: candidate.box.x)
        return ExtractionResult(media.label, content_hash, tuple(candidates), error)

    def extract_new_inputs(
        self,
        store: Store,
        backend: ComputeBackend,
        inputs: Sequence[MediaInput],
        person_id: int | None,
    ) -> Iterator[ExtractionResult]:
        """Return one result per input, in order, decoding only content that is new.

        Content is known if it occurs earlier in `inputs`, or if `store` has faces from it for
        `person_id`. With a `person_id` of None, those are the faces stored by `learn`.
        """
        seen_hashes: set[bytes] = set()

        def create_task(media: MediaInput) -> tuple[MediaInput, bytes] | ExtractionResult:
            try:
                content_hash = media.compute_content_hash()
            except InputError as error:
                return ExtractionResult(media.label, error=str(error))
            with store.read() as tx:
                is_stored = tx.faces.has_content_hash(content_hash, person_id)
            if is_stored or content_hash in seen_hashes:
                return ExtractionResult(media.label, content_hash, is_known=True)
            seen_hashes.add(content_hash)
            return media, content_hash

        return backend.map_items(self._run_task, map(create_task, inputs))

    def create_samples(self, faces: Sequence[Face], group_id: bytes) -> tuple[FaceSample, ...]:
        """Embed the `faces` of one candidate that pass the quality gate; keep a diverse subset."""
        usable_faces = [face for face in faces if face.rejection_reason is None]
        samples = self.pipeline.create_samples(usable_faces, group_id)
        return tuple(select_diverse_samples(samples, self.max_samples_per_track))

    def _run_task(self, task: tuple[MediaInput, bytes] | ExtractionResult) -> ExtractionResult:
        return task if isinstance(task, ExtractionResult) else self.extract_faces(*task)

    def _extract_from_photo(self, image: Image, content_hash: bytes) -> Iterator[FaceCandidate]:
        height, width = image.shape[:2]
        for index, face in enumerate(self.pipeline.detect_faces(image)):
            x, y, w, h = face.box
            yield FaceCandidate(
                face.box,
                self.create_samples([face], _derive_group_id(content_hash, index)),
                face.rejection_reason,
                compute_center_distance(face.box, width, height),
                touches_border=min(x, y, width - x - w, height - y - h) <= 0,
            )

    def _extract_from_video(
        self, video: Video, label: str, content_hash: bytes
    ) -> Iterator[FaceCandidate]:
        with video:
            pipeline, indices = self.pipeline, count(1)
            tracker = CorrectedTracker(
                lambda region, _: pipeline.create_tracker(region), pipeline, SourceGeometry(label)
            )
            for step in track_video(video, tracker):
                for track in step.results:
                    faces = [observation.face for observation in track.observations]
                    best = max(faces, key=lambda face: face.quality)
                    samples = self.create_samples(
                        faces, _derive_group_id(content_hash, next(indices))
                    )
                    yield FaceCandidate(
                        best.box,
                        samples,
                        None if samples else best.rejection_reason,
                        compute_center_distance(best.box, step.frame.width, step.frame.height),
                        track.start_s,
                        track.end_s,
                        track.is_static,
                    )


def _derive_group_id(content_hash: bytes, candidate_id: int) -> bytes:
    return hashlib.sha256(content_hash + str(candidate_id).encode()).digest()[:16]


def compute_center_distance(box: Box, width: int, height: int) -> float:
    """Return `FaceCandidate.center_distance` for `box` in an image of that size."""
    return math.hypot((box.x + box.w / 2) / width - 0.5, (box.y + box.h / 2) / height - 0.5)
