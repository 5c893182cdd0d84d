"""A detector and an embedder as a user would write them."""

from types import SimpleNamespace

import cv2
import numpy as np

from stream_pca.records.embedders import EmbedderSpec
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.vision.overrides import PipelineOverrides
from stream_pca.vision.pipeline import FacePipeline


class HaarDetector:
    """OpenCV's cascade with its standard dense search. It provides no landmarks."""

    def __init__(self):
        path = cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml"
        self._classifier = cv2.CascadeClassifier(path)

    def detect_faces(self, image, min_size_px):
        gray = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        boxes = self._classifier.detectMultiScale(gray, minSize=(min_size_px, min_size_px))
        return [SimpleNamespace(box=box, score=0.9, landmarks=None) for box in boxes]


class ThumbnailEmbedder:
    """A high-pass filtered thumbnail of the inner face."""

    spec = EmbedderSpec(fingerprint="thumbnail-1", dimension=400)

    def embed_faces(self, chips):
        rows = []
        for chip in chips:
            gray = chip[36:104, 28:84].mean(axis=2)
            thumbnail = cv2.resize(gray, (20, 20), interpolation=cv2.INTER_AREA)
            rows.append((thumbnail - cv2.GaussianBlur(thumbnail, (0, 0), 1)).ravel())
        return np.reshape(rows, (len(chips), 400))


def create_pipeline(**options):
    overrides = PipelineOverrides(**options)
    return FacePipeline(overrides.apply_to(PipelineConfig()), objects=overrides.collect_objects())
