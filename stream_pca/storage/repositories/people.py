"""The enrolled people."""

from collections.abc import Sequence
from difflib import get_close_matches

from sqlalchemy import func, select

from stream_pca.errors import NotFoundError, UsageError
from stream_pca.records.collation import compute_sort_key
from stream_pca.records.gallery import FaceRole, Person
from stream_pca.records.names import fold_name
from stream_pca.storage.repositories.base import Repository, is_among_keys
from stream_pca.storage.repositories.former_names import FormerNameRepository
from stream_pca.storage.repositories.state import StateRepository
from stream_pca.storage.schema import events, faces, people, scene_faces

_SUGGESTION_CANDIDATE_COUNT = 2000
"""The number of names that are compared with an unknown name, on each side of it in the index."""

_NAMES = select(people.c.id, people.c.name)
_NAMES_BY_ID = _NAMES.where(is_among_keys(people.c.id))


class PersonRepository(Repository):
    def list_people(self) -> list[Person]:
        """Return all people, in the alphabetical order of their names."""
        is_enrolled = (faces.c.person_id == people.c.id) & (faces.c.role == FaceRole.ENROLLED)
        face_count = select(func.count()).where(is_enrolled).scalar_subquery()
        rows = self._db.execute(_NAMES.add_columns(face_count))
        return sorted((Person(*row) for row in rows), key=lambda each: compute_sort_key(each.name))

    def count_people(self) -> int:
        return self._read_counter("people")

    def list_names(self, *, changed_after: int = -1) -> dict[int, str]:
        """Return by ascending id the names of those changed after the revision `changed_after`."""
        rows = self._db.execute(_NAMES.where(people.c.revision > changed_after))
        return dict(sorted((row.id, row.name) for row in rows))

    def list_ids(self) -> Sequence[int]:
        """Return the ids of all people, in any order."""
        return self._db.scalars(select(people.c.id)).all()

    def count_changed(self, after_revision: int) -> int:
        """Count the people who were added or changed after the revision `after_revision`."""
        query = select(func.count()).where(people.c.revision > after_revision)
        return self._db.execute(query).scalar_one()

    def get_names(self, ids: Sequence[int]) -> dict[int, str]:
        """Return the name of each of `ids` that exists."""
        return {row.id: row.name for row in self._select_by_keys(_NAMES_BY_ID, ids)}

    def get_name(self, person_id: int) -> str:
        """Raises `NotFoundError` if `person_id` does not exist."""
        if (name := self.get_names([person_id]).get(person_id)) is None:
            raise NotFoundError(f"there is no person with id {person_id}")
        return name

    def find_id_by_exact_name(self, name: str) -> int | None:
        person_id: int | None = self._db.scalar(select(people.c.id).filter_by(name=name))
        return person_id

    def find_id(self, name: str) -> int | None:
        """Match `name` without regard to case. An exact spelling has priority.

        Raises `UsageError` if several people match and none exactly. Format 1 allowed such names.
        """
        matches = self._find_caseless(name)
        if name in matches:
            return matches[name]
        if len(matches) > 1:
            spellings = " and ".join(map(repr, sorted(matches)))
            raise UsageError(
                f"the name {name!r} is ambiguous: {spellings} are enrolled and differ only in "
                "case. Use one of these exact spellings, or rename or merge them"
            )
        return next(iter(matches.values()), None)

    def get_id(self, name: str) -> int:
        """Like `find_id`, but raises `NotFoundError` if nobody matches `name`."""
        if (person_id := self.find_id(name)) is not None:
            return person_id
        raise NotFoundError(f"nobody is enrolled as {name!r}{self.suggest_name(name)}")

    def suggest_name(self, name: str) -> str:
        """Return a suffix for an error message about `name`, or "" if no name is similar."""
        if former_names := FormerNameRepository(self._db).find_by_name(name):
            return f"; that is a former name of {former_names[0].current_name!r}"
        key, column = fold_name(name), people.c.name_key
        query = select(column, people.c.name).limit(_SUGGESTION_CANDIDATE_COUNT)
        before = self._db.execute(query.where(column < key).order_by(column.desc())).all()
        after = self._db.execute(query.where(column >= key).order_by(column)).all()
        names = {row.name_key: row.name for row in (*before, *after)}
        close_keys = get_close_matches(key, names, n=1)
        return f"; did you mean {names[close_keys[0]]!r}?" if close_keys else ""

    def find_or_add_person(self, name: str) -> int:
        """Return `find_id(name)`, or else the id of a new person without faces."""
        if (person_id := self.find_id(name)) is not None:
            return person_id
        self._update_counters({"people": 1})
        revision = self._increment_revision()
        return self._insert_row(people, name=name, name_key=fold_name(name), revision=revision)

    def count_sightings(self, person_id: int) -> int:
        query = select(func.count()).where(events.c.person_id == person_id)
        return self._db.execute(query).scalar_one()

    def list_sighting_ids(self, person_id: int) -> Sequence[int]:
        return self._db.scalars(select(events.c.id).filter_by(person_id=person_id)).all()

    def count_other_faces(self, person_id: int, face_ids: Sequence[int]) -> int:
        """Count the person's hard negatives, and those of `face_ids` that belong to no sighting."""
        query = select(faces.c.id).where(faces.c.role.not_in([FaceRole.ENROLLED, FaceRole.SIGHTED]))
        ids = set(self._db.scalars(query.where(faces.c.person_id == person_id)))
        rows = self._select_by_keys(query.where(is_among_keys(faces.c.id)), face_ids)
        return len(ids | {row.id for row in rows})

    def list_file_face_ids(self, person_id: int, content_hash: bytes) -> Sequence[int]:
        """Return the ids of the faces that were enrolled for `person_id` from one file."""
        query = select(faces.c.id).filter_by(origin=content_hash, person_id=person_id)
        return self._db.scalars(query.filter_by(role=FaceRole.ENROLLED)).all()

    def mark_changed(self, person_id: int) -> None:
        """Make every process reload the faces of `person_id`."""
        self._update_person(person_id)

    def rename_person(self, person_id: int, name: str) -> None:
        """Raises `UsageError` if another person has `name`, in any case."""
        if name == self.get_name(person_id):
            return
        matches = self._find_caseless(name)
        if conflicts := [spelling for spelling in matches if matches[spelling] != person_id]:
            conflict = name if name in conflicts else conflicts[0]
            raise UsageError(
                f"{conflict!r} is already enrolled; if they are one person, merge them"
            )
        FormerNameRepository(self._db).add_name(person_id, self._increment_revision())
        self._update_person(person_id, name=name, name_key=fold_name(name))

    def merge_people(self, from_id: int, into_id: int) -> None:
        """Move the faces and sightings of `from_id` to `into_id`, and delete `from_id`.

        A group of faces that is enrolled for both is kept once, and a hard negative that
        contradicts an enrolled face is deleted. Raises `UsageError` if the ids are equal.
        """
        if from_id == into_id:
            raise UsageError("a person cannot be merged into themselves")
        target_faces = faces.alias()
        groups = select(target_faces.c.visit).filter_by(person_id=into_id, role=FaceRole.ENROLLED)
        self._delete_faces(faces.c.person_id == from_id, faces.c.visit.in_(groups))
        for table in (faces, events, scene_faces):
            self._db.execute(table.update().filter_by(person_id=from_id).values(person_id=into_id))
        is_contradicted = (faces.c.role == FaceRole.HARD_NEGATIVE) & faces.c.visit.in_(groups)
        self._delete_faces(faces.c.person_id == into_id, is_contradicted)
        former_names = FormerNameRepository(self._db)
        former_names.add_name(from_id, self._increment_revision())
        former_names.move_names(from_id, into_id)
        self.remove_person(from_id)
        self.mark_changed(into_id)

    def remove_person(self, person_id: int) -> None:
        """Delete `person_id` with all faces, sightings and former names."""
        self._delete_events(events.c.person_id == person_id)
        self._delete_faces(faces.c.person_id == person_id)
        # A later erasure compares only the scene faces that have no person.
        self._db.execute(scene_faces.update().filter_by(person_id=person_id).values(person_id=None))
        self._delete_gallery_parts(person_id)  # a merged person has no faces left
        row_count = self._db.execute(people.delete().filter_by(id=person_id)).rowcount
        self._update_counters({"people": -row_count})
        self._increment_revision()

    def _find_caseless(self, name: str) -> dict[str, int]:
        is_match = (people.c.name_key == fold_name(name)) | (people.c.name == name)
        return {row.name: row.id for row in self._db.execute(_NAMES.where(is_match))}

    def _update_person(self, person_id: int, **values: str) -> None:
        update = people.update().filter_by(id=person_id)
        self._db.execute(update.values(revision=self._increment_revision(), **values))

    def _increment_revision(self) -> int:
        return StateRepository(self._db).increment_revision()
