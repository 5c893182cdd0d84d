"""Commands that train the model and report its drift."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from stream_pca.cli.context import CommandContext
from stream_pca.cli.formatting import format_local_time, format_table
from stream_pca.cli.gallery import print_ingest_result
from stream_pca.cli.parameters import MediaPaths
from stream_pca.records.counts import format_count

if TYPE_CHECKING:
    from stream_pca.records.drift import SourceDrift
    from stream_pca.records.model import DriftSummary
    from stream_pca.services.compute import ComputeBackend

MAX_LISTED_GENERATIONS = 8

SchedulerAddress = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Run on the cluster of this Dask scheduler."),
]


def learn_faces(
    context: CommandContext, paths: MediaPaths, scheduler_address: SchedulerAddress = None
) -> None:
    """Train the model on unlabeled faces.

    Example: stream-pca learn old-footage/
    """
    result = context.recognizer.learn(*paths, cluster=_connect_cluster(context, scheduler_address))
    print_ingest_result(context.output, result, "Learned")


def rebuild_model(
    context: CommandContext,
    refit: Annotated[
        bool, Option("--refit", help="Fit the model from scratch on the stored faces.")
    ] = False,
    scheduler_address: SchedulerAddress = None,
) -> None:
    """Build a new generation (version) of the model, with or without a daemon.

    With --features, it converts the store. Nobody has to enroll again.

    Examples:
      stream-pca rebuild
      stream-pca rebuild --features neural
    """
    # The constructor of Recognizer would reject options that differ from those of the store.
    pipeline_options, context.pipeline_options = context.pipeline_options, {}
    event = context.recognizer.rebuild(
        refit=refit, cluster=_connect_cluster(context, scheduler_address), **pipeline_options
    )
    context.output.print_result(event, event.message)
    context.output.has_failed = not event.accepted


def show_drift(
    context: CommandContext,
    accepted_source: Annotated[
        str | None,
        Option("--accept", metavar="SOURCE", help="Use its latest faces as the new reference."),
    ] = None,
) -> None:
    """Show the model's generations, and whether the images of each source have drifted.

    Examples:
      stream-pca drift
      stream-pca drift --accept door
    """
    from stream_pca.schemas.drift_report import create_drift_output

    if accepted_source is not None:
        context.recognizer.accept_drift(accepted_source)
    summary = context.recognizer.drift()
    context.output.print_result(create_drift_output(summary), _format_drift(summary))


def create_report(
    context: CommandContext,
    path: Annotated[Path, Argument(metavar="FILE", help="The page to write.")],
) -> None:
    """Draw the eigenfaces, the spectrum and each source's drift on one web page.

    Example: stream-pca report report.html
    """
    from stream_pca.report import write_report
    from stream_pca.schemas.command_results import ReportOutput

    write_report(context.recognizer, path)
    context.output.print_result(ReportOutput(report=str(path)), f"Wrote {path}")


def _connect_cluster(context: CommandContext, address: str | None) -> "ComputeBackend | None":
    if address is None:
        return None
    from stream_pca.cluster import connect

    return context.resources.enter_context(connect(address))


def _format_drift(summary: "DriftSummary") -> str:
    if not summary.history:
        return "Nothing has been learned yet."
    spectrum = summary.history[-1].spectrum
    overview = (
        f"The model has learned {format_count(spectrum.samples, 'face')}. "
        f"Its {format_count(len(spectrum.variances), 'component')} explain "
        f"{spectrum.explained_variance:.1%} of the variance,\nand {spectrum.above_edge} lie "
        f"above the Marchenko-Pastur noise edge of {spectrum.noise_edge:.3g}."
    )
    rows = [("Generation", "Built", "Faces", "Explained", "Edge", "Above", "Rotation")] + [
        (
            str(generation.id),
            format_local_time(generation.created_at),
            f"{generation.spectrum.samples:,}",
            f"{generation.spectrum.explained_variance:.1%}",
            f"{generation.spectrum.noise_edge:.3g}",
            str(generation.spectrum.above_edge),
            "" if generation.rotation_deg is None else f"{generation.rotation_deg:.1f} deg",
        )
        for generation in summary.history[-MAX_LISTED_GENERATIONS:]
    ]
    sources = "\n".join(f"{each.source}: {_format_source_state(each)}" for each in summary.sources)
    sources = sources or "No source is monitored for drift. That starts at its next sighting."
    return "\n\n".join([overview, format_table(rows), sources])


def _format_source_state(source: "SourceDrift") -> str:
    if source.drifting is None:
        return f"collecting its reference, {source.faces} of {source.needed} faces"
    state = f"DRIFTING. {source.message}" if source.drifting else "stable"
    if (spectrum := source.embedding) is None:
        return state
    return (
        f"{state}\n  Explained variance {spectrum.explained_variance:.1%}, against "
        f"{spectrum.reference_explained_variance:.1%} in its {source.reference_faces} reference "
        f"faces.\n  {format_count(spectrum.above_edge, 'component')} above the noise edge of "
        f"{spectrum.noise_edge:.3g}, {spectrum.new_above_edge} new."
    )
