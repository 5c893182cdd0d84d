"""Search, export, expiry and erasure on the rows that release 0.1.0 wrote, on both databases."""

import json
from zipfile import ZipFile

import pytest

from stream_pca import Recognizer, Settings, SightingFilter
from stream_pca.services.retention.clock_rules import DAY_S
from tests.contracts.interface import FIXTURE_DIRECTORY, copy_fixture
from tests.postgres import postgres  # noqa: F401 (a fixture)
from tests.storage.stores import read_tables

MEDIA = FIXTURE_DIRECTORY / "media"

PICTURE_TABLES = ("scenes", "sighting_scenes", "scene_faces", "face_codes")


@pytest.fixture(params=["sqlite", "postgres"])
def recognizer(request, tmp_path, clock):
    """The released store with a stored camera, restored a minute after its last sighting."""
    with Recognizer(copy_fixture(tmp_path / "released") / "store", clock=clock) as released:
        clock.now = next(released.sightings()).time + 60
        released.add_source("Zoë's room", "rtsp://127.0.0.1/room")
        released.backup(tmp_path / "backup")
    is_postgres = request.param == "postgres"
    url = request.getfixturevalue("postgres").new_database() if is_postgres else None
    settings = Settings(database=url, retention={"faces_days": 7})
    Recognizer.restore(tmp_path / "backup", settings=settings)
    with Recognizer(settings=settings, clock=clock) as restored:
        yield restored


def test_released_rows_are_searched_exported_erased_and_expired(recognizer, clock, tmp_path):
    assert list(recognizer.services.sources.load_local_sources()) == ["Zoë's room"]
    old_ids = {each.id for each in recognizer.sightings(SightingFilter("Zoë"))}
    assert sum(row.visit_count for row in recognizer.get_attendance(name="Zoë")) == len(old_ids) > 0
    (named,) = recognizer.watch(MEDIA / "clip.mp4")
    found_ids = {
        each.id for each in recognizer.search_sightings(recognizer.sighting_jpeg(named.id))
    }
    assert named.id in found_ids and found_ids & old_ids
    assert all(recognizer.sighting_jpeg(group.id) for group in recognizer.strangers())

    recognizer.export_person("Zoë", tmp_path / "export.zip")
    with ZipFile(tmp_path / "export.zip") as archive:
        exported = json.loads(archive.read("sightings.json"))
        assert archive.read("scenes/1.jpg") == recognizer.get_scene_jpeg(named.id)
    assert {each["id"] for each in exported} == {named.id, *old_ids}

    summary = recognizer.forget("Zoë")
    assert (summary.sightings, summary.scenes) == (len(exported), 1)
    assert "Zoë" not in repr(read_tables(recognizer.services.store))

    list(recognizer.watch(MEDIA / "pair.jpg"))
    assert all(map(read_tables(recognizer.services.store).get, PICTURE_TABLES))
    for _ in range(8):
        clock.now += DAY_S
        recognizer.services.retention.delete_expired()
    assert not any(map(read_tables(recognizer.services.store).get, PICTURE_TABLES))
