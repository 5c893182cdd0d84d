"""Commands that list and change the enrolled people."""

import shlex
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from stream_pca.cli.context import CommandContext, require_confirmation
from stream_pca.cli.formatting import format_local_time
from stream_pca.cli.output import Output
from stream_pca.cli.parameters import MediaPaths, PersonName, SaveDirectory, create_id_argument
from stream_pca.errors import UsageError
from stream_pca.records.counts import format_count

if TYPE_CHECKING:
    from stream_pca.records.erasure import ErasureSummary
    from stream_pca.records.results import IngestResult


def enroll_people(
    context: CommandContext,
    paths: MediaPaths,
    name: Annotated[
        str | None,
        Option(
            "--name",
            metavar="NAME",
            help="The person's name. Without it, each subdirectory is one person.",
        ),
    ] = None,
    face_number: Annotated[
        int | None,
        Option("--face", metavar="N", help="Which of a file's faces, from 1 at the left."),
    ] = None,
) -> None:
    """Add people, or more faces of them. They are recognized at once.

    Examples:
      stream-pca enroll --name Ana ana.jpg ana-at-the-door.mp4
      stream-pca enroll family/
    """
    if name is not None:
        results = [context.recognizer.enroll(name, *paths, face=face_number)]
    elif face_number is not None:
        raise UsageError("--face needs --name")
    elif files := [path for path in paths if not path.is_dir()]:
        from stream_pca.services.inputs import expand_inputs

        label = expand_inputs(files)[0].label  # redacted, if the argument is a URL
        raise UsageError(f"{label} is not a directory. To enroll a photo or a video, add --name")
    else:
        results = [result for path in paths for result in context.recognizer.enroll_folder(path)]
    for result in results:
        print_ingest_result(context.output, result, result.name and f"{result.name}: added")


def print_ingest_result(output: Output, result: "IngestResult", prefix: str | None) -> None:
    """Print the refusals and hints of `result`, and a summary line if `prefix` is not empty."""
    from stream_pca.schemas.command_results import IngestOutput

    for refusal in result.refused:
        positions = "; ".join(
            f"{number} is at x={box.x}, y={box.y}" for number, box in enumerate(refusal.choices, 1)
        )
        advice = f". Enroll it alone with --name and --face N: {positions}" if positions else ""
        output.print_error(f"{refusal.file}: {refusal.message}{advice}")
    for hint in result.hints:
        output.print_message(f"note: {hint.file}: {hint.message}")
    for selection in result.selections:
        if selection.face and len(selection.choices) > 1:
            box = selection.choices[selection.face - 1].box
            output.print_message(
                f"note: {selection.file}: selected face {selection.face} of "
                f"{len(selection.choices)}, at x={box.x}, y={box.y}. To replace it, enroll the "
                "file alone with --name and --face N"
            )
    if prefix or output.as_json:
        text = f"{prefix} {format_count(result.added, 'face')}"
        if result.known:
            text += f"; {format_count(result.known, 'file')} had been added before"
        output.print_result(IngestOutput.from_record(result), text)
    if result.name and result.earlier_sightings:
        count = format_count(len(result.earlier_sightings), "earlier sighting")
        output.print_message(
            f"note: {count} of a stranger may show {result.name}. To list them, run: stream-pca "
            f"earlier-sightings {shlex.quote(result.name)}, and add --accept to name them"
        )


def list_people(context: CommandContext) -> None:
    """List who is enrolled.

    Example: stream-pca people --json
    """
    from stream_pca.schemas.command_results import PersonOutput

    rows = (
        (PersonOutput.from_record(person), (person.name, person.faces))
        for person in context.recognizer.people()
    )
    empty_message = "Nobody is enrolled yet. Try: stream-pca enroll --name NAME PHOTO"
    context.output.print_table(("Name", "Faces"), rows, empty_message)


def list_faces(
    context: CommandContext, name: PersonName, output_directory: SaveDirectory = None
) -> None:
    """List a person's enrolled faces.

    Example: stream-pca faces Ana --save ana-faces/
    """
    from stream_pca.schemas.command_results import FaceOutput

    faces = context.recognizer.faces(name)
    if output_directory:
        save_jpegs(output_directory, (face.id for face in faces), context.recognizer.face_jpeg)
    rows = (
        (
            FaceOutput.from_record(face),
            (face.id, f"{face.quality:.2f}", format_local_time(face.added_at)),
        )
        for face in faces
    )
    context.output.print_table(("Face", "Quality", "Added"), rows, "")


def save_jpegs(directory: Path, image_ids: Iterable[int], get_jpeg: Callable[[int], bytes]) -> None:
    """Write each image as `directory`/ID.jpg. A new `directory` is readable only by the user."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    for image_id in image_ids:
        (directory / f"{image_id}.jpg").write_bytes(get_jpeg(image_id))


def remove_face(
    context: CommandContext,
    face_id: Annotated[int, create_id_argument("Its id, as `faces` lists it.")],
) -> None:
    """Remove one enrolled face.

    Example: stream-pca remove-face 17
    """
    from stream_pca.schemas.command_results import RemoveFaceOutput

    context.recognizer.remove_face(face_id)
    context.output.print_result(RemoveFaceOutput(removed=face_id), f"Removed face {face_id}")


def rename_person(
    context: CommandContext,
    old_name: Annotated[str, Argument(metavar="OLD", help="An enrolled person.")],
    new_name: Annotated[str, Argument(metavar="NEW", help="A name that is not taken.")],
) -> None:
    """Change a person's name, in past sightings too.

    Example: stream-pca rename Ana "Ana Silva"
    """
    from stream_pca.schemas.command_results import RenameOutput

    context.recognizer.rename(old_name, new_name)
    text = f"{old_name} is now {new_name}"
    context.output.print_result(RenameOutput(renamed=old_name, name=new_name), text)


def merge_people(
    context: CommandContext,
    source_name: Annotated[str, Argument(metavar="FROM", help="The person to remove.")],
    target_name: Annotated[str, Argument(metavar="INTO", help="The person to keep.")],
) -> None:
    """Move one person's faces and sightings to another.

    Example: stream-pca merge Annie Ana
    """
    from stream_pca.schemas.command_results import MergeOutput

    context.recognizer.merge(source_name, target_name)
    text = f"Merged {source_name} into {target_name}"
    context.output.print_result(MergeOutput(merged=source_name, name=target_name), text)


def forget_person(
    context: CommandContext,
    name: PersonName,
    is_confirmed: Annotated[
        bool, Option("--yes", "-y", help="Do not ask for confirmation.")
    ] = False,
) -> None:
    """Erase a person: faces, sightings, and what the model learned from them.

    It first prints counts of all that it deletes.

    Example: stream-pca forget Ana --yes
    """
    from stream_pca.schemas.command_results import ForgetOutput

    output, recognizer = context.output, context.recognizer

    def print_preview(preview: "ErasureSummary") -> None:
        if preview.resumed:
            output.print_message(f"Completing the pending erasure of {preview.name}")
        else:
            counts = _format_erasure(preview)
            output.print_message(f"Forgetting {preview.name} will erase:\n{counts}")

    if is_confirmed:
        summary = recognizer.forget(name, on_preview=print_preview)
    else:
        print_preview(preview := recognizer.preview_forget(name))
        if not preview.resumed:
            require_confirmation(f"Erase {preview.name} permanently?")
        summary = recognizer.forget(preview.name)
    counts = "." if summary.resumed else f":\n{_format_erasure(summary)}"
    text = f"Erased {summary.name}{counts}\nBackups made before now still hold them"
    output.print_result(ForgetOutput.from_record(replace(summary, name=name)), text)


def _format_erasure(summary: "ErasureSummary") -> str:
    """List the counts above 0, one a line."""
    items = (
        (summary.faces, "enrolled face", "{}"),
        (summary.sightings, "sighting", "{}"),
        (summary.stranger_sightings, "sighting", "{} of strangers with a matching face"),
        (summary.other_faces, "other face", "{}, from `learn` and corrections"),
        (summary.scenes, "scene image", "{} with them in view"),
        (summary.former_names, "former name", "{}"),
        (summary.redacted_events, "other event", "the name in the file or source of {}"),
        (summary.drift_references, "drift reference", "{}, reset to be learned again"),
        (summary.generations, "generation", "{} of the model, replaced by a refit"),
    )
    lines = (template.format(format_count(count, noun)) for count, noun, template in items if count)
    return "\n".join(f"  {line}" for line in lines)
