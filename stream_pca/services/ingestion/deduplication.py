"""Keeps a file that is run again from storing, and alerting, its sightings again.

It runs inside the write transaction, so concurrent runs of one file store each sighting once.
"""

from collections.abc import Callable
from dataclasses import replace

from stream_pca.recognition.file_runs import MAX_GAP_S, FileRun
from stream_pca.recognition.sightings import NewSighting
from stream_pca.records.capture import FileSighting
from stream_pca.records.event_ids import create_unsaved_id
from stream_pca.schemas.events import Sighting
from stream_pca.storage import Transaction


def store_sighting_once(
    tx: Transaction, sighting: NewSighting, store: Callable[[NewSighting], object]
) -> Sighting | None:
    """Call `store`, unless an earlier run of the same content stored `sighting`.

    Returns
    -------
    Sighting or None
        None if `store` was called. Otherwise the stored sighting, with this run's `source` and
        `file`. A forgotten person's face is not stored again, and is returned with a negative id.
    """
    if (run := sighting.file_run) is None:
        store(sighting)
        return None
    start_s, is_stranger = sighting.time - run.capture.time, sighting.person_id is None
    position = FileSighting(
        sighting.group_id,
        run.capture,
        start_s,
        start_s + sighting.duration_s,
        sighting.offset_s or 0.0,
        sighting.box,
        was_named=not is_stranger,
    )
    candidates = tx.file_sightings.list_positions(
        run.content_key, start_s - MAX_GAP_S, position.end_s + MAX_GAP_S
    )
    earlier = run.claim_position(position, candidates)
    if earlier and earlier.event_id:
        event = _update_sighting(tx, run.content_key, earlier, position, sighting)
    elif (is_erased := _is_erased(tx, run, start_s)) and is_stranger:
        # Any unknown face may be the forgotten person's, since tracks differ between runs.
        event = sighting.to_event().model_copy(update={"id": create_unsaved_id()})
    else:
        store(replace(sighting, scene=None) if is_erased else sighting)
        if visit := tx.visits.find_visit(position.group_id):  # It may have joined another file's.
            tx.file_sightings.save_position(run.content_key, replace(position, event_id=visit.id))
        return None
    if event:
        run.report_repeat(event, tx.events.get_last_id())
    return event


def _is_erased(tx: Transaction, run: FileRun, start_s: float) -> bool:
    """Return whether `start_s` lies in content from which a person was erased.

    What has been appended after the last erased sighting is new footage.
    """
    end_s = tx.file_sightings.find_erased_end(run.content_key)
    return end_s is not None and not (run.has_grown and start_s > end_s + MAX_GAP_S)


def _update_sighting(
    tx: Transaction,
    content_key: bytes,
    earlier: FileSighting,
    position: FileSighting,
    sighting: NewSighting,
) -> Sighting | None:
    """Give the stored sighting a better capture time or a name. None if it is a non-face."""
    assert earlier.event_id
    if (stored := tx.events.get_sightings([earlier.event_id]).get(earlier.event_id)) is None:
        return None
    updated, capture = earlier, position.capture
    starts_in_file = abs(stored.time - earlier.capture.time - earlier.start_s) < MAX_GAP_S
    if capture.source.precedes(earlier.capture.source) and starts_in_file:
        tx.visits.shift_visit(stored.id, capture.time - earlier.capture.time, capture.source.value)
        updated = replace(updated, capture=capture)
    if position.was_named and not (earlier.was_named or stored.person_id or stored.labeled):
        tx.events.assign_sighting(stored.id, sighting.person_id)
        tx.faces.exclude_sighting_from_training(stored.id)
        tx.visits.set_score(stored.id, sighting.match.score)
        updated = replace(updated, was_named=True)
    if updated is not earlier:
        tx.file_sightings.save_position(content_key, updated)
        stored = tx.events.get_sighting(stored.id)
    has_same_times = sighting.offset_s is not None and capture.time == updated.capture.time
    if has_same_times and not tx.visits.find_visit(position.group_id):
        # Later decisions of this run then extend a visit that an interrupted run left short.
        tx.visits.add_joined_group(position.group_id, stored.id)
    return stored.model_copy(update={"source": sighting.source, "file": sighting.file})
