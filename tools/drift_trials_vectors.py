"""Measure the false alarms and the power of drift detection on synthetic vector streams."""

import itertools
from dataclasses import dataclass

import numpy as np

import stream_pca
from stream_pca.subspace.random_matrix import bbp_threshold
from stream_pca.vectors.drift.detector import SubspaceDriftDetector

FACTOR_VARIANCES = (40.0, 20.0, 12.0, 8.0, 6.0)
DEGREES_OF_FREEDOM = 3
WARM_UP_WINDOWS, FACTORS_PER_STREAM = 22, 20
NOISE_KINDS = ("normal", "t-rows", "t-columns", "power-law")


@dataclass
class FactorStream:
    """Five factors plus noise of unit variance.

    `noise_kind` is "normal"; "t-rows", multivariate Student's t; "t-columns", independent Student's
    t in each column; or "power-law", normal with variances proportional to 1 / rank.
    """

    dimension: int
    noise_kind: str
    rng: np.random.Generator

    def __post_init__(self):
        axes = np.linalg.qr(self.rng.normal(size=(self.dimension, len(FACTOR_VARIANCES))))[0]
        self.loadings = (axes * np.sqrt(FACTOR_VARIANCES)).T.astype(np.float32)

    def draw_spike(self, window_size, bbp_multiple=2):
        """Return a random direction whose squared norm is a multiple of the BBP threshold."""
        direction = self.rng.normal(size=self.dimension)
        variance = bbp_multiple * bbp_threshold(self.dimension / window_size)
        return (direction * np.sqrt(variance) / np.linalg.norm(direction)).astype(np.float32)

    def draw_vectors(self, count, spike=None):
        rng, shape = self.rng, (count, self.dimension)
        if self.noise_kind == "t-columns":
            vectors = rng.standard_t(DEGREES_OF_FREEDOM, shape).astype(np.float32)
            vectors *= np.sqrt(1 - 2 / DEGREES_OF_FREEDOM)
        else:
            vectors = rng.standard_normal(shape, np.float32)
        if self.noise_kind == "power-law":
            variances = 1 / np.arange(1, self.dimension + 1)
            vectors *= np.sqrt(variances / variances.mean())
        vectors += rng.standard_normal((count, len(self.loadings)), np.float32) @ self.loadings
        if self.noise_kind == "t-rows":
            chi_squared = rng.chisquare(DEGREES_OF_FREEDOM, (count, 1))
            vectors *= np.sqrt((DEGREES_OF_FREEDOM - 2) / chi_squared)
        if spike is not None:
            vectors += rng.standard_normal((count, 1), np.float32) * spike
        return vectors


@dataclass
class TrialCounts:
    window_count: int = 0
    drifting_window_count: int = 0
    trial_count: int = 0
    detection_count: int = 0

    def __str__(self):
        return (
            f"{self.drifting_window_count} of {self.window_count} unchanged windows drifting; "
            f"{self.detection_count} of {self.trial_count} factors detected within two windows"
        )


def run_stream(send_window, stream, window_size, counts):
    """Send unchanged windows, and after `WARM_UP_WINDOWS` plant a new factor at intervals.

    `send_window` consumes vectors and returns the `DriftReport`.
    """

    def send_unchanged_windows(window_count):
        for _ in range(window_count):
            report = send_window(stream.draw_vectors(window_size))
            counts.window_count += bool(report.threshold_ratios)
            counts.drifting_window_count += report.drifting

    send_unchanged_windows(WARM_UP_WINDOWS)
    for _ in range(FACTORS_PER_STREAM):
        spike = stream.draw_spike(window_size)
        reports = [send_window(stream.draw_vectors(window_size, spike)) for _ in range(2)]
        counts.trial_count += 1
        counts.detection_count += any(report.drifting for report in reports)
        # The next window is tested together with a planted one, and then the alarm has to end.
        while send_window(stream.draw_vectors(window_size)).drifting:
            pass
        send_unchanged_windows(4)


def create_receiver(dimension, use_vector_stream):
    """Return a `send_window` function with default parameters."""
    if not use_vector_stream:
        return SubspaceDriftDetector(dimension).update_statistics
    vector_stream = stream_pca.VectorStream()
    return lambda vectors: vector_stream.partial_fit(vectors).get_drift_report()


def run_vector_trials(args):
    for dimension, noise_kind in itertools.product(args.dimensions, args.noise):
        counts = TrialCounts()
        for trial in range(args.trials):
            rng = np.random.default_rng(
                [args.seed, trial, dimension, NOISE_KINDS.index(noise_kind)]
            )
            send_window = create_receiver(dimension, args.vector_stream)
            run_stream(send_window, FactorStream(dimension, noise_kind, rng), args.window, counts)
        print(f"dimension {dimension}, {noise_kind}: {counts}", flush=True)
