"""The specs of the built-in embedders, available without OpenCV and without model files."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from stream_pca.pretrained import load_pretrained_model
from stream_pca.records.embedders import CalibrationProfile, EmbedderSpec
from stream_pca.records.pipeline import PipelineConfig

PIXEL_IMAGE_PX = 64
"""The side of the gray image that a pixel embedding flattens."""

_PIXEL_PROFILE = CalibrationProfile(
    tail_origin="a conservative estimate for pixel features",
    tail_scale=0.035,
    initial_tail_scale=0.1,
    impostor_location=-0.1,
    same_camera_location=0.7,
    small_gallery_margin=1.15,
    same_identity_threshold=0.94,
    whitening_regularization=30.0,
    shrinkage_pseudocount=10.0,
    whitening_discount=0.5,
    ignores_brightness=True,
)

PIXEL_SPEC = EmbedderSpec(
    fingerprint="pixels-2",
    dimension=PIXEL_IMAGE_PX**2,
    alignment="mean_face",
    calibration_profile=_PIXEL_PROFILE,
    precropped_profile=_PIXEL_PROFILE,
    discounts_repeats=False,
    is_image=True,
)


@cache
def get_gradient_spec() -> EmbedderSpec:
    """Return the gradient embedder's spec.

    Its tail is a least-squares line through the pretrained impostor tail, over the false match
    rates that rest on enough pairs.
    """
    model = load_pretrained_model()
    tail = model.impostor_tail
    reliable = (tail.rates <= 1e-2) & (tail.rates >= 1e-4)
    log_rates, scores = -np.log(tail.rates[reliable]), np.arctanh(tail.scores[reliable])
    scale, location = np.polyfit(log_rates, scores, 1).tolist()
    profile = CalibrationProfile(
        tail_origin="the impostor scores of the pretrained model",
        tail_scale=scale,
        initial_tail_scale=1.45 * scale,  # One camera spreads impostors more than news photos do.
        max_tail_scale=1.8 * scale,
        impostor_location=location,
        same_camera_location=0.35,
        small_gallery_margin=0.01,
        same_identity_threshold=0.55,
        pretrained_moments=model,
        clamp_to_pretrained=True,
        block_size=model.cell_projections.shape[-1],
    )
    return EmbedderSpec(
        fingerprint=f"gradients-{model.fingerprint}",
        dimension=len(model.mean),
        alignment="mean_face",
        calibration_profile=profile,
        precropped_profile=replace(
            profile,
            initial_tail_scale=0.045,
            max_tail_scale=math.inf,
            small_gallery_margin=0.06,
            same_identity_threshold=0.8,
            clamp_to_pretrained=False,
            block_size=0,
        ),
        aligns_precropped=True,
        index_kind="hamming",
    )


def get_stored_spec(config: PipelineConfig, fingerprint: str, dimension: int) -> EmbedderSpec:
    """Return the spec in effect for a store, without loading its embedder.

    Parameters
    ----------
    config : PipelineConfig
        The stored configuration.
    fingerprint : str
        The fingerprint of the stored embeddings.
    dimension : int
        Their length.

    Returns
    -------
    EmbedderSpec
        Adapted to `config.cropped`, like `FacePipeline.spec`.
    """
    if config.features == "gradients":
        spec = get_gradient_spec()
    elif config.features == "pixels":
        spec = PIXEL_SPEC
    else:
        spec = config.embedder_spec or EmbedderSpec(fingerprint, dimension)
    spec = replace(spec, fingerprint=fingerprint, dimension=dimension)
    return spec.adapt_to_input(precropped=config.cropped)
