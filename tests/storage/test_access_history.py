"""A restore rolls back neither the tokens nor the audit log."""

from stream_pca import Recognizer, Settings
from stream_pca.records.audit import AuditAction


def open_recognizer(location):
    return Recognizer(location.directory, Settings(database=location.url))


def list_actions(recognizer):
    return [(entry.action, entry.token_name) for entry in recognizer.list_audit_entries()[::-1]]


def test_restore_keeps_revocations_later_tokens_and_the_audit_log(location, tmp_path):
    with open_recognizer(location) as recognizer:
        kept, revoked = (recognizer.create_token(name, "admin") for name in ("kept", "revoked"))
        recognizer.backup(tmp_path / "backup")
        recognizer.revoke_token("revoked")
        later = recognizer.create_token("later", "viewer")
        entries = recognizer.list_audit_entries()
    assert kept.token[-64:].encode() not in (tmp_path / "backup").read_bytes()
    settings = Settings(database=location.url)
    result = Recognizer.restore(tmp_path / "backup", location.directory, settings, overwrite=True)
    assert result.dropped_token_count == 0
    with open_recognizer(location) as recognizer:
        verify_token = recognizer.services.tokens.verify_token
        is_valid = [bool(verify_token(each.token)) for each in (kept, revoked, later)]
        assert is_valid == [True, False, True]
        restore_entry, *earlier_entries = recognizer.list_audit_entries()
        assert (restore_entry.action, earlier_entries) == ("restore", entries)


def test_restore_into_another_store_omits_the_tokens_and_merges_the_logs(create_location, tmp_path):
    original, other = create_location("sqlite"), create_location("sqlite")
    with open_recognizer(original) as recognizer:
        recognizer.create_token("unknown", "admin")
        recognizer.backup(tmp_path / "backup")
    with open_recognizer(other) as recognizer, recognizer.services.store.write() as tx:
        tx.audit.record_action(AuditAction.FORGET, person_id=7)
    result = Recognizer.restore(tmp_path / "backup", other.directory, overwrite=True)
    with open_recognizer(other) as recognizer:
        assert (result.dropped_token_count, recognizer.list_tokens()) == (1, [])
        expected = [("create_token", "unknown"), ("forget", None), ("restore", None)]
        assert list_actions(recognizer) == expected
        entry = recognizer.list_audit_entries()[1]
        assert (entry.person_id, entry.details) == (None, {"replaced_store_person_id": 7})


def test_restore_does_not_bring_back_a_removed_receiver(create_location, tmp_path):
    location = create_location("sqlite")
    with open_recognizer(location) as recognizer:
        removed = recognizer.add_receiver("webhook", "http://127.0.0.1/removed")
        recognizer.backup(tmp_path / "backup")
        recognizer.remove_receiver(removed.status.key)
        later = recognizer.add_receiver("webhook", "http://127.0.0.1/later")
    for directory, expected in (location.directory, later), (tmp_path / "empty", removed):
        Recognizer.restore(tmp_path / "backup", directory, overwrite=True)
        with Recognizer(directory) as recognizer:
            alerts = recognizer.services.receivers.load_alerts()
        assert [alert.key for alert in alerts] == [expected.status.key]
