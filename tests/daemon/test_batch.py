import itertools
import time

from stream_pca import Recognizer, Settings
from stream_pca.synthetic import render_portrait
from tests.daemon.harness import run_to_completion
from tests.scenes import ANA, CY, DEE, render_portraits, save_image


def run_batch(data_directory, photos, delay_s):
    """Return the events of a run in which every call of the clock takes `delay_s`."""
    call_counter, start_time = itertools.count(), time.time()

    def read_clock():
        time.sleep(delay_s)
        return start_time + (20 * next(call_counter) if delay_s else 0)

    settings = Settings(learning={"rebuild_after_faces": 1})
    with Recognizer(data_directory, settings, clock=read_clock) as recognizer:
        recognizer.enroll("Ana", *render_portraits(ANA))
        start_id = recognizer.newest_event_id()
        run_to_completion(recognizer, *photos)
        events = recognizer.events(start_id)
    return [(each.kind, each.id, each.name, each.as_json().get("score")) for each in events]


def test_events_of_a_batch_do_not_depend_on_processing_speed(tmp_path):
    photos = [
        save_image(tmp_path / f"{index}.jpg", render_portrait(person, 5 + index))
        for index, person in enumerate([CY, ANA, DEE, ANA, CY])
    ]
    expected = run_batch(tmp_path / "fast", photos, 0)
    assert [kind for kind, *_ in expected] == ["sighting"] * len(photos) + ["rebuild"]
    assert run_batch(tmp_path / "slow", photos, 0.1) == expected
