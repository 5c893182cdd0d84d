"""The rows that an erasure deletes or redacts. The preview and the erasure share one plan."""

from __future__ import annotations

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, groupby
from operator import itemgetter
from typing import TYPE_CHECKING

from stream_pca.recognition.redaction import NameRedactor
from stream_pca.records.erasure import ErasureSummary
from stream_pca.services.drift.checkpoints import list_monitored_sources, reset_monitors
from stream_pca.storage import Store, Transaction
from stream_pca.storage.repositories.base import split_into_batches
from stream_pca.storage.repositories.mentions import RedactedEvent, Redactor
from stream_pca.storage.repositories.tombstones import (
    hash_caseless_name,
    hash_exact_name,
    hash_person_id,
)

if TYPE_CHECKING:  # imports numpy
    from stream_pca.recognition.matcher import GalleryMatcher
    from stream_pca.recognition.snapshot import ModelSnapshot
    from stream_pca.records.images import Vectors

log = logging.getLogger(__name__)

FACES_PER_QUERY = 1000

SCENE_THRESHOLD_FRACTION = 0.7
"""Scales the match threshold for a face in a scene. A miss leaves a picture of the person, while
a false match only costs another sighting its scene."""


@dataclass(frozen=True, eq=False)
class ErasurePlan:
    """The changes that erase one person. Valid only in the transaction that computed it."""

    summary: ErasureSummary
    person_id: int
    face_ids: list[int]
    """The matching faces that are not enrolled."""
    sighting_ids: list[int]
    """The person's, and those of strangers that match."""
    scene_keys: set[bytes]
    redacted_events: list[RedactedEvent]
    redactor: NameRedactor
    tombstones: set[bytes]


def find_matching_faces(store: Store, matcher: GalleryMatcher, person_id: int) -> dict[int, bytes]:
    """Return group ids by face id, for unidentified faces that match or duplicate the person's."""
    with store.read() as tx:
        identities = tx.embeddings.iterate_identities({person_id: ""})
        enrolled_groups = {group_id for each in identities for group_id in each.faces.group_ids}
    matching_faces: dict[int, bytes] = {}
    after_id = 0
    while True:
        with store.read() as tx:
            faces = tx.embeddings.get_unidentified_faces(after_id, FACES_PER_QUERY)
        if not faces.face_ids:
            return matching_faces
        groups = [
            (group_id, [index for index, _ in rows])
            for group_id, rows in groupby(enumerate(faces.group_ids), key=itemgetter(1))
        ]
        observations = [faces.embeddings[indices] for _, indices in groups]
        is_candidate = matcher.screen_faces(observations, person_id)
        for row, (group_id, indices) in enumerate(groups):
            is_match = is_candidate[row] and _is_accepted(matcher, observations[row], person_id)
            if is_match or group_id in enrolled_groups:
                matching_faces.update((faces.face_ids[index], group_id) for index in indices)
        after_id = faces.face_ids[-1]


def _is_accepted(matcher: GalleryMatcher, embeddings: Vectors, person_id: int) -> bool:
    match = matcher.match_face(embeddings)
    if len(embeddings) > 1 and match.person_id == person_id and not match.accepted:
        # The stored faces are selected for diversity, so their median score is low.
        match = matcher.match_face(embeddings.mean(axis=0, keepdims=True))
    return match.accepted and match.person_id == person_id


def find_matching_scenes(store: Store, snapshot: ModelSnapshot, person_id: int) -> set[bytes]:
    """Return the keys of the scenes with an unidentified face that may be the person's.

    A face that cannot be compared counts as a match. Its sighting's own faces decide instead, if
    they are stored, since a conversion or a repair re-embeds only those.
    """
    with store.read() as tx:
        all_keys = tx.scenes.list_keys()
    matcher = snapshot.matcher
    matching_keys: set[bytes] = set()
    for keys in split_into_batches(all_keys):
        with store.read() as tx:
            faces = tx.scenes.list_unidentified_faces(keys, snapshot.generation.fingerprint)
        matching_keys.update(
            face.scene_key for face in faces if face.embedding is None and not face.has_stored_faces
        )
        probes = [
            (each.scene_key, each.embedding[None]) for each in faces if each.embedding is not None
        ]
        observations = [embeddings for _, embeddings in probes]
        is_candidate = matcher.screen_faces(observations, person_id, SCENE_THRESHOLD_FRACTION)
        for scene_key, embeddings in compress(probes, is_candidate):
            match = matcher.match_face(embeddings)
            is_similar = match.score >= SCENE_THRESHOLD_FRACTION * match.threshold
            if is_similar and match.person_id == person_id:
                matching_keys.add(scene_key)
    return matching_keys


def plan_erasure(
    tx: Transaction,
    person_id: int,
    matching_faces: Mapping[int, bytes],
    matching_scenes: Collection[bytes],
) -> ErasurePlan:
    """Plan the erasure of `person_id`, given the results of the two `find_matching` functions."""
    name, former_names = tx.people.get_name(person_id), tx.former_names.find_by_person(person_id)
    names = {name, *(former.name for former in former_names)}
    person_ids = {person_id, *(former.former_person_id for former in former_names)}
    redactor = NameRedactor(
        names, lambda: (other for key, other in tx.people.list_names().items() if key != person_id)
    )
    sightings = tx.events.get_sightings_by_group(list(set(matching_faces.values())))
    strangers = {key: event.id for key, event in sightings.items() if event.person_id is None}
    own_ids, stranger_ids = tx.people.list_sighting_ids(person_id), set(strangers.values())
    scene_keys = tx.scenes.find_keys_by_person(person_ids, strangers)
    scene_keys |= tx.scenes.select_existing(matching_scenes)
    redactions = tx.mentions.find_redactions(redactor.redact_text, person_id)
    redacted_events = [event for event in redactions if event.id not in stranger_ids]
    store_id = tx.state.get_state().store_id
    # A former name that another person now has must not block that person's directory.
    unused_names = [
        each for each in names if tx.people.find_id_by_exact_name(each) in (None, person_id)
    ]
    tombstones = {
        *map(hash_exact_name, unused_names),
        *map(hash_caseless_name, unused_names),
        *(hash_person_id(store_id, each) for each in person_ids),
        *tx.faces.list_content_hashes(person_id),
        # An earlier backup can hold these groups without the person.
        *(key for key in matching_faces.values() if key in strangers or key not in sightings),
        *tx.strangers.list_relabeled_groups(person_id),
    }
    summary = ErasureSummary(
        name,
        faces=len(tx.faces.list_enrolled_faces(person_id)),
        sightings=len(own_ids),
        stranger_sightings=len(stranger_ids),
        other_faces=tx.people.count_other_faces(person_id, list(matching_faces)),
        former_names=len(names) - 1,
        redacted_events=len(redacted_events),
        drift_references=len(list_monitored_sources(tx)),
        generations=len(tx.generations.list_generations()),
        scenes=len(scene_keys),
    )
    return ErasurePlan(
        summary,
        person_id,
        list(matching_faces),
        [*own_ids, *stranger_ids],
        scene_keys,
        redacted_events,
        redactor,
        tombstones,
    )


def apply_erasure(
    tx: Transaction, plan: ErasurePlan, now: float, *, is_daemon_running: bool
) -> None:
    """Apply a `plan` from this same transaction, and mark the refit and the vacuum as pending."""
    tx.tombstones.add_tombstones(dict.fromkeys(plan.tombstones, now))
    for event in plan.redacted_events:
        tx.mentions.update_event(event)
    _redact_names(tx, plan.redactor.redact_text, is_daemon_running=is_daemon_running)
    tx.frigate_objects.detach_erased(plan.person_id, plan.sighting_ids)
    erase_rows(tx, plan.sighting_ids, plan.face_ids, plan.scene_keys)
    tx.people.remove_person(plan.person_id)


def erase_rows(
    tx: Transaction,
    sighting_ids: Sequence[int],
    face_ids: Sequence[int],
    scene_keys: Collection[bytes],
) -> None:
    """Delete rows so that no file restores them, and add a pending erasure."""
    tx.file_sightings.create_tombstones(sighting_ids)
    tx.strangers.dissolve_groups(sighting_ids)
    tx.scenes.remove_scenes(scene_keys)
    tx.faces.remove_faces(face_ids)
    tx.events.remove_events(sighting_ids)
    reset_monitors(tx)
    tx.state.add_pending_erasures(1)


def _redact_names(tx: Transaction, redact: Redactor, *, is_daemon_running: bool) -> None:
    """Redact the names of receivers, tokens and sources, and log what the user must change."""
    tx.mentions.redact_receivers(redact)
    tx.mentions.clear_audit_sources(redact)
    for name in tx.mentions.rename_tokens(redact):
        log.warning("A token with the forgotten name is renamed to %r, and remains valid", name)
    new_names = tx.mentions.rename_stored_sources(redact)
    for name in new_names.values():
        log.warning(
            "A stored camera with the forgotten name is renamed to %r. Update each `sources` "
            "filter that selects it",
            name,
        )
    leased_sources = tx.mentions.remove_source_leases(redact, is_daemon_running=is_daemon_running)
    if source_count := len(set(leased_sources) - new_names.keys()):
        log.warning(
            "A running daemon watches %d source(s) whose name contains the forgotten name, and "
            "stores that name with each new event. Rename those sources and restart the daemon",
            source_count,
        )
