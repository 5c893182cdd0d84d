"""Counts in messages."""


def format_count(count: int, singular: str, plural: str = "") -> str:
    """Format `count` with its noun. `plural` defaults to `singular` with an "s"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
