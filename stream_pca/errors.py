"""The exception hierarchy. Every message can be shown to the user unchanged."""


class StreamPCAError(Exception):
    """Base class of every error that the user can correct."""


class UsageError(StreamPCAError):
    """An argument or a setting is invalid. Nothing was changed."""


class NotFoundError(UsageError):
    """The requested person, face, sighting or source does not exist."""


class ConflictError(UsageError):
    """The state that the caller expected has changed, or a name is taken. Nothing was changed."""


class InputError(StreamPCAError):
    """A file or camera is unusable. The message states the cause; the caller adds the name."""


class ModelError(StreamPCAError):
    """A detector or embedder is missing, corrupt or of the wrong type."""


class StoreError(StreamPCAError):
    """The store cannot be opened, read or written."""


class BusyError(StoreError):
    """Another thread or process holds a required lock."""


class DeliveryError(StreamPCAError):
    """A receiver did not accept an alert."""
