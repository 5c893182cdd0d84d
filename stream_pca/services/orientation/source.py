"""The geometry settings of one source, and the report of its estimated correction."""

import logging
from dataclasses import dataclass, field
from typing import Self

from stream_pca.records.images import Region
from stream_pca.records.pipeline import Extension
from stream_pca.settings import SourceSettings
from stream_pca.vision.orientation.correction import Correction
from stream_pca.vision.orientation.estimator import OrientationEstimator
from stream_pca.vision.pipeline import FacePipeline

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class SourceGeometry:
    """`name` labels the log messages. `SourceSettings` describes the other fields."""

    name: str
    region: Region | None = None
    rotation_degrees: float | None = None
    aspect_ratio: float | None = None
    _logged_corrections: set[Correction] = field(default_factory=set, init=False)

    @classmethod
    def from_settings(cls, name: str, settings: SourceSettings) -> Self:
        """Return the geometry of the source `name`."""
        return cls(name, settings.region, settings.rotation_degrees, settings.aspect_ratio)

    @property
    def configured_correction(self) -> Correction:
        """The correction that the settings alone give."""
        return Correction((self.rotation_degrees or 0) % 360, self.aspect_ratio)

    def create_estimator(self, pipeline: FacePipeline) -> OrientationEstimator | None:
        """Return an estimator, or None if both values are set or the detector is a user's own.

        The cost of a user's detector is unknown, and it may rely on receiving whole frames.
        """
        rotation, ratio = self.rotation_degrees, self.aspect_ratio
        if None not in (rotation, ratio) or isinstance(pipeline.config.detector, Extension):
            return None
        return OrientationEstimator(
            pipeline.locate_faces,
            pipeline.min_size_px,
            self.region,
            rotation,
            ratio,
            has_sparse_detector=pipeline.has_sparse_detector,
        )

    def log_estimate(self, correction: Correction) -> None:
        """Log a changed `correction`, but only once for all the files of a directory."""
        if correction == self.configured_correction:
            log.warning("%s: further faces refute the estimated correction; it ends", self.name)
        elif correction not in self._logged_corrections:
            self._logged_corrections.add(correction)
            log.warning(
                "%s: its faces are rotated or squeezed, so frames are corrected with the source "
                "setting {%s}",
                self.name,
                correction.format_settings(),
            )
