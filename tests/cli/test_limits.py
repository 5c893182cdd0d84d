"""Inputs within the limits are processed, and others are refused, in bounded memory."""

import resource
import struct
import sys
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import pytest

from stream_pca.synthetic import render_portrait
from tests.cli.invocation import invoke_command, invoke_json
from tests.scenes import ANA, parse_json_lines, render_scene, save_image, start_command

MAX_MEMORY_BYTES, MAX_CPU_S = 1500 * 10**6, 60


def run_with_resource_limits(*args):
    """Return the exit code, the JSON objects and the stderr of the command."""
    with start_command(*args, "--json") as process:
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (MAX_CPU_S, MAX_CPU_S))
        stdout, stderr = process.communicate()
    assert "Traceback" not in stderr
    return process.returncode, parse_json_lines(stdout), stderr


def encode_portrait(extension):
    return bytearray(cv2.imencode(extension, render_portrait(ANA))[1])


def create_png_with_declared_size(side_px):
    png = encode_portrait(".png")
    png[16:24] = struct.pack(">2I", side_px, side_px)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    return png


@pytest.mark.skipif(sys.platform != "linux", reason="requires prlimit")
def test_48_megapixels_are_processed_and_oversized_files_are_refused(enrolled_recognizer, tmp_path):
    (directory := tmp_path / "in").mkdir()
    (directory / "1.png").write_bytes(create_png_with_declared_size(11_000))
    (directory / "2.png").write_bytes(create_png_with_declared_size(60_000))
    with (directory / "3.jpg").open("wb") as file:
        file.write(encode_portrait(".jpg")[:900])
        file.truncate(2 * MAX_MEMORY_BYTES)  # a sparse file, like that of an interrupted copy
    save_image(directory / "4.jpg", cv2.resize(render_scene(ANA), (8000, 6000)))
    exit_code, (*refused, processed), _ = run_with_resource_limits("identify", directory)
    assert exit_code == 1 and [face["name"] for face in processed["faces"]] == ["Ana"]
    limits = [result["error"].partition("the limit of ")[2] for result in refused]
    assert limits == ["120 megapixels", "120 megapixels", "1,000 megabytes"]

    exit_code, events, stderr = run_with_resource_limits("run", directory, "--once")
    assert exit_code == 1 and [event["name"] for event in events] == ["Ana"]
    assert stderr.count("the limit of") == 3


def test_name_is_limited_to_200_characters(tmp_path):
    photo = save_image(tmp_path / "a.jpg", render_portrait(ANA))
    assert "200" in invoke_command("enroll", "--name", "김" * 201, photo, exit_code=2).stderr
    invoke_command("enroll", "--name", "김" * 200, photo)
    assert invoke_json("people") == [{"name": "김" * 200, "faces": 1}]


def test_empty_gallery_reports_concurrent_probes_as_strangers(recognizer):
    images = [render_scene(*range(first, first + 4)) for first in range(8)]
    with ThreadPoolExecutor(4) as executor:
        results = executor.map(recognizer.identify, images)
    assert [(face.name, face.nearest) for faces in results for face in faces] == [(None, None)] * 32


def test_images_of_many_sizes_leak_no_memory(enrolled_recognizer):
    """tracemalloc counts arrays and objects. tools/soak.py measures the whole process."""
    image = render_portrait(ANA, 5)

    def measure_retained_bytes(sides_px):
        for side_px in sides_px:
            assert enrolled_recognizer.identify(cv2.resize(image, (side_px, side_px)))
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        baseline_bytes = measure_retained_bytes(range(200, 400, 40))
        assert measure_retained_bytes(range(201, 400, 5)) - baseline_bytes < image.nbytes
    finally:
        tracemalloc.stop()
