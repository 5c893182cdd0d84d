"""The drift statistics of each source, relative to their thresholds."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo

import numpy as np
from matplotlib.figure import Figure

from stream_pca.records.counts import format_count
from stream_pca.records.drift import SourceDrift
from stream_pca.records.images import Vectors
from stream_pca.report import figures
from stream_pca.report.figures import Theme
from stream_pca.report.section import Section, SectionImage, format_local_time
from stream_pca.services.inspection import Inspection

MAX_LISTED_SOURCES = 40

MIN_COLOR_RANGE = 0.25
"""The smallest log illumination ratio that saturates the color map, so that noise stays faint."""


def render_sections(
    inspection: Inspection, theme: Theme, time_zone: tzinfo | None = None
) -> Iterator[Section]:
    """Yield a section for each source in `illumination_changes`, and one that lists the rest."""
    remaining = {status.source: status for status in inspection.drift.sources}
    for number, (name, change) in enumerate(inspection.illumination_changes.items(), 1):
        status = remaining.pop(name)
        title = f"Drift at {name}: {status.cause or 'none'}"
        image = _plot_threshold_ratios(status, change, theme)
        caption = _format_caption(status, change, time_zone)
        yield Section(f"source-{number}", title, caption, (image,))
    if remaining:
        title = "Other sources" if inspection.illumination_changes else "Sources"
        yield Section("sources", title, _format_source_list(list(remaining.values())))
    elif not inspection.illumination_changes:
        yield Section("sources", "Sources", "No camera or directory has shown a face yet.")


def _format_caption(status: SourceDrift, change: Vectors | None, time_zone: tzinfo | None) -> str:
    caption = (
        "Each line is one measure of how far this source's latest faces lie from its normal, over "
        f"{format_count(len(status.history), 'check')}. "
    )
    if spectrum := status.embedding:
        caption += (
            f"The components of its {status.reference_faces} reference faces explain "
            f"{spectrum.explained_variance:.0%} of the variance of the latest embeddings, and "
            f"{spectrum.reference_explained_variance:.0%} in the reference. Above the "
            f"Marchenko-Pastur edge of {spectrum.noise_edge:.3g}: "
            f"{format_count(spectrum.above_edge, 'component')}, {spectrum.new_above_edge} new. "
        )
    if status.since is None:
        ratio = max(status.history[-1].shares.values())
        return f"{caption}An alarm needs one to stay over its limit; the highest is at {ratio:.0%}."
    if change is not None:
        caption += "The square shows where a face has become brighter (red) or darker (blue), by "
        caption += f"up to {np.abs(np.expm1(change)).max():.0%}. "
    start_time = format_local_time(status.since, time_zone)
    return f"{caption}The alarm has stood since {start_time}. {status.message}"


def _format_source_list(statuses: Sequence[SourceDrift]) -> str:
    def format_state(status: SourceDrift) -> str:
        if status.drifting is None:
            return f"is learning what is normal ({status.faces} of {status.needed} faces)"
        return f"is drifting ({status.cause})" if status.drifting else "is steady"

    ranked = sorted(statuses, key=lambda status: (not status.drifting, -status.faces))
    lines = [f"{status.source} {format_state(status)}." for status in ranked[:MAX_LISTED_SOURCES]]
    if omitted := ranked[MAX_LISTED_SOURCES:]:
        lines.append(f"The command stream-pca drift lists {len(omitted):,} more.")
    return " ".join(lines)


def _plot_threshold_ratios(
    status: SourceDrift, change: Vectors | None, theme: Theme
) -> SectionImage:
    names = list(status.history[-1].shares)
    ratios = np.array([[window.shares[name] for name in names] for window in status.history])
    checks, highest = np.arange(1, len(ratios) + 1), int(ratios[-1].argmax())
    color = theme.alarm if status.drifting else theme.signal

    figure = figures.create_figure()
    axes = figures.add_axes(figure, theme, (0.12, 0.15, 0.86 if change is None else 0.58, 0.82))
    axes.plot(checks, ratios, color=theme.noise, linewidth=0.9, marker="." * (len(checks) == 1))
    axes.plot(checks, ratios[:, highest], "o-", color=color, markevery=[-1], label=names[highest])
    axes.axhline(1, color=theme.accent, linestyle="--", label="limit")
    y_max = 1.35 * max(ratios.max(), 1)
    is_drifting = np.repeat([window.drifting for window in status.history], 2).tolist()
    edges = np.add.outer(checks, [-0.5, 0.5]).ravel()
    axes.fill_between(edges, 0, y_max, is_drifting, color=theme.alarm, alpha=0.1, linewidth=0)
    axes.set(xlim=(0.5, len(checks) + 0.5), ylim=(0, y_max))
    axes.set_xlabel("check", **theme.get_text_style())
    axes.yaxis.set_major_formatter("{x:.0%}")
    figures.set_integer_ticks(axes.xaxis, 5)
    figures.add_legend(axes, theme, "upper left")
    if change is not None:
        _add_illumination_map(figure, change, theme)
    return figures.encode_figure(figure, f"The checks of {status.source}")


def _add_illumination_map(figure: Figure, change: Vectors, theme: Theme) -> None:
    bounds = 0.74, 0.36, 0.25, 0.25 * figures.WIDTH_IN / figures.HEIGHT_IN
    axes = figure.add_axes(bounds, xticks=[], yticks=[])
    limit = max(float(np.abs(change).max()), MIN_COLOR_RANGE)
    axes.imshow(change, "RdBu_r", vmin=-limit, vmax=limit, interpolation="bilinear")
    axes.spines[:].set_color(theme.noise)
    axes.set_xlabel("change of light", **theme.get_text_style(size=figures.FONT_SIZE_PT - 1))
