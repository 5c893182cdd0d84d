"""Stored cameras, through the library and the command."""

import pytest

from stream_pca import Recognizer, Settings
from stream_pca.errors import ConflictError, NotFoundError, UsageError
from stream_pca.settings.secrets import SecretUrl
from tests.cli.invocation import invoke_command, invoke_json

TOKEN = "a" * 40


def get_stored_url(recognizer):
    (settings,) = recognizer.services.sources.load_local_sources().values()
    return settings.url.reveal()


@pytest.mark.parametrize(
    ("stored", "edited", "expected"),
    [
        ("rtsp://ana:hunter2@cam/a", "rtsp://cam/b", "rtsp://ana:hunter2@cam/b"),
        ("rtsp://ana:p@ss/%@cam/a", "rtsp://cam/b", "rtsp://ana:p%40ss%2F%25@cam/b"),
        ("rtsp://ana:hunter2@cam/a", "rtsp://ben@CAM/a", "rtsp://ben:hunter2@CAM/a"),
        ("rtsp://ana:hunter2@cam/a", "rtsp://ana:new@cam/a", "rtsp://ana:new@cam/a"),
        ("rtsp://ana:hunter2@cam/a", "rtsp://other/a", "rtsp://other/a"),
        ("rtsp://ana:hunter2@cam/a", "rtsp://ana@cam:8554/a", "rtsp://ana@cam:8554/a"),
        ("https://ana:hunter2@cam/a", "http://cam/a", "http://cam/a"),
        (
            "http://cam/a?pwd=hunter2&ch=1",
            "http://cam/a?pwd=***&ch=2",
            "http://cam/a?pwd=hunter2&ch=2",
        ),
        ("0", "rtsp://cam/a", "rtsp://cam/a"),
    ],
)
def test_edit_keeps_the_password_only_for_the_same_server(recognizer, stored, edited, expected):
    added = recognizer.add_source("door", stored)
    updated = recognizer.update_source("door", url=edited)
    assert get_stored_url(recognizer) == expected
    assert "hunter2" not in repr([added, updated, recognizer.list_audit_entries()])


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://ana:top%41@cam/a",
        "rtsp://ana:100%@cam/ä b",
        "rtsp://ana:p%2540@cam/a",
        f"http://cam/{TOKEN}/a?user=ana&password=x&y",
    ],
)
def test_listed_url_can_be_sent_back_unchanged_but_not_to_another_host(recognizer, url):
    entry = recognizer.add_source("door", url)
    assert entry.has_credentials
    recognizer.update_source("door", url=entry.url)
    assert get_stored_url(recognizer) == SecretUrl(url).reveal()
    if "***" in entry.url:
        with pytest.raises(UsageError):
            recognizer.update_source("door", url=entry.url.replace("cam", "other"))


@pytest.mark.parametrize(
    "url",
    [
        "clip.mp4",
        ".",
        "file:///clip.mp4",
        "concat:clip.mp4",
        "/dev/video0/../clip.mp4",
        "${CAMERA_URL}",
        "http://127.0.0.1/${CAMERA_URL}",
        "rtsp://ana:${CAMERA_URL}@127.0.0.1/",
        "rtsp://ana:hunter2@127.0.0.1:99999/",
        "rtsp://ana:hunter2\ud800@127.0.0.1/",
        "",
    ],
)
def test_paths_and_variables_are_refused(recognizer, url, monkeypatch):
    monkeypatch.setenv("CAMERA_URL", "rtsp://127.0.0.1/hunter2")
    entry = recognizer.add_source("door", "rtsp://127.0.0.1/a")
    for call in (
        lambda: recognizer.add_source("yard", url),
        lambda: recognizer.update_source("door", url=url),
        lambda: recognizer.preview_source(url=url),
    ):
        with pytest.raises(UsageError) as caught:
            call()
        assert "hunter2" not in str(caught.value)
    assert recognizer.list_source_settings() == [entry]


def test_stale_revisions_and_taken_names_conflict(recognizer):
    first = recognizer.add_source("door", "rtsp://cam/a", region=[0, 0, 0.5, 1])
    recognizer.add_source("yard", "rtsp://cam/b")
    second = recognizer.update_source("door", revision=first.revision, rotation_degrees=90)
    assert (second.options["region"], second.options["rotation_degrees"]) == ((0, 0, 0.5, 1), 90)
    for call in (
        lambda: recognizer.update_source("door", revision=first.revision, region=None),
        lambda: recognizer.remove_source("door", revision=first.revision),
        lambda: recognizer.update_source("door", name="yard"),
        lambda: recognizer.add_source("door", "rtsp://cam/c"),
    ):
        with pytest.raises(ConflictError):
            call()
    assert recognizer.update_source("door", name="gate", region=None).options["region"] is None
    with pytest.raises(NotFoundError):
        recognizer.remove_source("door")


def test_configured_sources_are_read_only():
    sources = {"door": "rtsp://ana:hunter2@cam/a", "yard": "rtsp://ana:${UNSET}@cam/b"}
    with Recognizer(settings=Settings(sources=sources)) as recognizer:
        entries = recognizer.list_source_settings()
        assert [(each.origin, each.revision) for each in entries] == [("config", None)] * 2
        for call in (
            lambda: recognizer.add_source("door", "rtsp://cam/c"),
            lambda: recognizer.update_source("door", rotation_degrees=90),
            lambda: recognizer.remove_source("door"),
            lambda: recognizer.preview_source("door", url="rtsp://cam/c"),
        ):
            with pytest.raises(UsageError):
                call()


def test_backup_carries_stored_cameras(recognizer, tmp_path):
    recognizer.add_source("door", "rtsp://ana:hunter2@cam/a")
    recognizer.backup(tmp_path / "backup.sqlite")
    Recognizer.restore(tmp_path / "backup.sqlite", tmp_path / "restored")
    with Recognizer(tmp_path / "restored") as restored:
        assert get_stored_url(restored) == "rtsp://ana:hunter2@cam/a"


def test_commands_add_edit_list_and_remove():
    invoke_command("sources", "add", "door", "rtsp://ana:hunter2@cam/a", "rtsp_transport=udp")
    invoke_command("sources", "edit", "door", "region=[[0, 0], [1, 0], [0, 1]]", "name=gate")
    invoke_command("sources", "edit", "gate", "rotation=90", exit_code=2)
    (row,) = invoke_json("sources", "list")
    assert (row["name"], row["url"], row["rtsp_transport"]) == ("gate", "rtsp://cam/a", "udp")
    assert row["region"] == [[0, 0], [1, 0], [0, 1]]
    assert invoke_json("sources", "remove", "gate") == [{"removed": "gate"}]
    assert invoke_json("sources", "list") == []
