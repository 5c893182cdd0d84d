"""Conversion of values that are typed with a unit, such as `15 min`, `2 GB` and `1%`."""

import re
from typing import Any

_SECONDS_BY_UNIT = {
    name: seconds
    for seconds, names in {
        0.001: "ms",
        1: "s sec secs second seconds",
        60: "min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w week weeks",
    }.items()
    for name in names.split()
}
_SCALES_BY_SUFFIX: dict[str, dict[str, float]] = {
    "s": _SECONDS_BY_UNIT | {"m": 60},
    # For a retention period, "m" could mean months or minutes.
    "days": {unit: seconds / 86_400 for unit, seconds in _SECONDS_BY_UNIT.items()},
    "megabytes": {"mb": 1, "gb": 1e3, "tb": 1e6, "mib": 2**20 / 1e6, "gib": 2**30 / 1e6},
    "px": {"px": 1},
}
_QUANTITY = re.compile(r"(\d+(?:\.\d+)?|\.\d+) ?([a-z]+)", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
"""Read as a decimal fraction, a retention limit of "2.000" would delete nearly all data."""


def convert_unit(key: str, value: Any) -> Any:
    """Convert a `value` with a unit to the unit that ends `key`. Any other value is unchanged."""
    suffix = key.rpartition("_")[2]
    if suffix in ("days", "megabytes") and isinstance(value, str) and _GROUPED.fullmatch(value):
        raise ValueError(f"{key}={value} is ambiguous; write it without a thousands separator")
    scales = _SCALES_BY_SUFFIX.get(suffix)
    if not (scales and isinstance(value, str) and (match := _QUANTITY.fullmatch(value))):
        return value
    if (scale := scales.get(match[2].lower())) is None:
        units = {each: unit for unit, each in reversed(scales.items())}.values()
        raise ValueError(
            f"{key}={value} has an unknown unit; use a plain number, or one of "
            + ", ".join(sorted(units, key=scales.__getitem__))
        )
    return float(match[1]) * scale


def parse_percentage(value: Any) -> Any:
    """Convert "1%" to 0.01. Any other value is unchanged."""
    is_percentage = isinstance(value, str) and value.endswith("%")
    return float(value[:-1]) / 100 if is_percentage else value
