"""The database, which holds all durable state. No other package contains SQL."""

from stream_pca.storage.schema import STORE_FORMAT
from stream_pca.storage.store import Store
from stream_pca.storage.transaction import Transaction

__all__ = ["STORE_FORMAT", "Store", "Transaction"]
