"""The themes, layout and encoding that all figures share.

For thread safety, nothing uses matplotlib's global state: pyplot, `rcParams` or mathtext.
"""

from dataclasses import dataclass
from io import BytesIO
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from stream_pca.report.section import SectionImage

WIDTH_IN, HEIGHT_IN = 5.0, 3.4
"""A narrow figure keeps its labels legible when it is scaled to the width of a phone."""

FONT_SIZE_PT = 11
FONT_FAMILY = "DejaVu Sans"
"""Bundled with matplotlib."""


@dataclass(frozen=True)
class Theme:
    """A color for each role in a figure."""

    foreground: str
    muted: str
    grid: str
    signal: str
    noise: str
    accent: str
    alarm: str

    def get_text_style(self, **overrides: Any) -> dict[str, Any]:
        """Return the matplotlib keywords of a label, updated with `overrides`."""
        style = {"color": self.muted, "size": FONT_SIZE_PT, "family": FONT_FAMILY}
        return style | {"parse_math": False} | overrides


LIGHT_THEME = Theme("#232a35", "#667085", "#e6e9ef", "#2563c9", "#a9b2c1", "#c2620a", "#cf2e3b")
DARK_THEME = Theme("#e4e8ef", "#98a2b3", "#2f3642", "#6ea8ff", "#66707f", "#f5a742", "#ff7b84")


def create_figure(height_in: float = HEIGHT_IN) -> Figure:
    """Return an empty figure of the standard width."""
    return Figure((WIDTH_IN, height_in))


def create_chart(theme: Theme, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    """Return a figure with one plot. Margins are fixed, as automatic layout renders twice."""
    figure = create_figure()
    axes = add_axes(figure, theme, (0.16, 0.15, 0.82, 0.82))
    axes.set_xlabel(x_label, **theme.get_text_style())
    axes.set_ylabel(y_label, **theme.get_text_style())
    return figure, axes


def add_axes(figure: Figure, theme: Theme, bounds: tuple[float, float, float, float]) -> Axes:
    """Add themed axes. `bounds` is (left, bottom, width, height) in fractions of `figure`."""
    axes = figure.add_axes(bounds, axisbelow=True)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(theme.noise)
    axes.tick_params(length=0, pad=5, labelsize=FONT_SIZE_PT - 1, labelcolor=theme.muted)
    axes.grid(axis="y", color=theme.grid)
    return axes


def set_integer_ticks(axis: Axis, max_intervals: int = 6) -> None:
    """Put the ticks of `axis` at round integers."""
    locator = MaxNLocator(max_intervals, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
    axis.set_major_locator(locator)
    axis.set_major_formatter("{x:,.0f}")


def set_log_ticks(axis: Axis) -> None:
    """Label a logarithmic `axis` without mathtext. Its limits must already be set."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=[1] if high > 100 * low else [1, 2, 5], numticks=9))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def add_legend(axes: Axes, theme: Theme, location: Any) -> None:
    """Add a frameless legend. `location` is matplotlib's `loc`."""
    options: dict[str, Any] = {"frameon": False, "handlelength": 1.4, "labelspacing": 0.35}
    axes.legend(loc=location, fontsize=FONT_SIZE_PT - 1, labelcolor=theme.foreground, **options)


def encode_figure(figure: Figure, label: str) -> SectionImage:
    """Encode `figure` as SVG without metadata."""
    buffer = BytesIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(buffer, format="svg", dpi=100, transparent=True, metadata=no_metadata)
    return SectionImage(label, buffer.getvalue(), "image/svg+xml")
