"""Listing and editing the enrolled people and their faces."""

from stream_pca.errors import ConflictError, NotFoundError, UsageError
from stream_pca.records.audit import AuditAction
from stream_pca.records.gallery import Person, StoredFace
from stream_pca.records.names import fold_name, normalize_name
from stream_pca.storage import Store, Transaction


class GalleryService:
    """Operations on the gallery that need no model.

    Names match regardless of case. An unknown name or face id raises `NotFoundError`.
    The `expected_` arguments are checked by `resolve_person`, in the transaction of the change.
    """

    def __init__(self, store: Store) -> None:
        self._store = store

    def list_people(self) -> list[Person]:
        """Return every enrolled person."""
        with self._store.read() as tx:
            return tx.people.list_people()

    def list_faces(self, name: str) -> list[StoredFace]:
        """Return the enrolled faces of `name`."""
        with self._store.read() as tx:
            return tx.faces.list_enrolled_faces(tx.people.get_id(normalize_name(name)))

    def get_face_jpeg(self, face_id: int) -> bytes:
        """Return the crop of an enrolled face."""
        with self._store.read() as tx:
            tx.faces.get_person_id(face_id)  # raises unless the face is enrolled
            if jpeg := tx.faces.get_crops([face_id]).get(face_id):
                return jpeg
        raise NotFoundError(f"the crop of face {face_id} is missing")

    def remove_face(self, face_id: int, expected_person_id: int | None = None) -> None:
        """Delete an enrolled face.

        Raises `UsageError` if it is the person's only one, and `ConflictError` if
        `expected_person_id` is given and the face belongs to another person.
        """
        with self._store.write() as tx:
            person_id = tx.faces.get_person_id(face_id)
            if expected_person_id not in (None, person_id):
                raise ConflictError(
                    f"face {face_id} belongs to {tx.people.get_name(person_id)!r}, "
                    f"not to person_id={expected_person_id}"
                )
            tx.faces.remove_faces([face_id])
            check_has_faces(tx, person_id)
            tx.people.mark_changed(person_id)
            tx.audit.record_action(AuditAction.REMOVE_FACE, person_id=person_id, face_id=face_id)

    def rename_person(
        self, old_name: str, new_name: str, expected_person_id: int | None = None
    ) -> None:
        """Change a name. Raises `UsageError` if `new_name` is invalid or is another person's."""
        with self._store.write() as tx:
            person_id = resolve_person(tx, old_name, expected_person_id)
            tx.people.rename_person(person_id, normalize_name(new_name))
            tx.audit.record_action(AuditAction.RENAME, person_id=person_id)

    def merge_people(
        self,
        name: str,
        target_name: str,
        expected_person_id: int | None = None,
        expected_face_count: int | None = None,
        expected_target_id: int | None = None,
    ) -> None:
        """Move the faces and sightings of `name` to `target_name`, and delete `name`."""
        with self._store.write() as tx:
            person_id = resolve_person(tx, name, expected_person_id, expected_face_count)
            target_id = resolve_person(tx, target_name, expected_target_id)
            tx.people.merge_people(person_id, target_id)
            tx.audit.record_action(AuditAction.MERGE, person_id=person_id, into_person_id=target_id)


def resolve_person(
    tx: Transaction,
    name: str,
    expected_person_id: int | None = None,
    expected_face_count: int | None = None,
) -> int:
    """Return the id of the person `name`, after checking the state that the caller expects.

    Raises
    ------
    NotFoundError
        If `expected_person_id` is None and `name` is not enrolled.
    ConflictError
        If `expected_person_id` was renamed, merged or forgotten, or if the number of enrolled faces
        differs from `expected_face_count`.
    """
    name = normalize_name(name)
    if (person_id := expected_person_id) is None:
        person_id = tx.people.get_id(name)
    elif (current_name := tx.people.get_names([person_id]).get(person_id)) is None:
        raise ConflictError(f"{name!r} (person_id={person_id}) was merged or forgotten")
    elif fold_name(current_name) != fold_name(name):
        raise ConflictError(f"person_id={person_id} is named {current_name!r}, not {name!r}")
    if expected_face_count is not None:
        face_count = len(tx.faces.list_enrolled_faces(person_id))
        if face_count != expected_face_count:
            raise ConflictError(
                f"the faces of {name!r} have changed: face_count={face_count}, "
                f"expected {expected_face_count}"
            )
    return person_id


def check_has_faces(tx: Transaction, person_id: int) -> None:
    """Raise `UsageError`, which rolls `tx` back, if `person_id` has no enrolled face left."""
    if not tx.faces.list_enrolled_faces(person_id):
        name = tx.people.get_name(person_id)
        raise UsageError(f"{name} would be left with no face; rename or forget the person instead")
