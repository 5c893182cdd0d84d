"""The identity decision on a person whom another program tracks and shows in snapshots."""

from dataclasses import replace

from stream_pca.recognition.decision import Match
from stream_pca.recognition.diversity import select_diverse_samples
from stream_pca.recognition.matcher import GalleryMatcher
from stream_pca.recognition.stream import SAMPLES_PER_SIGHTING
from stream_pca.recognition.track_identity import TrackIdentity
from stream_pca.records.faces import Face, FaceObservation, Track
from stream_pca.records.gallery import FaceSample
from stream_pca.records.images import Vectors
from stream_pca.vision.pipeline import FacePipeline

MAX_OBSERVATIONS = 5


class ObjectIdentity:
    """A `TrackIdentity` whose observations are the best faces of an object's snapshots.

    The tracking program has already selected each snapshot, so one good face is enough for a name,
    as in a photo.

    Parameters
    ----------
    face : Face
        The first face.
    offset_s : float
        The time of its frame.
    pipeline : FacePipeline
        The pipeline that detected `face`.

    Attributes
    ----------
    has_switched : bool
        Whether the latest faces are another person's. They, and any later ones, are ignored.
    """

    def __init__(self, face: Face, offset_s: float, pipeline: FacePipeline) -> None:
        self._observations = [FaceObservation(offset_s, face)]
        self._pipeline, self._identity = pipeline, TrackIdentity(self._create_track())
        self.has_switched = False

    @property
    def best_face(self) -> Face:
        """The face that passes the quality gate, if any does, with the highest quality."""
        return max(self._observations, key=_rank_observation).face

    @property
    def has_good_face(self) -> bool:
        """Whether a face passes the quality gate."""
        return self.best_face.rejection_reason is None

    @property
    def embeddings(self) -> Vectors:
        """The (m, dimension) embeddings of the last `match_faces`."""
        return self._identity.embeddings

    def add_face(self, face: Face, offset_s: float) -> None:
        """Add an observation, and keep the best `MAX_OBSERVATIONS`."""
        if self.has_switched or any(each.offset_s == offset_s for each in self._observations):
            return
        observations = [*self._observations, FaceObservation(offset_s, face)]
        best = sorted(observations, key=_rank_observation)[-MAX_OBSERVATIONS:]
        self._observations = sorted(best, key=lambda each: each.offset_s)

    def match_faces(self, matcher: GalleryMatcher, pipeline: FacePipeline) -> Match:
        """Return the match of the observations. Only new ones are embedded."""
        if pipeline.config != self._pipeline.config:
            self._observations = [_realign_face(each, pipeline) for each in self._observations]
            self._pipeline, self._identity = pipeline, TrackIdentity(self._create_track())
        track = self._create_track()
        if self._identity.update_track(track, matcher, pipeline, track.end_s):
            self._observations = list(self._identity.track.observations)
            self.has_switched = True
        return self._identity.match

    def create_samples(self, group_id: bytes) -> list[FaceSample]:
        """Return the samples to store, from the observations of the last `match_faces`."""
        faces = [each.face for each in self._identity.embedding_by_observation]
        samples = self._pipeline.create_samples(faces, group_id, self.embeddings)
        return select_diverse_samples(samples, SAMPLES_PER_SIGHTING)

    def _create_track(self) -> Track:
        # A person approaches, so the early, poor faces would outvote the first good one.
        good = [each for each in self._observations if each.face.rejection_reason is None]
        observations = tuple(good or self._observations)
        return Track(0, observations[-1].face.box, 0.0, observations[-1].offset_s, observations)


def _rank_observation(observation: FaceObservation) -> tuple[bool, float]:
    return observation.face.rejection_reason is None, observation.face.quality


def _realign_face(observation: FaceObservation, pipeline: FacePipeline) -> FaceObservation:
    face = observation.face
    return replace(observation, face=replace(face, chip=pipeline.realign_crop(face.crop).chip))
