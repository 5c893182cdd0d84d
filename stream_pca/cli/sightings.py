"""The command that lists sightings."""

from difflib import get_close_matches
from typing import Annotated

from typer import Option

from stream_pca.cli.context import CommandContext
from stream_pca.cli.formatting import format_identity, format_local_time, format_location
from stream_pca.cli.parameters import AsCsv, NameFilter, SinceTime, UntilTime
from stream_pca.records.sightings import SightingFilter

DEFAULT_TABLE_LIMIT = 50
"""The number of sightings in the text table without `--limit`."""


def list_sightings(
    context: CommandContext,
    name: NameFilter = None,
    only_strangers: Annotated[bool, Option("--strangers", help="Only strangers'.")] = False,
    source: Annotated[
        str | None, Option("--source", metavar="SOURCE", help="Only from this source.")
    ] = None,
    since: SinceTime = None,
    until: UntilTime = None,
    limit: Annotated[
        int | None,
        Option(
            "--limit",
            metavar="N",
            min=1,
            help=f"At most so many. Default: {DEFAULT_TABLE_LIMIT}; all in JSON or CSV.",
        ),
    ] = None,
    as_csv: AsCsv = False,
) -> None:
    """List who was seen, newest first.

    Examples:
      stream-pca sightings --name Ana --since 7d
      stream-pca sightings --source door --csv > door.csv
    """
    output = context.output
    sighting_filter = SightingFilter(name, only_strangers, source, since, until)
    if as_csv:
        output.print_csv(context.recognizer.export_sightings_csv(sighting_filter, limit=limit))
        return
    default_limit = None if output.as_json else DEFAULT_TABLE_LIMIT
    sightings = context.recognizer.sightings(sighting_filter, limit=limit or default_limit)
    if output.as_json:
        output.print_table((), ((sighting, ()) for sighting in sightings), "")
    else:
        rows = [
            (row, (row.id, format_local_time(row.time), format_identity(row), format_location(row)))
            for row in sightings
        ]
        output.print_table(("Sighting", "Time", "Who", "Where"), rows, "No sightings.")
        if source and not rows and source not in (sources := context.recognizer.sources()):
            matches = get_close_matches(source, sources, n=1)
            suggestion = f"; did you mean {matches[0]!r}?" if matches else ""
            output.print_message(f"The log has no source named {source!r}{suggestion}")
        if limit is None and len(rows) == default_limit:
            output.print_message(f"These are the newest {len(rows)}. Ask for more with --limit.")
