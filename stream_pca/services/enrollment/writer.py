"""Storing samples as a person's enrolled faces."""

from collections.abc import Mapping, Sequence

from stream_pca.records.gallery import FaceRole, FaceSample
from stream_pca.services.model.loader import ModelLoader
from stream_pca.storage import Transaction

UNENROLLED_PERSON_ID = -1
"""Matches no stored face. A `person_id` of None would match the faces stored by `learn`."""


def remove_other_choice(
    tx: Transaction, person_id: int, content_hash: bytes, samples: Sequence[FaceSample]
) -> list[int]:
    """Delete the faces enrolled from a file, unless they are `samples`. Return the deleted ids."""
    face_ids = list(tx.people.list_file_face_ids(person_id, content_hash))
    if set(tx.faces.get_crops(face_ids).values()) == {sample.crop_jpeg for sample in samples}:
        return []
    tx.faces.remove_faces(face_ids)
    return face_ids


def add_enrolled_faces(
    tx: Transaction,
    model_loader: ModelLoader,
    name: str,
    samples_by_hash: Mapping[bytes, Sequence[FaceSample]],
    now: float,
) -> int:
    """Enroll the samples whose content hash is new for `name`, and return their count.

    The person is created only if at least one sample is new.
    """
    person_id = tx.people.find_id(name) or UNENROLLED_PERSON_ID
    new_samples = {
        content_hash: samples
        for content_hash, samples in samples_by_hash.items()
        if samples and not tx.faces.has_content_hash(content_hash, person_id)
    }
    if not (added_count := sum(map(len, new_samples.values()))):
        return 0
    person_id = tx.people.find_or_add_person(name)
    # A person's PCA weights sum to about 1. Whitening would attenuate a person with more weight.
    weight = 1 / (len(tx.faces.list_enrolled_faces(person_id)) + added_count)
    for content_hash, samples in new_samples.items():
        tx.faces.add_faces(
            model_loader.reembed_stale_samples(tx, samples),
            FaceRole.ENROLLED,
            now=now,
            weight=weight,
            person_id=person_id,
            content_hash=content_hash,
        )
    tx.people.mark_changed(person_id)
    return added_count
