"""Open-set 1:N matching: one generation of the model applied to one revision of the gallery."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, islice
from statistics import median
from typing import Self

import numpy as np

from stream_pca.recognition.decision import Match
from stream_pca.recognition.gallery_index import GalleryIndex
from stream_pca.recognition.impostor_excess import ImpostorExcess
from stream_pca.recognition.similarity import FaceComparator
from stream_pca.recognition.templates import (
    IdentityTemplate,
    build_templates,
    compute_direction_starts,
    dequantize_templates,
)
from stream_pca.recognition.threshold import (
    Threshold,
    ThresholdInputs,
    compute_min_threshold,
    compute_threshold,
)
from stream_pca.records.counts import format_count
from stream_pca.records.embedders import CalibrationProfile
from stream_pca.records.gallery import EmbeddingBatch, EnrolledIdentity
from stream_pca.records.images import Vectors
from stream_pca.records.model import Calibration
from stream_pca.subspace import Subspace
from stream_pca.vectors.calibration import compute_lower_median
from stream_pca.vectors.whitening import l2_normalize

STRANGER_SAMPLE_SIZE = 1000
"""Number of newest unlabeled faces to pass to `GalleryMatcher.create_empty`."""

BATCH_SIZE_FACES = 256

HARD_NEGATIVE_MARGIN_SCALES = 3
"""Number of tail scales by which a probe must outscore a hard negative against the template."""

COHORT_SAMPLE_SIZE, CALIBRATION_SAMPLE_SIZE = 40, 15
"""Sampling makes the cost of the tail scale and of `calibration` independent of gallery size."""


@dataclass(frozen=True, eq=False)
class GalleryMatcher:
    """Identifies faces. It is immutable, so any thread may use it without a lock.

    Start with `create_empty`, and add people with `apply_changes`.
    """

    generation_id: int
    comparator: FaceComparator
    false_name_rate: float
    strangers: Vectors
    """One normalized face of each of several distinct unlabeled people."""
    revision: int = -1
    templates: GalleryIndex = field(default_factory=GalleryIndex)

    @classmethod
    def create_empty(
        cls,
        generation_id: int,
        subspace: Subspace,
        profile: CalibrationProfile,
        strangers: EmbeddingBatch,
        false_name_rate: float,
    ) -> Self:
        """Return a matcher with an empty gallery, at revision -1.

        Parameters
        ----------
        generation_id : int
        subspace : Subspace
            The PCA of that generation.
        profile : CalibrationProfile
            The `calibration_profile` of the `EmbedderSpec` in effect.
        strangers : EmbeddingBatch
            Recent unlabeled faces, whose scores can raise the threshold. May be empty.
        false_name_rate : float
            The highest fraction of strangers that may be accepted.
        """
        comparator = FaceComparator.from_subspace(subspace, profile)
        distinct_strangers = comparator.select_distinct_strangers(strangers)
        return cls(generation_id, comparator, false_name_rate, distinct_strangers)

    def apply_changes(
        self,
        revision: int,
        upserts: Iterable[EnrolledIdentity],
        removed_ids: Collection[int] = (),
        map_function: Callable[..., Iterable[list[IdentityTemplate]]] = map,
    ) -> Self:
        """Return the matcher for another revision of the gallery. The two share their memory.

        Parameters
        ----------
        revision : int
        upserts : iterable of EnrolledIdentity
            People to add or replace. A generator is consumed in batches.
        removed_ids : collection of int
            People to remove.
        map_function : callable
            An ordered `map`, which may build the batches of templates in parallel.
        """
        build_batch = partial(build_templates, whitener=self.comparator.whitener)
        batches = map_function(build_batch, _iterate_batches(upserts))
        templates = self.templates.apply_changes(chain.from_iterable(batches), removed_ids)
        return replace(self, revision=revision, templates=templates)

    def match_face(self, embeddings: Vectors, *, is_side_view: bool = False) -> Match:
        """Find the enrolled person most similar to one face, and accept or reject the match.

        Parameters
        ----------
        embeddings : ndarray of shape (m, dimension) or (dimension,)
            The embeddings of m observations of the face, not whitened.
        is_side_view : bool, default=False
            The result of `recognition.pose.is_side_view` for those observations.

        Returns
        -------
        Match
            The score is the lower median over the observations, so that one outlier frame cannot
            cause an acceptance. `Match()` if the gallery is empty.
        """
        whitener = self.comparator.whitener
        whitened = whitener.whiten_vectors(embeddings)
        probes = l2_normalize(whitened)
        if not (candidates := self.templates.select_shortlist(probes.sum(axis=0))):
            return Match()
        directions, starts = dequantize_templates(candidates), compute_direction_starts(candidates)
        scores = compute_lower_median(probes @ directions.T)
        row, person_scores = int(scores.argmax()), np.maximum.reduceat(scores, starts)
        best = int(person_scores.argmax())
        template, direction, score = candidates[best], directions[row], min(float(scores[row]), 1.0)
        threshold = self._compute_threshold(
            template,
            row - starts[best],
            probes,
            whitener.compute_excess_energy_ratio(whitened),
            np.delete(person_scores, best),
            is_side_view=is_side_view,
        ).score
        accepted = score >= threshold and not self._matches_hard_negative(
            template, direction, probes, score
        )
        return Match(template.id, template.name, score, threshold, accepted)

    def screen_faces(
        self, faces: Sequence[Vectors], person_id: int, threshold_fraction: float = 1.0
    ) -> list[bool]:
        """Return whether each face can match `person_id`, at a fraction of `match_face`'s cost.

        Each item of `faces` holds the (m, dimension) observations of one face. False means that
        neither they nor their mean reach `threshold_fraction` of that person's threshold.
        """
        if not faces or person_id not in self.templates:
            return [False] * len(faces)
        probes = [np.vstack([each, each.mean(axis=0)]) if len(each) > 1 else each for each in faces]
        normalized = self.comparator.whitener.normalize_vectors(np.concatenate(probes))
        scores = (normalized @ dequantize_templates([self.templates[person_id]]).T).max(axis=1)
        max_scores = np.maximum.reduceat(scores, np.cumsum([0, *map(len, probes[:-1])]))
        profile, gallery_size = self.comparator.profile, len(self.templates)
        min_threshold = compute_min_threshold(profile, self.false_name_rate, gallery_size)
        return list(map(bool, max_scores >= threshold_fraction * min_threshold))

    @cached_property
    def calibration(self) -> Calibration:
        """The median threshold and its evidence, with enrolled templates used as probes."""
        threshold, rests_on = None, "nothing yet, as nobody is enrolled"
        if self.templates:
            sample, directions = self._cohort_sample
            thresholds = []
            for row, template in enumerate(sample[:CALIBRATION_SAMPLE_SIZE]):
                probe, excess = directions[row], template.excess_energy_ratio
                scores = np.delete(directions @ probe, row)
                thresholds.append(self._compute_threshold(template, 0, probe[None], excess, scores))
            threshold = median(each.score for each in thresholds)
            [(source, _)] = Counter(each.source for each in thresholds).most_common(1)
            rests_on = f"{source.value}. {self._describe_evidence()}"
        rate = self.false_name_rate
        return Calibration(self.generation_id, self.revision, rate, threshold, rests_on)

    @cached_property
    def _cohort_sample(self) -> tuple[list[IdentityTemplate], Vectors]:
        """Templates selected independently of any probe, and the first direction of each."""
        sample = list(islice(self.templates.values(), COHORT_SAMPLE_SIZE))
        return sample, dequantize_templates(sample)[compute_direction_starts(sample)]

    @cached_property
    def _impostor_excess(self) -> ImpostorExcess:
        people = np.vstack([self._cohort_sample[1], self.strangers])
        return ImpostorExcess.from_evidence(self.comparator.profile, people.shape[1], people)

    def _describe_evidence(self) -> str:
        profile = self.comparator.profile
        evidence = [profile.tail_origin]
        if profile.reference_moments:
            evidence.append("this embedder's scores on synthetic faces")
        evidence.append(format_count(len(self.templates), "enrolled person", "enrolled people"))
        strangers = format_count(len(self.strangers), "recent stranger", "recent strangers")
        listing = f"{', '.join(evidence)} and {strangers}"
        sentences = [f"That is the highest of the estimates from {listing}"]
        if self._impostor_excess != ImpostorExcess():
            sentences.append("It is raised, as this embedder scores strangers unusually high")
        sentences.append("The rate is extrapolated, and look-alikes at one camera can exceed it")
        return ". ".join(sentences)

    def _compute_threshold(
        self,
        template: IdentityTemplate,
        direction_index: int,
        probes: Vectors,
        excess_energy_ratio: float,
        cohort_scores: Vectors,
        *,
        is_side_view: bool = False,
    ) -> Threshold:
        sample, sample_directions = self._cohort_sample
        sample_scores = compute_lower_median(probes @ sample_directions.T)
        inputs = ThresholdInputs(
            gallery_size=len(self.templates),
            comparison_count=len(self.templates) + len(template.concentrations) - 1,
            excess=self._impostor_excess,
            is_side_view=is_side_view,
            template_concentration=float(template.concentrations[direction_index]),
            outlier_similarity=math.sqrt(template.excess_energy_ratio * excess_energy_ratio),
            top_cohort_scores=cohort_scores,
            sampled_cohort_scores=sample_scores[[other.id != template.id for other in sample]],
            stranger_scores=self.strangers @ dequantize_templates([template])[direction_index],
        )
        return compute_threshold(self.comparator.profile, self.false_name_rate, inputs)

    def _matches_hard_negative(
        self, template: IdentityTemplate, direction: Vectors, probes: Vectors, score: float
    ) -> bool:
        """Return whether `probes` is more similar to a hard negative than to `template`.

        A shared camera alone can cause that. A probe that clearly outscores the hard negative
        against the template is therefore exempt, unless it has the same identity as that negative.
        A `direction` that shows the negative's identity, while another of the person's directions
        does not, comes from a wrong enrollment and accepts no face of that identity.
        """
        profile = self.comparator.profile
        margin = HARD_NEGATIVE_MARGIN_SCALES * profile.tail_scale
        for negative in template.hard_negatives:
            similarity = float(compute_lower_median(probes @ negative))
            is_within_margin = score < negative @ direction + margin
            is_same_identity = similarity > profile.same_identity_threshold
            if similarity > score and (is_within_margin or is_same_identity):
                return True
            lowest_score = (dequantize_templates([template]) @ negative).min()
            is_wrong = lowest_score < profile.same_identity_threshold < negative @ direction
            if is_wrong and is_same_identity:
                return True
        return False


def _iterate_batches(identities: Iterable[EnrolledIdentity]) -> Iterator[list[EnrolledIdentity]]:
    batch, face_count = [], 0
    for identity in identities:
        batch.append(identity)
        face_count += len(identity.faces.face_ids)
        if face_count >= BATCH_SIZE_FACES:
            yield batch
            batch, face_count = [], 0
    if batch:
        yield batch
