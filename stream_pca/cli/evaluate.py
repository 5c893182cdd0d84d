"""The command that measures accuracy."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from stream_pca.cli.context import CommandContext
from stream_pca.cli.formatting import format_table
from stream_pca.records.counts import format_count

if TYPE_CHECKING:
    from stream_pca.evaluation import Accuracy, EvaluationResult, RateEstimate, SweepResult
    from stream_pca.schemas.evaluation import EvaluationOutput, RateOutput

METRIC_LABELS = {
    "rank1": ("Rank-1", "the nearest person is correct"),
    "dir": ("DIR at 1% FPIR", "and passes a threshold set to name 1% of strangers"),
    "named": ("Named correctly", "at the threshold that stream-pca sets itself"),
    "misnamed": ("Misidentified", "given the name of another enrolled person"),
    "fpir": ("FPIR", "strangers given a name"),
    "missed": ("Missed faces", "no face found; such a probe counts as wrong"),
}
"""The label and the explanation of each metric, by its JSON key."""

SWEEP_METRICS = ("rank1", "dir", "named", "fpir")

MIN_STRANGER_COUNT = 100
"""Fewer strangers cannot locate the 99th percentile of the impostor scores."""


def evaluate_accuracy(
    context: CommandContext,
    directory: Annotated[
        Path,
        Argument(
            metavar="DIRECTORY",
            help="One subdirectory of photos or clips for each person.",
            readable=False,
        ),
    ],
    seed: Annotated[int, Option("--seed", metavar="N", help="The seed of the random split.")] = 0,
    sweep: Annotated[
        bool, Option("--sweep", help="Try numbers of components on half of the people.")
    ] = False,
    plot_path: Annotated[
        Path | None, Option("--plot", metavar="FILE", help="Sweep, and draw it as PNG, SVG or PDF.")
    ] = None,
) -> None:
    """Measure accuracy on a labeled directory. Your store is not touched.

    Examples:
      stream-pca evaluate people/
      stream-pca evaluate people/ --features pixels --plot sweep.png
    """
    from stream_pca.evaluation import evaluate

    if plot_path:
        from stream_pca.evaluation.plot import validate_plot_path, write_sweep_plot

        validate_plot_path(plot_path)
    output = context.output
    result = evaluate(
        directory,
        context.settings,
        seed=seed,
        sweep=sweep or plot_path is not None,
        executor=context.executor,
        progress=output.report_progress,
        **context.pipeline_options,
    )
    for warning in result.warnings:
        output.print_message(f"note: {warning.file}: {warning.message}")
    for error in result.errors:
        output.print_error(f"{error.file}: {error.message}")
    output.print_result(_convert_evaluation(result, seed), _format_evaluation(result))
    if plot_path and result.sweep:
        write_sweep_plot(result.sweep, plot_path)
        output.print_message(f"Wrote {plot_path}")


def _get_rates(accuracy: "Accuracy") -> dict[str, "RateEstimate"]:
    """Return the metrics by their JSON keys."""
    return {
        "rank1": accuracy.rank1,
        "dir": accuracy.dir,
        "named": accuracy.correct_accept_rate,
        "misnamed": accuracy.misidentification_rate,
        "fpir": accuracy.fpir,
        "missed": accuracy.detection_miss_rate,
    }


def _convert_rates(accuracy: "Accuracy") -> dict[str, "RateOutput"]:
    from stream_pca.schemas.evaluation import RateOutput

    return {
        key: RateOutput(
            value=rate.value, low=rate.low, high=rate.high, count=rate.count, total=rate.total
        )
        for key, rate in _get_rates(accuracy).items()
    }


def _convert_evaluation(result: "EvaluationResult", seed: int) -> "EvaluationOutput":
    from stream_pca.schemas import evaluation as schemas
    from stream_pca.schemas.command_results import FileDiagnosticOutput

    sweep_output = None
    if sweep := result.sweep:
        sweep_output = schemas.SweepOutput(
            people=sweep.person_count,
            validation=[
                schemas.ValidationOutput(components=component_count, **_convert_rates(accuracy))
                for component_count, accuracy in sweep.validation.items()
            ],
            best=sweep.best_component_count,
            test=schemas.AccuracyOutput(**_convert_rates(sweep.test)),
        )
    return schemas.EvaluationOutput(
        features=result.pipeline_config.features,
        cropped=result.pipeline_config.cropped,
        components=result.component_count,
        people=result.gallery_size,
        enrolled=result.enrolled_count,
        strangers=result.stranger_count,
        sweep=sweep_output,
        problems=[FileDiagnosticOutput.from_record(error) for error in result.errors],
        hints=[FileDiagnosticOutput.from_record(warning) for warning in result.warnings],
        seed=seed,
        **_convert_rates(result.accuracy),
    )


def _format_evaluation(result: "EvaluationResult") -> str:
    accuracy = result.accuracy
    paragraphs = [
        f"Tested {result.pipeline_config}, "
        f"with {format_count(result.component_count, 'component')}:\n"
        f"{format_count(result.enrolled_count, 'person', 'people')} enrolled, "
        f"{format_count(accuracy.rank1.total, 'probe')}, "
        f"and {format_count(accuracy.fpir.total, 'file')} "
        f"of {format_count(result.stranger_count, 'stranger')}.",
        _format_accuracy(accuracy),
    ]
    if failed_count := result.gallery_size - result.enrolled_count:
        paragraphs.append(
            f"{format_count(failed_count, 'more person', 'more people')} could not be enrolled. "
            "Their probes count as wrong."
        )
    if result.stranger_count < MIN_STRANGER_COUNT:
        paragraphs.append(
            f"With fewer than {MIN_STRANGER_COUNT} strangers, the threshold for 1% is "
            "imprecise, and DIR may be too high."
        )
    if result.sweep:
        paragraphs.append(_format_sweep(result.sweep, accuracy))
    return "\n\n".join(paragraphs)


def _format_accuracy(accuracy: "Accuracy") -> str:
    rows = [("Metric", "Rate", "95% interval", "Files", "")]
    for key, rate in _get_rates(accuracy).items():
        label, explanation = METRIC_LABELS[key]
        interval, counts = f"{rate.low:.1%} to {rate.high:.1%}", f"{rate.count:,} of {rate.total:,}"
        rows.append((label, f"{rate.value:.1%}", interval, counts, explanation))
    return format_table(rows)


def _format_sweep(sweep: "SweepResult", baseline: "Accuracy") -> str:
    rows = [["Components", *(METRIC_LABELS[key][0] for key in SWEEP_METRICS)]]
    for component_count, accuracy in sweep.validation.items():
        rates = _get_rates(accuracy)
        rows.append([str(component_count), *(f"{rates[key].value:.1%}" for key in SWEEP_METRICS)])
    is_unchanged = sweep.test == baseline
    outcome = "changes nothing." if is_unchanged else f"gives:\n\n{_format_accuracy(sweep.test)}"
    return (
        f"On a validation split of {sweep.person_count:,} other people:\n\n{format_table(rows)}\n\n"
        f"The best value was learning.components: {sweep.best_component_count}. "
        f"On the test split, that {outcome}"
    )
