"""Photos and videos of synthetic people, and the command as a subprocess."""

import json
import os
import subprocess
import sys

import cv2
import numpy as np

from stream_pca.records.images import Box
from stream_pca.sources import VideoWriter
from stream_pca.synthetic import draw_person, render_portrait

ANA, BEN, CY, DEE = 1, 2, 3, 4
FPS = 10
COMMAND = [sys.executable, "-m", "stream_pca"]


def save_image(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())
    return path


def render_portraits(person, shots=range(3)):
    return [render_portrait(person, shot) for shot in shots]


def render_scene(*people, shot=50, shift_px=0, side_px=90):
    """Draw `people` side by side. None leaves a position empty."""
    image = np.full((240, 160 * max(2, len(people)), 3), 90, np.uint8)
    for index, person in enumerate(people):
        if person is not None:
            draw_person(image, person, Box(35 + 160 * index + shift_px, 70, side_px, side_px), shot)
    return image


def render_frames(*segments):
    """Each segment is (duration_s, *people). People oscillate, and their faces vary slightly."""
    for duration_s, *people in segments:
        for step in range(round(duration_s * FPS)):
            yield render_scene(*people, shot=50 + step // 2, shift_px=round(6 * np.sin(step / 3)))


def write_clip(path, *segments):
    path.parent.mkdir(parents=True, exist_ok=True)
    with VideoWriter(path) as writer:
        for frame_index, image in enumerate(render_frames(*segments)):
            writer.write(image, frame_index / FPS)
    return path


def start_command(*args, env=None, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    command = [*COMMAND, *map(str, args)]
    return subprocess.Popen(command, text=True, env=os.environ | (env or {}), **pipes | options)


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
