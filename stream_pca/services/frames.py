"""Recognition in a stream of images that the caller supplies."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import count
from numbers import Real
from typing import cast

import cv2

from stream_pca.errors import InputError, UsageError
from stream_pca.records.images import Frame, Image
from stream_pca.schemas.events import Event
from stream_pca.services.ingestion.service import IngestionService
from stream_pca.services.inputs import MediaLike, expand_single_inputs

DEFAULT_FPS = 25.0


def ingest_stream(
    ingestion: IngestionService,
    frames: Iterable[Frame],
    source: str,
    run_maintenance: Callable[[], None],
) -> Iterator[Event]:
    """Record and yield the sightings of `frames`.

    `run_maintenance` follows each sighting, because the stream may be endless. An exception of
    `frames` is raised after the sightings of the open tracks.
    """
    errors: list[Exception] = []

    def iterate_until_error() -> Iterator[Frame]:
        try:
            yield from frames
        except Exception as error:
            errors.append(error)

    for event in ingestion.ingest_frames(iterate_until_error(), source):
        yield event
        run_maintenance()
    if errors:
        raise errors[0]


def create_frames(
    images: Iterable[MediaLike], fps: float | None, timestamps: Iterable[float] | None
) -> Iterator[Frame]:
    """Return an iterator that consumes one image and one timestamp per frame.

    The iterator raises `InputError` for an unusable image, and for a timestamp that is missing,
    not finite or decreasing. Offsets count from the first timestamp.

    Raises
    ------
    UsageError
        If `fps` is not a positive number, or is passed together with `timestamps`.
    """
    if timestamps is None:
        rate = DEFAULT_FPS if fps is None else fps
        if not (isinstance(rate, Real) and 0 < rate < math.inf):
            raise UsageError(f"fps must be a finite number above 0, got {fps!r}")
        timestamps = (index / rate for index in count())
    elif fps is not None:
        raise UsageError(f"pass either fps={fps!r} or timestamps, not both")
    return _iterate_frames(images, iter(timestamps))


def _iterate_frames(images: Iterable[MediaLike], timestamps: Iterator[float]) -> Iterator[Frame]:
    start_s = previous_s = -math.inf
    for index, image in enumerate(images):
        time_s = next(timestamps, None)
        if not (isinstance(time_s, Real) and math.isfinite(time_s) and time_s >= previous_s):
            raise InputError(
                f"frame {index}: timestamps must be finite and must not decrease, got {time_s!r}"
            )
        start_s, previous_s = start_s if index else time_s, time_s
        try:
            pixels = expand_single_inputs(image)[0].read_image()
        except (InputError, UsageError) as error:
            raise InputError(f"frame {index}: {error}") from None
        # The tracker keeps earlier frames, and the caller may reuse its buffer.
        yield _create_frame(pixels.copy(), float(time_s - start_s))


def _create_frame(pixels: Image, offset_s: float) -> Frame:
    @cache
    def get_gray() -> Image:
        return cast(Image, cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY))

    return Frame(offset_s, pixels.shape[1], pixels.shape[0], get_gray, lambda: pixels)
