"""Loading, checking and calling the detectors and embedders that users supply."""

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from threading import RLock
from typing import Any, Literal, TypeAlias
from weakref import WeakValueDictionary

from stream_pca.errors import ModelError, UsageError
from stream_pca.records.embedders import EmbedderSpec

Role: TypeAlias = Literal["detector", "embedder"]

ENTRY_POINT_GROUPS = {"detector": "stream_pca.detectors", "embedder": "stream_pca.embedders"}
METHOD_NAMES = {"detector": "detect_faces", "embedder": "embed_faces"}

_locks: "WeakValueDictionary[int, RLock]" = WeakValueDictionary()
"""By object id, so that two pipelines which share an object also share its lock."""


class CallGuard:
    """Serializes the calls to one method of a user's object, and translates its exceptions."""

    def __init__(self, instance: object, method_name: str) -> None:
        self._instance = instance  # keeps the id in use for as long as the lock
        self._lock = _locks.setdefault(id(instance), RLock())
        self._label = f"{type(instance).__name__}.{method_name}"

    @contextmanager
    def protect_call(self) -> Iterator[None]:
        """Hold the object's lock. An exception of the block becomes a `ModelError`."""
        with self._lock, _translate_errors(f"{self._label} failed"):
            yield

    @contextmanager
    def protect_result(self) -> Iterator[None]:
        """Report an exception of the block as a `ModelError` about an invalid result."""
        with _translate_errors(f"{self._label} returned an invalid result"):
            yield


def list_plugins(role: Role) -> list[str]:
    """Return the names of the installed entry points for `role`."""
    from importlib.metadata import entry_points

    return sorted(entry_points(group=ENTRY_POINT_GROUPS[role]).names)


def load_plugin(role: Role, name: str) -> Any:
    """Call the factory of the entry point `name` without arguments, and return its result.

    Raises `ModelError` if the entry point is not installed or its factory raises, and
    `UsageError` if the result does not implement the protocol for `role`.
    """
    from importlib.metadata import entry_points

    group = ENTRY_POINT_GROUPS[role]
    if name not in (names := list_plugins(role)):
        raise ModelError(f"{role} plugin {name!r} is not installed; {group} contains {names}")
    with _translate_errors(f"cannot load {role} plugin {name!r}"):
        instance = entry_points(group=group)[name].load()()
    check_protocol(role, instance)
    return instance


def check_protocol(role: Role, instance: object) -> None:
    """Raise `UsageError` unless `instance` has the method of the protocol for `role`."""
    method_name = METHOD_NAMES[role]
    if isinstance(instance, type):
        raise UsageError(f"{role} must be an instance, got the class {instance.__name__}")
    if not callable(getattr(instance, method_name, None)):
        raise UsageError(
            f"{role} must be a path, a plugin name or an object with the method {method_name}, "
            f"got an object of type {type(instance).__name__}"
        )


def read_embedder_spec(embedder: Any) -> EmbedderSpec:
    """Return `embedder.spec`, which may be any object with the attributes of `EmbedderSpec`.

    Raises `UsageError` if the spec is missing or invalid.
    """
    label = f"{type(embedder).__name__}.spec"
    with _translate_errors(f"{label} failed"):
        source = getattr(embedder, "spec", None)
    names = [field.name for field in fields(EmbedderSpec) if hasattr(source, field.name)]
    if not {"fingerprint", "dimension"}.issubset(names):
        raise UsageError(f"{label} must be an EmbedderSpec, got {reprlib.repr(source)}")
    spec = EmbedderSpec(**{name: getattr(source, name) for name in names})
    for profile in (spec.calibration_profile, spec.precropped_profile):
        if profile.pretrained_moments or profile.clamp_to_pretrained:
            raise UsageError(f"{label} cannot set pretrained_moments or clamp_to_pretrained")
    return spec


def check_fingerprint_reuse(stored: EmbedderSpec | None, spec: EmbedderSpec) -> None:
    """Raise `UsageError` if `spec` has the fingerprint of `stored` but other embeddings."""
    if stored is None or stored.fingerprint != spec.fingerprint:
        return
    for name in ("dimension", "alignment", "aligns_precropped"):
        if (old := getattr(stored, name)) != (new := getattr(spec, name)):
            raise UsageError(
                f"the embedder has {name}={new!r}, but the store has {name}={old!r} for "
                f"fingerprint={spec.fingerprint!r}; give the embedder a new fingerprint"
            )


@contextmanager
def _translate_errors(context: str) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"{context}: {type(error).__name__}: {error}") from error
