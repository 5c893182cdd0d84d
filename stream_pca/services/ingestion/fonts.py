"""Selection of a font that has a glyph for every character of a caption."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path


def select_font(text: str, fallback_paths: Iterable[Path] | None = None) -> tuple[Path, str]:
    """Return a font file, and `text` as that font can draw it.

    The font is matplotlib's copy of DejaVu Sans, or else the first of `fallback_paths` that covers
    `text`. By default these are the system's fonts. If none does, the characters that DejaVu Sans
    lacks are transliterated, as "李明" to "LiMing".
    """
    matplotlib = find_spec("matplotlib")
    assert matplotlib and matplotlib.origin
    default_path = Path(matplotlib.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"
    if text.isascii() or _has_glyphs(default_path, text):
        return default_path, text
    for path in _list_system_fonts() if fallback_paths is None else fallback_paths:
        if _has_glyphs(path, text):
            return path, text
    from anyascii import anyascii

    parts = (each if _has_glyphs(default_path, each) else anyascii(each) for each in text)
    return default_path, "".join(parts) or "?"


def _list_system_fonts() -> Iterator[Path]:
    from matplotlib.font_manager import findSystemFonts

    # Shorter names first, which prefers a regular face to its variants.
    for path in sorted(findSystemFonts(), key=lambda each: (len(each), each)):
        if "LastResort" not in path:  # It maps every character to a placeholder.
            yield Path(path)


@lru_cache(maxsize=4096)
def _has_glyphs(path: Path, text: str) -> bool:
    from matplotlib.ft2font import FT2Font

    with suppress(RuntimeError, OSError):  # an unreadable font, or one of bitmaps
        font = FT2Font(str(path))
        return font.scalable and all(font.get_char_index(ord(each)) for each in text)
    return False
