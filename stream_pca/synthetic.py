"""Synthetic faces, sampled from the pretrained eigenfaces, for the demo and for tests."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike

from stream_pca.pretrained import load_pretrained_model
from stream_pca.records.images import Box, Image, Vectors

CANVAS_PX, FACE_PX = 224, 128
"""A head is rendered at `CANVAS_PX` with a centered face box of `FACE_PX`, and then resized."""

LIGHTING_COMPONENT_COUNT, LIGHTING_GAIN = 10, 0.2
"""The first eigenfaces encode mostly illumination and pose, and at full gain hide the identity."""

IDENTITY_STD = 0.115
"""The deviation of a face from the mean face, in gray values of 0..1 over the whole chip."""

SHOT_NOISE_RATIO = 0.2
"""The deviation of a shot from its person, relative to that of a person from the mean."""

SHAPE_STD, SKIN_TEXTURE_STD = 0.014, 0.02
"""The variation of proportions and of skin texture. With smooth skin, all faces would match."""

PORTRAIT_FACE_FRACTION = 0.56
"""The width of the face, as a fraction of the width of a portrait."""

LIGHT_SKIN_BGR, DARK_SKIN_BGR = np.array([188, 206, 242]), np.array([98, 128, 176])
HAIR_BGR = ((34, 30, 32), (38, 48, 72), (46, 72, 112), (44, 70, 140), (88, 138, 172), (140,) * 3)
IRIS_BGR = ((30, 45, 70), (40, 65, 100), (120, 95, 65), (65, 95, 70))
LIP_TINT = np.array([0.56, 0.52, 0.72])
CHEEK_TINT = np.array([-0.08, -0.16, 0.06, 0])

# Canvas coordinates: 0 at the center of the face box, and -1 and 1 at its edges.
_AXIS = ((np.arange(CANVAS_PX) - (CANVAS_PX - 1) / 2) / (FACE_PX / 2)).astype(np.float32)
_X, _Y = _AXIS[None, :], _AXIS[:, None]


def render_portrait(person: int, shot: int = 0, size_px: int = 200) -> Image:
    """Render a square BGR photo of one face. The result is deterministic.

    Parameters
    ----------
    person : int
        The seed of the identity.
    shot : int, default=0
        The seed of the variation between photos of one identity.
    size_px : int, default=200
        The side of the photo.
    """
    background = np.random.default_rng([person, shot, 2]).integers(175, 215, 3)
    photo = np.full((size_px, size_px, 3), background, np.uint8)
    side = round(size_px * PORTRAIT_FACE_FRACTION)
    corner = (size_px - side) // 2
    draw_person(photo, person, Box(corner, corner, side, side), shot)
    return photo


def draw_person(image: Image, person: int, box: Box, shot: int = 0) -> None:
    """Draw a person into `image` in place, with the face filling `box`.

    Hair and shoulders extend 3/8 of `box` beyond it, and any part may cross the image border.
    `person` and `shot` are as in `render_portrait`.
    """
    margin = (CANVAS_PX / FACE_PX - 1) / 2
    x, y = box.x - round(box.w * margin), box.y - round(box.h * margin)
    w, h = box.w + 2 * (box.x - x), box.h + 2 * (box.y - y)
    left, top = max(x, 0), max(y, 0)
    right, bottom = min(x + w, image.shape[1]), min(y + h, image.shape[0])
    if left >= right or top >= bottom:
        return
    method = cv2.INTER_AREA if w < CANVAS_PX else cv2.INTER_LINEAR
    sprite = cv2.resize(_render_sprite(person, shot), (w, h), interpolation=method)
    sprite = sprite[top - y : bottom - y, left - x : right - x]
    background = image[top:bottom, left:right]
    background[:] = np.clip(sprite[..., :3] + (1 - sprite[..., 3:]) * background + 0.5, 0, 255)


@lru_cache(maxsize=16)
def _render_sprite(person: int, shot: int) -> Vectors:
    """Return the head and shoulders as BGRA with premultiplied alpha."""
    body, skin, face_mask = _render_body(person)
    face = cv2.cvtColor(_render_shading(person, shot), cv2.COLOR_GRAY2BGRA) * skin
    face[..., 3] = 1
    sprite = cv2.blendLinear(face, body, face_mask, 1 - face_mask)
    map_x, map_y = _create_shape_warp(person)
    sprite = cv2.remap(sprite, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(sprite, np.float32)


@lru_cache(maxsize=16)
def _create_shape_warp(person: int) -> tuple[Vectors, Vectors]:
    """Return the maps of a small warp that gives `person` individual proportions and a smile."""
    rng = np.random.default_rng([person, 0, 4])
    dx, dy = (SHAPE_STD * _sample_smooth_noise(rng, 14) for _ in range(2))
    dx, dy = dx - dx[:, ::-1], dy + dy[:, ::-1]
    dy += rng.uniform(0.4, 0.9) * _X**2 * np.exp(-((_X / 0.4) ** 2) - ((_Y - 0.57) / 0.2) ** 2)
    map_x, map_y = ((axis * FACE_PX + CANVAS_PX - 1) / 2 for axis in (_X + dx, _Y + dy))
    return map_x, map_y


def _sample_smooth_noise(rng: np.random.Generator, scale_px: float) -> Vectors:
    """Return a smooth random field over the canvas, with a standard deviation of 1."""
    cell_count = round(CANVAS_PX / scale_px / 2)
    coarse = rng.standard_normal((cell_count, cell_count), np.float32)
    field = cv2.resize(coarse, (CANVAS_PX, CANVAS_PX), interpolation=cv2.INTER_CUBIC)
    return np.asarray(field / field.std(), np.float32)


@lru_cache(maxsize=16)
def _render_body(person: int) -> tuple[Vectors, Vectors, Vectors]:
    """Return what all shots share: the layers below the face, the skin color and the face mask."""
    rng = np.random.default_rng([person, 0, 3])
    skin = LIGHT_SKIN_BGR + rng.random() * (DARK_SKIN_BGR - LIGHT_SKIN_BGR)
    hair = np.array(HAIR_BGR[rng.integers(len(HAIR_BGR))])
    width, length = rng.uniform(0.74, 0.82), rng.choice([0.0, 0.0, 0.55, 1.0])
    parting, hairline = rng.uniform(-0.45, 0.45), rng.uniform(-1.05, -0.88)

    angle = np.arctan2(_X - parting, _Y + 1.5)
    strands = np.interp(angle, np.linspace(-np.pi, np.pi, 200), rng.normal(1, 0.07, 200))
    gloss = strands * (0.8 + 0.5 * np.exp(-(((_Y + 1.1) / 0.35) ** 2)))
    crown = _mask_oval(0, -0.45, width + 0.13, 0.95, 2.3)
    sides = _mask_oval(0, -0.3 + 0.4 * length, width + 0.1 + 0.14 * length, 0.5 + 0.75 * length, 3)
    layers = [
        (np.maximum(crown, sides), hair, gloss),
        (_mask_oval(0, 1.85, 1.6, 0.68, 2.4), rng.integers(50, 170, 3), 1 - 0.12 * _X**2),
        (_mask_oval(0, 0.85, 0.46, 0.66, 3), skin, np.clip(0.25 + 0.38 * _Y, 0.5, 1)),
    ]
    if not length:  # Short hair leaves the ears visible.
        layers += [(_mask_oval(sign * width, 0.02, 0.11, 0.24), skin, 0.68) for sign in (-1, 1)]
    body = np.zeros((CANVAS_PX, CANVAS_PX, 4), np.float32)
    for alpha, color, shading in layers:
        _blend_layer(body, alpha, color, shading)

    drawn_alpha = _draw_eyes(body, skin, rng) + _draw_mouth(body, skin, rng)
    jaw = _mask_oval(0, -0.1, width, 1.2, rng.uniform(2.2, 2.7))
    fringe = hairline + 0.3 * np.abs(_X - parting) ** 1.5 + 0.5 * _X**4
    face_mask = jaw * np.clip((_Y - fringe) * 14, 0, 1) * (1 - drawn_alpha)
    cheeks = np.exp(-(((abs(_X) - 0.45) / 0.22) ** 2) - ((_Y - 0.2) / 0.2) ** 2)
    tint = np.append(skin, 1) * (1 + 0.35 * cheeks[..., None] * CHEEK_TINT)
    texture = _sample_smooth_noise(rng, 2.5)
    tint *= 1 + SKIN_TEXTURE_STD * (texture + texture[:, ::-1])[..., None] / np.sqrt(2)
    return body, tint.astype(np.float32), face_mask.astype(np.float32)


def _draw_eyes(body: Vectors, skin: Vectors, rng: np.random.Generator) -> Vectors:
    """Draw the sclera and the iris, which eigenfaces lack. Return their alpha over the face."""
    eye_y, opening = rng.uniform(-0.25, -0.225), rng.uniform(0.042, 0.06)
    eye_x, iris = rng.uniform(0.37, 0.41), IRIS_BGR[rng.integers(len(IRIS_BGR))]
    for x in (-eye_x, eye_x):
        sclera = _mask_oval(x, eye_y, 0.14, opening, 1.6)
        _blend_layer(body, _mask_oval(0, 0, 0.65, 0.5) * (abs(_X - x) < 0.3), skin, 0.4)
        _blend_layer(body, sclera, (205, 205, 212), 1 - 1.6 * abs(_X - x) + 2 * (_Y - eye_y))
        _blend_layer(body, sclera * _mask_oval(x, eye_y - 0.01, 0.072, 0.072), iris)
        _blend_layer(body, _mask_oval(x, eye_y - 0.01, 0.03, 0.03), (20, 20, 20))
        _blend_layer(body, _mask_oval(x + 0.025, eye_y - 0.025, 0.015, 0.015), (240, 240, 240))
    eye = _mask_oval(-eye_x, eye_y - 0.01, 0.15, opening + 0.018, 1.6)
    return 0.75 * (eye + eye[:, ::-1])


def _draw_mouth(body: Vectors, skin: Vectors, rng: np.random.Generator) -> Vectors:
    """Draw the mouth, which random eigenfaces distort. Return its alpha over the face."""
    y, width, height = rng.uniform((0.55, 0.26, 0.055), (0.61, 0.36, 0.09))
    lips = skin * LIP_TINT
    _blend_layer(body, _mask_oval(0, y, 0.6, 0.35), skin, 0.76 - 0.3 * _X**2)
    _blend_layer(body, _mask_oval(0, y + 0.01, width, height, 1.7), lips, 1 + 2 * (_Y - y))
    _blend_layer(body, _mask_oval(0, y, width + 0.02, 0.018), lips, 0.45)
    if rng.random() < 0.4:
        _blend_layer(body, _mask_oval(0, y, 0.7 * width, 0.03, 2.5), (205, 212, 218))
    return np.asarray(0.85 * np.exp(-((_X / 0.42) ** 4) - ((_Y - y) / 0.16) ** 4), np.float32)


def _blend_layer(canvas: Vectors, alpha: Vectors, color: ArrayLike, shading: ArrayLike = 1) -> None:
    x, y, w, h = cv2.boundingRect((alpha > 0).astype(np.uint8))
    bounds = np.s_[y : y + h, x : x + w]
    layer = np.ones_like(canvas[bounds])
    layer[..., :3] = np.broadcast_to(shading, alpha.shape)[bounds][..., None] * np.asarray(color)
    canvas[bounds] += alpha[bounds][..., None] * (layer - canvas[bounds])


def _mask_oval(x: float, y: float, rx: float, ry: float, power: float = 2) -> Vectors:
    """Return the soft-edged alpha of a superellipse. A higher `power` makes it more rectangular."""
    radius = (np.abs((_X - x) / rx) ** power + np.abs((_Y - y) / ry) ** power) ** (1 / power)
    return np.asarray(np.clip((1 - radius) * max(min(rx, ry) * 40, 2.5), 0, 1), np.float32)


def _render_shading(person: int, shot: int) -> Vectors:
    """Return the luminance of the face over the whole canvas. Cheeks are at about 0.9."""
    model = load_pretrained_model()
    count = len(model.eigenfaces)
    weights = np.random.default_rng([person, 0, 0]).standard_normal(count)
    weights += SHOT_NOISE_RATIO * np.random.default_rng([person, shot, 1]).standard_normal(count)
    weights[:LIGHTING_COMPONENT_COUNT] *= LIGHTING_GAIN
    weights *= np.sqrt(model.eigenface_variances)
    residual = np.tensordot(weights.astype(np.float32), model.eigenfaces, 1)
    # Symmetrized and high-pass filtered: asymmetry and broad blotches look unnatural.
    residual = residual + residual[:, ::-1]
    residual -= 0.8 * cv2.GaussianBlur(residual, (0, 0), 4)
    residual *= IDENTITY_STD / 2 / residual.std()
    size, margin = (FACE_PX, FACE_PX), (CANVAS_PX - FACE_PX) // 2
    mean, detail = (
        np.pad(cv2.resize(part, size, interpolation=cv2.INTER_CUBIC), margin, "edge")
        for part in (model.mean_face, residual)
    )
    window = np.clip((1 - np.hypot(_X / 0.8, (_Y - 0.08) / 1.0)) * 3.5, 0, 1)
    luminance = (mean + window * detail) / np.quantile(model.mean_face, 0.9)
    return np.asarray(0.92 * np.maximum(luminance, 0.05), np.float32)
