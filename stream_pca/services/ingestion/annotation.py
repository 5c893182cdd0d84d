"""The annotated output video."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from stream_pca.errors import InputError, StreamPCAError, UsageError
from stream_pca.recognition.sightings import FaceLabel
from stream_pca.records.images import Image
from stream_pca.services.ingestion.drawing import draw_labels
from stream_pca.sources import VideoWriter

PHOTO_DURATION_S, LAST_FRAME_DURATION_S = 1.0, 0.04
"""How long the output shows a photo, and the last frame of a video."""


class AnnotatedVideoWriter:
    """Concatenates labeled photos and videos. Raises `UsageError` if `path` cannot be written."""

    def __init__(self, path: Path) -> None:
        try:
            self._writer = VideoWriter(path)
        except InputError as error:
            raise UsageError(f"{path}: {error}") from None
        self._path = path
        self._start_s = self._end_s = 0.0

    def start_segment(self) -> None:
        """Start the next input file: offsets count from the end of the output so far."""
        self._start_s = self._end_s

    def write_frame(
        self, image: Image, labels: Sequence[FaceLabel], offset_s: float, duration_s: float
    ) -> None:
        """Write `image` with `labels` at `offset_s` of the current segment."""
        try:
            self._writer.write(draw_labels(image, labels), self._start_s + offset_s)
        except InputError as error:  # An InputError would mark the input file as processed.
            raise StreamPCAError(f"{self._path}: {error}") from None
        self._end_s = self._start_s + offset_s + duration_s

    def close(self) -> None:
        """Finish the output file."""
        self._writer.close()


def check_output_path(path: Path, source_paths: Iterable[Path]) -> None:
    """Raise `UsageError` if `path` is a directory, a source, or a file in a source directory."""
    if (target := path.resolve()).is_dir():
        raise UsageError(f"annotate={path} is a directory; expected a file, such as named.mp4")
    for source in map(Path.resolve, source_paths):
        if target == source or (target.is_relative_to(source) and target.exists()):
            raise UsageError(f"annotate={path} is a source; choose another output file")
