import json
import os

import pytest

from stream_pca.errors import DeliveryError
from tests.sinks.events import KNOWN, STRANGER, create_test_sink


def test_the_file_is_private_and_can_be_rotated(tmp_path):
    path = tmp_path / "new" / "events.jsonl"
    sink = create_test_sink(file=path)
    sink.send_events([STRANGER])
    rotated = path.rename(tmp_path / "old")
    path.touch(0o644)
    sink.send_events([KNOWN, KNOWN.model_copy(update={"file": os.fsdecode(b"\xff\n.jpg")})])
    assert json.loads(rotated.read_bytes()) == STRANGER.as_json()
    expected = [KNOWN.as_json(), KNOWN.as_json() | {"file": "?\n.jpg"}]
    assert [*map(json.loads, path.read_bytes().splitlines())] == expected
    assert {file.stat().st_mode & 0o777 for file in (path, rotated)} == {0o600}


def test_a_partial_line_does_not_corrupt_the_next(tmp_path):
    path = tmp_path / "events.jsonl"
    path.write_text('{"event": "sig')
    create_test_sink(file=path).send_events([KNOWN])
    assert json.loads(path.read_bytes().splitlines()[1]) == KNOWN.as_json()


def test_a_directory_or_a_fifo_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in tmp_path, tmp_path / "pipe":
        with pytest.raises(DeliveryError):
            create_test_sink(file=path).send_events([KNOWN])


def test_a_closed_sink_writes_nothing(tmp_path):
    path = tmp_path / "events.jsonl"
    sink = create_test_sink(file=path)
    sink.send_events([STRANGER])
    sink.close()
    with pytest.raises(DeliveryError):
        sink.send_events([KNOWN])
    assert json.loads(path.read_bytes()) == STRANGER.as_json()
