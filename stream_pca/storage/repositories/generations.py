"""The metadata of each generation of the subspace."""

import logging
from contextlib import suppress

from sqlalchemy import Executable, select

from stream_pca.errors import StoreError
from stream_pca.records.model import Generation, Spectrum
from stream_pca.storage.codecs.models import decode_generation, encode_generation, parse_json
from stream_pca.storage.columns import UnparsedJson
from stream_pca.storage.repositories.base import Repository
from stream_pca.storage.schema import generations

log = logging.getLogger(__name__)

_EMPTY_SPECTRUM = Spectrum(0, 0.0, (), 0.0, 0.0, 0.0, 0, "")

_UNPARSED_SUMMARY = generations.c.summary.cast(UnparsedJson).label("unparsed")
_SUMMARIES = select(generations.c.id, _UNPARSED_SUMMARY).order_by(generations.c.id.desc())
_NEWEST_SUMMARY = _SUMMARIES.limit(1)


class GenerationRepository(Repository):
    def add_generation(self, generation: Generation) -> None:
        """Insert `generation`. Raises `StoreError` if its id exists."""
        self._insert_row(generations, id=generation.id, summary=encode_generation(generation))

    def replace_generation(self, generation: Generation) -> None:
        self._replace_row(generations, id=generation.id, summary=encode_generation(generation))

    def list_generations(self, limit: int | None = None) -> list[Generation]:
        """Return the newest `limit` generations, oldest first. Damaged summaries are omitted."""
        summaries = self._read_summaries(_SUMMARIES.limit(limit))
        if damaged_ids := [key for key, summary in summaries.items() if summary is None]:
            advice = "`stream-pca rebuild --refit` removes them"
            log.warning("The summaries of generations %s are damaged; %s", damaged_ids, advice)
        return [summary for summary in reversed(summaries.values()) if summary]

    def get_serving_generation(self) -> Generation | None:
        """Return the newest generation, or None if the store is not initialized.

        If its summary is damaged, the result has only its id. Its empty fingerprint differs from
        that of the state row, which makes the next loader of the model refit it.
        """
        for generation_id, summary in self._read_summaries(_NEWEST_SUMMARY).items():
            return summary or Generation(generation_id, 0.0, "", 0, _EMPTY_SPECTRUM, None, None)
        return None

    def remove_damaged(self) -> None:
        for generation_id, summary in self._read_summaries(_SUMMARIES).items():
            if summary is None:
                self._db.execute(generations.delete().filter_by(id=generation_id))

    def remove_before(self, generation_id: int) -> None:
        self._db.execute(generations.delete().where(generations.c.id < generation_id))

    def _read_summaries(self, query: Executable) -> dict[int, Generation | None]:
        """Return the summaries by id, newest first, with None for each damaged one."""
        summaries: dict[int, Generation | None] = {}
        for row in self._db.execute(query):
            summaries[row.id] = None
            with suppress(StoreError):
                summary = decode_generation(parse_json(row.unparsed))
                summaries[row.id] = summary if summary.id == row.id else None
        return summaries
