"""Real-world file formats and names give the same results through every interface."""

import os
import unicodedata

import numpy as np
import pytest
from PIL import Image

from stream_pca.synthetic import render_portrait
from tests.cli.invocation import invoke_json
from tests.daemon.harness import list_logged_events, run_to_completion
from tests.scenes import ANA, BEN, CY, render_frames, render_scene, save_image
from tests.sources.media import (
    convert_to_pillow,
    create_exif,
    encode_heic,
    encode_image,
    write_video,
)
from tests.web.harness import run_web_server

REFERENCE_IMAGE = render_scene(None, ANA)
BOX_TOLERANCE_PX = 8
"""Lossy compression shifts a box."""


def add_ignored_entries(directory):
    """Add the metadata files of operating systems and NAS devices, and a symlink cycle."""
    (directory / "@eaDir").mkdir()
    for name in ".DS_Store", "._1.jpg", "Thumbs.db", "@eaDir/1.jpg":
        (directory / name).write_bytes(b"\0\5\26\7 not an image")
    (directory / "loop").symlink_to(directory)


@pytest.fixture
def photo_paths(tmp_path):
    """Files in one directory, each with `REFERENCE_IMAGE` in another format."""
    image = convert_to_pillow(REFERENCE_IMAGE)
    rotated = convert_to_pillow(np.rot90(REFERENCE_IMAGE))
    mirrored = convert_to_pillow(REFERENCE_IMAGE[:, ::-1])
    gray_16_bit = Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * 257)
    contents = {
        "IMG_0001.JPG": encode_image(rotated, "JPEG", exif=create_exif(6)),
        "selfie (2).jpeg": encode_image(mirrored, "JPEG", exif=create_exif(2), progressive=True),
        "IMG_0002.HEIC": encode_heic(tmp_path, np.rot90(REFERENCE_IMAGE, -1), 1),
        "print [cmyk].jpg": encode_image(image.convert("CMYK"), "JPEG"),
        "portrait mode.jpg": encode_image(image, "MPO", save_all=True, append_images=[image]),
        "사진.avif": encode_image(image, "AVIF"),
        "really webp.jpg": encode_image(image, "WEBP"),
        "still.gif": encode_image(image, "GIF"),
        "scan.tif": encode_image(gray_16_bit, "TIFF"),
        "gray.pgm": encode_image(image.convert("L"), "PPM"),
        "alpha.png": encode_image(image.convert("RGBA"), "PNG"),
        os.fsdecode(b"caf\xe9.bmp"): encode_image(image, "BMP"),
    }
    (directory := tmp_path / "photos").mkdir()
    for name, content in contents.items():
        (directory / name).write_bytes(content)
    add_ignored_entries(directory)
    return [directory / name for name in contents]


def write_phone_clip(path, person):
    """Write rotated 10-bit HEVC at a variable frame rate, with the audio stream first."""
    images = [np.rot90(image, -1) for image in render_frames((1.5, person))]
    path.parent.mkdir(exist_ok=True)
    return write_video(
        path,
        images,
        "libx265",
        "yuv420p10le",
        timestamps_ms=[100 * index + 30 * (index % 2) for index in range(len(images))],
        audio_duration_s=2,
        configure_stream=lambda stream: stream.set_display_rotation(90),
    )


def test_photo_formats_give_the_same_name_and_box(enrolled_recognizer, photo_paths):
    recognizer, directory = enrolled_recognizer, photo_paths[0].parent
    (expected,) = recognizer.identify(REFERENCE_IMAGE)
    assert expected.name == "Ana"
    with run_web_server(recognizer) as server:
        responses = [
            server.client.post("/api/identify", content=path.read_bytes()) for path in photo_paths
        ]
    assert run_to_completion(recognizer, directory, once=True)[1] == 0
    library_faces = [face for path in photo_paths for face in recognizer.identify(path)]
    faces_by_interface = {
        "library": [{"name": face.name, "box": face.box} for face in library_faces],
        "command": [face for line in invoke_json("identify", directory) for face in line["faces"]],
        "upload": [face for response in responses for face in response.json()["faces"]],
        "daemon": [event.as_json() for event in list_logged_events(recognizer, "sighting")],
    }
    for interface, faces in faces_by_interface.items():
        assert [face["name"] for face in faces] == ["Ana"] * len(photo_paths), interface
        box_errors = np.abs(np.array([face["box"] for face in faces]) - expected.box)
        assert box_errors.max() < BOX_TOLERANCE_PX, interface


def test_phone_clip_is_accepted_by_every_interface(enrolled_recognizer, tmp_path):
    recognizer, ben_clip = enrolled_recognizer, write_phone_clip(tmp_path / "in/IMG 12:30.MOV", BEN)
    assert [event.name for event in recognizer.watch(ben_clip) if event.kind == "sighting"] == [
        "Ben"
    ]
    assert [event["name"] for event in invoke_json("run", ben_clip)] == ["Ben"]
    assert run_to_completion(recognizer, ben_clip.parent, once=True) == (["Ben"], 0)
    cy_clip = write_phone_clip(tmp_path / "cy.mov", CY)
    with run_web_server(recognizer) as server:
        assert server.enroll("Cy", ("clip", cy_clip.read_bytes())).json()["added"]
    assert [face.name for face in recognizer.identify(render_scene(CY, shot=9))] == ["Cy"]


def test_nfc_and_nfd_forms_of_a_name_are_one_person(recognizer, tmp_path):
    composed, decomposed = (unicodedata.normalize(form, "Zoë 김") for form in ("NFC", "NFD"))
    paths = [save_image(tmp_path / f"{shot}.jpg", render_portrait(ANA, shot)) for shot in range(3)]
    for shot, directory in enumerate([tmp_path / "family", tmp_path / "watched"], start=3):
        save_image(directory / decomposed / "1.jpg", render_portrait(ANA, shot))
        add_ignored_entries(directory)
    invoke_json("enroll", "--name", composed, paths[0])
    invoke_json("enroll", tmp_path / "family")
    recognizer.enroll(decomposed, paths[1])
    assert run_to_completion(recognizer, enroll=tmp_path / "watched", once=True) == ([], 0)
    with run_web_server(recognizer) as server:
        server.enroll(decomposed, ("1.jpg", paths[2].read_bytes())).raise_for_status()
    assert invoke_json("people") == [{"name": composed, "faces": 5}]
