"""The split of a labeled directory into gallery files, mated probes and strangers."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from stream_pca.errors import InputError, UsageError
from stream_pca.records.names import escape_undecodable
from stream_pca.records.results import FileDiagnostic
from stream_pca.services.enrollment.directories import group_files_by_person
from stream_pca.services.inputs import MediaInput
from stream_pca.sources import list_media_files

Dataset: TypeAlias = Mapping[str, Sequence[MediaInput]]
"""The files of each person."""

MIN_STRANGER_FRACTION = 1 / 3

MAX_ENROLLED_FILES = 5
"""A typical number of files for a user to enroll per person."""

MIN_GALLERY_SIZE = 2
"""With one enrolled person, rank-1 accuracy is trivially 100%."""


@dataclass(frozen=True)
class Split:
    """Disjoint sets of files."""

    gallery: Dataset
    probes: Dataset
    """The remaining files of the people in `gallery`."""
    strangers: Dataset


@dataclass
class Diagnostics:
    """Collects the per-file errors and warnings of an evaluation."""

    errors: list[FileDiagnostic] = field(default_factory=list)
    warnings: list[FileDiagnostic] = field(default_factory=list)

    def add_error(self, file: str, message: str) -> None:
        """Record an unreadable file, which is excluded from every rate."""
        self.errors.append(FileDiagnostic(file, message, unreadable=True))

    def add_warning(self, file: str, message: str) -> None:
        """Record a readable file that was skipped or could not be enrolled."""
        self.warnings.append(FileDiagnostic(file, message))


def load_dataset(directory: Path, diagnostics: Diagnostics) -> Dataset:
    """List the files of `directory`, which has one subdirectory per person.

    Duplicates are skipped, since a probe could otherwise be identical to an enrolled file.
    Raises `UsageError` if `directory` is not a directory.
    """
    if not directory.is_dir():
        raise UsageError(f"{directory} is not a directory")
    dataset: dict[str, list[MediaInput]] = {}
    first_by_hash: dict[bytes, MediaInput] = {}
    for name, paths in group_files_by_person(directory, list_media_files(directory)).items():
        for media in map(MediaInput.from_path, paths):
            if name is None:
                diagnostics.add_warning(media.label, "skipped: it is in no subdirectory")
                continue
            try:
                original = first_by_hash.setdefault(media.compute_content_hash(), media)
            except InputError as error:
                diagnostics.add_error(media.label, str(error))
                continue
            if original is media:
                dataset.setdefault(escape_undecodable(name), []).append(media)
            else:
                diagnostics.add_warning(media.label, f"skipped as a copy of {original.label}")
    return dataset


def split_dataset(dataset: Dataset, seed: int, split_count: int = 1) -> list[Split]:
    """Draw `split_count` splits with disjoint people. Raises `UsageError` for too few people."""
    rng = random.Random(seed)
    names = rng.sample(sorted(dataset), len(dataset))
    # Stratification: round-robin assignment then spreads the enrollable people evenly.
    names.sort(key=lambda name: len(dataset[name]) < 2)
    enrollable_count = sum(len(files) > 1 for files in dataset.values())
    min_enrollable, min_people = (
        MIN_GALLERY_SIZE * split_count,
        (MIN_GALLERY_SIZE + 1) * split_count,
    )
    if enrollable_count < min_enrollable or len(dataset) < min_people:
        raise UsageError(
            f"too few people to {'sweep' if split_count > 1 else 'evaluate'}: expected at least "
            f"{min_people}, one subdirectory each, and {min_enrollable} of them with two or more "
            f"different photos or clips; got {len(dataset)} and {enrollable_count}"
        )
    shuffled = {name: rng.sample(dataset[name], len(dataset[name])) for name in names}
    partitions = (names[index::split_count] for index in range(split_count))
    return [_assign_roles({name: shuffled[name] for name in each}) for each in partitions]


def _assign_roles(dataset: Dataset) -> Split:
    max_gallery_size = len(dataset) - math.ceil(MIN_STRANGER_FRACTION * len(dataset))
    gallery, probes, strangers = {}, {}, {}
    for index, (name, files) in enumerate(dataset.items()):
        if index < max_gallery_size and len(files) > 1:
            enrolled_count = min(math.ceil(len(files) / 2), MAX_ENROLLED_FILES)
            gallery[name], probes[name] = files[:enrolled_count], files[enrolled_count:]
        else:
            strangers[name] = files
    return Split(gallery, probes, strangers)
