import weakref

import numpy as np

from stream_pca.services.orientation.replay import ReplayBuffer
from stream_pca.sources import Video
from stream_pca.vision.temporal import MAX_AGE_S
from tests.sources.media import create_noisy_frames, write_video


def test_old_frames_free_their_color_pixels_and_can_be_converted_again(tmp_path):
    replay, references, copies = ReplayBuffer(), {}, {}
    with Video(write_video(tmp_path / "a.mp4", create_noisy_frames(20))) as video:
        for frame in video:
            references[frame], copies[frame] = weakref.ref(frame.get_color()), frame.get_color() + 0
            replay.add_frame(frame, has_faces=True, is_needed=True)
    are_recent = [frame.offset_s - each.offset_s <= MAX_AGE_S for each in replay.frames]
    assert set(are_recent) == {False, True}
    assert [references[each]() is not None for each in replay.frames] == are_recent
    assert all(np.array_equal(each.get_color(), copies[each]) for each in replay.frames)
