"""The command that exports one person's data."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from stream_pca.cli.context import CommandContext
from stream_pca.cli.parameters import PersonName


def export_person(
    context: CommandContext,
    name: PersonName,
    path: Annotated[Path, Argument(metavar="FILE.zip", help="The archive to write.")],
) -> None:
    """Write all that the store holds about a person, as JPEG, CSV and JSON files.

    Example: stream-pca export Ana ana.zip
    """
    from stream_pca.schemas.command_results import ExportOutput

    context.recognizer.export_person(name, path)
    text = f"Wrote {path}. It holds faces, so keep it private"
    context.output.print_result(ExportOutput(exported=name, file=str(path)), text)
