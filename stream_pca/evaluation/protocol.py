"""The evaluation protocol: a test split, and an optional sweep on a validation split."""

from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from stream_pca.evaluation.metrics import Accuracy
from stream_pca.evaluation.run import EvaluationRun
from stream_pca.evaluation.split import Diagnostics, Split, load_dataset, split_dataset
from stream_pca.recognizer import Recognizer
from stream_pca.records.pipeline import FeatureChoice, PipelineConfig
from stream_pca.records.results import FileDiagnostic
from stream_pca.records.store import StrPath
from stream_pca.services.progress import ProgressCallback, ignore_progress
from stream_pca.settings import Settings
from stream_pca.vision.overrides import DetectorLike, EmbedderLike

SWEEP_RANKS = (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
"""The component counts to try. A sweep stops at the rank of the training data."""


@dataclass(frozen=True)
class SweepResult:
    """The selection of a component count on the validation split."""

    person_count: int
    """Number of people in the validation split, which is disjoint from the test split."""
    validation: Mapping[int, Accuracy]
    """By component count, ascending."""
    best_component_count: int
    """Maximizes the sum of rank-1 and DIR on the validation split."""
    test: Accuracy
    """The accuracy on the test split with `best_component_count`."""


@dataclass(frozen=True)
class EvaluationResult:
    """The accuracy on the test split with the configured settings."""

    pipeline_config: PipelineConfig
    component_count: int
    """The smaller of `learning.components` and the rank of the training data."""
    gallery_size: int
    """Number of people drawn for the gallery."""
    enrolled_count: int
    """Number of those who could be enrolled. The probes of the others count as failures."""
    stranger_count: int
    """Number of people, not of files."""
    accuracy: Accuracy
    sweep: SweepResult | None
    errors: tuple[FileDiagnostic, ...]
    """Unreadable files, which are excluded from every rate."""
    warnings: tuple[FileDiagnostic, ...]


def evaluate(
    directory: StrPath,
    settings: Settings | None = None,
    *,
    seed: int = 0,
    sweep: bool = False,
    features: FeatureChoice | None = None,
    cropped: bool | None = None,
    detector: DetectorLike | None = None,
    embedder: EmbedderLike | None = None,
    executor: Executor | None = None,
    progress: ProgressCallback = ignore_progress,
) -> EvaluationResult:
    """Measure open-set identification accuracy in a temporary store.

    At least a third of the people are strangers, including everyone with a single file. Half of
    each other person's files, up to five, are enrolled, and the rest are probes.

    Parameters
    ----------
    directory : str or path
        Contains one subdirectory of photos or clips per person.
    settings : Settings, optional
        Its store is never opened, and its alerts are not sent.
    seed : int, default=0
        Determines the split.
    sweep : bool, default=False
        Whether to hold out half of the people and select the number of components on them.
    features, cropped, detector, embedder, executor, progress
        As for `Recognizer`. `detector` and `embedder` may be the user's own objects.

    Returns
    -------
    EvaluationResult

    Raises
    ------
    UsageError
        If `directory` is missing or has too few people, or an argument is invalid.
    InputError
        If no person can be enrolled, or no mated or no non-mated probe is readable.
    ModelError
        If the detector or the embedder is unavailable or fails.
    """
    diagnostics = Diagnostics()
    splits = split_dataset(load_dataset(Path(directory), diagnostics), seed, 2 if sweep else 1)
    settings = (settings or Settings()).model_copy(update={"database": None, "alerts": ()})
    with ExitStack() as stack:

        def run_split(split: Split, features: FeatureChoice | None) -> EvaluationRun:
            recognizer = Recognizer(
                stack.enter_context(TemporaryDirectory(prefix="stream-pca-")),
                settings,
                features=features,
                cropped=cropped,
                detector=detector,
                embedder=embedder,
                executor=executor,
                progress=progress,
            )
            return EvaluationRun(stack.enter_context(recognizer), split, diagnostics)

        test, rank = run_split(splits[0], features), settings.learning.components
        sweep_result = None
        if sweep:  # "auto" is resolved once, so that both splits use the same features
            validation = run_split(splits[1], test.snapshot.pipeline_config.features)
            sweep_result = _sweep_ranks(validation, test, rank, progress)
        return EvaluationResult(
            pipeline_config=test.snapshot.pipeline_config,
            component_count=test.snapshot.subspace.n_components,
            gallery_size=len(splits[0].gallery),
            enrolled_count=test.enrolled_count,
            stranger_count=len({probe.person for probe in test.non_mated_probes}),
            accuracy=test.measure_accuracy(test.snapshot),
            sweep=sweep_result,
            errors=tuple(diagnostics.errors),
            warnings=tuple(diagnostics.warnings),
        )


def _sweep_ranks(
    validation: EvaluationRun, test: EvaluationRun, configured_rank: int, progress: ProgressCallback
) -> SweepResult:
    ranks, scores = sorted({*SWEEP_RANKS, configured_rank}), {}
    for index, rank in enumerate(ranks):
        progress("Sweeping", index, len(ranks))
        snapshot = validation.fit_snapshot(rank)
        scores[max(snapshot.subspace.n_components, 1)] = validation.measure_accuracy(snapshot)
        if snapshot.subspace.n_components < rank:
            break
    progress("Sweeping", 1, 1)
    # A tie goes to the rank nearest `configured_rank`.
    best_rank = max(
        scores,
        key=lambda k: (scores[k].rank1.count + scores[k].dir.count, -abs(k - configured_rank)),
    )
    people = {probe.person for probe in (*validation.mated_probes, *validation.non_mated_probes)}
    accuracy = test.measure_accuracy(test.fit_snapshot(best_rank))
    return SweepResult(len(people), scores, best_rank, accuracy)
