"""The spectrum statistics and the subspace rotation of each generation."""

from collections.abc import Iterator
from datetime import tzinfo

import numpy as np
from matplotlib.ticker import MaxNLocator

from stream_pca.records.counts import format_count
from stream_pca.report import figures
from stream_pca.report.section import Section, format_local_time, get_sample_noun
from stream_pca.services.inspection import Inspection

MAX_MARKERS = 30
"""A longer history is drawn without markers."""


def render_sections(
    inspection: Inspection, theme: figures.Theme, time_zone: tzinfo | None = None
) -> Iterator[Section]:
    """Yield the history section."""
    history, title = inspection.drift.history, "History"
    first, last = history[0], history[-1]
    if len(history) == 1:
        caption = f"Generation {last.id} is the only one on record. Each rebuild adds another."
        yield Section("history", title, caption)
        return

    spectra = [generation.spectrum for generation in history]
    panels: dict[tuple[str, str], list[float | None]] = {
        ("variance explained", "{x:.0%}"): [spectrum.explained_variance for spectrum in spectra],
        ("noise edge", "{x:.3g}"): [spectrum.noise_edge for spectrum in spectra],
        ("components above it", "{x:.0f}"): [spectrum.above_edge for spectrum in spectra],
        ("turn of the axes", "{x:.3g}°"): [generation.rotation_deg for generation in history],
    }
    figure, ids = figures.create_figure(3.8), [generation.id for generation in history]
    for index, ((panel_title, tick_format), series) in enumerate(panels.items()):
        values, (row, column) = np.array(series, float), divmod(index, 2)
        axes = figures.add_axes(figure, theme, (0.12 + column / 2, 0.62 - row / 2, 0.36, 0.29))
        axes.plot(ids, values, "o-" if len(ids) <= MAX_MARKERS else "-", color=theme.signal, ms=4)
        axes.set_title(panel_title, loc="left", **theme.get_text_style(color=theme.foreground))
        # The axis starts at 0, so that a small change is not exaggerated.
        axes.set_ylim(0, 1.15 * (np.nan_to_num(values).max() or 1))
        axes.set_xlim(first.id - 0.3, last.id + 0.3)
        axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10], integer=index == 2))
        axes.yaxis.set_major_formatter(tick_format)
        figures.set_integer_ticks(axes.xaxis, 4)
    figure.text(0.55, 0.015, "generation", ha="center", **theme.get_text_style())

    caption = (
        f"Each rebuild makes a new generation of the model: {len(history):,} since "
        f"{format_local_time(first.created_at, time_zone)}. The latest has learned "
        f"{format_count(last.spectrum.samples, get_sample_noun(inspection.pipeline_config))}"
    )
    if inspection.spec.calibration_profile.pretrained_moments is not None:
        caption += ", counting the built-in ones"
    if last.rotation_deg is not None:
        caption += f", and its main patterns turned by {last.rotation_deg:.1f}° from those before"
    caption += ". Level lines and small turns mean that the model has settled."
    image = figures.encode_figure(figure, "The generations of the model")
    yield Section("history", title, caption, (image,))
