"""The single state row."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlalchemy import select

from stream_pca.errors import StoreError
from stream_pca.records.model import Calibration
from stream_pca.records.pipeline import PipelineConfig
from stream_pca.records.store import StoreState
from stream_pca.storage.codecs import models
from stream_pca.storage.columns import UnparsedJson
from stream_pca.storage.repositories.base import Repository
from stream_pca.storage.schema import state

_STATE = select(
    *state.c["store_id", "recipe", "revision", "fingerprint", "erasing", "retention"],
    state.c.calibration.cast(UnparsedJson).label("unparsed"),
)


class StateRepository(Repository):
    def get_state(self) -> StoreState:
        """Return the state, without a damaged calibration. Other damage raises `StoreError`."""
        row, calibration = self._db.execute(_STATE).one(), None
        if row.unparsed is not None:
            with suppress(StoreError):  # the calibration is a cache, which its reader recomputes
                calibration = models.decode_calibration(models.parse_json(row.unparsed))
        return models.decode_state(row._mapping, calibration)

    def set_pipeline_config(self, config: PipelineConfig, fingerprint: str) -> None:
        """Store `config`, and select the embeddings with `fingerprint` as those in use."""
        self._update_state(recipe=config.to_json(), fingerprint=fingerprint)

    def add_pending_erasures(self, delta: int) -> None:
        """Add `delta`, which may be negative, to `StoreState.pending_erasure_count`."""
        self._update_state(erasing=state.c.erasing + delta)

    def set_retention(self, retention: Mapping[str, float]) -> None:
        self._update_state(retention=dict(retention))

    def set_calibration(self, calibration: Calibration) -> None:
        self._update_state(calibration=models.encode_calibration(calibration))

    def increment_revision(self) -> int:
        """Return the new gallery revision, which makes every process refresh its snapshot."""
        self._update_state(revision=state.c.revision + 1)
        return int(self._db.execute(select(state.c.revision)).scalar_one())

    def _update_state(self, **values: Any) -> None:
        self._db.execute(state.update().values(**values))
