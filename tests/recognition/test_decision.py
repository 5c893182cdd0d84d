from stream_pca.recognition.decision import Match, resolve_duplicate_identities


def test_only_the_highest_score_of_a_person_is_accepted():
    matches = [Match(1, "Ana", 0.6, 0.5, True), Match(1, "Ana", 0.8, 0.5, True), Match()]
    matches += [Match(2, "Bo", 0.7, 0.5, True), Match(2, "Bo", 0.7, 0.5, True)]
    names = [match.name for match in resolve_duplicate_identities(matches)]
    assert names == [None, "Ana", None, None, "Bo"]
