"""The settings schema and its defaults. `config/example.yaml` documents each key."""

import re
from collections.abc import Mapping
from datetime import time
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from stream_pca.records.pipeline import FeatureChoice
from stream_pca.settings.alerts import AlertSettings
from stream_pca.settings.fields import OneOrMore
from stream_pca.settings.frigate import FrigateSettings
from stream_pca.settings.secrets import SecretUrl, split_url
from stream_pca.settings.section import LocalPath, PathOrPluginName, Section
from stream_pca.settings.sources import SourceOptions, SourceSettings
from stream_pca.settings.units import parse_percentage


class FaceSettings(Section):
    """Face detection."""

    min_size_px: int = Field(default=40, ge=24)


class MatchingSettings(Section):
    """The match threshold."""

    false_name_rate: Annotated[float, BeforeValidator(parse_percentage)] = Field(
        default=0.01, ge=1e-6, le=0.5
    )


class SightingSettings(Section):
    """The timing of sightings."""

    stranger_after_s: float = Field(default=5.0, ge=0)
    repeat_after_s: float = Field(default=30.0, ge=0)


class LearningSettings(Section):
    """PCA training and the rebuild schedule."""

    components: int = Field(default=256, ge=1, le=2048)
    half_life: float = Field(default=20_000, ge=100)
    rebuild_after_faces: int = Field(default=200, ge=1)
    rebuild_at: time = time(3, 0)

    @field_validator("rebuild_at", mode="before")
    @classmethod
    def _parse_time_of_day(cls, value: Any) -> Any:
        if isinstance(value, time):
            return value
        if not re.fullmatch(r"\d?\d:\d\d(:\d\d)?", str(value)):
            raise ValueError(f"expected a time of day such as 03:00, not {value!r}")
        return time(*map(int, str(value).split(":")))  # type: ignore[arg-type]


class RetentionSettings(Section):
    """The age and size limits of stored data."""

    faces_days: float = Field(default=7, ge=0)
    sightings_days: float = Field(default=90, gt=0)
    audit_days: float = Field(default=365, gt=0)
    max_megabytes: float = Field(default=2000, ge=1)


class WebSettings(Section):
    """The HTTP server."""

    listen: str | None = None
    max_upload_megabytes: float = Field(default=200, gt=0)


class Settings(Section):
    """All settings, as an immutable Pydantic model. `Settings()` returns the defaults.

    The keyword arguments are the keys of the settings file, and a section may be a dictionary.
    An invalid value raises `pydantic.ValidationError`.
    """

    data: LocalPath | None = None
    database: SecretUrl | None = None

    # A new store saves these four as its pipeline configuration.
    features: FeatureChoice | None = None
    cropped: bool | None = None
    detector: PathOrPluginName | None = None
    embedder: PathOrPluginName | None = None

    execution_provider: str = "CPUExecutionProvider"

    sources: dict[str, SourceSettings] = Field(default_factory=dict)
    frigate: FrigateSettings | None = None
    enroll: LocalPath | None = None
    alerts: Annotated[tuple[AlertSettings, ...], OneOrMore] = ()

    faces: FaceSettings = Field(default_factory=FaceSettings)
    matching: MatchingSettings = Field(default_factory=MatchingSettings)
    sightings: SightingSettings = Field(default_factory=SightingSettings)
    learning: LearningSettings = Field(default_factory=LearningSettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    web: WebSettings = Field(default_factory=WebSettings)

    @field_validator("sources", mode="before")
    @classmethod
    def _check_source_names(cls, sources: Any) -> Any:
        if not isinstance(sources, Mapping) or any(split_url(str(name)) for name in sources):
            raise ValueError("expected a name and a URL on each line, as in `door: rtsp://...`")
        for name in sources:
            if name in SourceOptions.model_fields:  # `rotation_degrees: 90` would be webcam 90.
                raise ValueError(f"{name} is a setting; indent it below its source, beside `url:`")
        return sources
