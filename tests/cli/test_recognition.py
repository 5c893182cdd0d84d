import os
import socket
from dataclasses import replace

from stream_pca.storage.locks import DAEMON_LOCK, LEARNER_LOCK
from stream_pca.synthetic import render_portrait
from tests.cli.invocation import invoke_command, invoke_json
from tests.scenes import ANA, render_scene, save_image, start_command


def test_identify_continues_after_an_unreadable_file(enrolled_recognizer, tmp_path):
    save_image(tmp_path / "in/a.jpg", render_portrait(ANA, 5))
    (tmp_path / "in/b.jpg").write_bytes(b"")
    save_image(tmp_path / "in" / os.fsdecode(b"c\xff\x1b[2J.png"), render_scene())
    valid, unreadable, faceless = invoke_json("identify", "in", exit_code=1)
    assert valid["error"] is None and set(valid["faces"][0]) == {"box", "name", "nearest", "score"}
    assert unreadable == {"file": "in/b.jpg", "error": "the file is empty", "faces": []}
    assert (faceless["error"], faceless["faces"]) == (None, [])
    result = invoke_command("identify", "in", exit_code=1)
    assert result.stderr == "error: in/b.jpg: the file is empty\n"
    assert result.stdout.splitlines()[1] == r"in/c\xff\x1b[2J.png: no face"


def test_run_exits_with_1_after_an_unreadable_file(enrolled_recognizer, tmp_path):
    save_image(tmp_path / "in/a.jpg", render_portrait(ANA, 5))
    (tmp_path / "in/b.jpg").write_text("no photo")
    events = invoke_json("run", "absent.mp4", "in/a.jpg", exit_code=1)
    assert [event["name"] for event in events] == ["Ana"]
    invoke_command("run", "in", "--once", exit_code=1)
    invoke_command("run", "in", "--once")


def test_run_once_reports_a_directory_without_new_files(recognizer, tmp_path):
    save_image(tmp_path / "photos/faceless.jpg", render_scene())
    assert "photos:" not in invoke_command("run", "photos", "--once").stderr
    result = invoke_command("run", "photos", "--once")
    assert result.stdout == "" and "photos:" in result.stderr


def test_address_in_use_mentions_the_running_daemon(recognizer):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        args = "run", "--listen", listener.getsockname()[1]
        assert "`run`" not in invoke_command(*args, exit_code=1).stderr
        with recognizer.services.store.acquire_lock(DAEMON_LOCK, wait=False):
            assert "`run`" in invoke_command(*args, exit_code=1).stderr


def test_sigterm_stops_the_daemon_during_startup(enrolled_recognizer, tmp_path):
    """A stale fingerprint makes startup re-embed the store, which blocks on the learner lock."""
    store = enrolled_recognizer.services.store
    with store.write() as tx:
        generation = tx.generations.get_serving_generation()
        tx.generations.add_generation(
            replace(generation, id=generation.id + 1, fingerprint="older")
        )
        tx.state.set_pipeline_config(tx.state.get_state().pipeline_config, "older")
    with store.backend.begin_transaction(write=True) as connection:
        connection.exec_driver_sql("UPDATE features SET fingerprint = 'older'")
    with store.acquire_lock(LEARNER_LOCK, wait=True), start_command("run", tmp_path) as process:
        try:
            assert "changed" in process.stderr.readline()
            process.terminate()
            assert process.wait(20) == 0
        finally:
            process.kill()
