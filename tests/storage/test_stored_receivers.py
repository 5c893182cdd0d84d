"""Stored alert receivers on each backend."""

from stream_pca import Recognizer, Settings
from tests.storage.test_access_history import open_recognizer


def test_backup_carries_a_stored_receiver_with_its_secret_and_options(location, tmp_path):
    url = "http://127.0.0.1:9/hunter2"
    with open_recognizer(location) as recognizer:
        added = recognizer.add_receiver("webhook", url, only=["camera"], include_image=True)
        recognizer.backup(tmp_path / "backup")
        recognizer.remove_receiver(added.status.key)
        assert recognizer.list_receivers() == []
    settings = Settings(database=location.url)
    Recognizer.restore(tmp_path / "backup", location.directory, settings, overwrite=True)
    with open_recognizer(location) as recognizer:
        assert recognizer.list_receivers() == []  # A restore does not undo a removal.
    Recognizer.restore(tmp_path / "backup", tmp_path / "new-store")
    with Recognizer(tmp_path / "new-store") as recognizer:
        assert recognizer.list_receivers() == [added]
        (alert,) = recognizer.services.receivers.load_alerts()
        assert alert.webhook.reveal() == url
