"""A plot of validation accuracy against the number of components."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from stream_pca.errors import UsageError
from stream_pca.evaluation.protocol import SweepResult

PLOT_SUFFIXES = (".png", ".svg", ".pdf")

SERIES_STYLES = {
    "rank1": ("Rank-1", "#0072b2", "o"),
    "dir": ("DIR at 1% FPIR", "#009e73", "s"),
    "correct_accept_rate": ("Named correctly", "#e69f00", "^"),
    "fpir": ("Strangers named (FPIR)", "#d55e00", "x"),
}
"""The label, color and marker for each plotted field of `Accuracy`."""

DODGE_FACTOR = 1.03
"""The horizontal ratio between adjacent series, so that their intervals do not overlap."""


def validate_plot_path(path: Path) -> None:
    """Raise `UsageError` for an unsupported suffix or a missing directory, ahead of a sweep."""
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise UsageError(f"the plot path must end in {', '.join(PLOT_SUFFIXES)}, got {path}")
    if not path.parent.is_dir():
        raise UsageError(f"the directory of the plot path does not exist: {path.parent}")


def write_sweep_plot(sweep: SweepResult, path: Path) -> None:
    """Plot `sweep.validation` to `path`. Raises `UsageError` as `validate_plot_path` does."""
    validate_plot_path(path)
    figure = Figure(figsize=(8, 5), dpi=120, layout="constrained")
    axes, series_count, best = figure.subplots(), len(SERIES_STYLES), sweep.best_component_count
    for index, (field, (label, color, marker)) in enumerate(SERIES_STYLES.items()):
        x = [rank * DODGE_FACTOR ** (index - (series_count - 1) / 2) for rank in sweep.validation]
        rates = [getattr(accuracy, field) for accuracy in sweep.validation.values()]
        axes.plot(x, [rate.value for rate in rates], color=color, marker=marker, label=label)
        lows, highs = [rate.low for rate in rates], [rate.high for rate in rates]
        axes.vlines(x, lows, highs, color=color, alpha=0.45)
    axes.axvline(best, color="0.3", linestyle=":", label=f"Best: {best}")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="Components", ylabel="Fraction of files", ylim=(-0.02, 1.02))
    axes.set_title(f"Validation split of {sweep.person_count:,} people, with 95% intervals")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=series_count + 1, frameon=False, fontsize=9)
    figure.savefig(path)
