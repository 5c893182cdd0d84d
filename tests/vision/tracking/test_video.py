from dataclasses import replace

import cv2
import numpy as np
import pytest

from stream_pca.vision.tracking.state import LOST_TRACK_TIMEOUT_S, MAX_OBSERVATION_COUNT
from tests.vision.scenes import (
    PIPELINE,
    CountingDetector,
    add_noise,
    create_frame,
    get_center,
    is_box_at,
    render_scene,
    track_video,
)


def sway_face(person, offset_s, x=160, y=120, side=70):
    """Return a face for `render_scene` that moves slightly."""
    return person, x + 4 * np.sin(3 * offset_s), y + 3 * np.cos(2 * offset_s), side


def identify_tracks(tracks, candidates):
    """Return, for each track, the set of `candidates` that its observations show."""
    faces = [
        PIPELINE.detect_faces(render_scene((person, 160, 120, 70)))[0] for person in candidates
    ]
    gallery = PIPELINE.embed_faces(faces)

    def identify_observations(track):
        rows = PIPELINE.embed_faces([observation.face for observation in track.observations])
        return {candidates[np.linalg.norm(gallery - row, axis=1).argmin()] for row in rows}

    return [identify_observations(track) for track in tracks]


@pytest.mark.parametrize("fps", [1, 2, 5, 15, 60])
def test_moving_face_is_one_track_at_any_frame_rate(fps):
    def render(offset_s):
        return render_scene((0, 50 + 55 * offset_s, 120, round(50 + 8 * offset_s)))

    [track] = track_video(render, 4, fps)
    assert track.start_s < 0.4
    assert track.end_s >= 3
    assert not track.is_static
    assert all(
        abs(get_center(observation.face.box)[0] - 50 - 55 * observation.offset_s) < 10
        for observation in track.observations
    )


@pytest.mark.parametrize("seed", range(12))
def test_face_visible_for_one_second_is_tracked(seed):
    rng = np.random.default_rng(seed)
    start_s, x, y, speed = rng.uniform([1, 60, 50, -40], [2, 260, 190, 40])
    side = round(40 * 2 ** rng.uniform(0, 1.2))

    def render(offset_s):
        since_s = offset_s - start_s
        return (
            render_scene((seed, x + speed * since_s, y, side))
            if 0 <= since_s < 1
            else render_scene()
        )

    [track] = track_video(render, 3.2)
    assert start_s <= track.start_s <= track.end_s <= start_s + 1.1


def test_track_ends_once_and_soon_after_its_face_has_left():
    tracker, visibility, ended = PIPELINE.create_tracker(), [], []
    for offset_s in np.arange(0, 7, 0.1):
        image = render_scene(sway_face(0, offset_s)) if offset_s < 2 else render_scene()
        ended += [
            (offset_s, track) for track in tracker.process_frame(create_frame(image, offset_s))
        ]
        visibility += [(offset_s, track.is_visible) for track in tracker.tracks]
    [(ended_s, track)] = ended
    assert 2 < ended_s < 2.5 + LOST_TRACK_TIMEOUT_S
    assert track.end_s == pytest.approx(2, abs=0.3)
    assert all(is_visible == (offset_s < 2) for offset_s, is_visible in visibility)
    assert tracker.close() == []


def test_long_track_keeps_few_observations_spread_over_time():
    [track] = track_video(lambda offset_s: render_scene(sway_face(0, offset_s)), 30, fps=5)
    offsets_s = [observation.offset_s for observation in track.observations]
    assert len(offsets_s) == MAX_OBSERVATION_COUNT
    assert offsets_s == sorted(offsets_s)
    assert offsets_s[-1] - offsets_s[0] > 15


def test_occluded_face_keeps_its_track():
    def render(offset_s):
        return (
            render_scene()
            if 1 < offset_s < 2.5
            else render_scene(sway_face(0, offset_s, x=120 + 20 * offset_s))
        )

    [track] = track_video(render, 4)
    assert track.end_s > 3.5


@pytest.mark.parametrize("person", range(3))
def test_partial_occlusion_starts_no_track(person):
    def render(offset_s):
        image = render_scene(sway_face(person, offset_s))
        if 1 < offset_s < 1.9:
            cv2.circle(image, (185, 150), 22, (120, 140, 190), -1)
        return image

    assert len(track_video(render, 3)) == 1


@pytest.mark.parametrize("first", range(0, 12, 3))
def test_cut_to_another_person_at_the_same_position_starts_a_track(first):
    tracks = track_video(
        lambda offset_s: render_scene(sway_face(first + int(offset_s / 1.2), offset_s)), 3.6
    )
    assert identify_tracks(tracks, range(first, first + 3)) == [{first}, {first + 1}, {first + 2}]


@pytest.mark.parametrize(
    ("first", "second", "speed"), [(0, 1, 40), (2, 3, 70), (4, 5, 150), (7, 6, 25)]
)
def test_crossing_people_keep_their_tracks(first, second, speed):
    def render(offset_s):
        step = speed * offset_s
        return render_scene((first, 70 + step, 120, 70), (second, 250 - step, 124, 70))

    tracks = track_video(render, 180 / speed)
    assert sorted(identify_tracks(tracks, [first, second]), key=min) == sorted(
        [{first}, {second}], key=min
    )


def test_static_face_is_one_track_for_hours_and_needs_no_detection():
    detector = CountingDetector()
    tracker = detector.create_tracker()
    static_scene = render_scene((0, 160, 120, 70))
    frames = [add_noise(static_scene, 4, seed) for seed in range(7)]
    offsets_s = np.r_[0:20:0.1, 20:500, 500 : 8 * 3600 : 115]
    for index, offset_s in enumerate(offsets_s):
        gain = 1 - 0.6 * offset_s / offsets_s[-1]
        image = cv2.convertScaleAbs(frames[index % 7], alpha=gain)
        assert tracker.process_frame(create_frame(image, offset_s)) == []
        assert detector.refinement_count < 10 or offset_s > 500  # Later gaps need a detection.
    [track] = tracker.close()
    assert track.is_static


def test_static_track_survives_repeated_occlusion():
    static_scene, empty_scene = render_scene((0, 160, 120, 70)), render_scene()
    [track] = track_video(
        lambda offset_s: empty_scene if 60 < offset_s % 70 < 68 else static_scene, 210, fps=3
    )
    assert track.is_static


def test_static_scene_is_not_searched_until_it_changes():
    detector = CountingDetector()
    tracker = detector.create_tracker()
    for index in range(100):
        tracker.process_frame(create_frame(add_noise(render_scene(), 4, index), index / 10))
    assert detector.searched_area < 3.1 * 320 * 240 / 40**2
    for index in range(100, 108):
        tracker.process_frame(
            create_frame(add_noise(render_scene((0, 160, 120, 70)), 4, index), index / 10)
        )
    assert len(tracker.tracks) == 1


@pytest.mark.parametrize(("is_lagging", "pass_count"), [(False, 24), (True, 3)])
def test_low_frame_rate_adds_passes_and_lag_removes_them(is_lagging, pass_count):
    detector = CountingDetector()
    tracker = detector.create_tracker()
    tracker.process_frame(create_frame(render_scene(sway_face(0, 0)), 0.0))
    detector.pass_indices.clear()
    for offset_s in 0.7 * np.arange(1, 13):
        tracker.process_frame(
            create_frame(render_scene(sway_face(0, offset_s)), offset_s), is_lagging=is_lagging
        )
    assert len(detector.pass_indices) == pass_count
    [track] = tracker.close()
    assert len(track.observations) == MAX_OBSERVATION_COUNT


def test_skipped_frames_are_not_converted():
    tracker, first = PIPELINE.create_tracker(), create_frame(render_scene((0, 160, 120, 70)), 0.0)
    tracker.process_frame(first)
    assert (
        tracker.process_frame(replace(first, offset_s=1 / 30, get_gray=None, get_color=None)) == []
    )
    assert len(tracker.tracks) == 1


def test_badge_on_the_chest_starts_no_track_but_a_baby_does():
    def create_renderer(side):
        return lambda t: render_scene(
            sway_face(0, t, y=80, side=150), sway_face(1, t, y=260, side=side), size=(320, 340)
        )

    [track] = track_video(create_renderer(44), 2)
    assert is_box_at(track.box, 160, 80, 150)
    assert len(track_video(create_renderer(80), 2)) == 2


def test_only_the_region_starts_tracks():
    def render(offset_s):
        return render_scene(sway_face(0, offset_s, x=70), sway_face(1, offset_s, x=240))

    [track] = track_video(render, 2, tracker=PIPELINE.create_tracker(region=(0.5, 0.1, 0.5, 0.9)))
    assert is_box_at(track.box, 240, 120, 70)


def test_track_survives_a_resolution_change():
    def render(offset_s):
        image = render_scene(sway_face(0, offset_s, x=200))
        return image if offset_s < 1.5 else cv2.resize(image, (640, 480))

    [track] = track_video(render, 3)
    assert is_box_at(track.box, 400, 240, 140)


@pytest.mark.parametrize("size", [(1, 1), (2, 300), (16, 16), (333, 7)])
def test_frames_smaller_than_a_face_have_no_track(size):
    assert (
        track_video(
            lambda offset_s: add_noise(render_scene(size=size), 30, round(offset_s * 15)), 1
        )
        == []
    )
