"""Invalidation of the cached figures."""

from datetime import UTC

from stream_pca.web.cache import QueryCache
from tests.scenes import ANA
from tests.web.harness import record_sighting, store_blur_alarm


def test_figures_are_rendered_only_when_their_data_changes(enrolled_recognizer):
    recognizer, calls = enrolled_recognizer, []
    cache = QueryCache(
        recognizer, recognizer.services.status, lambda is_dark, _: calls.append(is_dark)
    )
    for apply_change, expected_calls in [
        (lambda: None, [False]),
        (lambda: record_sighting(recognizer, ANA), [False]),  # adds a source
        (lambda: record_sighting(recognizer, ANA, 21), []),
        (lambda: recognizer.rename("Ana", "Anna"), [False]),
        (lambda: store_blur_alarm(recognizer, "door"), [False]),
        (recognizer.rebuild, [False]),
        (lambda: cache.list_figures(is_dark=True), [True]),
        (lambda: cache.list_figures(is_dark=False, time_zone=UTC), [False, False]),
    ]:
        calls.clear()
        apply_change()
        cache.list_figures(is_dark=False)
        assert calls == expected_calls
