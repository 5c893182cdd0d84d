"""From a detection to a `Face`: cropping, alignment and quality assessment."""

import math
from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from stream_pca.records.embedders import EmbedderSpec
from stream_pca.records.faces import Face
from stream_pca.records.images import CHIP_PX, CROP_PX, Box, Image
from stream_pca.vision.alignment import (
    align_precropped,
    align_to_arcface,
    align_to_mean_face,
    extract_crop,
)
from stream_pca.vision.detectors.base import Detector, FramedDetection
from stream_pca.vision.enhancement import enhance_face, measure_exposure
from stream_pca.vision.geometry import CROP_FACE_BOX, RotatedBox, fit_box_to_landmarks
from stream_pca.vision.imaging import downsample_pyramid
from stream_pca.vision.quality import assess_detection, assess_quality
from stream_pca.vision.temporal import average_crops

MAX_SINGLE_FRAME_NOISE_STD = 2.0
"""A face with more noise, in gray levels, is averaged over several frames."""

MAX_PRECROPPED_PX = 256
"""A larger precropped image is downsampled to this side, which bounds its stored size."""


class FaceAnalyzer:
    """Produces the chips that an embedder expects. Thread-safe.

    Parameters
    ----------
    spec : EmbedderSpec
        Selects the alignment.
    precropped : bool, default=False
        Whether the store holds precropped images. Their ArcFace chips are not fitted to
        landmarks, so neither are those of the faces in its videos.
    """

    def __init__(self, spec: EmbedderSpec, *, precropped: bool = False) -> None:
        self._spec, self._precropped = spec, precropped

    def analyze_detection(
        self, image: Image, detection: FramedDetection, earlier_images: Iterable[Image] = ()
    ) -> Face:
        """Crop, align and assess the face of `detection` in the color `image`.

        The pretrained frontal face model runs only for the mean face alignment, or to locate
        landmarks that the detector does not provide. `earlier_images` are the preceding frames of
        a video, which are read only to denoise the ArcFace chip and the crop of a noisy face.
        """
        box = detection.rotated_box
        crop = extract_crop(image, box)
        is_arcface = self._spec.alignment == "arcface"
        if is_arcface and box.landmarks:
            crop, chip = _create_enhanced_chip(image, box, crop, earlier_images)
            quality, landmarks = assess_detection(crop, box), box.landmarks
        else:
            aligned = align_to_mean_face(crop)
            quality = assess_quality(aligned.chip, aligned.frontal_face_score, round(box.side))
            in_crop = fit_box_to_landmarks(aligned.landmarks + (0.5 + 0.5j))
            fitted = box.scale_side(CROP_PX / CHIP_PX).map_from_patch(in_crop, CROP_PX)
            chip, landmarks = aligned.chip, box.landmarks or fitted.landmarks
            if is_arcface and self._precropped:
                chip = align_to_arcface(image, box)
            elif is_arcface:
                chip = enhance_face(align_to_arcface(image, fitted))
        return Face(
            detection.box,
            crop,
            chip,
            quality.score,
            quality.rejection_reason,
            landmarks=tuple((point.real, point.imag) for point in landmarks),
            detection_score=detection.score,
        )

    def analyze_crop(self, crop: Image, detector: Detector) -> Face:
        """Align and assess a stored crop again. Only ArcFace alignment runs `detector`."""
        box = detector.locate_in_crop(crop) if self._spec.alignment == "arcface" else CROP_FACE_BOX
        face = self.analyze_detection(crop, FramedDetection.from_rotated_box(box, crop))
        return replace(face, crop=crop)

    def analyze_precropped(self, image: Image) -> Face:
        """Treat the whole `image` as one face, which always passes the quality gate."""
        height, width = image.shape[:2]
        scale = max(width, height) / MAX_PRECROPPED_PX
        if scale > 1:
            size = (max(1, round(width / scale)), max(1, round(height / scale)))
            reduced, _ = downsample_pyramid(image, scale)
            image = np.asarray(cv2.resize(reduced, size, interpolation=cv2.INTER_AREA))
        chip = align_precropped(image) if self._spec.aligns_precropped else image
        return Face(Box(0, 0, width, height), image, chip, quality=1.0)


def _create_enhanced_chip(
    image: Image, box: RotatedBox, crop: Image, earlier_images: Iterable[Image]
) -> tuple[Image, Image]:
    """Return the crop to store and the ArcFace chip, averaged over time if the face is noisy."""
    chip = align_to_arcface(image, box)
    noise_std = measure_exposure(chip).noise_std
    if noise_std <= MAX_SINGLE_FRAME_NOISE_STD:
        return crop, enhance_face(chip)
    if not (others := [extract_crop(each, box) for each in earlier_images]):
        return crop, enhance_face(chip)
    crop = average_crops(crop, others)
    residual_std = noise_std / math.sqrt(1 + len(others))
    return crop, enhance_face(align_to_arcface(crop, CROP_FACE_BOX), residual_std)
