"""What `forget` reports and redacts, and the completion of pending erasures."""

import os

import pytest

from stream_pca import Recognizer, Settings
from stream_pca.errors import NotFoundError, StoreError
from stream_pca.records.audit import AuditAction, AuditFilter, use_actor
from stream_pca.records.erasure import ErasureSummary
from stream_pca.records.receivers import Receiver
from stream_pca.schemas.events import CameraEvent
from stream_pca.services.ingestion.options import IngestOptions
from stream_pca.services.inputs import MediaInput
from stream_pca.services.orientation.source import SourceGeometry
from stream_pca.synthetic import render_portrait
from tests.full_disk import small_disk  # noqa: F401
from tests.postgres import postgres  # noqa: F401
from tests.scenes import ANA, BEN, CY, DEE, render_portraits, render_scene, save_image

NAME = "Cyrano"


def read_store_bytes(recognizer):
    return b"".join(file.read_bytes() for file in recognizer.services.store.directory.iterdir())


def test_no_spelling_of_a_current_or_former_name_remains(enrolled_recognizer, tmp_path):
    enrolled_recognizer.enroll("Savinien", *render_portraits(CY))
    enrolled_recognizer.rename("Savinien", NAME)
    path = save_image(tmp_path / "CYRANO/party.png", render_portrait(BEN, 7))
    os.utime(path, (1_600_000_000, 1_600_000_000))
    (file_sighting,) = enrolled_recognizer.watch(path)
    (source_sighting,) = enrolled_recognizer.watch(render_portrait(DEE), source="savinien-room")
    with enrolled_recognizer.services.store.write() as tx:
        message = "savinien-room is frozen"
        tx.events.add_event(
            CameraEvent(
                time=source_sighting.time, source="savinien-room", healthy=False, message=message
            )
        )
        tx.source_leases.acquire_leases(["savinien-room", "door"], [])
        receiver = Receiver("file-1", "file", "cyrano.jsonl", "", (), ("savinien-room",))
        tx.receivers.register_receiver(receiver, 0)
    assert enrolled_recognizer.forget(NAME).redacted_events == 3
    remaining = read_store_bytes(enrolled_recognizer).lower()
    assert b"cyrano" not in remaining and b"savinien" not in remaining
    assert [(event.id, event.source) for event in enrolled_recognizer.sightings()] == [
        (source_sighting.id, "[forgotten]-room"),
        (file_sighting.id, str(tmp_path / "[forgotten]/party.png")),
    ]


def test_the_preview_and_the_result_count_what_is_deleted(enrolled_recognizer):
    for person, shot in (CY, 5), (CY, 6), (DEE, 1):
        list(enrolled_recognizer.watch(render_portrait(person, shot), source="door"))
    enrolled_recognizer.learn(render_portrait(CY, 7))
    enrolled_recognizer.enroll("Cy", *render_portraits(CY))
    enrolled_recognizer.rename("Cy", NAME)
    list(enrolled_recognizer.watch(render_portrait(CY, 8), source="garden"))
    expected = ErasureSummary(NAME, 3, 1, 2, 1, 1, 0, drift_references=2, generations=2, scenes=3)
    assert enrolled_recognizer.preview_forget(NAME) == expected
    assert enrolled_recognizer.status().sightings == 4
    previews = []

    def record_preview(preview):
        previews.append((preview, enrolled_recognizer.status().sightings))

    assert enrolled_recognizer.forget(NAME, on_preview=record_preview) == expected
    assert previews == [(expected, 4)]
    assert enrolled_recognizer.status().sightings == 1
    with pytest.raises(NotFoundError):
        enrolled_recognizer.forget(NAME)


@pytest.mark.parametrize(
    "write",
    [
        lambda recognizer: recognizer.forget(NAME.upper()),
        lambda recognizer: recognizer.rename("Ana", "Anna"),
        lambda recognizer: recognizer.enroll("Ben", render_portrait(BEN)),
    ],
    ids=["forget", "rename", "enroll"],
)
def test_an_erasure_on_a_full_disk_is_completed_by_the_next_writer(small_disk, write):  # noqa: F811
    def fill_disk_during_refit(task, *_):
        if is_forgetting and task == "Learning":
            small_disk.fill()

    is_forgetting = False
    with Recognizer(small_disk.path / "store", progress=fill_disk_during_refit) as recognizer:
        recognizer.enroll("Ana", *render_portraits(ANA))
        recognizer.enroll(NAME, *render_portraits(CY))
        is_forgetting = True
        with pytest.raises(StoreError):
            recognizer.forget(NAME)
        assert recognizer.status().pending_erasures == 1
        assert recognizer.preview_forget(NAME).resumed
        with pytest.raises(StoreError):
            recognizer.forget(NAME)
        assert NAME.encode() in read_store_bytes(recognizer)
        small_disk.free()
        with Recognizer(small_disk.path / "store") as writer:
            write(writer)
        assert recognizer.status().pending_erasures == 0
        assert NAME.encode() not in read_store_bytes(recognizer)


def test_a_failing_vacuum_does_not_repeat_the_refit(enrolled_recognizer, monkeypatch):
    def fail_vacuum():
        raise StoreError("the role does not own the tables")

    with monkeypatch.context() as patch:
        patch.setattr(enrolled_recognizer.services.store, "vacuum", fail_vacuum)
        with pytest.raises(StoreError):
            enrolled_recognizer.forget("Ana")
        enrolled_recognizer.services.erasure.complete_pending_erasures()
    assert enrolled_recognizer.forget("Ana").resumed
    status = enrolled_recognizer.status()
    assert (status.generation.id, status.pending_erasures) == (2, 0)
    enrolled_recognizer.forget("Ben")
    assert enrolled_recognizer.status().generation.id == 3


def test_names_non_faces_and_erasure_on_postgresql(postgres):  # noqa: F811
    with Recognizer(settings=Settings(database=postgres.new_database("erasure"))) as recognizer:
        recognizer.enroll("Cy", *render_portraits(CY))
        recognizer.rename("CY", NAME)
        (sighting,) = recognizer.watch(render_portrait(DEE), source="cy-room")
        recognizer.dismiss([sighting.id], not_a_face=True)
        assert recognizer.identify(render_portrait(DEE)) == []
        summary = recognizer.forget(NAME.lower())
        assert (summary.faces, summary.former_names, summary.redacted_events) == (3, 1, 1)
        (non_face,) = recognizer.list_non_faces()
        assert recognizer.undo_non_face(non_face.id) == 1
        assert recognizer.sources() == ["[forgotten]-room"]


def test_stored_cameras_and_tokens_lose_the_name_and_stay_distinct(enrolled_recognizer):
    recognizer = enrolled_recognizer
    recognizer.enroll(NAME, *render_portraits(CY))
    recognizer.add_source("cyrano-room", "rtsp://127.0.0.1/room")
    tokens = [recognizer.create_token(name, "viewer") for name in (NAME, "[forgotten]")]
    recognizer.create_token("cyrano phone", "viewer")
    recognizer.revoke_token("cyrano phone")
    with use_actor(f"token:{NAME}"):
        recognizer.rename("Ana", "Anna")
    recognizer.forget(NAME)
    assert b"cyrano" not in read_store_bytes(recognizer).lower()
    assert [each.name for each in recognizer.list_source_settings()] == ["[forgotten]-room"]
    verified = [recognizer.services.tokens.verify_token(each.token) for each in tokens]
    assert [token.name for _, token in verified] == ["[forgotten] 2", "[forgotten]"]
    (entry,) = recognizer.list_audit_entries(AuditFilter(action=AuditAction.RENAME))
    assert entry.actor == "token:[forgotten] 2"


def test_scene_of_an_undone_naming_is_erased_with_the_next_enrollment(enrolled_recognizer):
    recognizer = enrolled_recognizer
    (stranger,) = recognizer.watch(render_portrait(CY, 5))
    person_id = recognizer.assign("Typo", [stranger.id]).person_id
    options = IngestOptions("door", SourceGeometry("door", region=(0, 0, 0.5, 1)))
    (ben,) = recognizer.services.ingestion.ingest_file(
        MediaInput("a.jpg", render_scene(BEN, CY)), options
    )
    recognizer.undo_assign(person_id, [stranger.id])
    recognizer.enroll(NAME, *render_portraits(CY))
    recognizer.forget(NAME)
    with pytest.raises(NotFoundError):
        recognizer.get_scene_jpeg(ben.id)
