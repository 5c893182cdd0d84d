import io

import numpy as np
import pytest

from stream_pca.vectors.drift.detector import MAX_ALARM_WINDOWS, SubspaceDriftDetector
from stream_pca.vectors.drift.reference import ReferenceModel
from tools.drift_trials_vectors import FactorStream, TrialCounts, run_stream

pytestmark = pytest.mark.filterwarnings("error")

DIMENSION, WINDOW_SIZE = 48, 100


@pytest.fixture
def stream():
    return FactorStream(DIMENSION, "normal", np.random.default_rng(0))


@pytest.fixture
def detector(stream):
    detector = SubspaceDriftDetector(DIMENSION)
    detector.update_statistics(stream.draw_vectors(4000))
    return detector


def reload_detector(detector):
    file = io.BytesIO()
    np.savez(file, **detector.to_arrays())
    file.seek(0)
    arrays = dict(np.load(file, allow_pickle=False))
    for array in arrays.values():
        array.flags.writeable = False
    return SubspaceDriftDetector.from_arrays(arrays)


@pytest.mark.parametrize("noise_kind", ["normal", "t-rows", "t-columns"])
def test_factor_of_twice_the_bbp_threshold_is_detected_without_false_alarms(noise_kind):
    stream, counts = FactorStream(64, noise_kind, np.random.default_rng(0)), TrialCounts()
    run_stream(SubspaceDriftDetector(64).update_statistics, stream, WINDOW_SIZE, counts)
    assert counts.window_count > 90 and counts.drifting_window_count <= 1
    assert counts.detection_count >= 0.95 * counts.trial_count


def test_false_alarm_rate_sets_the_fraction_of_samples_over_a_limit(stream):
    model = ReferenceModel(stream.draw_vectors(4000), false_alarm_rate=0.2)
    alarms = [model.compare_sample(stream.draw_vectors(100)).drifting for _ in range(300)]
    assert 0.1 < np.mean(alarms) < 0.3


def test_report_matches_the_planted_spectrum(detector, stream):
    report = detector.update_statistics(stream.draw_vectors(960))
    assert (report.drifting, report.above_edge, report.new_above_edge) == (False, 5, 0)
    assert report.explained_variance == pytest.approx((86 + 5) / (86 + DIMENSION), abs=0.02)
    assert report.noise_edge == pytest.approx((1 + np.sqrt(43 / 960)) ** 2, rel=0.05)

    changed = detector.update_statistics(stream.draw_vectors(960, stream.draw_spike(960, 100)))
    assert (changed.drifting, changed.above_edge, changed.new_above_edge) == (True, 6, 1)
    assert changed.explained_variance < changed.reference_explained_variance - 0.05


def test_n_components_sets_the_explained_variance(stream):
    report = SubspaceDriftDetector(DIMENSION, 1).update_statistics(stream.draw_vectors(4000))
    assert report.explained_variance == pytest.approx(41 / (86 + DIMENSION), abs=0.03)


@pytest.mark.parametrize("statistic", ["reconstruction_error", "t_squared", "mean_shift"])
def test_each_statistic_detects_its_kind_of_change(detector, stream, statistic):
    vectors = stream.draw_vectors(200)
    vectors += {
        "reconstruction_error": stream.rng.normal(0, 0.5, vectors.shape),
        "t_squared": stream.rng.normal(size=(200, 5)) @ stream.loadings,
        "mean_shift": 0.5 * stream.loadings[0],
    }[statistic]
    assert detector.update_statistics(vectors).threshold_ratios[statistic] > 1


def test_lasting_change_keeps_its_alarm_and_then_becomes_the_reference(detector, stream):
    spike = stream.draw_spike(WINDOW_SIZE, 10)
    reports = [detector.update_statistics(stream.draw_vectors(100, spike)) for _ in range(25)]
    expected = [True] * MAX_ALARM_WINDOWS + [False] * (25 - MAX_ALARM_WINDOWS)
    assert [report.drifting for report in reports] == expected
    assert (reports[-1].alarm_count, reports[-1].above_edge) == (1, 6)


@pytest.mark.parametrize("batch_size", [1, 37, 20_000])
def test_any_batch_size_detects_a_change(stream, batch_size):
    detector, spike = SubspaceDriftDetector(DIMENSION), stream.draw_spike(WINDOW_SIZE, 6)
    for planted, count, expected in [(None, 1000, False), (spike, 300, True)]:
        for _ in range(max(count // batch_size, 2)):
            report = detector.update_statistics(stream.draw_vectors(batch_size, planted))
        assert (report.drifting, report.alarm_count) == (expected, int(expected))


def test_reloading_does_not_change_any_result(stream):
    detector, reloaded = SubspaceDriftDetector(DIMENSION), SubspaceDriftDetector(DIMENSION)
    for spike in [None] * 14 + [stream.draw_spike(WINDOW_SIZE, 10)] * 6:
        batch, reloaded = stream.draw_vectors(70, spike), reload_detector(reloaded)
        assert reloaded.get_report() == detector.get_report()
        assert reloaded.update_statistics(batch) == detector.update_statistics(batch)
    assert reloaded.get_report().drifting


@pytest.mark.parametrize(
    ("dimension", "rank", "scale"), [(1, 1, 1), (2, 2, 1e-20), (16, 0, 1), (16, 3, 1e20)]
)
def test_degenerate_stream_alarms_only_when_it_changes(dimension, rank, scale):
    rng, detector = np.random.default_rng(0), SubspaceDriftDetector(dimension)
    loadings = rng.normal(size=(rank, dimension))
    for count, offset in [(1000, 1), (100, 1), (100, 1), (100, 9)]:
        vectors = scale * (rng.normal(size=(count, rank)) @ loadings + offset)
        report = detector.update_statistics(vectors.astype(np.float32))
        assert report.drifting is (offset == 9)
        assert 0 <= report.explained_variance <= 1 and np.isfinite(report.noise_edge)


def test_one_extreme_outlier_raises_no_alarm(detector, stream):
    vectors = stream.draw_vectors(WINDOW_SIZE)
    vectors[0] = 3e38
    assert detector.update_statistics(vectors).drifting is False


@pytest.mark.parametrize("options", [{"false_alarm_rate": 0}, {"n_components": 0}])
def test_invalid_parameter_is_rejected(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        SubspaceDriftDetector(DIMENSION, **options)
