"""The checkpoints of `VectorStream`."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest

from stream_pca.errors import StoreError
from stream_pca.vectors.checkpoint import read_arrays, write_arrays
from stream_pca.vectors.stream import VectorStream
from tests.vectors.synthetic import generate_vectors

SAVE_FOREVER = """
import sys
from stream_pca.vectors.stream import VectorStream
stream = VectorStream.load_checkpoint(sys.argv[1])
while True:
    stream.add_vectors([len(stream)], [1] * 32).save_checkpoint(sys.argv[1])
    print(flush=True)
"""


@pytest.fixture(scope="module")
def vectors():
    return generate_vectors("clustered", 6000)


@pytest.fixture(scope="module")
def content(vectors, tmp_path_factory):
    path = tmp_path_factory.mktemp("checkpoint") / "stream.npz"
    VectorStream().add_vectors(range(5000), vectors[:5000]).save_checkpoint(path)
    return path.read_bytes()


@pytest.fixture
def path(content, tmp_path):
    (tmp_path / "stream.npz").write_bytes(content)
    return tmp_path / "stream.npz"


def test_loaded_stream_continues_like_the_original(vectors, tmp_path):
    original = VectorStream(8, metric="l2", half_life=900).add_vectors(range(5000), vectors[:5000])
    original.save_checkpoint(tmp_path / "stream")
    loaded = VectorStream.load_checkpoint(tmp_path / "stream")
    assert loaded.get_drift_report() == original.get_drift_report()
    for name, stream in (("original", original), ("loaded", loaded)):
        stream.add_vectors(range(5000, 6000), vectors[5000:]).save_checkpoint(tmp_path / name)
    assert (tmp_path / "loaded").read_bytes() == (tmp_path / "original").read_bytes()


@pytest.mark.parametrize("count", [0, 2])
def test_stream_without_indexed_vectors_is_restored(tmp_path, count):
    stream = VectorStream().add_vectors(range(count), np.eye(2)[:count])
    stream.remove_vectors(range(count)).save_checkpoint(tmp_path / "stream")
    loaded = VectorStream.load_checkpoint(tmp_path / "stream").add_vectors([0], [[1, 1]])
    assert loaded.search_neighbors([[1, 0]], 5)[1].tolist() == [[0]]


def test_checkpoint_is_a_private_archive_without_pickles(path):
    VectorStream.load_checkpoint(path).save_checkpoint(path)
    with np.load(path, allow_pickle=False) as archive:
        assert not any(array.dtype.hasobject for array in archive.values())
        assert archive["index/vectors"].shape == (5000, 32)
    assert path.stat().st_mode & 0o077 == 0
    assert list(path.parent.iterdir()) == [path]


def test_vectors_are_memory_mapped_and_aligned(path, vectors):
    stream = VectorStream.load_checkpoint(path)
    mapped = read_arrays(path, {"index/vectors"})["index/vectors"]
    assert mapped.ctypes.data % 64 == 0
    with path.open("r+b") as file:  # Only a mapping can observe a later write to the file.
        file.seek(mapped.base.offset)
        file.write((2 * mapped[0]).tobytes())
    assert stream.search_neighbors(vectors[0], 1)[0].item() == pytest.approx(2)


def test_loaded_stream_survives_the_replacement_of_its_file(path, vectors):
    stream = VectorStream.load_checkpoint(path)
    VectorStream().save_checkpoint(path)
    assert stream.search_neighbors(vectors[4999], 1)[1].item() == 4999


def test_kill_during_a_save_leaves_a_complete_checkpoint(path, vectors):
    command = [sys.executable, "-c", SAVE_FOREVER, path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        while process.poll() is None and not any(path.parent.glob(".*.partial")):
            time.sleep(0.0005)
        process.kill()
    stream = VectorStream.load_checkpoint(path)
    assert len(stream) > 5000
    assert stream.search_neighbors(vectors[:3], 1)[1].tolist() == [[0], [1], [2]]


def test_save_deletes_only_old_temporary_files(path):
    old, recent = (path.with_name(f".{path.name}.{name}.partial") for name in "ab")
    old.touch()
    recent.touch()
    os.utime(old, (0, 0))
    VectorStream().save_checkpoint(path)
    assert set(path.parent.iterdir()) == {path, recent}


def test_failed_save_keeps_the_previous_checkpoint(path, content):
    with pytest.raises(ValueError, match="allow_pickle"):
        write_arrays(path, {"first": np.ones(3), "second": np.array([{}])})
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], content)
    with pytest.raises(StoreError):
        VectorStream().save_checkpoint(path.parent / "missing" / "stream")


@pytest.mark.parametrize(
    "damage", ["missing", "empty", "truncated", "flipped", "foreign", "pickle"]
)
def test_damaged_checkpoint_is_refused(path, content, damage):
    if damage == "missing":
        path.unlink()
    elif damage in ("empty", "truncated"):
        path.write_bytes(content[: 0 if damage == "empty" else len(content) // 2])
    elif damage == "flipped":
        offset = content.index(b"index/codes") + 1000
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :])
    else:
        np.savez(path, format=np.array([{}]) if damage == "pickle" else np.array(99))
    with pytest.raises(StoreError):
        VectorStream.load_checkpoint(path)
