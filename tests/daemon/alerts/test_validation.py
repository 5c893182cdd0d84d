"""Checks of the `alerts` settings."""

import pytest

from stream_pca import Daemon, Recognizer, Settings
from stream_pca.errors import UsageError
from tests.servers import HOST


@pytest.mark.parametrize("name", ["Door", "dor", "doro"])
@pytest.mark.parametrize("is_configured", [True, False])
def test_a_misspelled_source_filter_is_refused(tmp_path, name, is_configured):
    alerts = [{"file": tmp_path / "events", "sources": name}]
    settings = Settings(alerts=alerts, sources={"door": tmp_path} if is_configured else {})
    with Recognizer(settings=settings) as recognizer, pytest.raises(UsageError, match="'door'"):
        Daemon(recognizer, None if is_configured else [f"door={tmp_path}"])


def test_entries_that_differ_only_in_headers_are_refused(webhook):
    alerts = [{"webhook": webhook.url, "headers": {"Token": token}} for token in "ab"]
    with Recognizer(settings=Settings(alerts=alerts)) as recognizer, pytest.raises(UsageError):
        Daemon(recognizer, [])


def test_a_filter_may_name_a_source_of_another_run(tmp_path, caplog):
    settings = Settings(alerts=[{"file": tmp_path / "events", "sources": "camera2"}])
    with Recognizer(settings=settings) as recognizer:
        Daemon(recognizer, [f"camera1={tmp_path}"])
    assert "'camera2'" in caplog.text


@pytest.mark.parametrize(
    "alert",
    [
        {"webhook": "${UNSET_SECRET}"},
        {"webhook": f"http://{HOST}:1", "headers": {"Token": "${UNSET_SECRET}"}},
        {"mqtt": f"mqtt://faces:${{UNSET_SECRET}}@{HOST}:1"},
    ],
)
def test_only_a_daemon_needs_the_variables_of_an_alert(enrolled_recognizer, alert, caplog):
    with Recognizer(settings=Settings(alerts=[alert])) as recognizer:
        recognizer.forget("Ben")
        assert recognizer.status().people == 1
        assert ("UNSET_SECRET" in caplog.text) == ("mqtt" in alert)
        with pytest.raises(UsageError, match="UNSET_SECRET"):
            Daemon(recognizer, [])
