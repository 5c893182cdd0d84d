import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from stream_pca import Daemon, Recognizer, Settings, SightingFilter
from stream_pca.errors import UsageError
from stream_pca.services.ingestion.content_keys import HEAD_BYTES
from stream_pca.vision.jpeg import encode_jpeg
from tests.cli.invocation import invoke_command, invoke_json
from tests.postgres import postgres  # noqa: F401 (a fixture)
from tests.scenes import (
    ANA,
    BEN,
    CY,
    render_frames,
    render_portraits,
    render_scene,
    save_image,
    write_clip,
)
from tests.sources.media import write_file

START = datetime(2025, 11, 3, 7, 30, tzinfo=UTC)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Ana and the stranger Cy, from 1 s to 2.5 s."""
    return write_clip(tmp_path_factory.mktemp("clips") / "a.mp4", (1,), (1.5, ANA, CY))


@pytest.fixture
def photo(tmp_path):
    return save_image(tmp_path / "a.jpg", render_scene(ANA, CY))


def watch_file(recognizer, path, **options):
    return sorted(recognizer.watch(path, **options), key=lambda event: event.box)


def test_run_prints_an_old_video_twice_and_stores_it_once(enrolled_recognizer, clip):
    first = invoke_json("run", clip, "--start", START.isoformat())
    last_id = enrolled_recognizer.newest_event_id()
    second = invoke_json("run", clip, "--start", START.isoformat())
    assert [(e["id"], e["name"], e["time"]) for e in second] == [
        (e["id"], e["name"], e["time"]) for e in first
    ]
    assert enrolled_recognizer.newest_event_id() == last_id
    sighting_filter = SightingFilter(since=START, until=START + timedelta(seconds=3))
    sightings = list(enrolled_recognizer.sightings(sighting_filter))
    assert {each.name for each in sightings} == {"Ana", None}
    for each in sightings:
        assert each.time_source == "start"
        assert each.time - START.timestamp() == pytest.approx(1, abs=0.45)
        assert each.end_time - START.timestamp() == pytest.approx(2.4, abs=0.45)
    invoke_command("run", clip.parent, "--once", "--start", START.isoformat(), exit_code=2)


def test_renamed_copy_keeps_the_stored_ids_and_times(enrolled_recognizer, clip, tmp_path):
    old_path = write_file(tmp_path / "old.mp4", clip.read_bytes(), START.timestamp())
    first = watch_file(enrolled_recognizer, old_path)
    stored = list(enrolled_recognizer.sightings())
    second = watch_file(enrolled_recognizer, shutil.copy(clip, tmp_path / "new.mp4"))
    assert [(e.id, e.time) for e in second] == [(e.id, e.time) for e in first]
    assert {event.file for event in second} == {str(tmp_path / "new.mp4")}
    assert list(enrolled_recognizer.sightings()) == stored


def test_daemon_yields_repeats_in_file_order(enrolled_recognizer, photo, tmp_path):
    watch_file(enrolled_recognizer, photo)
    save_image(tmp_path / "in/2.jpg", render_scene(BEN))
    for name in "1.jpg", "3.jpg":
        shutil.copy(photo, tmp_path / "in" / name)
    with Daemon(enrolled_recognizer, [tmp_path / "in"], once=True) as daemon:
        assert [event.file[-5] for event in daemon.events()] == list("11233")
    assert len(list(enrolled_recognizer.sightings())) == 3


@pytest.mark.parametrize("backend", ["sqlite", "postgres"])
def test_concurrent_runs_store_once_and_respect_erasure(backend, photo, request):
    url = request.getfixturevalue("postgres").new_database() if backend == "postgres" else None
    with Recognizer(settings=Settings(features="gradients", database=url)) as recognizer:
        recognizer.enroll("Ana", *render_portraits(ANA))
        with ThreadPoolExecutor(3) as executor:
            runs = list(executor.map(lambda _: watch_file(recognizer, photo), range(3)))
        assert len({tuple(event.id for event in run) for run in runs}) == 1
        assert len(list(recognizer.sightings())) == 2
        recognizer.forget("Ana")
        erased, stranger = watch_file(recognizer, photo)
        assert (erased.name, erased.id < 0, stranger.id) == (None, True, runs[0][1].id)
        assert [each.id for each in recognizer.sightings()] == [stranger.id]


def test_rerun_of_a_video_does_not_store_a_forgotten_person(enrolled_recognizer, clip):
    _, stranger = watch_file(enrolled_recognizer, clip)
    enrolled_recognizer.forget("Ana")
    assert [event.name for event in watch_file(enrolled_recognizer, clip)] == [None, None]
    assert [each.id for each in enrolled_recognizer.sightings()] == [stranger.id]


def test_rerun_names_a_stranger_but_keeps_a_correction(enrolled_recognizer, photo):
    ana, stranger = watch_file(enrolled_recognizer, photo)
    enrolled_recognizer.correct(ana.id)
    enrolled_recognizer.enroll("Cy", *render_portraits(CY))
    corrected, named = watch_file(enrolled_recognizer, photo)
    assert (corrected.id, corrected.name, named.id, named.name) == (ana.id, None, stranger.id, "Cy")
    assert named.score > stranger.score
    assert {each.name for each in enrolled_recognizer.sightings()} == {None, "Cy"}


def test_start_corrects_a_time_and_another_start_is_another_recording(enrolled_recognizer, photo):
    first, _ = watch_file(enrolled_recognizer, photo)
    for options in {"start": START}, {}:
        event, _ = watch_file(enrolled_recognizer, photo, **options)
        assert (event.id, event.time, event.time_source) == (first.id, START.timestamp(), "start")
        assert event.end_time == pytest.approx(event.time, abs=1e-3)
    earlier, _ = watch_file(enrolled_recognizer, photo, start=START - timedelta(days=1))
    listed = enrolled_recognizer.sightings(SightingFilter("Ana"))
    assert [each.id for each in listed] == [first.id, earlier.id]
    with pytest.raises(UsageError):
        watch_file(enrolled_recognizer, photo, start=START + timedelta(days=36500))


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_grown_file_stores_only_its_new_sightings(enrolled_recognizer, tmp_path, is_forgotten):
    recognizer, path = enrolled_recognizer, tmp_path / "door.mjpeg"
    first, second = (
        b"".join(map(encode_jpeg, render_frames(*segments)))
        for segments in ([(3, ANA)], [(8,), (3, None, CY)])
    )
    path.write_bytes(first)
    (ana,) = recognizer.watch(path)
    if is_forgotten:
        recognizer.forget("Ana")
    path.write_bytes(first + second)
    for _ in range(2):
        repeat, stranger = watch_file(recognizer, path)
        assert repeat.id < 0 if is_forgotten else repeat.id == ana.id
        expected_ids = {stranger.id} if is_forgotten else {stranger.id, ana.id}
        assert {each.id for each in recognizer.sightings()} == expected_ids


def test_longer_file_with_the_same_head_is_another_file(enrolled_recognizer, tmp_path):
    head = b"".join(map(encode_jpeg, render_frames((0.5,))))
    assert len(head) > HEAD_BYTES
    for index, segments in enumerate([[(2, ANA)], [(2, BEN), (1,)]]):
        content = head + b"".join(map(encode_jpeg, render_frames(*segments)))
        list(enrolled_recognizer.watch(write_file(tmp_path / f"{index}.mjpeg", content, 1.7e9)))
    assert {each.name for each in enrolled_recognizer.sightings()} == {"Ana", "Ben"}
