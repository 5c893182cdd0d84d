from stream_pca.records.results import FileDiagnostic
from stream_pca.synthetic import render_portrait
from tests.scenes import ANA, BEN, save_image
from tests.servers import wait_until
from tests.services.ingestion.queues import queue_directory


def test_pending_file_is_retried_when_its_directory_returns(enrolled_recognizer, tmp_path):
    photo = save_image(tmp_path / "in/1.png", render_portrait(ANA, 5))
    ingest_files = queue_directory(enrolled_recognizer, photo.parent)
    moved_directory = photo.parent.rename(tmp_path / "moved")
    (error,) = ingest_files()
    assert isinstance(error, FileDiagnostic) and error.file == str(photo)
    assert ingest_files() == []
    moved_directory.rename(photo.parent)
    assert [event.name for event in wait_until(ingest_files)] == ["Ana"]
    assert ingest_files() == []


def test_overwritten_pending_file_is_processed_once(enrolled_recognizer, tmp_path):
    photo = save_image(tmp_path / "in/1.png", render_portrait(ANA, 5))
    ingest_files = queue_directory(enrolled_recognizer, photo.parent)
    save_image(photo, render_portrait(BEN, 5))
    assert ingest_files() == []
    assert [event.name for event in wait_until(ingest_files)] == ["Ben"]
    assert [event.name for event in enrolled_recognizer.sightings()] == ["Ben"]
