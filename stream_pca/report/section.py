"""The records of a report, and the formatting that its captions share."""

from dataclasses import dataclass
from datetime import tzinfo

from stream_pca.records.pipeline import PipelineConfig
from stream_pca.records.times import convert_to_datetime


@dataclass(frozen=True)
class SectionImage:
    """One encoded figure."""

    label: str
    """The alternative text, which is also the name of the image's slider position."""
    data: bytes
    media_type: str


@dataclass(frozen=True)
class Section:
    """A figure with its caption. Text is unescaped, and may contain user-supplied names."""

    id: str
    """Unique within a report. Contains only letters, digits and hyphens."""
    title: str
    caption: str
    images: tuple[SectionImage, ...] = ()
    """Several images are the positions of a slider. Empty if the section is only text."""


def get_sample_noun(config: PipelineConfig) -> str:
    """Return the captions' word for one sample. A precropped image need not be a face."""
    return "image" if config.cropped else "face"


def format_local_time(timestamp: float, time_zone: tzinfo | None = None) -> str:
    """Format `timestamp`, in seconds since the epoch, in `time_zone`, by default local time."""
    return convert_to_datetime(timestamp, time_zone).strftime("%Y-%m-%d %H:%M")
