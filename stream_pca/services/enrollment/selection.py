"""Selection of the samples to enroll from a batch of files. No I/O."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from stream_pca.errors import UsageError
from stream_pca.recognition.diversity import select_diverse_samples
from stream_pca.recognition.matcher import GalleryMatcher
from stream_pca.recognition.subjects import (
    FaceCandidate,
    combine_faces,
    create_reference_matcher,
    is_ambiguous,
    merge_candidates,
    select_dominant_face,
    select_subject,
)
from stream_pca.records.gallery import EmbeddingBatch, FaceSample
from stream_pca.records.results import FaceChoice, FaceSelection, FileDiagnostic
from stream_pca.services.extraction import NO_FACE_MESSAGE, ExtractionResult

MAX_SAMPLES_PER_FILE = 8


class SelectedSamples(NamedTuple):
    """The result of `select_samples`. The tuples are in the order of the files."""

    samples_by_file: dict[ExtractionResult, list[FaceSample]]
    refused: tuple[FileDiagnostic, ...]
    selections: tuple[FaceSelection, ...]


def select_samples(
    results: Sequence[ExtractionResult],
    empty_matcher: GalleryMatcher,
    stored_faces: EmbeddingBatch | None,
    face_numbers: Mapping[ExtractionResult, int],
) -> SelectedSamples:
    """Return the subject's samples by file, the refusals, and the face selected in each file.

    `face_numbers` has the user's choices, counting from 1 at the left. Without a choice,
    unambiguous files are processed first. Their samples and `stored_faces` then identify the
    subject in the other files. A truncated video can both yield samples and be refused.
    """
    selected: dict[ExtractionResult, list[FaceSample]] = {}
    refused: dict[ExtractionResult, FileDiagnostic] = {}
    selections: dict[ExtractionResult, FaceSelection] = {}
    files_by_ambiguity = defaultdict(list)
    for result in results:
        candidates = merge_candidates(result.candidates, empty_matcher.comparator)
        if result.error or not candidates:
            message = result.error or NO_FACE_MESSAGE
            refused[result] = FileDiagnostic(result.label, message, unreadable=bool(result.error))
        if candidates:
            ambiguity = is_ambiguous(candidates), select_dominant_face(candidates) is None
            files_by_ambiguity[ambiguity].append((result, candidates))

    for (needs_reference, _), files in sorted(files_by_ambiguity.items()):
        reference = None
        if needs_reference:
            faces = combine_faces(stored_faces, list(chain(*selected.values())))
            reference = create_reference_matcher(empty_matcher, faces)
        for result, candidates in files:
            if (face_number := face_numbers.get(result)) is None:
                subject = select_subject(candidates, reference)
            elif face_number <= len(candidates):
                subject = candidates[face_number - 1]
            else:
                raise UsageError(
                    f"there is no face {face_number}: the file shows {len(candidates)}"
                )
            if subject is None:
                refused[result] = _describe_ambiguity(result.label, candidates)
            elif reason := subject.rejection_reason:
                refused[result] = FileDiagnostic(result.label, f"the face is {reason}")
            else:
                selected[result] = select_diverse_samples(subject.samples, MAX_SAMPLES_PER_FILE)
            number = candidates.index(subject) + 1 if subject and result in selected else None
            choices = tuple(map(_create_choice, candidates))
            selections[result] = FaceSelection(result.label, number, choices)
    return SelectedSamples(
        selected,
        tuple(refused[result] for result in results if result in refused),
        tuple(selections[result] for result in results if result in selections),
    )


def _create_choice(candidate: FaceCandidate) -> FaceChoice:
    return FaceChoice(candidate.box, candidate.samples[0].crop_jpeg if candidate.samples else None)


def _describe_ambiguity(label: str, candidates: Sequence[FaceCandidate]) -> FileDiagnostic:
    if len(candidates) == 1:
        message = "the only face found is at its edge, and is unlike the person's other photos"
    else:
        message = f"it shows {len(candidates)} faces, and none is dominant"
    return FileDiagnostic(label, message, choices=tuple(each.box for each in candidates))
