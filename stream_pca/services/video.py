"""The decode-and-track loop."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from stream_pca.errors import InputError
from stream_pca.records.images import Frame

T = TypeVar("T")


class FrameProcessor(Protocol[T]):
    """A `VideoTracker`, whose results are tracks, or a `StreamProcessor`, with decisions."""

    def process_frame(self, frame: Frame, *, is_lagging: bool = False) -> list[T]:
        """Return the results that `frame` completes."""

    def close(self) -> list[T]:
        """End the open tracks, and return their results."""


@dataclass(frozen=True)
class TrackingStep(Generic[T]):
    """The results of one frame or, if `is_final`, of closing the processor after that frame."""

    frame: Frame
    results: list[T]
    is_final: bool = False


def track_video(frames: Iterable[Frame], processor: FrameProcessor[T]) -> Iterator[TrackingStep[T]]:
    """Yield one step per frame, and then a final step unless `frames` is empty.

    Raises
    ------
    InputError
        If decoding fails. The final step comes first, so a truncated video loses no track.
    """
    frame, decoding_error = None, None
    try:
        for frame in frames:
            yield TrackingStep(frame, processor.process_frame(frame))
    except InputError as error:
        decoding_error = error
    if frame is not None:
        yield TrackingStep(frame, processor.close(), is_final=True)
    if decoding_error:
        raise decoding_error
