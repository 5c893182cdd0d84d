import re
from datetime import time
from pathlib import Path

import pytest

from stream_pca import Daemon, Recognizer, Settings, load_settings
from stream_pca.errors import UsageError

EXAMPLE = Path(__file__).parents[2] / "config" / "example.yaml"
FRIGATE = "frigate:\n  url: http://nvr:5000\n  mqtt: mqtt://broker\n"


@pytest.fixture
def load_text(tmp_path):
    def load_text(text, encoding="utf-8"):
        (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "c.yaml")

    return load_text


def test_the_example_contains_the_defaults():
    assert load_settings(EXAMPLE).model_dump() == Settings().model_dump()


def test_the_example_shows_every_key_and_its_commented_lines_work(load_text, monkeypatch):
    for name in ("DB", "DOOR", "MQTT"):
        monkeypatch.setenv(f"{name}_PASSWORD", "p@ss")
    text = re.sub(r"(?m)^( *)# (?= *(- )?[a-z_]+:( |$))", r"\1", EXAMPLE.read_text())
    settings = load_text(text)
    assert settings.model_fields_set == set(Settings.model_fields)
    for name in ("faces", "matching", "sightings", "learning", "retention", "web"):
        section = getattr(settings, name)
        assert section.model_fields_set == set(type(section).model_fields)
    assert list(settings.sources) == ["door", "drive", "desk", "snapshots"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_windows_encodings_and_line_endings_are_accepted(load_text, encoding):
    settings = load_text("sources:\r\n  Tür: rtsp://cam/live\r\n", encoding)
    assert settings.sources["Tür"].url.reveal() == "rtsp://cam/live"


@pytest.mark.parametrize(
    ("text", "expected"), [("03:00", time(3)), ("22:30", time(22, 30)), ("'3:05'", time(3, 5))]
)
def test_a_time_of_day_needs_no_quotes(load_text, text, expected):
    assert load_text(f"learning:\n  rebuild_at: {text}").learning.rebuild_at == expected


def test_no_break_spaces_are_read_as_spaces(load_text):
    text = "sources:\n  door: rtsp://cam/live\nalerts:\n  - file: a.jsonl\n"
    assert load_text(text.replace(" ", "\N{NO-BREAK SPACE}")) == load_text(text)


def test_yaml_keywords_and_numbers_are_valid_source_names(load_text):
    settings = load_text("sources:\n  no: 0\n  1: 1\n  on: 2\n  null: 3\n  007: 4")
    assert list(settings.sources) == ["no", "1", "on", "null", "007"]


def test_a_cameras_password_is_needed_only_to_watch_it(load_text):
    settings = load_text("sources:\n  door: rtsp://u:${UNSET_ONE}@127.0.0.1/")
    with Recognizer(settings=settings) as recognizer:
        assert recognizer.people() == []
        with pytest.raises(UsageError, match="UNSET_ONE is not set"):
            Daemon(recognizer)


def test_paths_are_resolved_against_the_file_or_the_home_directory(load_text, tmp_path):
    settings = load_text("data: store\nenroll: ~/people\nsources:\n  a: in\n  b: {url: ~/in}")
    assert (settings.data, settings.enroll) == (tmp_path / "store", Path.home() / "people")
    paths = [source.url.reveal() for source in settings.sources.values()]
    assert paths == [str(tmp_path / "in"), str(Path.home() / "in")]


@pytest.mark.parametrize("key", ["detector", "embedder"])
def test_a_bare_plugin_name_is_not_resolved_as_a_path(load_text, tmp_path, key):
    (tmp_path / "weights").touch()
    for name in ("my-plugin", "acme.faces", "default"):
        assert getattr(load_text(f"{key}: {name}"), key) == Path(name)
    for path in ("weights", "./my-plugin", "models/network", "missing.onnx"):
        assert getattr(load_text(f"{key}: {path}"), key) == tmp_path / path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("retension:\n  faces_days: 1", "did you mean 'retention'"),
        ("learning:\n  half_live: 200", "learning: unknown key 'half_live'; .* 'half_life'"),
        ("data: a\n\ndata: b", "line 3: duplicate key 'data'"),
        ("faces:\n\tmin_size_px: 50", "line 2: .* tab"),
        ("learning:\n  rebuild_at: 25:00", "learning.rebuild_at"),
        ("matching:\n  false_name_rate: 1", "matching.false_name_rate"),
        ("sources:\n  a: {url: x, region: [0.5, 0, 0.6, 1]}", r"sources.a.region: .*0.6"),
        ("database: postgresql://u:${UNSET_ONE}@db/", "UNSET_ONE is not set"),
        ("sources:\n  door:\n", "door"),
        ("- a", "key: value"),
        ("alerts:\n  - ntfy: topic", "did you mean 'apprise'"),
        ("alerts:\n  - ntfys://topic", "alerts.0: .*apprise:"),
        ("sources:\n  a:\n    url: rtsp://a/b\n    password: x", "user:.*@host"),
        ("retention: {sightings_days: 3m}", "sightings_days=3m has an unknown unit"),
        ("alerts: [{telegram: x}]", "'telegram'; did you mean 'apprise'"),
        ("sources:\n  a: rtsp://cam/\n  rotation_degrees: 90", "rotation_degrees is a setting"),
        ("sources:\n  a: {url: x, region: [0, 0, 1, 0, 1, 1]}", "polygon"),
        ("retention: {max_megabytes: 2.000}", "max_megabytes=2.000 is ambiguous"),
        ("sources:\n  a: 192.0.2.7:554/live", "sources.a.url: .*scheme"),
        ("cameras: {a: x}", "'cameras'; did you mean 'sources'"),
        ("zzz: 1", "'zzz'; the keys are .*sources"),
        ("data: ${HOME}/faces", "data: .*variable"),
        ("data: ~no-such-user/faces", "data: ~no-such-user"),
        ("web:\n  listen: [::1]:8470", "line 2: .*quotes"),
    ],
)
def test_an_error_names_the_key_or_line(load_text, text, message):
    with pytest.raises(UsageError, match=message):
        load_text(text)


@pytest.mark.parametrize(
    "text",
    [
        "sources:\n  a: rtsp://u:hunter2@cam/: x",
        "sources:\n  a: {url: 'rtsp://u:hunter2@cam:99999/'}",
        "sources:\n  - rtsp://u:hunter2@cam/",
        "sources:\n  rtsp://u:hunter2@cam/: door",
        "rtsp://u:hunter2@cam/: door",
        "alerts: [{apprise:ntfys://hunter2}]",
        "sources: {door:rtsp://u:hunter2@cam/}",
        "alerts: [{webhook: 'http://h/', headers: {Authorization:hunter2}}]",
        f"{FRIGATE}  password: *hunter2",
        f"{FRIGATE}  password: !hunter2",
    ],
)
def test_no_error_message_contains_a_password(load_text, text):
    with pytest.raises(UsageError) as caught:
        load_text(text)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("sightings: {repeat_after_s: 2m}", "sightings: {repeat_after_s: 120}"),
        ("sightings: {stranger_after_s: 500ms}", "sightings: {stranger_after_s: 0.5}"),
        ("retention: {faces_days: 12 hours}", "retention: {faces_days: 0.5}"),
        ("retention: {audit_days: 2w}", "retention: {audit_days: 14}"),
        ("retention: {max_megabytes: 1.5 GB}", "retention: {max_megabytes: 1500}"),
        ("faces: {min_size_px: 60px}", "faces: {min_size_px: 60}"),
        ("alerts: {file: a, max_age_s: 15 min}", "alerts: [{file: a, max_age_s: 900}]"),
        ("alerts:\n- file: a\n  only: known, drift", "alerts: [{file: a, only: [known, drift]}]"),
        (f"{FRIGATE}  cameras: front, back", f"{FRIGATE}  cameras: [front, back]"),
    ],
)
def test_a_typed_form_equals_the_plain_form(load_text, typed, plain):
    assert load_text(typed) == load_text(plain)


@pytest.mark.parametrize(
    "url", ["u:hunter2@cam/live", "rtsp:/u:hunter2@cam/live", "“rtsp://u:hunter2@cam/live”"]
)
def test_a_malformed_camera_url_does_not_become_a_path(load_text, url):
    with pytest.raises(UsageError, match=r"sources\.door\.url: .*scheme") as caught:
        load_text(f"sources:\n  door: {url}")
    assert "hunter2" not in str(caught.value)


def test_variable_without_braces_is_literal_and_logged_if_it_exists(load_text, monkeypatch, caplog):
    text = "# $DOOR_PASSWORD\nsources:\n  door: rtsp://ana:$DOOR_PASSWORD@cam/live"
    literal_url = load_text(text).sources["door"].url
    assert not caplog.records
    monkeypatch.setenv("DOOR_PASSWORD", "s3cret")
    assert load_text(text).sources["door"].url == literal_url
    assert [record.args for record in caplog.records] == [(3, "DOOR_PASSWORD", "DOOR_PASSWORD")]
