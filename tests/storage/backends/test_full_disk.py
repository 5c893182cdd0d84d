"""Reading a store whose disk has 0 bytes free."""

import json
from contextlib import closing

import pytest
from typer.testing import CliRunner

from stream_pca import Recognizer
from stream_pca.cli.app import app
from stream_pca.errors import StoreError
from stream_pca.storage import Store
from tests.full_disk import small_disk  # noqa: F401 (a fixture)
from tests.scenes import ANA, BEN, CY, render_portraits, render_scene, save_image
from tests.storage.stores import add_person


@pytest.fixture
def disk(small_disk):  # noqa: F811
    return small_disk


def test_read_commands_and_backup_work(disk, tmp_path):
    directory = disk.path / "store"
    photo = save_image(tmp_path / "photo.jpg", render_scene(ANA, CY))
    with Recognizer(directory) as recognizer:
        recognizer.enroll("Ana", *render_portraits(ANA))
        recognizer.enroll("Ben", *render_portraits(BEN))
        events = recognizer.watch(photo)
        assert {next(events).name, next(events).name} == {"Ana", None}  # the drift cursor is behind
        recognizer.rename("Ben", "Benjamin")  # the stored calibration is out of date
    disk.fill()

    def run_command(*arguments):
        result = CliRunner().invoke(app, [*map(str, arguments), "--json", "--data", str(directory)])
        assert result.exit_code == 0, (arguments, result.output, result.exception)
        return [json.loads(line) for line in result.stdout.splitlines()]

    assert run_command("status")[0]["people"] == 2
    assert [person["name"] for person in run_command("people")] == ["Ana", "Benjamin"]
    assert len(run_command("faces", "Ana")) == 3
    assert len(run_command("sightings")) == 2
    assert len(run_command("strangers")) == 1
    assert "Ana" in [face["name"] for face in run_command("identify", photo)[0]["faces"]]
    assert run_command("drift")
    with Recognizer(directory) as recognizer:
        assert "".join(recognizer.export_sightings_csv()).count("\n") == 3
        assert recognizer.export_attendance_csv().count("\n") == 2
    run_command("report", tmp_path / "report.html")
    run_command("backup", tmp_path / "backup")
    Recognizer.restore(tmp_path / "backup", tmp_path / "restored")
    with Recognizer(tmp_path / "restored") as restored:
        assert len(list(restored.sightings())) == 2


def test_open_store_writes_again_when_there_is_space(disk):
    with closing(Store(disk.path / "store")) as store, store.write() as tx:
        add_person(tx, "Ana")
    disk.fill()
    with closing(Store(disk.path / "store")) as store:
        with pytest.raises(StoreError), store.write() as tx:
            add_person(tx, "Ben")
        with store.read() as outer, store.read() as inner:
            assert outer.people.count_people() == inner.people.count_people() == 1
            disk.free()
            with store.read() as tx:  # its connection shares the read-only WAL index
                assert tx.people.count_people() == 1
        with store.write() as tx:
            add_person(tx, "Ben")
        with store.read() as tx:
            assert tx.people.count_people() == 2


def test_backup_to_a_full_disk_keeps_the_previous_backup(disk, tmp_path):
    backup = disk.path / "backup"
    with Recognizer(tmp_path / "store") as recognizer:
        recognizer.backup(backup)
        content = backup.read_bytes()
        disk.fill()
        with pytest.raises(StoreError):
            recognizer.backup(backup)
    assert backup.read_bytes() == content
    assert {path.name for path in disk.path.iterdir()} == {"backup", "filler"}
