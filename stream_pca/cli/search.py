"""Commands that find the past sightings of a face."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from stream_pca.cli.context import CommandContext
from stream_pca.cli.formatting import format_identity, format_local_time, format_location
from stream_pca.cli.gallery import print_ingest_result
from stream_pca.cli.output import Output
from stream_pca.cli.parameters import PersonName
from stream_pca.records.counts import format_count
from stream_pca.records.sightings import ExpectedState

if TYPE_CHECKING:
    from stream_pca.schemas.search import SightingMatch


def search_photo(
    context: CommandContext,
    photo: Annotated[Path, Argument(metavar="PHOTO", help="The face to find.", readable=False)],
    face_number: Annotated[
        int | None,
        Option("--face", metavar="N", help="Which of its faces, from 1 at the left."),
    ] = None,
    limit: Annotated[
        int | None, Option("--limit", metavar="N", min=1, help="At most N rows. Default: all.")
    ] = None,
) -> None:
    """List the past sightings of a face, enrolled or not, most similar first.

    Example: stream-pca search visitor.jpg
    """
    search = context.recognizer.search_photo(photo, face=face_number, limit=limit)
    search.check_face_selected()
    if search.face and len(search.faces) > 1:
        x, y, _, _ = search.faces[search.face - 1].box
        context.output.print_message(
            f"note: {search.file}: searched for face {search.face} of {len(search.faces)}, at "
            f"x={x}, y={y}. Select another with --face N"
        )
    _print_matches(context.output, search.sightings)


def list_earlier_sightings(
    context: CommandContext,
    name: PersonName,
    accept: Annotated[bool, Option("--accept", help="Give them this name.")] = False,
) -> None:
    """List the sightings of an enrolled person as a stranger.

    Example: stream-pca earlier-sightings Ana --accept
    """
    matches = context.recognizer.find_earlier_sightings(name)
    if not (accept and matches):
        _print_matches(context.output, matches)
        return
    sighting_ids = [match.id for match in matches]
    result = context.recognizer.assign(name, sighting_ids, expected=ExpectedState())
    prefix = f"{result.name}: named {format_count(len(sighting_ids), 'sighting')} and added"
    print_ingest_result(context.output, result, prefix)


def _print_matches(output: Output, matches: Sequence["SightingMatch"]) -> None:
    rows = (
        (
            match,
            (
                match.id,
                f"{match.similarity:.2f}",
                format_local_time(match.time),
                format_identity(match),
                format_location(match),
            ),
        )
        for match in matches
    )
    headings = ("Sighting", "Similarity", "Time", "Who", "Where")
    output.print_table(headings, rows, "No sighting whose picture is still kept shows this face.")
