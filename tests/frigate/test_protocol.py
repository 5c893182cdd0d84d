"""The settings, the message parser, the HTTP client and the snapshot schedule."""

import pytest

from stream_pca import load_settings
from stream_pca.errors import InputError, UsageError
from stream_pca.records.frigate import Snapshot
from stream_pca.records.images import Box
from stream_pca.settings.frigate import FrigateSettings
from stream_pca.sources.frigate.client import FrigateClient, FrigateError
from stream_pca.sources.frigate.messages import parse_object_update
from stream_pca.sources.frigate.schedule import IDLE_TIMEOUT_S, SnapshotSchedule
from tests.frigate.stand_in import RIGHT_BOX, START_TIME, FrigateStandIn, create_message
from tests.servers import create_certificate, run_http_server

PASSWORD = 'p@ss "wörd"'


def create_client(url, **settings):
    return FrigateClient(FrigateSettings(url=url, mqtt="mqtt://127.0.0.1", **settings))


def create_update(*args, **fields):
    return parse_object_update(create_message("1.5-a", *args, **fields))


def load_section(tmp_path, text):
    (tmp_path / "home.yaml").write_text(f"frigate: {{{text}}}")
    return load_settings(tmp_path / "home.yaml").frigate


def test_settings_hide_secrets_and_defer_unset_variables(tmp_path, monkeypatch):
    text = "url: 'http://nvr:5000', mqtt: 'mqtt://u:hunter2@nvr', cameras: porch, user: admin, "
    text += "password: '${FRIGATE_PASSWORD}'"
    with pytest.raises(UsageError, match="FRIGATE_PASSWORD"):
        load_section(tmp_path, text).check_variables()
    monkeypatch.setenv("FRIGATE_PASSWORD", "hunter2")
    settings = load_section(tmp_path, text)
    assert (settings.password.reveal(), settings.cameras) == ("hunter2", {"porch"})
    assert "hunter2" not in repr(settings) + settings.model_dump_json()


@pytest.mark.parametrize(
    "text",
    [
        "url: 'http://nvr'",
        "url: 'nvr:5000', mqtt: 'mqtt://nvr'",
        "url: 'http://nvr', mqtt: 'http://u:hunter2@nvr'",
        "url: 'http://nvr', mqtt: 'mqtt://nvr/frigate'",
        "url: 'http://nvr', mqtt: 'mqtt://nvr', password: hunter2",
        "url: 'http://nvr', mqtt: 'mqtt://nvr', topic_prefix: 'frigate/#'",
    ],
)
def test_invalid_settings_are_refused(tmp_path, text):
    with pytest.raises(UsageError) as error:
        load_section(tmp_path, text)
    assert "hunter2" not in str(error.value)


def test_update_has_the_box_of_the_snapshot_and_of_the_frame():
    update = create_update("end", 4, snapshot={"frame_time": START_TIME + 1, "box": RIGHT_BOX})
    assert (update.has_ended, update.last_time) == (True, START_TIME + 4)
    assert update.box_by_time[update.snapshot_time] == Box(220, 30, 160, 440)
    assert update.box_by_time[START_TIME + 4] == Box(30, 30, 160, 440)
    assert create_update(label="car") is create_update(false_positive=True) is None


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"\xff\xd8",
        b"[]",
        b"[" * 5000,
        b'{"type": "new", "after": null}',
        create_message(".."),
        create_message("a/b"),
        create_message("a", camera="a\0"),
        create_message("a", start_time=float("nan")),
        create_message("a", end_time=1e300),
        create_message("a", box=[9, 9, 1, 1]),
        create_message("a", box=[0, 0, float("inf"), 1]),
    ],
    ids=range(12),
)
def test_malformed_message_is_refused(payload):
    with pytest.raises(InputError):
        parse_object_update(payload)


@pytest.mark.parametrize(("score", "expected"), [(0.5, 0.5), (-0.2, 0.01), (1.0001, 1.0)])
def test_label_is_within_the_limits(frigate, score, expected):
    frigate.set_snapshot("a", b"")
    create_client(frigate.url + "/").set_sub_label("a", "é" * 200, score)
    assert frigate.labels["a"] == ("é" * 100, expected)


def test_404_of_another_server_does_not_count_as_a_deleted_object(frigate):
    with pytest.raises(FrigateError):
        create_client(frigate.url + "/other").set_sub_label("a", "", None)
    client = create_client(frigate.url)
    client.check_server()
    assert client.fetch_snapshot("a") is None


def test_login_with_a_self_signed_certificate_and_an_expired_session(tmp_path):
    stand_in, tls = FrigateStandIn(("admin", PASSWORD)), create_certificate(tmp_path)
    stand_in.set_snapshot("a", b"jpeg")
    login = {"user": "admin", "password": PASSWORD}
    with run_http_server(stand_in.handle_request, tls) as url:
        for settings in login, {"verify_tls": False}:
            with pytest.raises(FrigateError):
                create_client(url, **settings).check_server()
        create_client(url, ca_file=tls[0], **login).check_server()
        client, stand_in.login_count = create_client(url, verify_tls=False, **login), 0
        client.check_server()
        assert client.fetch_snapshot("a") == (b"jpeg", START_TIME)
        assert stand_in.login_count == 1
        stand_in.tokens.clear()
        client.set_sub_label("a", "Ana", 0.5)
        assert (stand_in.get_name("a"), stand_in.login_count) == ("Ana", 2)


def test_rejected_login_is_not_repeated_at_once(frigate):
    frigate.login = "admin", "other"
    client = create_client(frigate.url, user="admin", password=PASSWORD)
    for _ in range(3):
        with pytest.raises(FrigateError) as error:
            client.check_server()
    assert frigate.login_count == 1
    assert PASSWORD not in str(error.value)


@pytest.mark.parametrize("is_failing", [False, True])
def test_attempts_are_bounded_and_the_end_has_its_own(is_failing):
    schedule = SnapshotSchedule(create_update(), 10, 0)
    for second in range(1, 200):
        if second == 150:
            assert schedule.attempt_count == 7
        schedule.apply_update(create_update("update" if second < 150 else "end", second), second)
        if schedule.is_due(second):
            schedule.start_attempt(second)
            if is_failing:
                schedule.record_failure(second, is_missing=False)
            else:
                schedule.record_snapshot(Snapshot(b"%d" % second, START_TIME + second))
    assert schedule.is_exhausted()
    assert schedule.attempt_count == (10 if is_failing else 8)


def test_snapshot_that_is_newer_than_the_messages_waits_for_its_box():
    schedule = SnapshotSchedule(create_update(), 10, 0)
    schedule.start_attempt(0)
    schedule.record_snapshot(Snapshot(b"jpeg", START_TIME + 2))
    assert schedule.pop_snapshot() is None
    schedule.apply_update(create_update("update", 3, RIGHT_BOX, snapshot_s=2), 3)
    assert schedule.pop_snapshot().box == Box(220, 30, 160, 440)
    assert not schedule.is_due(3)
    assert schedule.is_due(3 + IDLE_TIMEOUT_S)
