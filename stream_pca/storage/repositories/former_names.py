"""The names that people had before a rename or a merge."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, select

from stream_pca.records.names import fold_name
from stream_pca.storage.repositories.base import Repository
from stream_pca.storage.schema import former_names, people


@dataclass(frozen=True)
class FormerName:
    name: str
    former_person_id: int
    """The id that had `name`. After a merge it differs from `person_id`."""
    person_id: int
    current_name: str


class FormerNameRepository(Repository):
    """Each query returns the most recent change first. Deleting a person cascades to these rows."""

    def add_name(self, person_id: int, revision: int) -> None:
        """Record the current name of `person_id`, which changes at `revision`."""
        name = self._db.execute(select(people.c.name).filter_by(id=person_id)).scalar_one()
        row = {"person_id": person_id, "former_person_id": person_id, "revision": revision}
        self._db.execute(former_names.insert(), row | {"name": name, "name_key": fold_name(name)})

    def move_names(self, from_id: int, into_id: int) -> None:
        update = former_names.update().filter_by(person_id=from_id)
        self._db.execute(update.values(person_id=into_id))

    def find_by_name(self, name: str) -> list[FormerName]:
        """Match `name` without regard to case."""
        return self._select_names(former_names.c.name_key == fold_name(name))

    def find_by_person(self, person_id: int) -> list[FormerName]:
        return self._select_names(former_names.c.person_id == person_id)

    def list_former_person_ids(self) -> set[int]:
        return set(self._db.scalars(select(former_names.c.former_person_id)))

    def _select_names(self, condition: ColumnElement[bool]) -> list[FormerName]:
        former = former_names.c
        query = select(former.name, former.former_person_id, former.person_id, people.c.name)
        query = query.join_from(former_names, people).where(condition)
        rows = self._db.execute(query.order_by(former_names.c.revision.desc()))
        return [FormerName(*row) for row in rows]
