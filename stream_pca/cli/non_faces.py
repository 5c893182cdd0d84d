"""Commands that list and undo the detections that were dismissed as not being faces."""

from typing import Annotated

from stream_pca.cli.context import CommandContext
from stream_pca.cli.formatting import format_local_time
from stream_pca.cli.gallery import save_jpegs
from stream_pca.cli.parameters import SaveDirectory, create_id_argument
from stream_pca.records.counts import format_count


def list_non_faces(context: CommandContext, output_directory: SaveDirectory = None) -> None:
    """List what was dismissed with --not-a-face.

    Example: stream-pca non-faces --save dismissed/
    """
    from stream_pca.schemas.sightings import NonFaceSchema

    non_faces = context.recognizer.list_non_faces()
    if output_directory:
        non_face_ids = (non_face.id for non_face in non_faces)
        save_jpegs(output_directory, non_face_ids, context.recognizer.get_non_face_jpeg)
    rows = (
        (
            NonFaceSchema.from_record(row),
            (
                row.id,
                format_local_time(row.dismissed_at),
                len(row.sightings),
                ", ".join(row.sources),
            ),
        )
        for row in non_faces
    )
    headings = ("Non-face", "Dismissed", "Sightings", "Where")
    context.output.print_table(headings, rows, "No non-faces.")


def undo_non_face(
    context: CommandContext,
    non_face_id: Annotated[int, create_id_argument("Its id, as `non-faces` lists it.")],
) -> None:
    """Undo `dismiss --not-a-face`: report it again, and restore its sightings.

    Example: stream-pca undo-non-face 17
    """
    from stream_pca.schemas.command_results import UndoNonFaceOutput

    restored_count = context.recognizer.undo_non_face(non_face_id)
    context.output.print_result(
        UndoNonFaceOutput(undone=non_face_id, restored_sightings=restored_count),
        f"Removed non-face {non_face_id} and restored {format_count(restored_count, 'sighting')}",
    )
