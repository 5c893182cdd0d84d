"""Commands that manage the cameras of the store."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from stream_pca.cli.context import CommandContext
from stream_pca.errors import UsageError

if TYPE_CHECKING:
    from stream_pca.records.sources import SourceEntry

SourceName = Annotated[str, Argument(metavar="NAME", help="The name of the camera.")]
Assignments = Annotated[
    list[str] | None,
    Argument(metavar="KEY=VALUE", help="Source settings. An empty value selects the default."),
]


def list_sources(context: CommandContext) -> None:
    """List the sources of the settings and the stored cameras, without passwords.

    Example: stream-pca sources list
    """
    from stream_pca.schemas.sources import SourceSchema

    rows = (
        (SourceSchema.from_record(each), (each.name, each.origin, each.url))
        for each in context.recognizer.list_source_settings()
    )
    empty_message = "There is no source. Try: stream-pca sources add door rtsp://192.0.2.7/live"
    context.output.print_table(("Name", "Origin", "URL"), rows, empty_message)


def add_source(
    context: CommandContext,
    name: SourceName,
    url: Annotated[str, Argument(metavar="URL", help="A camera URL or a webcam number.")],
    assignments: Assignments = None,
) -> None:
    """Store a camera. A running daemon starts to watch it.

    Example: stream-pca sources add door http://192.0.2.7/snapshot.jpg poll_interval_s=0.5
    """
    entry = context.recognizer.services.sources.add_source(name, url, _parse_changes(assignments))
    _print_entry(context, entry, "Added")


def edit_source(context: CommandContext, name: SourceName, assignments: Assignments = None) -> None:
    """Change the name, the url or other settings of a stored camera.

    Example: stream-pca sources edit door 'region=[[0.2, 0], [0.8, 0], [0.5, 1]]'
    """
    if not (changes := _parse_changes(assignments)):
        raise UsageError("expected at least one KEY=VALUE, such as rotation_degrees=90")
    entry = context.recognizer.services.sources.update_source(name, changes, None)
    _print_entry(context, entry, "Changed")


def remove_source(context: CommandContext, name: SourceName) -> None:
    """Remove a stored camera. Its sightings remain.

    Example: stream-pca sources remove door
    """
    from stream_pca.schemas.sources import RemovedSourceOutput

    context.recognizer.remove_source(name)
    context.output.print_result(RemovedSourceOutput(removed=name), f"Removed the source {name}")


def preview_source(
    context: CommandContext,
    source: Annotated[str, Argument(metavar="NAME|URL", help="A camera's name, or a URL.")],
    assignments: Assignments = None,
    output_path: Annotated[
        Path | None, Option("--save", metavar="FILE.jpg", help="Write the picture.")
    ] = None,
) -> None:
    """Connect to a camera and read one picture, or report the cause of the failure.

    Example: stream-pca sources test door --save door.jpg
    """
    from stream_pca.schemas.sources import SourcePreviewOutput
    from stream_pca.settings.secrets import redact_url

    catalog, changes = context.recognizer.services.sources, _parse_changes(assignments)
    urls = {entry.name: entry.url for entry in catalog.list_sources()}
    if source in urls:
        jpeg = catalog.capture_preview(source, changes)
    else:
        jpeg = catalog.capture_preview(None, {**changes, "url": source})
    if output_path:
        output_path.write_bytes(jpeg)
    url = redact_url(changes.get("url") or urls.get(source, source))
    result = SourcePreviewOutput(url=url, file=str(output_path) if output_path else None)
    suffix = f". Wrote {output_path}" if output_path else ""
    context.output.print_result(result, f"{url} sends pictures{suffix}")


def _parse_changes(assignments: list[str] | None) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for index, text in enumerate(assignments or (), 1):
        key, separator, value = text.partition("=")
        if not (separator and key.isidentifier()):  # `text` may be a URL with a password.
            raise UsageError(f"setting {index} must have the form KEY=VALUE")
        try:
            changes[key] = json.loads(value) if key == "region" and value else value or None
        except ValueError:
            raise UsageError(f"region={value} must be a JSON list") from None
    return changes


def _print_entry(context: CommandContext, entry: "SourceEntry", verb: str) -> None:
    from stream_pca.schemas.sources import SourceSchema

    text = f"{verb} the source {entry.name}: {entry.url}"
    context.output.print_result(SourceSchema.from_record(entry), text)
