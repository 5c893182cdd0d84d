"""The adaptive acceptance threshold.

Impostor scores follow the models of `stream_pca.vectors.calibration`. Each source of evidence gives
an estimate of the threshold, and the highest applies.
"""

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np

from stream_pca.recognition.impostor_excess import ImpostorExcess
from stream_pca.records.embedders import CalibrationProfile
from stream_pca.records.images import Vectors
from stream_pca.vectors.calibration import (
    STD_TO_SCALE_RATIO,
    compute_z_score,
    estimate_max_location,
    estimate_normal_moments,
    estimate_tail_scale,
)

SAFETY_FACTOR = 0.5
"""The target is this fraction of `false_name_rate`, to allow for estimation error."""

PROFILE_RATE = 0.01
"""The rate at which `CalibrationProfile.same_camera_location` is specified."""

TOP_COHORT_SIZE, MIN_TAIL_COHORT_SIZE = 8, 12
"""A tail is fitted to the 8 most similar of at least 12 other people, since those share the probe's
camera and pose."""

NORMAL_STD_TO_SCALE_RATIO = 2.5
"""The standard deviation over the scale of that tail: a normal distribution's near its top 2%."""

MIN_COHORT_SIZE, MIN_STRANGER_COUNT = 2, 12
"""A single cohort score could be of the same person, and fewer strangers all of one resident."""

PROFILE_PSEUDOCOUNT = 4
"""At this many other people, the gallery weighs as much as the profile."""

STD_PSEUDOCOUNT = 10
"""The same for the standard deviation of the cohort, whose error is multiplied by a z-score."""

SIDE_VIEW_FACTOR = 0.85
"""Scales the same-camera estimate for a side view, which seldom has the pose of the enrolled faces.
It applies only with a cohort, whose scores rise if the gallery does share that pose."""


class ThresholdSource(Enum):
    """The estimate that determined a threshold. The values are released text of `rests_on`."""

    PROFILE = "how high unrelated people score against a gallery of this size"
    SAME_CAMERA = "how alike each person's enrolled faces are, as a stranger may share their camera"
    COHORT = "how high the enrolled people score against each other"
    STRANGERS = "how high the strangers seen here score"


@dataclass(frozen=True)
class Threshold:
    """The lowest accepted score, and the estimate that determined it."""

    score: float
    source: ThresholdSource


@dataclass(frozen=True, eq=False)
class ThresholdInputs:
    """The evidence about one probe and its most similar template."""

    gallery_size: int
    comparison_count: int
    """`gallery_size` plus the additional directions of this template."""
    excess: ImpostorExcess
    is_side_view: bool
    template_concentration: float
    outlier_similarity: float
    """The score that probe and template would reach only by being outliers in the same way, as
    with a framing or a camera that the subspace does not describe."""
    top_cohort_scores: Vectors
    """Scores of the probe against the other shortlisted templates."""
    sampled_cohort_scores: Vectors
    """Scores of the probe against a sample of the other templates, similar or not."""
    stranger_scores: Vectors
    """Scores of distinct unlabeled people against the template."""


def compute_threshold(
    profile: CalibrationProfile, false_name_rate: float, inputs: ThresholdInputs
) -> Threshold:
    """Return the score that at most the fraction `false_name_rate` of impostors would reach."""
    size, excess, rate = inputs.gallery_size, inputs.excess, SAFETY_FACTOR * false_name_rate
    # Bonferroni correction: each template is one more comparison that an impostor can pass.
    gallery_term = math.log(inputs.comparison_count / rate)
    sample, initial_scale = inputs.sampled_cohort_scores, profile.initial_tail_scale
    scale = estimate_tail_scale(sample, initial_scale, PROFILE_PSEUDOCOUNT)
    scale = min(max(profile.tail_scale, scale), profile.max_tail_scale)
    profile_scale = min(scale, initial_scale)
    margin = profile.small_gallery_margin * PROFILE_PSEUDOCOUNT / (PROFILE_PSEUDOCOUNT + size - 1)
    profile_score = math.tanh(profile.impostor_location + margin + profile_scale * gallery_term)
    scores = {
        ThresholdSource.PROFILE: excess.raise_threshold(
            profile_score, compute_z_score(rate / inputs.comparison_count)
        ),
        ThresholdSource.SAME_CAMERA: _estimate_same_camera_score(
            profile, rate, inputs, margin, profile_scale
        ),
    }
    if len(sample) >= MIN_COHORT_SIZE:
        scores[ThresholdSource.COHORT] = _estimate_cohort_score(profile, rate, inputs)
    if (count := len(inputs.stranger_scores)) >= MIN_STRANGER_COUNT:
        location = estimate_max_location(inputs.stranger_scores, scale) - scale * math.log(count)
        # The strangers may all be unrecognized faces of this person, so this estimate is capped.
        cap = inputs.template_concentration * profile.same_identity_threshold
        scores[ThresholdSource.STRANGERS] = min(math.tanh(location + scale * gallery_term), cap)
    source = max(scores, key=scores.__getitem__)
    return Threshold(scores[source], source)


def compute_min_threshold(
    profile: CalibrationProfile, false_name_rate: float, gallery_size: int
) -> float:
    """Return a lower bound of `compute_threshold`: its profile estimate at the lowest scale."""
    scale = min(profile.tail_scale, profile.initial_tail_scale, profile.max_tail_scale)
    gallery_term = math.log(gallery_size / (SAFETY_FACTOR * false_name_rate))
    return math.tanh(profile.impostor_location + scale * gallery_term)


def estimate_cohort_moments(
    profile: CalibrationProfile, inputs: ThresholdInputs
) -> tuple[float, float]:
    """Return the mean and deviation of the Fisher-transformed `inputs.sampled_cohort_scores`."""
    return estimate_normal_moments(
        inputs.sampled_cohort_scores,
        prior_mean=math.atanh(inputs.excess.offset),
        prior_std=STD_TO_SCALE_RATIO * profile.initial_tail_scale + inputs.excess.std,
        pseudocounts=(PROFILE_PSEUDOCOUNT, STD_PSEUDOCOUNT),
    )


def _estimate_same_camera_score(
    profile: CalibrationProfile, rate: float, inputs: ThresholdInputs, margin: float, scale: float
) -> float:
    """Return the threshold for an impostor who shares a camera with this template alone."""
    # Cameras vary, so a lower rate must allow for a worse one. The factor assumes normality.
    camera_factor = math.sqrt(math.log(rate) / math.log(SAFETY_FACTOR * PROFILE_RATE))
    location = profile.same_camera_location * camera_factor + margin
    score = inputs.template_concentration * math.tanh(location - scale * math.log(rate))
    if inputs.is_side_view and len(inputs.sampled_cohort_scores) >= MIN_COHORT_SIZE:
        score *= SIDE_VIEW_FACTOR
    score = inputs.excess.raise_threshold(score, compute_z_score(rate))
    return inputs.outlier_similarity + (1 - inputs.outlier_similarity) * score


def _estimate_cohort_score(
    profile: CalibrationProfile, rate: float, inputs: ThresholdInputs
) -> float:
    """Return the threshold from the probe's scores against other people.

    This is test normalization (T-norm), applied to the threshold so that scores stay cosines.
    """
    mean, std = estimate_cohort_moments(profile, inputs)
    threshold = mean + std * compute_z_score(rate / inputs.comparison_count)
    if len(inputs.top_cohort_scores) >= MIN_TAIL_COHORT_SIZE:
        scale = std / NORMAL_STD_TO_SCALE_RATIO
        top_scores = np.sort(inputs.top_cohort_scores)[-TOP_COHORT_SIZE:]
        threshold = max(
            threshold, estimate_max_location(top_scores, scale) - scale * math.log(rate)
        )
    return math.tanh(threshold)
