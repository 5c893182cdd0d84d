"""Commands that undo `name` and `dismiss`."""

from collections.abc import Sequence
from typing import Annotated

from stream_pca.cli.context import CommandContext
from stream_pca.cli.parameters import create_id_argument
from stream_pca.errors import NotFoundError
from stream_pca.records.counts import format_count

GroupId = Annotated[int, create_id_argument("The id that `strangers` listed for the group.")]


def undo_naming(context: CommandContext, stranger_id: GroupId) -> None:
    """Undo `name`: make a group's sightings a stranger's again, and unenroll their faces.

    Example: stream-pca undo-name 17
    """
    states = context.recognizer.services.strangers.list_members(stranger_id)
    person_ids = {key: state.person_id for key, state in states.items() if state.is_named_by_user}
    if not (person_id := next(iter(person_ids.values()), None)):
        raise NotFoundError(f"no sighting of group {stranger_id} was named with `name`")
    context.recognizer.undo_assign(person_id, person_ids)
    _print_restored(context, list(person_ids))


def undo_dismissal(context: CommandContext, stranger_id: GroupId) -> None:
    """Undo `dismiss`: put a group back on the list of strangers.

    Example: stream-pca undo-dismiss 17
    """
    states = context.recognizer.services.strangers.list_members(stranger_id)
    sighting_ids = [k for k, state in states.items() if state.is_dismissed and not state.person_id]
    if not sighting_ids:
        raise NotFoundError(f"no sighting of group {stranger_id} is dismissed")
    context.recognizer.undo_dismiss(sighting_ids)
    _print_restored(context, sighting_ids)


def _print_restored(context: CommandContext, sighting_ids: Sequence[int]) -> None:
    from stream_pca.schemas.sightings import RestoredSightingsSchema

    text = f"Restored {format_count(len(sighting_ids), 'sighting')}"
    context.output.print_result(RestoredSightingsSchema(restored=sighting_ids), text)
