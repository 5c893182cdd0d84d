"""The people and the faces in a backup that were erased after the backup was written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf

from stream_pca.records.capture import FileSighting
from stream_pca.services.erasure.plan import erase_rows
from stream_pca.storage import Store, Transaction
from stream_pca.storage.repositories.tombstones import hash_exact_name, hash_person_id


@dataclass(frozen=True)
class ErasureHistory:
    """A store's record of which people were erased and which were not."""

    store_id: str
    tombstones: Mapping[bytes, float]
    """The time of erasure by digest."""
    enrolled_ids: frozenset[int]
    """The ids of the enrolled people, and of the people who were merged into them."""
    file_tombstones: Sequence[tuple[bytes, FileSighting]]
    """The erased sightings of files, each with its file's content key."""


def read_erasure_history(store: Store) -> ErasureHistory:
    """Return the history of the store that a backup is about to replace."""
    with store.read() as tx:
        enrolled_ids = tx.people.list_names().keys() | tx.former_names.list_former_person_ids()
        return ErasureHistory(
            tx.state.get_state().store_id,
            tx.tombstones.list_tombstones(),
            frozenset(enrolled_ids),
            tx.file_sightings.list_tombstones(),
        )


def select_new_tombstones(tx: Transaction, history: ErasureHistory) -> dict[bytes, float]:
    """Return the tombstones of `history` that are newer than those of the backup in `tx`.

    The backup already reflects its own tombstones. A person in it who matches one of those was
    deliberately enrolled again.
    """
    stored = tx.tombstones.list_tombstones()
    return {
        digest: erased_at
        for digest, erased_at in history.tombstones.items()
        if erased_at > stored.get(digest, -inf)
    }


def find_erased_people(
    tx: Transaction, history: ErasureHistory, tombstones: Mapping[bytes, float]
) -> list[int]:
    """Return the ids of the people in the backup in `tx` who match `tombstones`."""
    store_id = tx.state.get_state().store_id
    is_same_store = store_id == history.store_id

    def is_erased(person_id: int, name: str) -> bool:
        if hash_person_id(store_id, person_id) in tombstones:
            return True
        if is_same_store and person_id in history.enrolled_ids:
            return False
        # Format 1 has no tombstone for the id, so the name or the files identify the person.
        # Another store can have a different person of the same name, so there both must match.
        name_matches = hash_exact_name(name) in tombstones
        if not (name_matches or is_same_store):
            return False
        file_matches = [digest in tombstones for digest in tx.faces.list_content_hashes(person_id)]
        if not is_same_store:
            return any(file_matches)
        # A majority is required, because a group photo can be enrolled for several people.
        return name_matches or sum(file_matches) > len(file_matches) / 2

    names = tx.people.list_names() if tombstones else {}
    return [person_id for person_id, name in names.items() if is_erased(person_id, name)]


def apply_tombstones(
    tx: Transaction, history: ErasureHistory, tombstones: Mapping[bytes, float]
) -> None:
    """Erase from the backup in `tx` the groups in `tombstones`, and give it all tombstones.

    A person who was enrolled after the backup is in it only as a stranger. A restore also rolls
    back the record of processed files, so a watched directory is processed again.
    """
    digests = list(tombstones)
    sightings = tx.events.get_sightings_by_group(digests)
    face_ids = tx.tombstones.find_face_ids(digests)
    scene_keys = tx.scenes.find_keys_by_person((), digests)
    if sightings or face_ids or scene_keys:
        erase_rows(tx, [each.id for each in sightings.values()], face_ids, scene_keys)
    tx.tombstones.add_tombstones(tombstones)
    for content_key, position in history.file_tombstones:
        tx.file_sightings.save_position(content_key, position)
