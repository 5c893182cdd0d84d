import time
from io import BytesIO

import av
import numpy as np
import pytest

from stream_pca.sources.live_decoder import MAX_PACKET_AGE_S, LiveDecoder

FRAME_COUNT, KEYFRAME_INTERVAL, LEVEL_STEP = 12, 5, 20


@pytest.fixture
def container():
    """An H.264 stream in which the gray level of a frame is `LEVEL_STEP` times its index."""
    options = {"tune": "zerolatency", "g": str(KEYFRAME_INTERVAL), "sc_threshold": "0", "qp": "1"}
    with av.open(buffer := BytesIO(), "w", format="mp4") as output:
        stream = output.add_stream("libx264", 15, options=options)
        stream.codec_context.width = stream.codec_context.height = 32
        for index in range(FRAME_COUNT):
            image = np.full((32, 32, 3), LEVEL_STEP * index, np.uint8)
            output.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        output.mux(stream.encode(None))
    with av.open(BytesIO(buffer.getvalue())) as container:
        yield container


def decode_backlogs(container, lengths, late_index=None):
    """Return the index that each packet's frame shows, or None for a dropped packet."""
    frames, stream = [], container.streams.video[0]
    stream.codec_context.thread_count = 1
    decoder = LiveDecoder(stream, 0.0, lambda frame, _: frames.append(frame))
    packets = enumerate(container.demux())
    for length in lengths:
        for index, packet in (next(packets) for _ in range(length)):
            age_s = 2 * MAX_PACKET_AGE_S if index == late_index else -60
            decoder.packets.append((packet, time.monotonic() - age_s))
        decoder.decode_backlog()
    return [frame and round(frame.get_color().mean() / LEVEL_STEP) for frame in frames]


def test_a_backlog_is_decoded_from_its_last_keyframe(container):
    expected = [0, 1, 2, None, None, 5, 6, 7, 8, None, 10, 11]
    assert decode_backlogs(container, [3, 4, 0, 2, 3]) == expected


def test_a_late_packet_is_dropped_with_those_that_depend_on_it(container):
    assert decode_backlogs(container, [1] * 7, late_index=2) == [0, 1, None, None, None, 5, 6]
