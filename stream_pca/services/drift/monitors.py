"""Loading and saving the camera fault monitors, and reading the faces that they observe."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from stream_pca.errors import StoreError
from stream_pca.schemas.events import Event, Sighting
from stream_pca.services.drift.checkpoints import (
    CHECKPOINT_PREFIX,
    get_cursor_position,
    list_monitored_sources,
)
from stream_pca.storage import Transaction

if TYPE_CHECKING:  # the quick commands avoid importing NumPy and OpenCV
    from stream_pca.recognition.camera_faults.monitor import CameraFaultMonitor
    from stream_pca.records.images import Image, Vectors

log = logging.getLogger(__name__)

Observation: TypeAlias = "tuple[Sighting, Vectors, Image]"

EVENTS_PER_BATCH = 500


def load_monitors(tx: Transaction) -> dict[str, CameraFaultMonitor]:
    """Return the monitor of each source that has a checkpoint."""
    return {source: load_monitor(tx, source) for source in list_monitored_sources(tx)}


def load_monitor(tx: Transaction, source: str) -> CameraFaultMonitor:
    """Return the monitor of `source`. A damaged one is replayed in memory."""
    return _decode_monitor(tx, source) or _replay_sightings(tx, source)


def replay_damaged_monitors(tx: Transaction) -> dict[str, CameraFaultMonitor]:
    """Return a replacement for each damaged checkpoint, by source."""
    return {
        source: _replay_sightings(tx, source)
        for source in list_monitored_sources(tx)
        if _decode_monitor(tx, source) is None
    }


def save_monitor(tx: Transaction, source: str, monitor: CameraFaultMonitor) -> None:
    """Replace the checkpoint of `source`."""
    from stream_pca.recognition.camera_faults.checkpoint import encode_checkpoint

    tx.checkpoints.save_arrays(CHECKPOINT_PREFIX + source, encode_checkpoint(monitor))


def select_monitored_sightings(events: Sequence[Event]) -> list[Sighting]:
    """Return the sightings of streams. A photo that is its own source is not a stream."""
    return [
        event
        for event in events
        if isinstance(event, Sighting)
        and (event.file != event.source or event.offset_s is not None)
    ]


def read_observations(
    tx: Transaction, sightings: Sequence[Sighting]
) -> tuple[list[Observation], list[int]]:
    """Return the best undamaged face of each sighting, and the face ids that need verification."""
    if not sightings:
        return [], []
    from stream_pca.vision.jpeg import decode_jpeg

    samples = tx.embeddings.get_sighting_samples([sighting.id for sighting in sightings])
    observations, suspect_ids = [], list[int]()
    for sighting in sightings:
        for sample in samples.get(sighting.id, []):
            if (crop := decode_jpeg(sample.crop_jpeg)) is not None:
                observations.append((sighting, sample.embedding, crop))
                break
            suspect_ids += tx.damage.list_sighting_face_ids(sighting.id)
        if sighting.id not in samples:  # its crop is missing, or it has expired and has no face ids
            suspect_ids += tx.damage.list_sighting_face_ids(sighting.id)
    return observations, suspect_ids


def _decode_monitor(tx: Transaction, source: str) -> CameraFaultMonitor | None:
    """Return the stored monitor, a new one if there is none, or None if it is damaged."""
    from stream_pca.recognition.camera_faults.checkpoint import decode_checkpoint
    from stream_pca.recognition.camera_faults.monitor import CameraFaultMonitor

    try:
        arrays = tx.checkpoints.load_arrays(CHECKPOINT_PREFIX + source)
        return CameraFaultMonitor() if arrays is None else decode_checkpoint(arrays)
    except (KeyError, StoreError, TypeError, ValueError) as error:
        log.warning("Rebuilding the damaged drift monitor of source %r: %s", source, error)
        return None


def _replay_sightings(tx: Transaction, source: str) -> CameraFaultMonitor:
    """Create a monitor from the retained faces of `source` that precede the cursor."""
    from stream_pca.recognition.camera_faults.monitor import CameraFaultMonitor

    monitor, after_id, cursor = CameraFaultMonitor(), 0, get_cursor_position(tx)
    while after_id < cursor and (events := tx.events.list_events(after_id, EVENTS_PER_BATCH)):
        replayed = [event for event in events if event.source == source and event.id <= cursor]
        observations, _ = read_observations(tx, select_monitored_sightings(replayed))
        for sighting, embedding, crop in observations:
            monitor.observe_face(embedding, crop, sighting.time)
        after_id = events[-1].id
    return monitor
