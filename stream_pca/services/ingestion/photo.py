"""The sightings of one photo."""

from pathlib import Path

from stream_pca.recognition.photo import recognize_faces
from stream_pca.recognition.scenes import create_photo_scene
from stream_pca.recognition.sightings import Decision, FaceLabel, NewSighting, create_group_id
from stream_pca.recognition.snapshot import ModelSnapshot
from stream_pca.records.images import Image
from stream_pca.services.ingestion.annotation import PHOTO_DURATION_S
from stream_pca.services.ingestion.options import IngestOptions
from stream_pca.services.inputs import MediaInput
from stream_pca.services.orientation.source import SourceGeometry
from stream_pca.storage import Store
from stream_pca.vision.geometry import is_in_region
from stream_pca.vision.pipeline import FacePipeline


def create_photo_sightings(
    store: Store,
    snapshot: ModelSnapshot,
    pipeline: FacePipeline,
    image: Image,
    media: MediaInput,
    options: IngestOptions,
    now: float,
) -> list[Decision]:
    """Return a sighting of each face in the source's region. `image` is the decoded `media`."""
    geometry = options.geometry or SourceGeometry(media.label)
    correction, (height, width) = geometry.configured_correction, image.shape[:2]
    corrected = correction.correct_image(image)
    faces = recognize_faces(snapshot, pipeline, corrected, now)
    boxes = {face: correction.restore_box(face.box, width, height) for face, _, _ in faces}
    visible = [f for f in faces if is_in_region(boxes[f.face], geometry.region, width, height)]
    if options.writer:
        labels = [FaceLabel(boxes[f.face], f.match.name, is_decided=True) for f in visible]
        options.writer.write_frame(image, labels, 0, PHOTO_DURATION_S)
    if not visible:
        return []
    # Pixels in memory are no file: without a start time, each call shows the present.
    is_file = isinstance(media.content, Path | bytes) or options.start_time is not None
    run = options.create_file_run(store, media, None, now) if is_file else None
    group_ids = {each.face: create_group_id() for each in visible}
    scene = create_photo_scene(corrected, faces, group_ids, pipeline.spec.fingerprint)
    return [
        NewSighting(
            options.source,
            run.capture.time if run else now,
            match,
            boxes[face],
            snapshot.generation.id,
            pipeline.create_samples([face], group_ids[face], embeddings),
            media.label,
            time_source=run.capture.source.value if run else None,
            scene=scene,
            file_run=run,
        )
        for face, embeddings, match in visible
    ]
