"""The steps of the demo. Each verifies its outcome before it is yielded."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from stream_pca.demo import scene
from stream_pca.errors import StreamPCAError, UsageError
from stream_pca.recognizer import Recognizer
from stream_pca.records.images import Image
from stream_pca.report import write_report
from stream_pca.schemas.command_results import DemoStepOutput
from stream_pca.schemas.events import DriftEvent, Sighting
from stream_pca.services.inputs import MediaInput
from stream_pca.settings import Settings
from stream_pca.sources import VideoWriter
from stream_pca.synthetic import render_portrait

OUTPUT_DIRECTORY_NAME, STORE_DIRECTORY_NAME = "stream-pca-demo", "store"

SOURCE_NAME = "demo-door"
"""The drift alarm suggests a command with this name, which must not match a user's camera."""

NAMES = {scene.ANA: "Ana", scene.BEN: "Ben", scene.CLEO: "Cleo"}
LATER_VISIT = scene.ScriptedVisit(scene.CLEO, 0.2, 3.2, 0.6)
"""In a second video, because a return within `repeat_after_s` only extends the first visit."""

ENROLLMENT_PHOTO_COUNT = 3

SNAPSHOTS_PER_PERSON = 12
"""Enough for the drift reference, one check and an alarm, with a margin of 25%."""

SNAPSHOT_BATCH_SIZE = 25
"""The number of snapshots between updates of the drift monitor."""

# People return to the live scene so soon that the default would merge all of their visits.
SETTINGS = Settings.model_validate({"features": "gradients", "sightings": {"repeat_after_s": 5}})


@dataclass(frozen=True)
class DemoStep:
    """A completed step of the demo."""

    name: str
    message: str
    details: Mapping[str, Any] = field(default_factory=dict)
    """Additional JSON keys. A key "message" replaces `message` in the JSON."""

    def to_schema(self) -> DemoStepOutput:
        """Return the object that `demo --json` prints."""
        fields = {"step": self.name, "message": self.message, **self.details}
        return DemoStepOutput.model_validate(fields)


def create_output_directory(parent: Path) -> Path:
    """Create a directory with an unused name in `parent`, so that the demo overwrites nothing.

    Raises
    ------
    UsageError
        If the directory cannot be created.
    """
    directory, suffix = parent / OUTPUT_DIRECTORY_NAME, 1
    try:
        parent.mkdir(parents=True, exist_ok=True)
        while True:
            with suppress(FileExistsError):
                directory.mkdir()
                return directory
            suffix += 1
            directory = parent / f"{OUTPUT_DIRECTORY_NAME}-{suffix}"
    except OSError as error:
        message = f"cannot create a directory in {parent}: {error.strerror}"
        raise UsageError(f"{message}. Choose another with --folder") from None


def open_recognizer(output_directory: Path, **options: Any) -> Recognizer:
    """Open the demo's store, ignoring the user's settings. `options` go to `Recognizer`."""
    return Recognizer(output_directory.absolute() / STORE_DIRECTORY_NAME, SETTINGS, **options)


def run_scenario(recognizer: Recognizer, output_directory: Path) -> Iterator[DemoStep]:
    """Enroll, watch a video, rebuild, raise a drift alarm and write a report.

    Parameters
    ----------
    recognizer : Recognizer
        Its store must be empty.
    output_directory : Path
        Receives the videos and the report.

    Raises
    ------
    StreamPCAError
        If a step does not have its expected outcome. That step is not yielded.
    """
    yield DemoStep("start", "Every face here is synthetic. All else is the real pipeline.")
    for person in (scene.ANA, scene.BEN):
        yield _enroll_person(recognizer, person)
    yield from _watch_video(recognizer, output_directory)
    yield _rebuild_model(recognizer)
    yield from _simulate_drift(recognizer)
    report_path = output_directory / "report.html"
    write_report(recognizer, report_path)
    message = f"The eigenfaces and the drift are in {report_path}"
    yield DemoStep("report", message, {"report": str(report_path)})
    store_directory = str(output_directory / STORE_DIRECTORY_NAME)
    message = f"To try a command on the demo's store, add: --data {shlex.quote(store_directory)}"
    yield DemoStep("end", message, {"store": store_directory})


def _enroll_person(recognizer: Recognizer, person: int) -> DemoStep:
    name = NAMES[person]
    photos = [render_portrait(person, shot) for shot in range(ENROLLMENT_PHOTO_COUNT)]
    added_count = recognizer.enroll(name, *photos).added
    _verify_outcome(
        added_count == len(photos), f"{added_count} of {len(photos)} photos of {name} were enrolled"
    )
    message = f"Enrolled {name} from {added_count} photos."
    return DemoStep("enroll", message, {"name": name, "faces": added_count})


def _watch_video(recognizer: Recognizer, output_directory: Path) -> Iterator[DemoStep]:
    video_path, annotated_path = output_directory / "door.mp4", output_directory / "door-named.mp4"
    later_path = output_directory / "door-later.mp4"
    for path, visits in ((video_path, scene.VIDEO_VISITS), (later_path, [LATER_VISIT])):
        with VideoWriter(path) as writer:
            for frame_index, image in enumerate(scene.render_frames(visits)):
                writer.write(image, frame_index / scene.FPS)
    yield DemoStep("watch", f"Watching {video_path}", {"file": str(video_path)})

    expected: list[tuple[scene.ScriptedVisit, str | None]] = [
        (visit, NAMES[visit.person]) for visit in (*scene.VIDEO_VISITS, LATER_VISIT)
    ]
    expected[-2] = (scene.VIDEO_VISITS[-1], None)  # a stranger until enrolled below
    for event in chain(
        recognizer.watch(video_path, source=SOURCE_NAME, annotate=annotated_path),
        recognizer.watch(later_path, source=SOURCE_NAME),
    ):
        assert isinstance(event, Sighting) and event.offset_s is not None
        label = event.name or "a stranger"
        _verify_outcome(bool(expected), f"{label} was reported after the last visit")
        visit, expected_name = expected.pop(0)
        name = NAMES[visit.person]
        _verify_outcome(event.name == expected_name, f"{name} was identified as {label}")
        _verify_outcome(
            visit.start_s < event.offset_s < visit.end_s,
            f"{label} was reported at offset_s={event.offset_s}, outside the visit",
        )
        if expected_name:
            message = f"  {name} is at the door (score {event.score:.2f})."
            yield DemoStep("sighting", message, event.as_json())
            continue
        yield DemoStep("sighting", "  A stranger is at the door.", event.as_json())
        added_count = recognizer.assign(name, [event.id]).added
        _verify_outcome(added_count > 0, "the stranger could not be enrolled")
        message = f"  Enrolled that stranger as {name}, while the video runs."
        yield DemoStep("enroll", message, {"name": name, "faces": added_count})
    _verify_outcome(not expected, "a visit was not reported")
    message = f"The video with boxes and names is {annotated_path}"
    yield DemoStep("video", message, {"video": str(annotated_path)})


def _rebuild_model(recognizer: Recognizer) -> DemoStep:
    event = recognizer.rebuild()
    _verify_outcome(event.accepted, event.message)
    for person, name in NAMES.items():
        faces = recognizer.identify(render_portrait(person, ENROLLMENT_PHOTO_COUNT))
        names = [face.name for face in faces]
        _verify_outcome(names == [name], f"after the rebuild, {name} was identified as {names}")
    message = (
        f"Rebuilt the model as generation {event.generation}. "
        f"It names all {len(NAMES)} in photos that it has not seen."
    )
    return DemoStep("rebuild", message, event.as_json() | {"message": message})


def _simulate_drift(recognizer: Recognizer) -> Iterator[DemoStep]:
    yield DemoStep("wait", "Fast forward: the door sends a snapshot of each of its next visits.")
    snapshots = iter(scene.render_snapshots([*NAMES, *scene.NEIGHBORS], SNAPSHOTS_PER_PERSON))
    sent_count, (drift,) = 0, recognizer.drift().sources
    while not drift.history:
        batch = list(islice(snapshots, max(drift.needed - drift.faces, SNAPSHOT_BATCH_SIZE)))
        _verify_outcome(bool(batch), "too few faces were detected for the drift reference")
        alarms = _ingest_snapshots(recognizer, batch)
        _verify_outcome(not alarms, "sharp snapshots raised a drift alarm")
        sent_count, (drift,) = sent_count + len(batch), recognizer.drift().sources
    message = (
        f"After {sent_count} snapshots it knows what is normal for this camera, and is steady."
    )
    yield DemoStep("steady", message, {"snapshots": sent_count})

    yield DemoStep("blur", "Now the camera slips out of focus.")
    sent_count, alarms = 0, []
    while not alarms:
        batch = [scene.blur_snapshot(image) for image in islice(snapshots, SNAPSHOT_BATCH_SIZE)]
        _verify_outcome(bool(batch), "blurred snapshots raised no drift alarm")
        sent_count, alarms = sent_count + len(batch), _ingest_snapshots(recognizer, batch)
    alarm = alarms[0]
    _verify_outcome(alarm.cause == "blurrier", f"blur raised an alarm with cause={alarm.cause!r}")
    message = f"  Alarm after {sent_count} snapshots: {alarm.message}"
    yield DemoStep("drift", message, alarm.as_json() | {"snapshots": sent_count})


def _ingest_snapshots(recognizer: Recognizer, snapshots: Sequence[Image]) -> list[DriftEvent]:
    """Record the sightings in `snapshots`, and return the drift events that they cause."""
    last_event_id = recognizer.newest_event_id()
    inputs = [MediaInput("snapshot", image) for image in snapshots]
    recognizer.services.ingestion.ingest_batch(SOURCE_NAME, inputs, "Snapshots")
    recognizer.catch_up()
    return [event for event in recognizer.events(last_event_id) if isinstance(event, DriftEvent)]


def _verify_outcome(condition: bool, error_message: str) -> None:
    if not condition:
        raise StreamPCAError(f"the demo failed: {error_message}")
