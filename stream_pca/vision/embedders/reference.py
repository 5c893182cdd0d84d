"""Synthetic faces of distinct people, on which the impostor scores of an embedder are measured."""

from functools import cache

import cv2
import numpy as np

from stream_pca.pretrained import load_pretrained_model
from stream_pca.records.faces import Face
from stream_pca.records.images import CHIP_PX, Box, Vectors
from stream_pca.vision.pipeline import FacePipeline

REFERENCE_FACE_COUNT = 48
"""Their 1,128 pairs determine the standard deviation to about 3%."""

LIGHTING_COMPONENT_COUNT, LIGHTING_GAIN = 10, 0.3
"""The first eigenfaces encode mostly illumination and pose, so they are attenuated."""

ARCFACE_FACE_BOX = Box(9, 16, 94, 94)
"""The mean face's position in a chip, with its eyes and mouth on the ArcFace template."""

SKIN_BGR, SKIN_VARIATION = (190, 215, 280), 0.15


def embed_reference_faces(pipeline: FacePipeline) -> Vectors:
    """Return one embedding per synthetic person."""
    return pipeline.embed_faces(_render_reference_faces())


@cache
def _render_reference_faces() -> tuple[Face, ...]:
    """Sample the pretrained eigenfaces.

    A network finds these less similar to each other than the drawn heads of `synthetic`, which
    share a style. They are also rendered 50 times as fast.
    """
    model, rng = load_pretrained_model(), np.random.default_rng(0)
    weights = rng.standard_normal((REFERENCE_FACE_COUNT, len(model.eigenfaces)))
    weights *= np.sqrt(model.eigenface_variances)
    weights[:, :LIGHTING_COMPONENT_COUNT] *= LIGHTING_GAIN
    x, y, side, _ = ARCFACE_FACE_BOX
    margins = ((y, CHIP_PX - side - y), (x, CHIP_PX - side - x))
    mean_face, faces = cv2.resize(model.mean_face, (side, side)), []
    for residual in np.tensordot(weights, model.eigenfaces, 1):
        symmetric = (residual + residual[:, ::-1]) / np.sqrt(2)
        gray = mean_face + cv2.resize(symmetric, (side, side), interpolation=cv2.INTER_CUBIC)
        color = SKIN_BGR * rng.uniform(1 - SKIN_VARIATION, 1 + SKIN_VARIATION, 3)
        chip = (np.pad(gray, margins, "edge")[..., None] * color).clip(0, 255).astype(np.uint8)
        faces.append(Face(ARCFACE_FACE_BOX, chip, chip, quality=1.0))
    return tuple(faces)
