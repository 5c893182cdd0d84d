"""`Recognizer.watch_frames`."""

import math
from itertools import chain, count, cycle

import numpy as np
import pytest

from stream_pca.errors import InputError, UsageError
from tests.scenes import ANA, CY, FPS, render_frames, render_scene


def test_each_visit_is_stored_once_although_the_buffer_is_reused(enrolled_recognizer):
    def overwrite_buffer():
        buffer = render_scene()
        for image in render_frames((1.5, ANA), (1.5, None, CY)):
            buffer[:] = image
            yield buffer

    timestamps = (1.8e9 + index / FPS for index in count())
    sightings = list(
        enrolled_recognizer.watch_frames(overwrite_buffer(), source="door", timestamps=timestamps)
    )
    assert [(each.name, each.source) for each in sightings] == [("Ana", "door"), (None, "door")]
    assert sightings[0].offset_s < 1.5 <= sightings[1].offset_s + 1e-3 < 3
    assert list(enrolled_recognizer.sightings()) == sightings[::-1]


def test_endless_iterable_is_consumed_lazily(enrolled_recognizer):
    frames = cycle(render_frames((1, ANA)))
    assert next(enrolled_recognizer.watch_frames(frames, fps=FPS)).name == "Ana"


@pytest.mark.parametrize("invalid_frame", [None, np.zeros((4, 4)), b"no image"])
def test_invalid_frame_raises_after_the_open_tracks_are_stored(recognizer, invalid_frame):
    frames = chain(render_frames((1, CY)), [invalid_frame])
    with pytest.raises(InputError, match="frame 10"):
        list(recognizer.watch_frames(frames, fps=FPS))
    assert len(list(recognizer.sightings())) == 1


def test_error_of_the_iterable_propagates_after_the_open_tracks_are_stored(recognizer):
    def read_camera():
        yield from render_frames((1, CY))
        raise ConnectionError

    with pytest.raises(ConnectionError):
        list(recognizer.watch_frames(read_camera(), fps=FPS))
    assert len(list(recognizer.sightings())) == 1


@pytest.mark.parametrize("timestamps", [[0], [1, 0.5], [0, math.nan], [0, "1"]])
def test_invalid_timestamp_raises(recognizer, timestamps):
    with pytest.raises(InputError, match="frame 1"):
        list(recognizer.watch_frames([render_scene()] * 2, timestamps=timestamps))


@pytest.mark.parametrize("options", [{"fps": 0}, {"fps": math.nan}, {"fps": 5, "timestamps": []}])
def test_invalid_frame_rate_raises_at_the_call(recognizer, options):
    with pytest.raises(UsageError, match="fps"):
        recognizer.watch_frames([], **options)
