"""The scree plot, the cumulative explained variance, and the Marchenko-Pastur comparison."""

from collections.abc import Iterator

import numpy as np

from stream_pca.records.counts import format_count
from stream_pca.records.images import Vectors
from stream_pca.report import figures
from stream_pca.report.figures import Theme
from stream_pca.report.section import Section, SectionImage, get_sample_noun
from stream_pca.services.inspection import Inspection
from stream_pca.subspace import FloatArray, Subspace, spectrum
from stream_pca.subspace.validation import drop_duplicate_rows, fit_exact_pca, validate_matrix

TARGET_VARIANCE = 0.95

MIN_SAMPLE_SIZE = 30
"""Fewer faces give no meaningful histogram."""

MIN_SAMPLE_FRACTION = 0.9
"""A sample below this fraction of the model's effective samples has a visibly different edge."""

PERMUTATION_COUNT = 5
"""The top eigenvalue of permuted data varies little, and each permutation costs a full PCA."""

BIN_COUNT, DENSITY_POINT_COUNT = 48, 600

MIN_EDGE_FRACTION = 1e-3
"""Bounds the logarithmic axis, since the lower edge is 0 if n_samples equals n_features."""


def render_sections(inspection: Inspection, theme: Theme) -> Iterator[Section]:
    """Yield the three spectrum sections, or a placeholder if there are no components."""
    subspace, noun = inspection.subspace, get_sample_noun(inspection.pipeline_config)
    if not subspace.n_components:
        caption = f"The model has no components until it has learned two different {noun}s."
        yield Section("scree", "What each component holds", caption)
        return
    edge = spectrum.noise_edge(subspace)
    yield _render_scree_plot(subspace, edge, noun, theme)
    yield _render_cumulative_variance(subspace, noun, theme)
    yield _render_noise_comparison(subspace, edge, inspection.embeddings, noun, theme)


def _render_scree_plot(
    subspace: Subspace, edge: spectrum.NoiseEdge, noun: str, theme: Theme
) -> Section:
    variances, ranks = subspace.variances, np.arange(1, subspace.n_components + 1)
    figure, axes = figures.create_chart(theme, "component", "variance")
    above, below = slice(edge.above), slice(edge.above, None)
    axes.plot(ranks[below], variances[below], ".", color=theme.noise, markersize=5)
    axes.plot(ranks[above], variances[above], ".", color=theme.signal, markersize=6)
    caption = (
        f"Each dot is one of the model's {format_count(len(variances), 'component')}: the higher, "
        f"the more of the differences between {noun}s it holds. The first holds "
        f"{variances[0] / subspace.total_variance:.1%}."
    )
    if edge.edge:
        axes.axhline(edge.edge, color=theme.accent, ls="--", label=f"noise edge, {edge.edge:.3g}")
        figures.add_legend(axes, theme, "upper right")
        caption += (
            f" Chance alone would reach the dashed line, and the {edge.above} in blue "
            f"{'stands' if edge.above == 1 else 'stand'} clear of it."
        )
    axes.set_yscale("log")
    y_min = max(min(variances[-1], edge.edge or np.inf), variances[0] * 1e-6)
    axes.set_ylim(y_min / 1.6, max(variances[0], edge.edge) * 2)
    figures.set_log_ticks(axes.yaxis)
    figures.set_integer_ticks(axes.xaxis)
    image = figures.encode_figure(figure, "The variance of each component")
    return Section("scree", "What each component holds", caption, (image,))


def _render_cumulative_variance(subspace: Subspace, noun: str, theme: Theme) -> Section:
    ratios = np.concatenate([[0], np.cumsum(subspace.variances)]) / subspace.total_variance
    ranks, target_rank = np.arange(len(ratios)), spectrum.components_for(subspace, TARGET_VARIANCE)
    figure, axes = figures.create_chart(theme, "components kept", "variance explained")
    axes.plot(ranks, ratios, color=theme.signal, linewidth=2)
    axes.fill_between(ranks, ratios, color=theme.signal, alpha=0.1, linewidth=0)
    target = f"{TARGET_VARIANCE:.0%}"
    label = f"{target}, at {format_count(target_rank, 'component')}" if target_rank else target
    axes.axhline(TARGET_VARIANCE, color=theme.accent, linestyle="--", label=label)
    caption = f"The curve adds up the components, which together hold {ratios[-1]:.1%} of all the "
    caption += f"differences between {noun}s. "
    if target_rank:
        axes.plot(target_rank, ratios[target_rank], "o", color=theme.accent)
        caption += f"It takes {target_rank} to reach {target}."
    else:
        caption += f"It stays under {target}, as the rest is spread over many faint patterns."
    axes.set(xlim=(0, ranks[-1] * 1.02), ylim=(0, 1.03))
    axes.yaxis.set_major_formatter("{x:.0%}")
    figures.set_integer_ticks(axes.xaxis)
    figures.add_legend(axes, theme, "lower right")
    label = "The fraction of the variance that the first components explain"
    image = figures.encode_figure(figure, label)
    return Section("cumulative", "How many components it takes", caption, (image,))


def _render_noise_comparison(
    subspace: Subspace, edge: spectrum.NoiseEdge, embeddings: Vectors, noun: str, theme: Theme
) -> Section:
    """Compare a spectrum with the Marchenko-Pastur density and with a permutation test.

    The test needs rows, which `subspace` does not keep. The edge depends on the sample size, so
    all three are computed from `embeddings` if there are enough of them.
    """
    title, null = "Signal and noise", None
    rows = drop_duplicate_rows(validate_matrix(embeddings)) if len(embeddings) else embeddings
    if len(rows) >= MIN_SAMPLE_SIZE:
        is_subsample = len(rows) < subspace.effective_samples * MIN_SAMPLE_FRACTION
        subspace, origin = fit_exact_pca(rows), f"the latest {len(rows)} {noun}s alone"
        edge = spectrum.noise_edge(subspace)
        null = spectrum.permutation_null(rows, rounds=PERMUTATION_COUNT)
        note = f"Shuffling the same {noun}s' numbers, a check that needs no law, leaves "
        note += f"{null.above} above chance."
        note += f" The model's own edge differs, as it has learned more {noun}s." * is_subsample
    else:
        origin = "the model, which keeps only the strongest,"
        note = "A second check, by shuffling, appears once this store has "
        note += f"{MIN_SAMPLE_SIZE} {noun}s."
    if not edge.edge:
        return Section("noise", title, f"It takes three {noun}s to tell signal from noise.")
    level = "the average variance" if edge.method == "mean" else "what lies below the edge"
    caption = (
        f"The bars sort the components of {origin} by strength. Pure noise, as strong as {level}, "
        f"would follow the orange curve (the Marchenko-Pastur law) and end at {edge.edge:.3g}; "
        f"{format_count(edge.above, 'component lies', 'components lie')} clearly beyond. {note}"
    )
    image = _plot_eigenvalue_histogram(subspace.variances, edge, null, theme)
    return Section("noise", title, caption, (image,))


def _plot_eigenvalue_histogram(
    variances: FloatArray,
    edge: spectrum.NoiseEdge,
    null: spectrum.PermutationNull | None,
    theme: Theme,
) -> SectionImage:
    x_min = max(min(variances[-1], edge.lower_edge), MIN_EDGE_FRACTION * edge.edge)
    bins = np.geomspace(x_min / 1.2, max(variances[0], edge.edge) * 1.2, BIN_COUNT + 1)
    figure, axes = figures.create_chart(theme, "variance of a component", "components")
    counts = np.histogram(variances, bins)[0]
    axes.stairs(counts, bins, fill=True, color=theme.noise, alpha=0.7, label="components")
    counts = np.histogram(variances[: edge.above], bins)[0]
    axes.stairs(counts, bins, fill=True, color=theme.signal, label="clear of the noise")

    # The density covers all n_features eigenvalues. A logarithmic bin's width is proportional to x.
    x = np.geomspace(max(edge.lower_edge, bins[0]), edge.edge, DENSITY_POINT_COUNT)
    density = spectrum.marchenko_pastur_density(x, edge.ratio, edge.noise_level)
    expected_counts = density * edge.ratio * (edge.samples - 1) * x * np.log(bins[1] / bins[0])
    axes.plot(x, expected_counts, color=theme.accent, linewidth=2, label="law of noise")
    axes.axvline(edge.edge, color=theme.accent, linestyle="--", linewidth=1.2, label="its edge")
    if null:
        means = np.histogram(null.spectra, bins)[0] / len(null.spectra)
        axes.stairs(means, bins, color=theme.foreground, linewidth=0.9, label="shuffled", zorder=3)
    axes.set(xscale="log", xlim=(bins[0], bins[-1]), ylim=(0, None))
    figures.set_log_ticks(axes.xaxis)
    figures.set_integer_ticks(axes.yaxis)
    is_edge_left = edge.edge**2 < bins[0] * bins[-1] * 2
    figures.add_legend(axes, theme, "upper right" if is_edge_left else "upper left")
    return figures.encode_figure(figure, "The spectrum over the law of noise")
