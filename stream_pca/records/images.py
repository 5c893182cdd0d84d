"""Array types, image geometry and video frames."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Image: TypeAlias = NDArray[np.uint8]
"""(height, width, 3) in BGR order, or (height, width) where an identifier says gray."""

Vectors: TypeAlias = NDArray[np.float32]
"""(n, dimension) with one vector per row, or a single vector of shape (dimension,)."""

Region: TypeAlias = tuple[float, float, float, float] | tuple[tuple[float, float], ...]
"""Left, top, width and height, or the (x, y) vertices of a polygon. Fractions of the image size."""

CHIP_PX = 112
"""Side length of an aligned chip."""

CROP_PX = 192
"""Side length of a stored crop. The detection fills the central `CHIP_PX`; the rest is margin."""


class Box(NamedTuple):
    """An axis-aligned rectangle, in pixels of the upright original image."""

    x: int
    y: int
    w: int
    h: int


@dataclass(frozen=True, eq=False)
class Frame:
    """One upright frame of a video or camera.

    Most frames are skipped, so pixel conversion is lazy: `get_gray` and `get_color` convert on
    the first call and cache the result.
    """

    offset_s: float
    """Seconds since the start of the source. Never decreases."""
    width: int
    height: int
    get_gray: Callable[[], Image]
    """Cheap. May return the codec's luma plane, which spans 16..235 and may be read-only."""
    get_color: Callable[[], Image]
    clear_cache: Callable[[], None] = lambda: None
    """Frees the converted pixels, which are twice the size of the decoded ones."""
