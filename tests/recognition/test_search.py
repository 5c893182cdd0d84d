import numpy as np
import pytest

from stream_pca.recognition.search import SightingMatcher
from stream_pca.vectors.simhash import compute_codes, estimate_cosines
from stream_pca.vectors.whitening import l2_normalize
from tests.recognition.galleries import create_comparator


def generate_people(count, dimension, shared_weight):
    """Return unit rows, whose mean cosine rises with `shared_weight` as at one camera."""
    rows = np.random.default_rng(0).standard_normal((count + 1, dimension))
    return l2_normalize(rows[1:] + shared_weight * rows[0])


@pytest.mark.parametrize("shared_weight", [0, 0.8])
@pytest.mark.parametrize("sighting_count", [30, 3000])
def test_false_result_rate_is_per_search(sighting_count, shared_weight):
    comparator = create_comparator()
    people = generate_people(sighting_count + 200, len(comparator.whitener.mean), shared_weight)
    queries, sighted = people[:200], people[200:]
    matcher = SightingMatcher(comparator, 0.01, sighting_count, lambda: sighted[:100], 0.0)
    nearest = sighted[(queries @ sighted.T).argmax(axis=1)]
    pairs = list(zip(queries, nearest, strict=True))
    assert sum(bool(matcher.select_matches(q, {1: row[None]})) for q, row in pairs) <= 2
    assert matcher.select_matches(sighted[0], {1: sighted[:1]}) == {1: pytest.approx(1, abs=1e-4)}


@pytest.mark.parametrize(("is_side_view", "match_count"), [(False, 1), (True, 0)])
def test_warped_side_view_needs_a_higher_score(is_side_view, match_count):
    comparator = create_comparator("gradients")
    mean = comparator.whitener.mean
    query, other = mean + generate_people(2, len(mean), 1.25)
    matcher = SightingMatcher(comparator, 0.01, 1, lambda: other[None][:0], 0.0, is_side_view)
    assert matcher.compute_scores(query, {1: other[None]}) == {1: pytest.approx(0.6, abs=0.04)}
    assert len(matcher.select_matches(query, {1: other[None]})) == match_count


def test_codes_estimate_cosines_and_never_change():
    rows = generate_people(200, 64, 0.5)
    codes = compute_codes(rows)
    assert np.abs(estimate_cosines(codes[0], codes) - rows @ rows[0]).max() < 0.15
    # Stores hold codes. That of the first axis is the first row of hyperplane signs.
    axis_code = compute_codes(np.eye(1, 64, dtype=np.float32))[0]
    assert axis_code[:4].tobytes().hex() == "ef85eb7c"
