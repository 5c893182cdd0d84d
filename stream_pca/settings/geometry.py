"""The field types of a source's region, rotation and aspect ratio."""

import re
from itertools import combinations
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, Field

from stream_pca.settings.units import parse_percentage

MIN_ASPECT_RATIO, MAX_ASPECT_RATIO = 0.2, 5.0
"""Covers corridor-mode and panoramic cameras. A value beyond this range is a typing error."""

MAX_VERTEX_COUNT = 100

_TOLERANCE = 1e-9

_Point: TypeAlias = tuple[float, float]

_NUMBER = r"(\d+(?:[.,]\d+)?|\.\d+)"
_RATIO = re.compile(rf"{_NUMBER}(?:\s*[:/x\N{{MULTIPLICATION SIGN}}]\s*{_NUMBER})?", re.IGNORECASE)


def _parse_aspect_ratio(value: Any) -> float:
    """Convert "16:9", "16/9", "1920x1080" or 1.78 to the width divided by the height."""
    if not (match := _RATIO.fullmatch(str(value).strip())):
        raise ValueError("expected width:height or their quotient, such as 16:9 or 1.78")
    width, height = (float(text.replace(",", ".")) for text in match.groups("1"))
    if not (height and MIN_ASPECT_RATIO <= width / height <= MAX_ASPECT_RATIO):
        raise ValueError(
            f"aspect_ratio={value} must be between {MIN_ASPECT_RATIO:g} and {MAX_ASPECT_RATIO:g}"
        )
    return width / height


def _strip_degree_sign(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number of degrees, such as 90")
    return value.removesuffix("\N{DEGREE SIGN}") if isinstance(value, str) else value


def _parse_region(value: Any) -> tuple[float, ...] | tuple[_Point, ...]:
    """Validate here, so that an error does not list both members of the union."""
    is_list = isinstance(value, list | tuple)
    if is_list and any(isinstance(each, list | tuple) for each in value):
        return _parse_polygon(value)
    if not is_list or len(value) != 4:
        raise ValueError("expected [left, top, width, height], or a polygon as [[x, y], ...]")
    left, top, width, height = rectangle = _parse_fractions(value, "left", "top", "width", "height")
    if not (width and height) or max(left + width, top + height) > 1 + _TOLERANCE:
        raise ValueError(
            f"region={rectangle} (left, top, width, height) must be nonempty and within 0 to 1"
        )
    return rectangle


def _parse_polygon(values: list[Any] | tuple[Any, ...]) -> tuple[_Point, ...]:
    if not 3 <= len(values) <= MAX_VERTEX_COUNT:
        raise ValueError(f"a polygon needs 3 to {MAX_VERTEX_COUNT} vertices, got {len(values)}")
    vertices = tuple((x, y) for x, y in (_parse_fractions(each, "x", "y") for each in values))
    if all(abs(_cross(vertices[0], *pair)) < _TOLERANCE for pair in combinations(vertices, 2)):
        raise ValueError(f"region={vertices} has no area, because its vertices are collinear")
    edges = zip(vertices, vertices[1:] + vertices[:1], strict=True)
    for (a, b), (c, d) in combinations(edges, 2):
        if max(_cross(a, b, c) * _cross(a, b, d), _cross(c, d, a) * _cross(c, d, b)) < -1e-18:
            raise ValueError(
                f"the edges {a}-{b} and {c}-{d} intersect; list the vertices along the outline"
            )
    return vertices


def _parse_fractions(values: Any, *names: str) -> tuple[float, ...]:
    try:
        fractions = tuple(float(parse_percentage(each)) for each in values)
    except (TypeError, ValueError, OverflowError):
        fractions = ()
    is_complete = len(fractions) == len(names) and isinstance(values, list | tuple)
    if not (is_complete and all(0 <= each <= 1 for each in fractions)):
        raise ValueError(
            f"expected [{', '.join(names)}] as fractions of the frame size from 0 to 1, "
            f"got {values!r}"
        )
    return fractions


def _cross(origin: _Point, first: _Point, second: _Point) -> float:
    """Return the cross product of the vectors from `origin` to `first` and to `second`."""
    x, y = origin
    return (first[0] - x) * (second[1] - y) - (first[1] - y) * (second[0] - x)


RegionSetting = Annotated[
    tuple[float, float, float, float] | tuple[_Point, ...], BeforeValidator(_parse_region)
]

AspectRatio = Annotated[float, BeforeValidator(_parse_aspect_ratio)]

RotationDegrees = Annotated[float, Field(ge=-360, le=360), BeforeValidator(_strip_degree_sign)]
