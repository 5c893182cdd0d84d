import pytest

from stream_pca.errors import InputError, UsageError
from stream_pca.sources import Video
from tests.scenes import ANA, BEN, CY, FPS, write_clip


def test_each_track_of_a_video_is_one_sighting(enrolled_recognizer, tmp_path):
    clip = write_clip(tmp_path / "door.mp4", (7, ANA), (4,), (2, CY, BEN))
    events = sorted(enrolled_recognizer.watch(clip), key=lambda each: (each.offset_s > 7, each.box))
    assert [event.name for event in events] == ["Ana", None, "Ben"]
    assert {(event.source, event.file) for event in events} == {(str(clip), str(clip))}
    assert len(list(enrolled_recognizer.sightings())) == 3


def test_truncated_video_records_its_open_track_before_the_error(enrolled_recognizer, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", (6, ANA))
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    with pytest.raises(InputError, match=r"a\.mp4: the file is cut off"):
        list(enrolled_recognizer.watch(clip))
    assert [event.name for event in enrolled_recognizer.sightings()] == ["Ana"]


def test_annotated_video_has_every_frame_and_a_box(enrolled_recognizer, tmp_path):
    clip, output_path = write_clip(tmp_path / "a.mp4", (2, ANA)), tmp_path / "out.mp4"
    list(enrolled_recognizer.watch(clip, annotate=output_path))
    with Video(output_path) as video:
        images = [frame.get_color().astype(int) for frame in video]
    assert len(images) == 2 * FPS
    green_pixel_count = (images[-1][..., 1] - images[-1][..., 2] > 80).sum()
    assert green_pixel_count > 500


@pytest.mark.parametrize("source", ["in/a.mp4", "in"])
def test_annotation_does_not_overwrite_a_source(enrolled_recognizer, tmp_path, source):
    clip = write_clip(tmp_path / "in/a.mp4", (1, ANA))
    original_bytes = clip.read_bytes()
    with pytest.raises(UsageError):
        list(enrolled_recognizer.watch(tmp_path / source, annotate=clip))
    assert clip.read_bytes() == original_bytes
