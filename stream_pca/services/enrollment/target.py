"""The person whom an enrollment is for, and the state that the caller expects of them."""

from dataclasses import dataclass

from stream_pca.errors import ConflictError, UsageError
from stream_pca.services.gallery import resolve_person
from stream_pca.storage import Transaction


@dataclass(frozen=True)
class EnrollmentTarget:
    """A name, which by default may be new or enrolled."""

    name: str
    expected_person_id: int | None = None
    """The enrolled person who must have `name`."""
    create_only: bool = False
    """Nobody may have `name`."""

    def __post_init__(self) -> None:
        if self.create_only and self.expected_person_id is not None:
            raise UsageError("create_only and person_id exclude each other")

    @property
    def is_explicit(self) -> bool:
        """Whether the caller has chosen the person, so that former names must not redirect."""
        return self.create_only or self.expected_person_id is not None

    def find_person_id(self, tx: Transaction) -> int | None:
        """Return None for a new person. Raises `ConflictError` if an expectation is not met."""
        if self.expected_person_id is not None:
            return resolve_person(tx, self.name, self.expected_person_id)
        person_id = tx.people.find_id(self.name)
        if self.create_only and person_id is not None:
            raise ConflictError(
                f"{tx.people.get_name(person_id)!r} is already enrolled; "
                "add the files to that person, or choose another name"
            )
        return person_id
