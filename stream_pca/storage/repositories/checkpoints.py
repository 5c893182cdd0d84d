"""Named sets of arrays: the serving subspace, and the drift monitor of each source."""

from sqlalchemy import select

from stream_pca.storage.codecs.arrays import Arrays, decode_arrays, encode_arrays
from stream_pca.storage.repositories.base import Repository
from stream_pca.storage.schema import checkpoints


class CheckpointRepository(Repository):
    def load_arrays(self, name: str) -> Arrays | None:
        """Return the checkpoint `name`, or None. Raises `StoreError` if it is damaged."""
        blob = self._db.scalar(select(checkpoints.c.arrays).filter_by(name=name))
        return None if blob is None else decode_arrays([blob], f"the checkpoint {name!r}")

    def save_arrays(self, name: str, arrays: Arrays) -> None:
        """Create or replace the checkpoint `name`."""
        self._replace_row(checkpoints, name=name, arrays=encode_arrays(arrays))

    def list_names(self, prefix: str) -> list[str]:
        """Return the sorted names that start with `prefix`, including the prefix."""
        names = self._db.scalars(select(checkpoints.c.name))
        return sorted(name for name in names if name.startswith(prefix))

    def remove_checkpoint(self, name: str) -> None:
        self._db.execute(checkpoints.delete().filter_by(name=name))
