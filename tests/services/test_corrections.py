import pytest

from stream_pca import SightingFilter
from stream_pca.errors import ConflictError, UsageError
from stream_pca.records.sightings import CorrectionEffect, ExpectedState
from tests.scenes import ANA, CY, DEE, render_portraits
from tests.storage.stores import read_tables
from tests.streams import record_portraits


def list_matched_names(recognizer, person, *shots):
    return [event.name for event in record_portraits(recognizer, person, *shots)]


def test_assigning_a_stranger_group_enrolls_its_faces(enrolled_recognizer):
    recognizer = enrolled_recognizer
    cy_ids = [event.id for event in record_portraits(recognizer, CY, 1, 2, 3)]
    (dee_sighting,) = record_portraits(recognizer, DEE, 1)
    cy_group, dee_group = recognizer.strangers()
    assert (cy_group.id, cy_group.sightings) == (cy_ids[0], tuple(cy_ids[::-1]))
    assert recognizer.assign("Cy", cy_group.sightings).added == 3
    assert recognizer.assign("Cy", cy_group.sightings).added == 0
    assert len(list(recognizer.sightings(SightingFilter(name="Cy")))) == 3
    assert list_matched_names(recognizer, CY, 4) == ["Cy"]
    assert recognizer.strangers() == [dee_group]
    recognizer.dismiss(dee_group.sightings)
    assert recognizer.strangers() == []
    stranger_sightings = recognizer.sightings(SightingFilter(strangers=True))
    assert [event.id for event in stranger_sightings] == [dee_sighting.id]


def test_correction_prevents_the_false_match_and_is_reversible(enrolled_recognizer):
    recognizer = enrolled_recognizer
    recognizer.enroll("Ana", *render_portraits(CY))  # Causes a false match of Cy.
    (false_match,) = record_portraits(recognizer, CY, 5)
    assert false_match.name == "Ana"
    assert recognizer.correct(false_match.id)
    assert list_matched_names(recognizer, CY, 5, 6) == [None, None]
    assert list_matched_names(recognizer, ANA, 6) == ["Ana"]
    with pytest.raises(UsageError) as raised:
        recognizer.correct(false_match.id)
    assert raised.type is UsageError  # The sighting exists, so it is no NotFoundError.
    recognizer.assign("Ana", [false_match.id])
    assert list_matched_names(recognizer, CY, 6) == ["Ana"]


def test_write_on_a_changed_sighting_is_refused_and_changes_nothing(enrolled_recognizer):
    recognizer, store = enrolled_recognizer, enrolled_recognizer.services.store
    (named,) = record_portraits(recognizer, ANA, 5)
    cy, dee = record_portraits(recognizer, CY, 1) + record_portraits(recognizer, DEE, 1)
    cy_state, dee_state = (ExpectedState(stranger_id=each.stranger_id) for each in (cy, dee))
    ben_id = recognizer.assign("Ben", [named.id], expected=ExpectedState(named.person_id)).person_id
    recognizer.assign("Cy", [cy.id], create_only=True, expected=cy_state)
    recognizer.dismiss([dee.id], expected=dee_state)
    recognizer.rename("Ben", "Benjamin")
    before = read_tables(store)
    for write in (
        lambda: recognizer.correct_sighting(named.id, expected=ExpectedState(named.person_id)),
        lambda: recognizer.assign("Other", [cy.id], expected=cy_state),
        lambda: recognizer.assign("Other", [dee.id], expected=dee_state),
        lambda: recognizer.dismiss([cy.id], not_a_face=True, expected=cy_state),
        lambda: recognizer.dismiss([dee.id], expected=dee_state),
        lambda: recognizer.assign("Ben", [dee.id], person_id=ben_id),
        lambda: recognizer.assign(None, [dee.id], person_id=99),
        lambda: recognizer.assign("cy", [dee.id], create_only=True),
        lambda: recognizer.undo_assign(ben_id, [named.id]),
        lambda: recognizer.undo_assign(ben_id, [cy.id]),
        lambda: recognizer.undo_dismiss([dee.id, cy.id]),
    ):
        with pytest.raises(ConflictError):
            write()
    assert read_tables(store) == before
    assert recognizer.assign(None, [dee.id], person_id=ben_id).name == "Benjamin"


def test_undo_restores_people_sightings_and_groups(enrolled_recognizer):
    recognizer = enrolled_recognizer
    ids = [event.id for event in record_portraits(recognizer, CY, 1, 2)]

    def read_state():
        groups, non_faces = recognizer.strangers(), recognizer.list_non_faces()
        return recognizer.people(), list(recognizer.sightings()), groups, non_faces

    before = read_state()
    for name in ("Cy", "Ana"):
        recognizer.undo_assign(recognizer.assign(name, ids).person_id, ids)
        assert read_state() == before
    for not_a_face in (False, True):
        recognizer.dismiss(ids, not_a_face=not_a_face)
        recognizer.undo_dismiss(ids)
        assert read_state() == before
    actions = [entry.action for entry in recognizer.list_audit_entries(limit=7)][::-1]
    assert actions == [
        *("assign", "undo_assign", "dismiss", "undo_dismiss"),
        *("dismiss", "undo_non_face", "undo_dismiss"),
    ]
    assert list_matched_names(recognizer, CY, 3) == [None]
    person_id = recognizer.assign("Cy", ids).person_id
    assert list_matched_names(recognizer, CY, 4) == ["Cy"]
    with pytest.raises(ConflictError):
        recognizer.undo_assign(person_id, ids)


def test_correction_drops_the_score_and_reports_its_effect(enrolled_recognizer, clock):
    recognizer = enrolled_recognizer
    strong, expired = record_portraits(recognizer, ANA, 5, 6)
    (unrelated,) = record_portraits(recognizer, CY, 1)
    recognizer.assign("Ben", [unrelated.id])
    assert recognizer.correct_sighting(unrelated.id) is CorrectionEffect.BLOCKED
    assert recognizer.correct_sighting(strong.id) is CorrectionEffect.LIMITED
    assert recognizer.identify(render_portraits(ANA)[0])[0].name == "Ana"
    (corrected,) = recognizer.events(strong.id - 1, 1)
    assert (corrected.score, corrected.labeled, corrected.stranger_id) == (0, True, strong.id)
    clock.now += 8 * 86400
    assert recognizer.correct_sighting(expired.id) is CorrectionEffect.NONE
