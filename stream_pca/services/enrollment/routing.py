"""Routing of files to a person, when the requested name is a former or an erased one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stream_pca.errors import InputError
from stream_pca.records.results import FileDiagnostic
from stream_pca.services.inputs import MediaInput
from stream_pca.storage import Store, Transaction
from stream_pca.storage.repositories.former_names import FormerName

FORGOTTEN_FILE_HINT = (
    "skipped, because it belongs to a person who was forgotten. "
    "To enroll it on purpose, run `stream-pca enroll --name NAME FILE`"
)


@dataclass
class EnrollmentRoute:
    """The result of `route_inputs`."""

    name: str
    """The name to enroll `inputs` under."""
    inputs: list[MediaInput] = field(default_factory=list)
    known_count: int = 0
    """Skipped files that are already enrolled."""
    hints: list[FileDiagnostic] = field(default_factory=list)
    hints_if_added: list[FileDiagnostic] = field(default_factory=list)
    """Reported only if a face is added, so that repeating a call does not repeat them."""


def route_inputs(
    store: Store, name: str, inputs: Sequence[MediaInput], *, from_directory: bool
) -> EnrollmentRoute:
    """Resolve `name`, and skip the `inputs` that must not be enrolled under it.

    A file that is enrolled for a person who formerly had `name` is skipped. If no person has
    `name`, the other files are routed to that person. With `from_directory`, `name` comes from a
    directory: routing then always follows a rename, and skips the files of erased people.
    """
    with store.read() as tx:
        former_names = tx.former_names.find_by_name(name)
    if not (former_names or from_directory):
        return EnrollmentRoute(name, list(inputs))
    hashes = {media: _try_compute_hash(media) for media in inputs}
    with store.read() as tx:
        owners = {media: _find_owner(tx, former_names, hashes[media]) for media in inputs}
        route = EnrollmentRoute(name)
        candidates = [owner for owner in owners.values() if owner]
        if from_directory and not candidates:
            candidates = former_names
        if former := _select_former_name(tx, name, candidates):
            route.name = former.current_name
        if (person_id := tx.people.find_id(route.name)) is not None:
            route.name = tx.people.get_name(person_id)
        erased_at = tx.tombstones.get_name_erasure_time(name) if from_directory else None
        for media, content_hash in hashes.items():
            if not content_hash or (
                person_id and tx.faces.has_content_hash(content_hash, person_id)
            ):
                route.inputs.append(media)  # enrollment reports it as unreadable or as known
            elif owner := owners[media]:
                route.known_count += 1
                message = f"skipped, because it is enrolled for {owner.current_name}"
                route.hints.append(FileDiagnostic(media.label, f"{message}, formerly {owner.name}"))
            elif from_directory and _is_forgotten(tx, media, content_hash, erased_at):
                route.hints.append(FileDiagnostic(media.label, FORGOTTEN_FILE_HINT))
            else:
                route.inputs.append(media)
    if route.inputs and former:
        message = (
            f"{name} is a former name of {route.name}, who received the new faces. To enroll a "
            "different person under it, use `stream-pca enroll --name` with only their files"
        )
        route.hints_if_added.append(FileDiagnostic(route.inputs[0].label, message))
    elif route.inputs and person_id is None and erased_at is not None:
        message = f"a person named {name} was forgotten; newer files have enrolled the name again"
        route.hints_if_added.append(FileDiagnostic(route.inputs[0].label, message))
    return route


def _select_former_name(
    tx: Transaction, name: str, candidates: Sequence[FormerName]
) -> FormerName | None:
    """Return None if a current name wins. Exact matches outrank caseless ones, current first."""
    if not candidates or tx.people.find_id_by_exact_name(name) is not None:
        return None
    exact = next((former for former in candidates if former.name == name), None)
    return exact or (candidates[0] if tx.people.find_id(name) is None else None)


def _find_owner(
    tx: Transaction, former_names: Sequence[FormerName], content_hash: bytes | None
) -> FormerName | None:
    for former in former_names:
        if content_hash and tx.faces.has_content_hash(content_hash, former.person_id):
            return former
    return None


def _is_forgotten(
    tx: Transaction, media: MediaInput, content_hash: bytes, erased_at: float | None
) -> bool:
    """Test whether a file was enrolled for a forgotten person, or predates `erased_at`."""
    if tx.tombstones.get_erasure_time([content_hash]) is not None:
        return True
    if erased_at is None or not isinstance(media.content, Path):
        return False
    try:
        return media.content.stat().st_ctime <= erased_at  # a copy preserves mtime, but not ctime
    except OSError:
        return False  # enrollment reports the error


def _try_compute_hash(media: MediaInput) -> bytes | None:
    try:
        return media.compute_content_hash()
    except InputError:
        return None  # enrollment reports the error
