"""Commands that list strangers, and that name, correct and dismiss sightings."""

from typing import Annotated

from typer import Argument, Option

from stream_pca.cli.context import CommandContext
from stream_pca.cli.formatting import format_local_time
from stream_pca.cli.gallery import print_ingest_result
from stream_pca.cli.parameters import create_id_argument
from stream_pca.errors import NotFoundError
from stream_pca.records.counts import format_count

GroupId = Annotated[int, create_id_argument("A group of `strangers`, or with --one a sighting.")]
IsSingle = Annotated[bool, Option("--one", help="Only this sighting, not its group.")]


def list_strangers(context: CommandContext) -> None:
    """List strangers, with each one's visits grouped.

    Example: stream-pca strangers
    """
    from stream_pca.schemas.sightings import StrangerGroupSchema

    rows = (
        (
            StrangerGroupSchema.from_record(group),
            (
                group.id,
                len(group.sightings),
                format_local_time(group.last_time),
                ", ".join(group.sources),
            ),
        )
        for group in context.recognizer.strangers()
    )
    headings = ("Group", "Visits", "Last seen", "Where")
    context.output.print_table(headings, rows, "No recent strangers.")


def assign_name(
    context: CommandContext,
    sighting_id: GroupId,
    name: Annotated[str, Argument(metavar="NAME", help="New or enrolled.")],
    is_single: IsSingle = False,
) -> None:
    """Name a stranger. This enrolls them, and names their past sightings.

    Example: stream-pca name 17 "The postman"
    """
    sighting_ids = [sighting_id] if is_single else _find_group_members(context, sighting_id)
    result = context.recognizer.assign(name, sighting_ids)
    prefix = f"{result.name}: named {format_count(len(sighting_ids), 'sighting')} and added"
    print_ingest_result(context.output, result, prefix)


def correct_sighting(
    context: CommandContext,
    sighting_id: Annotated[int, create_id_argument("Its id, as `sightings` lists it.")],
) -> None:
    """Remove a wrong name from a sighting, and learn from the mistake.

    Example: stream-pca correct 17
    """
    from stream_pca.schemas.sightings import CorrectionSchema

    effect = context.recognizer.correct_sighting(sighting_id)
    result = CorrectionSchema.from_effect(sighting_id, effect)
    text = f"Sighting {sighting_id} is now a stranger's. {result.message}"
    context.output.print_result(result, text)


def dismiss_sightings(
    context: CommandContext,
    sighting_id: GroupId,
    not_a_face: Annotated[
        bool, Option("--not-a-face", help="Hide its sightings and suppress it. See non-faces.")
    ] = False,
    is_single: IsSingle = False,
) -> None:
    """Remove a group from the list of strangers.

    Example: stream-pca dismiss 17 --not-a-face
    """
    from stream_pca.schemas.command_results import DismissOutput

    sighting_ids = [sighting_id] if is_single else _find_group_members(context, sighting_id)
    context.recognizer.dismiss(sighting_ids, not_a_face=not_a_face)
    hint = ". To list or undo this, run: stream-pca non-faces" if not_a_face else ""
    text = f"Dismissed {format_count(len(sighting_ids), 'sighting')}{hint}"
    context.output.print_result(DismissOutput(dismissed=sighting_ids), text)


def _find_group_members(context: CommandContext, sighting_id: int) -> list[int]:
    for group in context.recognizer.strangers():
        if sighting_id == group.id or sighting_id in group.sightings:
            return list(group.sightings)
    raise NotFoundError(f"{sighting_id} is in no group of strangers. For one sighting, add --one")
