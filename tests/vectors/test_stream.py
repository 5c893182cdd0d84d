"""`VectorStream` through its public interface, with an exact search as the oracle."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np
import pytest

from stream_pca import VectorStream
from stream_pca.errors import NotFoundError, UsageError
from tests.vectors.synthetic import compute_exact_scores, generate_vectors, measure_recall


def add_batches(stream, vectors, batch_size=1000):
    for batch in np.split(vectors, range(batch_size, len(vectors), batch_size)):
        stream.add_vectors(range(len(stream), len(stream) + len(batch)), batch)
    return stream


def test_search_works_from_the_first_vector():
    stream = VectorStream()
    assert [array.shape for array in stream.search_neighbors([[1, 0]], 3)] == [(1, 0)] * 2
    assert not stream.rebuild_index().get_drift_report().drifting
    scores, ids = stream.add_vectors([5], [[3, 4]]).rebuild_index().search_neighbors([1, 0], 3)
    assert (ids.tolist(), scores.tolist()) == ([[5]], [[pytest.approx(0.6)]])
    assert (len(stream), 5 in stream, 6 in stream) == (1, True, False)


def test_l2_scores_are_negated_distances_and_ids_span_int64():
    ids = [-(2**63), -1, 2**63 - 1]
    stream = VectorStream(metric="l2").add_vectors(ids, [[0, 0], [3, 4], [6, 8]])
    assert [a.tolist() for a in stream.search_neighbors([[0, 0]], 9)] == [[[0, -5, -10]], [ids]]


def test_partial_fit_does_not_index_and_input_is_copied():
    vectors = generate_vectors("flat", 10)
    stream = VectorStream(metric="l2")
    assert stream.partial_fit(vectors) is stream
    assert len(stream) == 0
    query = vectors[3].copy()
    stream.add_vectors(range(10), vectors)
    vectors[:] = np.nan
    assert stream.rebuild_index().search_neighbors(query, 1)[1].tolist() == [[3]]


@pytest.mark.parametrize(
    ("method", "arguments", "error"),
    [
        ("add_vectors", ([8, 9], [[1, 1], [np.nan, 1]]), UsageError),
        ("add_vectors", ([8], [[1e300, 1]]), UsageError),
        ("add_vectors", ([8], [[0, 0]]), UsageError),
        ("add_vectors", ([8], [[1, 1, 1]]), UsageError),
        ("add_vectors", ([8, 9], [[1, 1], [1]]), UsageError),
        ("add_vectors", ([8], [["a", "b"]]), UsageError),
        ("add_vectors", ([8, 8], [[1, 1], [1, 2]]), UsageError),
        ("add_vectors", ([8, 1], [[1, 1], [1, 2]]), UsageError),
        ("add_vectors", ([8, 9], [[1, 1]]), UsageError),
        ("add_vectors", ([8.5], [[1, 1]]), UsageError),
        ("add_vectors", ([2**63], [[1, 1]]), UsageError),
        ("partial_fit", ([[np.inf, 1]],), UsageError),
        ("remove_vectors", ([1, 8],), NotFoundError),
        ("remove_vectors", ([1, 1],), UsageError),
        ("search_neighbors", ([[np.nan, 1]], 1), UsageError),
        ("search_neighbors", ([[1]], 1), UsageError),
        ("search_neighbors", ([[1, 1]], 0), UsageError),
        ("search_neighbors", ([[1, 1]], 1.5), UsageError),
    ],
)
def test_refused_call_changes_nothing(tmp_path, method, arguments, error):
    stream = VectorStream().add_vectors([1, 2], [[1, 0], [0, 1]])
    stream.save_checkpoint(tmp_path / "before")
    with pytest.raises(error):
        getattr(stream, method)(*arguments)
    stream.save_checkpoint(tmp_path / "after")
    assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()


@pytest.mark.parametrize(
    "parameters",
    [{"n_components": 0}, {"metric": "dot"}, {"half_life": -1}, {"false_alarm_rate": 0.9}],
)
def test_invalid_parameter_is_refused(parameters):
    with pytest.raises(UsageError, match=next(iter(parameters))):
        VectorStream(**parameters)


def test_refused_or_empty_first_batch_does_not_fix_the_dimension():
    stream = VectorStream(n_components=3).add_vectors([], []).partial_fit(np.empty((0, 9)))
    with pytest.raises(UsageError, match="n_components=3"):
        stream.add_vectors([1], [[1, 2]])
    assert len(stream.add_vectors([1], [[1, 2, 3]])) == 1


@pytest.mark.parametrize(("seed", "metric"), [(0, "cosine"), (1, "l2")])
def test_random_operations_agree_with_an_exact_search(tmp_path, seed, metric):
    rng, stream = np.random.default_rng(seed), VectorStream(metric=metric)
    queries, vectors = np.split(generate_vectors("clustered", 60_050, 16, seed), [50])
    ids = rng.integers(-(2**63), 2**63 - 1, 20_000)
    vector_by_id, recalls = {}, []
    for step in range(16):
        count = rng.choice([1, 30, 3000, 3000])
        new_ids = rng.choice(np.setdiff1d(ids, list(vector_by_id) or ids[:0]), count, replace=False)
        batch, vectors = np.split(vectors, [count])
        stream.add_vectors(new_ids, batch)
        vector_by_id.update(zip(new_ids.tolist(), batch, strict=True))
        removed_count = int(len(vector_by_id) * rng.choice([0, 0.05, 0.3]))
        removed_ids = rng.choice(list(vector_by_id), removed_count, replace=False).tolist()
        stream.remove_vectors(removed_ids)
        for removed_id in removed_ids:
            del vector_by_id[removed_id]
        if step % 5 == 4:
            stream.save_checkpoint(tmp_path / "stream")
            stream = VectorStream.load_checkpoint(tmp_path / "stream")

        scores, found_ids = stream.search_neighbors(queries, 10)
        exact = compute_exact_scores(queries, [*vector_by_id.values()], metric)
        column_by_id = {key: column for column, key in enumerate(vector_by_id)}
        found = np.take_along_axis(exact, np.vectorize(column_by_id.__getitem__)(found_ids), axis=1)
        assert len(stream) == len(vector_by_id)
        assert scores == pytest.approx(found, abs=1e-4)
        assert (np.diff(scores) <= 0).all()
        assert all(len(set(row)) == min(10, len(stream)) for row in found_ids)
        recalls.append((found >= np.sort(exact)[:, [-found.shape[1]]]).mean())
    assert np.mean(recalls) >= 0.95


@pytest.mark.parametrize("half_life", [None, 500])
def test_shift_is_reported_and_recall_holds_throughout(half_life):
    vectors = generate_vectors("power-law", 10_200)
    vectors[6100:] = vectors[6100:, ::-1]
    old_queries, vectors, new_queries = np.split(vectors, [100, 10_100])
    stream = add_batches(VectorStream(half_life=half_life, false_alarm_rate=1e-4), vectors[:6000])
    before = stream.get_drift_report()
    for end in range(6500, 10_001, 500):
        add_batches(stream, vectors[end - 500 : end])
        for queries in (old_queries, new_queries):
            assert measure_recall(stream, queries, vectors[:end]) >= 0.95
    after = stream.get_drift_report()
    assert (before.drifting, after.drifting) == (False, True)
    assert after.explained_variance < before.explained_variance
    assert before.above_edge > 0 < before.noise_edge
    assert not stream.accept_drift().get_drift_report().drifting


def test_searches_are_consistent_during_additions_removals_and_rebuilds():
    vectors = generate_vectors("clustered", 11_000, 16)
    stream, is_finished = add_batches(VectorStream(), vectors[:3000]), Event()

    def search_until_finished():
        search_count = 0
        while not is_finished.wait(0.002):
            scores, ids = stream.search_neighbors(vectors[:4], 5)
            exact = compute_exact_scores(vectors[:4], vectors[ids.ravel()]).reshape(4, 4, 5)
            assert ids[:, 0].tolist() == [0, 1, 2, 3]
            assert scores == pytest.approx(exact[range(4), range(4)], abs=1e-5)
            search_count += 1
        return search_count

    def write_batches(first_id):
        for start in range(first_id, 11_000, 2000):
            stream.add_vectors(range(start, start + 1000), vectors[start : start + 1000])
            assert stream.search_neighbors(vectors[start], 1)[1].item() == start
            stream.remove_vectors([start])
            assert start not in stream.search_neighbors(vectors[start], 5)[1]
        stream.rebuild_index()

    with ThreadPoolExecutor(4) as executor:
        readers = [executor.submit(search_until_finished) for _ in range(2)]
        try:
            list(executor.map(write_batches, [3000, 4000]))
        finally:
            is_finished.set()
    assert all(reader.result() > 0 for reader in readers)
    assert len(stream) == 11_000 - 8


def test_documented_example_runs_without_opencv_or_sql(tmp_path):
    root = Path(__file__).parents[2]
    page = (root / "docs" / "vectors.md").read_text()
    code, expected_output = re.search(
        r"```python\n(.*?)```.*?```text\n(.*?)```", page, re.S
    ).groups()
    check = "import sys; assert not {'cv2', 'sqlalchemy', 'sqlite3'} & sys.modules.keys()"
    setup = f"import os, stream_pca; os.chdir({str(tmp_path)!r})"
    command = [sys.executable, "-c", "\n".join([setup, code, check])]
    assert subprocess.check_output(command, cwd=root, text=True) == expected_output
