"""The templates of a range of person ids as columns, with no Python object per person."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stream_pca.recognition.templates import IdentityTemplate
from stream_pca.vectors.index import Ids

_COLUMNS = ("names", "directions", "steps", "concentrations", "excess_ratios", "hard_negatives")


@dataclass(frozen=True, eq=False)
class TemplatePage:
    """An immutable table. Each person has consecutive rows in every column."""

    ids: Ids
    """(n,) person ids, in any order."""
    row_counts: NDArray[np.int64]
    """(n, column count): the number of rows of each person in each column."""
    columns: tuple[NDArray[Any], ...]

    @classmethod
    def from_templates(cls, templates: Collection[IdentityTemplate]) -> Self:
        values = [_encode_template(template) for template in templates]
        return cls(
            np.array([template.id for template in templates], np.int64),
            np.array([[len(value) for value in person] for person in values], np.int64),
            tuple(np.concatenate(column) for column in zip(*values, strict=True)),
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Invert `to_arrays`, without copying. Raises `KeyError` if an array is missing."""
        return cls(arrays["ids"], arrays["row_counts"], tuple(arrays[name] for name in _COLUMNS))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        columns = dict(zip(_COLUMNS, self.columns, strict=True))
        return {"ids": self.ids, "row_counts": self.row_counts, **columns}

    def __len__(self) -> int:
        return len(self.ids)

    def get_template(self, person_id: int) -> IdentityTemplate:
        """Return a template whose arrays are views. Raises `KeyError` for an unknown id."""
        first_id, bounds = self._row_bounds
        if not 0 <= person_id - first_id < len(bounds):
            raise KeyError(person_id)
        starts, ends = bounds[person_id - first_id].tolist()
        name, directions, steps, concentrations, excess_ratios, hard_negatives = (
            column[start:end] for column, start, end in zip(self.columns, starts, ends, strict=True)
        )
        if not len(directions):
            raise KeyError(person_id)
        return IdentityTemplate(
            person_id,
            name.tobytes().decode(),
            quantized_directions=directions,
            quantization_steps=steps,
            concentrations=concentrations,
            excess_energy_ratio=excess_ratios.item(),
            hard_negatives=hard_negatives,
        )

    @cached_property
    def _row_bounds(self) -> tuple[int, NDArray[np.int32]]:
        """The lowest id, and by offset from it the start and end rows in each column."""
        first_id, ends = int(self.ids.min()), self.row_counts.cumsum(axis=0)
        bounds = np.zeros((self.ids.max() - first_id + 1, 2, len(_COLUMNS)), np.int32)
        bounds[self.ids - first_id] = np.stack([ends - self.row_counts, ends], axis=1)
        return first_id, bounds


def update_page(
    page: TemplatePage | None, stale_ids: list[int], upserts: dict[int, IdentityTemplate]
) -> TemplatePage | None:
    """Return `page` without `stale_ids` and with `upserts`. See `update_pages`."""
    if page is not None and not (is_kept := ~np.isin(page.ids, stale_ids)).all():
        pairs = zip(page.columns, page.row_counts.T, strict=True)
        columns = tuple(column[is_kept.repeat(counts)] for column, counts in pairs)
        page = TemplatePage(page.ids[is_kept], page.row_counts[is_kept], columns)
    if not upserts:
        return page
    added = TemplatePage.from_templates(upserts.values())
    if page is None:
        return added
    return TemplatePage(
        np.concatenate([page.ids, added.ids]),
        np.concatenate([page.row_counts, added.row_counts]),
        tuple(map(np.concatenate, zip(page.columns, added.columns, strict=True))),
    )


def _encode_template(template: IdentityTemplate) -> tuple[NDArray[Any], ...]:
    """Return the rows of one person, in the order of `_COLUMNS`."""
    return (
        np.frombuffer(template.name.encode(), np.uint8),
        template.quantized_directions,
        template.quantization_steps,
        template.concentrations,
        np.array([template.excess_energy_ratio]),
        template.hard_negatives,
    )
