import numpy as np
import pytest

from stream_pca.recognition.camera_faults.monitor import MAX_HISTORY_LENGTH, CameraFaultMonitor
from stream_pca.recognition.camera_faults.statistics import CAMERA_DRIFT_CONFIG as CONFIG
from tools.drift_trials import CAUSE_BY_FAULT, apply_defocus, apply_night_mode, apply_side_light


def test_status_reports_the_progress_of_the_reference(new_camera):
    new_camera.send_faces(30)
    status = new_camera.monitor.get_status("door")
    assert (status.drifting, status.faces, status.needed) == (None, 30, 100)
    assert status.embedding is None
    assert new_camera.monitor.render_illumination_change() is None


def test_stationary_source_raises_no_alarm(camera):
    check_count = len(camera.monitor.history)
    assert camera.send_faces(200) == []
    status = camera.monitor.get_status("door")
    assert (status.drifting, status.faces, status.message) == (False, CONFIG.window_size, None)
    assert len(status.history) == check_count + 8
    assert all(0 < max(window.shares.values()) < 1 for window in status.history)


@pytest.mark.parametrize(("fault", "cause"), CAUSE_BY_FAULT.items())
def test_fault_raises_one_alarm_and_repair_one_recovery(camera, fault, cause):
    [alarm] = camera.send_faces(200, fault)
    assert (alarm.drifting, alarm.cause) == (True, cause)
    status = camera.monitor.get_status("back door")
    assert (status.drifting, status.cause) == (True, cause)
    assert status.message.endswith("stream-pca drift --accept 'back door'")

    [recovery] = camera.send_faces(200)
    assert (recovery.drifting, recovery.cause) == (False, cause)
    assert camera.monitor.get_status("back door").message is None


def test_shift_of_the_embeddings_alone_is_something_new(camera):
    shift = np.resize([0.2, -0.2, 0], 4096)
    sightings = [camera.generate_sighting() for _ in range(150)]
    changes = [camera.monitor.observe_face(e + shift, crop, time) for e, crop, time in sightings]
    assert [change.cause for change in changes if change] == ["something new"]
    spectrum = camera.monitor.get_status("door").embedding
    assert spectrum.new_above_edge == 1
    assert spectrum.explained_variance < spectrum.reference_explained_variance - 0.05


def test_illumination_map_shows_the_direction_of_side_light(camera):
    camera.send_faces(150, apply_side_light)
    left, right = np.hsplit(camera.monitor.render_illumination_change(), 2)
    assert left.mean() < -0.1 < 0.1 < right.mean()


def test_household_proportions_may_change_but_focus_may_not(new_camera):
    new_camera.send_faces(CONFIG.max_reference_size + 120, None, [0.5, 0.25, 0.13, 0.08, 0.04])
    assert new_camera.monitor.get_status("hall").drifting is False
    assert new_camera.send_faces(150, None, [0.02, 0.03, 0.05, 0.1, 0.8]) == []
    assert new_camera.send_faces(150, None, [0, 0, 1]) == []
    changes = new_camera.send_faces(200, apply_defocus, [0.2] * 5)
    assert [change.cause for change in changes] == ["blurrier"]


def test_long_runs_of_day_and_night_raise_no_alarm(new_camera):
    for count, fault in [(60, None), (330, apply_night_mode), (200, None)]:
        assert new_camera.send_faces(count, fault) == []
    assert new_camera.monitor.get_status("gate").drifting is False


def test_accepting_the_first_night_keeps_the_day_in_a_growing_reference(new_camera):
    new_camera.send_faces(200)
    assert new_camera.send_faces(150, lambda image, _, rng: apply_night_mode(image, 3, rng))
    new_camera.monitor.accept_drift()
    assert new_camera.send_faces(125, lambda image, _, rng: apply_night_mode(image, 3, rng)) == []
    assert new_camera.send_faces(125) == []


def test_first_reference_detects_a_fault_and_does_not_learn_it(new_camera):
    new_camera.send_faces(100)
    assert new_camera.monitor.get_status("door").drifting is False
    assert [change.cause for change in new_camera.send_faces(250, apply_defocus)] == ["blurrier"]
    assert [change.drifting for change in new_camera.send_faces(125)] == [False]
    assert new_camera.monitor.get_status("door").reference_faces == 100


def test_thresholds_tighten_as_the_reference_grows(new_camera, camera):
    new_camera.send_faces(150)
    camera.send_faces(CONFIG.step_size)
    assert camera.monitor.get_status("door").reference_faces == CONFIG.max_reference_size
    first, grown = new_camera.monitor.detector.thresholds, camera.monitor.detector.thresholds
    assert all(np.greater(first, grown))


def test_accept_drift_makes_the_change_the_reference(camera):
    assert camera.send_faces(150, apply_defocus)
    camera.monitor.accept_drift()
    status = camera.monitor.get_status("door")
    assert (status.drifting, status.message) == (None, None)
    assert camera.send_faces(status.needed - status.faces + 150, apply_defocus) == []
    assert camera.monitor.get_status("door").drifting is False


def test_duplicate_images_count_once(new_camera):
    sightings = [new_camera.generate_sighting() for _ in range(10)]
    for embedding, crop, time in sightings * 5:
        noisy = np.clip(crop + new_camera.rng.normal(0, 2, crop.shape), 0, 255).astype(np.uint8)
        new_camera.monitor.observe_face(embedding, noisy, time)
    status = new_camera.monitor.get_status("door")
    assert (status.faces, status.repeats) == (10, 40)


def test_static_face_cannot_fill_the_window(camera):
    sighting = camera.generate_sighting(fault=apply_defocus)
    assert not any(camera.monitor.observe_face(*sighting) for _ in range(300))


def test_history_keeps_the_latest_checks(camera):
    camera.monitor.history *= MAX_HISTORY_LENGTH
    camera.send_faces(CONFIG.step_size)
    history = camera.monitor.get_status("door").history
    assert len(history) == MAX_HISTORY_LENGTH
    assert history[-1].time > history[-2].time


def test_clamp_times_lowers_only_later_times(camera):
    camera.send_faces(150, apply_defocus)
    times = [window.time for window in camera.monitor.get_status("door").history]
    camera.monitor.clamp_times(1000.0)
    status = camera.monitor.get_status("door")
    assert times[0] < status.since == 1000 < times[-1]
    assert [window.time for window in status.history] == [min(time, 1000) for time in times]


@pytest.mark.parametrize("shape", [(1, 1, 3), (40, 300, 3), (64, 64)])
@pytest.mark.parametrize("dimension", [1, 7, 512])
def test_any_crop_shape_and_embedding_dimension_is_accepted(shape, dimension):
    monitor = CameraFaultMonitor()
    for gray in (0, 255):
        monitor.observe_face(np.zeros(dimension, np.float32), np.full(shape, gray, np.uint8), 0)
    assert monitor.get_status("").faces == 2


def test_invalid_embedding_changes_nothing_and_a_new_dimension_resets(camera):
    embedding, crop, time = camera.generate_sighting()
    expected = camera.monitor.get_status("door")
    with pytest.raises(ValueError, match="embedding"):
        camera.monitor.observe_face(np.full(3, np.nan), crop, time)
    assert camera.monitor.get_status("door") == expected

    camera.monitor.observe_face(embedding[:100], crop, time)
    assert camera.monitor.get_status("door").faces == 1
