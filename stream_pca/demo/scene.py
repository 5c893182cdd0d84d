"""Renders synthetic people at a front door, as video frames and as snapshots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from stream_pca.records.images import Box, Image
from stream_pca.synthetic import draw_person

# Identity seeds of `stream_pca.synthetic`.
ANA, BEN, CLEO, STRANGER = 1, 5, 6, 11
NEIGHBORS = range(100, 131)

WIDTH_PX, HEIGHT_PX, FPS = 640, 360, 15
FACE_PX = 120
WALK_DURATION_S = 0.9

SNAPSHOT_PX, SNAPSHOT_FACE_PX = 72, 56
"""Small, because the drift monitor needs hundreds and detection time grows with the area."""

SHOTS_PER_PERSON = 12
"""Distinct faces of one person in the snapshots. Rendering costs far more than relighting."""


@dataclass(frozen=True)
class ScriptedVisit:
    """A person enters from the nearer edge, stands at `x_fraction` of the width, and leaves."""

    person: int
    start_s: float
    end_s: float
    x_fraction: float

    def compute_box(self, time_s: float) -> Box:
        """Return the face box at `time_s`."""
        progress = np.clip(min(time_s - self.start_s, self.end_s - time_s) / WALK_DURATION_S, 0, 1)
        displacement = (1 - progress) ** 2
        offscreen_x = -FACE_PX if self.x_fraction < 0.5 else WIDTH_PX + FACE_PX
        x = (1 - displacement) * self.x_fraction * WIDTH_PX + displacement * offscreen_x
        x += 7 * np.sin(1.7 * time_s + self.person)
        y = HEIGHT_PX - 1.33 * FACE_PX + 3 * np.sin(2.3 * time_s)
        y += 8 * displacement * np.sin(12 * time_s)
        return Box(round(x - FACE_PX / 2), round(y), FACE_PX, FACE_PX)


VIDEO_VISITS = (
    ScriptedVisit(ANA, 0.2, 4.0, 0.28),
    ScriptedVisit(BEN, 1.5, 6.5, 0.7),
    ScriptedVisit(CLEO, 7.0, 15.5, 0.42),
)
LIVE_VISITS = (*VIDEO_VISITS, ScriptedVisit(STRANGER, 14.0, 22.0, 0.7))


def render_frames(visits: Sequence[ScriptedVisit], pause_s: float = 0.2) -> Iterator[Image]:
    """Yield `FPS` frames per second of scene time, until `pause_s` after the last visit ends."""
    for frame_index in range(round(FPS * (max(visit.end_s for visit in visits) + pause_s))):
        image, time_s = _render_background().copy(), frame_index / FPS
        for visit in visits:
            if visit.start_s < time_s < visit.end_s:
                draw_person(image, visit.person, visit.compute_box(time_s), 100 + frame_index // 5)
        yield image


def render_snapshots(people: Sequence[int], count_per_person: int) -> list[Image]:
    """Return shuffled close-ups of `people`, each with a different illumination gradient."""
    rng, snapshots = np.random.default_rng(0), []
    corner = (SNAPSHOT_PX - SNAPSHOT_FACE_PX) // 2
    box = Box(corner, corner, SNAPSHOT_FACE_PX, SNAPSHOT_FACE_PX)
    ramp = np.linspace(-1, 1, SNAPSHOT_PX, dtype=np.float32)
    for person in people:  # the outer loop, because rendering a new person costs six shots
        for index in range(count_per_person):
            left = rng.integers(WIDTH_PX // 4, WIDTH_PX * 3 // 4)
            image = _render_background()[180 : 180 + SNAPSHOT_PX, left : left + SNAPSHOT_PX].copy()
            draw_person(image, person, box, shot=200 + index % SHOTS_PER_PERSON)
            level, slope_x, slope_y = rng.uniform((0.7, -0.3, -0.25), (1.1, 0.3, 0.25)).tolist()
            gain = level + slope_x * ramp[:, None] + slope_y * ramp[:, None, None]
            snapshots.append(np.clip(image * gain, 0, 255).astype(np.uint8))
    return [snapshots[index] for index in rng.permutation(len(snapshots))]


def blur_snapshot(snapshot: Image) -> Image:
    """Simulate a defocused lens."""
    return np.asarray(cv2.GaussianBlur(snapshot, (0, 0), SNAPSHOT_FACE_PX / 40))


@cache
def _render_background() -> Image:
    """Draw a sky, hills and a tree, blurred to simulate a shallow depth of field."""
    sky = np.linspace((236, 196, 150), (222, 234, 246), HEIGHT_PX)
    image = np.repeat(sky[:, None], WIDTH_PX, axis=1).astype(np.uint8)
    ellipses = (
        ((530, 70), (30, 30), (205, 244, 255)),
        ((130, 84), (70, 14), (248, 240, 234)),
        ((165, 70), (42, 16), (248, 240, 234)),
        ((500, 300), (330, 100), (168, 196, 164)),
        ((110, 330), (380, 110), (132, 184, 140)),
        ((596, 250), (6, 50), (84, 104, 128)),
        ((596, 190), (44, 56), (104, 156, 104)),
        ((360, 400), (480, 105), (112, 168, 124)),
    )
    for center, radii, color in ellipses:
        cv2.ellipse(image, center, radii, 0, 0, 360, color, cv2.FILLED, cv2.LINE_AA)
    blurred = cv2.GaussianBlur(image, (0, 0), 2.5)
    font = cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(blurred, "Synthetic faces", (14, 26), font, 0.55, (110, 75, 45), 1, cv2.LINE_AA)
    return np.asarray(blurred)
