"""Warnings about enrolled files that may show somebody else. No I/O."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from stream_pca.recognition.matcher import GalleryMatcher
from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.recognition.subjects import combine_faces, find_inconsistent_groups
from stream_pca.records.gallery import EmbeddingBatch, FaceSample
from stream_pca.records.results import FileDiagnostic
from stream_pca.services.extraction import ExtractionResult


def iterate_hints(
    snapshot: ModelSnapshot,
    name: str,
    stored_faces: EmbeddingBatch | None,
    selected: Mapping[ExtractionResult, Sequence[FaceSample]],
) -> Iterator[FileDiagnostic]:
    """Yield a warning for each file that matches another person, or is unlike the others of `name`.

    A new person who as a whole matches an enrolled one gets one warning for that, not one per file.
    `snapshot` and `stored_faces` must predate the enrollment.
    """
    if not selected:
        return
    all_samples = list(chain(*selected.values()))
    duplicate_name = None if stored_faces else _identify_samples(snapshot.matcher, all_samples)
    if duplicate_name is not None:
        message = f"{name} looks like {duplicate_name}; if they are one person, merge them"
        yield FileDiagnostic(next(iter(selected)).label, message)
    faces = combine_faces(stored_faces, all_samples)
    inconsistent_ids = find_inconsistent_groups(snapshot.empty_matcher, faces)
    for result, samples in selected.items():
        matched_name = _identify_samples(snapshot.matcher, samples)
        if matched_name not in (None, name, duplicate_name):
            message = f"it looks like {matched_name}, who is enrolled; is it {name}?"
            yield FileDiagnostic(result.label, message)
        elif all(sample.group_id in inconsistent_ids for sample in samples):
            message = f"it is unlike the other photos of {name}; is it them?"
            yield FileDiagnostic(result.label, message)


def _identify_samples(matcher: GalleryMatcher, samples: Sequence[FaceSample]) -> str | None:
    return matcher.match_face(np.array([sample.embedding for sample in samples])).name
