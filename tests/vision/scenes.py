"""Synthetic people in a room, as photos and as video frames."""

from functools import cache
from itertools import count, islice

import cv2
import numpy as np

from stream_pca.records.images import Box, Frame
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.synthetic import PORTRAIT_FACE_FRACTION, draw_person, render_portrait
from stream_pca.vision.analyzer import FaceAnalyzer
from stream_pca.vision.detectors.cascade import CascadeDetector
from stream_pca.vision.geometry import RotatedBox
from stream_pca.vision.imaging import convert_to_gray
from stream_pca.vision.pipeline import FacePipeline
from stream_pca.vision.tracking.video import VideoTracker

PIPELINE = FacePipeline(PipelineConfig())


@cache
def select_detectable_people():
    """Twelve seeds that the cascade detects confidently. It misses a few synthetic faces."""
    detector, proposal = CascadeDetector(), RotatedBox(100, 100, 200 * PORTRAIT_FACE_FRACTION)

    def is_detectable(person):
        box = detector.refine_proposal(render_portrait(person), proposal)
        return box is not None and box.confidence > 0.6

    return list(islice(filter(is_detectable, count()), 12))


@cache
def _render_background(width, height):
    patches = np.random.default_rng(0).integers(70, 120, (4, 5, 3), np.uint8)
    return cv2.resize(patches, (width, height))


def render_scene(*faces, size=(320, 240)):
    """Each face is (person index, center x, center y, side)."""
    image = _render_background(*size).copy()
    for index, x, y, side in faces:
        box = Box(round(x - side / 2), round(y - side / 2), side, side)
        draw_person(image, select_detectable_people()[index], box)
    return image


def add_noise(image, sigma, seed=0):
    noise = np.random.default_rng(seed).standard_normal(image.shape[:2], np.float32)[..., None]
    return np.clip(image + sigma * noise, 0, 255).astype(np.uint8)


def create_frame(image, offset_s):
    gray = convert_to_gray(image)
    return Frame(offset_s, image.shape[1], image.shape[0], lambda: gray, lambda: image)


def track_video(render, duration_s, fps=15, tracker=None):
    """Return all tracks of the video whose frame at each offset is `render(offset_s)`."""
    tracker, ended = tracker or PIPELINE.create_tracker(), []
    for offset_s in np.arange(round(duration_s * fps)) / fps:
        ended += tracker.process_frame(create_frame(render(offset_s), float(offset_s)))
    return sorted(ended + tracker.close(), key=lambda track: track.id)


def get_center(box):
    return box.x + box.w / 2, box.y + box.h / 2


def is_box_at(box, x, y, side):
    distance = np.hypot(*np.subtract(get_center(box), (x, y)))
    return distance < 0.2 * side and 0.75 < box.w / side < 1.35


class CountingDetector(CascadeDetector):
    """`searched_area` is in squares of the minimum face size, to which the cost is proportional."""

    def __init__(self):
        super().__init__()
        self.searched_area = self.refinement_count = 0
        self.pass_indices = set()

    def propose_regions(self, image, min_px, max_px, pass_indices):
        self.searched_area += len(pass_indices) * image.shape[0] * image.shape[1] / min_px**2
        self.pass_indices.update(pass_indices)
        return super().propose_regions(image, min_px, max_px, pass_indices)

    def refine_proposal(self, image, proposal):
        self.refinement_count += 1
        return super().refine_proposal(image, proposal)

    def create_tracker(self):
        return VideoTracker(self, FaceAnalyzer(PIPELINE.spec), min_size_px=40)
