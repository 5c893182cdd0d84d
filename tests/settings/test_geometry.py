import pytest
from pydantic import ValidationError

from stream_pca import load_settings
from stream_pca.settings import SourceSettings


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        *[(f"aspect_ratio: {text}", 16 / 9) for text in ("16:9", "16/9", "'16 : 9'", "1920x1080")],
        *[(f"aspect_ratio: {text}", 1.78) for text in ("1.78", "1,78", "1.78:1")],
        *[(f"rotation_degrees: {text}", 90) for text in ("90", "90.0", "90\N{DEGREE SIGN}")],
        ("rotation_degrees: -30", -30),
    ],
)
def test_values_are_read_as_typed(tmp_path, line, expected):
    (path := tmp_path / "c.yaml").write_text(f"sources:\n  door:\n    url: 0\n    {line}", "utf-8")
    source = load_settings(path).sources["door"]
    assert getattr(source, line.split(":")[0]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("key", "value"),
    [("aspect_ratio", value) for value in ("16:0", "0", "-1.78", "wide", "169", "nan", True)]
    + [("rotation_degrees", value) for value in ("left", "900", "nan", True)],
)
def test_invalid_values_are_rejected(key, value):
    with pytest.raises(ValidationError) as raised:
        SourceSettings(url="0", **{key: value})
    assert [error["loc"] for error in raised.value.errors()] == [(key,)]


def test_region_is_a_rectangle_or_a_polygon():
    assert SourceSettings(url="0", region=["25%", "0", 0.5, 1]).region == (0.25, 0, 0.5, 1)
    concave = [[0, 0], ["100%", 0], [0.5, 0.5], [1, 1], [0, 1], [0, 0]]
    assert SourceSettings(url="0", region=concave).region[1:3] == ((1, 0), (0.5, 0.5))


@pytest.mark.parametrize(
    "region",
    [
        [],
        [0, 0, 1],
        [[0, 0], [1, 1]],
        [[0, 0], [0.5, 0.5], [1, 1]],
        [[0, 0], [1, 1], [1, 0], [0, 1]],
        [[0, 0], [640, 0], [0, 480]],
        [[0, 0], [1, 0], ["nan", 1]],
        [[0, 0], [1, 0], "01"],
        "0,0,1,1",
    ],
)
def test_invalid_region_is_rejected(region):
    with pytest.raises(ValueError, match="region"):
        SourceSettings(url="0", region=region)
