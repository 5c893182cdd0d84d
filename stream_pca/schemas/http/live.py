"""The state of the watched sources, and the frames of cameras."""

from typing import Literal, TypeAlias

from pydantic import Field

from stream_pca.schemas.base import OutputSchema

SourceKindName: TypeAlias = Literal["camera", "folder", "file", "frigate"]


class CameraStateSchema(OutputSchema):
    healthy: bool | None = Field(description="Null until the first frame or the first failure")
    state: Literal["connecting", "failing", "stalled", "live"] = Field(
        description='"stalled" means healthy, but with a frame overdue by `frame_interval_s`'
    )
    problem: str | None
    frames: int
    dropped: int
    last_frame_age_s: float | None
    frame_interval_s: float | None = Field(description="The longest recent gap between frames")
    lag_s: float
    rotation_degrees: float = Field(description="Clockwise; configured, or estimated from faces")
    aspect_ratio: float | None = Field(description="Null if the pixels are square")


class LiveSourceSchema(OutputSchema):
    source: str
    kind: SourceKindName
    camera: CameraStateSchema | None
    drift_cause: str | None = Field(description='Such as "blurrier", while a drift alarm is active')


class LiveFaceSchema(OutputSchema):
    box: tuple[int, int, int, int] = Field(description="x, y, width and height in the frame")
    name: str | None = Field(description="Null for a stranger, and while `decided` is false")
    decided: bool


class LiveFrameSchema(OutputSchema):
    frame_id: int = Field(description="Pass it as `after_id` to wait for a newer frame")
    age_s: float = Field(description="The time since the frame arrived from the camera")
    width: int = Field(description="Of the frame, to which boxes refer. The JPEG may be smaller")
    height: int
    image_base64: str = Field(description="A JPEG without annotations")
    faces: list[LiveFaceSchema]
    region: list[tuple[float, float]] | None = Field(description="Vertices, as fractions")
