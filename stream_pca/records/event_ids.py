"""The ids of events that are reported and not stored."""

import secrets


def create_unsaved_id() -> int:
    """Return a negative id, which equals no id of the store.

    It is random, because a counter could not be saved. Its 52 bits are exact in JavaScript.
    """
    return -1 - secrets.randbits(52)
