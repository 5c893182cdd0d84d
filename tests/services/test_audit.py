"""Each write appends an audit entry, which holds no name and no path."""

import pytest

from stream_pca import Recognizer, Settings
from stream_pca.errors import UsageError
from stream_pca.records.audit import AuditAction, AuditFilter, use_actor
from tests.scenes import ANA, BEN, CY, DEE, render_portraits, save_image
from tests.web.harness import record_sighting, store_blur_alarm


def test_each_write_is_recorded_by_id(enrolled_recognizer, tmp_path):
    recognizer = enrolled_recognizer
    ana, ben = recognizer.people()
    source = str(tmp_path / "Ana.mp4")
    store_blur_alarm(recognizer, source)
    store_blur_alarm(recognizer, "Ben's door")
    ana_sighting, stranger_sighting = (record_sighting(recognizer, each) for each in (ANA, CY))
    after_id = recognizer.list_audit_entries()[0].id
    with use_actor("script"):
        recognizer.accept_drift(source)
        recognizer.accept_drift("Ben's door")
        recognizer.enroll("Ben", save_image(tmp_path / "Ben.jpg", render_portraits(BEN, [7])[0]))
        recognizer.remove_face(recognizer.faces("Ana")[0].id)
        recognizer.rename("Ana", "Anabel")
        recognizer.correct(ana_sighting)
        recognizer.dismiss([ana_sighting])
        recognizer.assign("Cyrus", [stranger_sighting])
        cyrus = recognizer.people()[-1]
        recognizer.merge("Cyrus", "Ben")
        recognizer.learn(*render_portraits(DEE, [0]))
        recognizer.backup(tmp_path / "Ben.backup")
        recognizer.forget("Ben")
    entries = [entry for entry in recognizer.list_audit_entries()[::-1] if entry.id > after_id]
    assert [(entry.action, entry.person_id) for entry in entries] == [
        ("accept_drift", None),
        ("accept_drift", None),
        ("enroll", ben.id),
        ("remove_face", ana.id),
        ("rename", ana.id),
        ("correct", ana.id),
        ("dismiss", None),
        ("assign", cyrus.id),
        ("merge", cyrus.id),
        ("learn", None),
        ("rebuild", None),
        ("backup", None),
        ("forget", ben.id),
    ]
    assert {entry.actor for entry in entries} == {"script"}
    assert not any(text in repr(entries) for text in ("Ana", "Ben", "Cyrus", str(tmp_path)))


def test_entry_is_rolled_back_with_its_transaction(recognizer):
    with pytest.raises(UsageError), recognizer.services.store.write() as tx:
        tx.audit.record_action(AuditAction.RENAME, person_id=1)
        raise UsageError("the change failed")
    assert recognizer.list_audit_entries() == []


@pytest.mark.parametrize("value", ["Ana", ["Ana"]])
def test_text_is_rejected_as_a_detail(recognizer, value):
    with pytest.raises(TypeError), recognizer.services.store.write() as tx:
        tx.audit.record_action(AuditAction.RENAME, name=value)


def test_entries_have_their_own_retention(clock):
    settings = Settings(retention={"sightings_days": 0.1, "audit_days": 0.5})
    entry_filter = AuditFilter(action=AuditAction.CREATE_TOKEN)
    with Recognizer(settings=settings, clock=clock) as recognizer:
        recognizer.create_token("desk", "viewer")
        entry_counts = []
        for _ in range(13):
            clock.now += 3590
            recognizer.services.retention.delete_expired()
            entry_counts.append(len(recognizer.list_audit_entries(entry_filter)))
    assert entry_counts == [1] * 12 + [0]
