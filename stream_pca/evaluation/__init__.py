"""Open-set identification accuracy on a labeled directory."""

from stream_pca.evaluation.metrics import (
    Accuracy,
    ProbeResult,
    RateEstimate,
    compute_accuracy,
    estimate_rate,
)
from stream_pca.evaluation.protocol import EvaluationResult, SweepResult, evaluate

__all__ = [
    "Accuracy",
    "EvaluationResult",
    "ProbeResult",
    "RateEstimate",
    "SweepResult",
    "compute_accuracy",
    "estimate_rate",
    "evaluate",
]
