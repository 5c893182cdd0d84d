from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from stream_pca.errors import ModelError
from stream_pca.vision.embedders.neural import OnnxEmbedder
from tests.onnx_graphs import TINY_DIMENSION, Graph, write_tiny_embedder

CHIP = np.full((112, 112, 3), (40, 100, 220), np.uint8)
RAW = np.array([220, 100, 40])
SCALED = (RAW - 127.5) / 128
CHIPS = list(np.random.default_rng(0).integers(0, 256, (5, 112, 112, 3), np.uint8))


def write_channel_mean_network(
    directory, shape=(1, 3, 112, 112), dtype=np.float32, preprocess=lambda _, x: x
):
    """A network whose embedding is the mean of each channel, as its first layer receives it."""
    graph = Graph(shape, dtype)
    pixels = preprocess(graph, graph.Cast("input", to=1))
    if shape[3] == 3:
        pixels = graph.Transpose(pixels, perm=[0, 3, 1, 2])
    means = graph.GlobalAveragePool(graph.add_convolution(pixels, np.eye(3)[..., None, None]))
    return graph.save_model(directory / "meter.onnx", graph.Flatten(graph.Mul(means, 2.0)))


def assert_embedding(path, expected, chip=CHIP):
    [row] = OnnxEmbedder(path).embed_faces([chip])
    assert row == pytest.approx(expected / np.linalg.norm(expected), abs=2e-3)


@pytest.mark.parametrize(
    "shape",
    [
        (1, 3, 112, 112),
        ("batch", 3, 112, 112),
        (4, 3, 112, 112),
        (1, 112, 112, 3),
        (1, 3, 160, 160),
        ("batch", 3, "height", "width"),
    ],
)
def test_any_input_layout_receives_scaled_rgb(tmp_path, shape):
    assert_embedding(write_channel_mean_network(tmp_path, shape), SCALED)


@pytest.mark.parametrize(("dtype", "expected"), [(np.float16, SCALED), (np.uint8, RAW)])
def test_other_input_dtypes(tmp_path, dtype, expected):
    assert_embedding(write_channel_mean_network(tmp_path, dtype=dtype), expected)


@pytest.mark.parametrize(
    "preprocess",
    [
        lambda graph, x: graph.Mul(graph.Sub(x, 127.5), 1 / 128),
        lambda graph, x: graph.Sub(graph.Div(x, 128.0), 127.5 / 128),
    ],
)
def test_network_that_scales_its_input_receives_raw_pixels(tmp_path, preprocess):
    assert_embedding(write_channel_mean_network(tmp_path, preprocess=preprocess), SCALED)


def test_narrow_input_receives_the_central_columns(tmp_path):
    chip = CHIP.copy()
    chip[:, :8] = chip[:, -8:] = 255
    assert_embedding(write_channel_mean_network(tmp_path, (1, 3, 112, 96)), SCALED, chip)


def test_rows_have_unit_norm_in_any_batch_and_thread(tmp_path):
    embedder = OnnxEmbedder(write_tiny_embedder(tmp_path))
    rows = embedder.embed_faces(CHIPS)
    assert rows.shape == (5, TINY_DIMENSION) == (5, embedder.spec.dimension)
    assert rows.dtype == np.float32
    assert np.linalg.norm(rows, axis=1) == pytest.approx(1)
    with ThreadPoolExecutor(3) as pool:
        assert np.array_equal(np.vstack(list(pool.map(embedder.embed_faces, zip(CHIPS)))), rows)
    assert embedder.embed_faces([]).shape == (0, TINY_DIMENSION)


@pytest.mark.parametrize("shape", [(112, 92, 3), (1, 1, 3), (256, 30, 3)])
def test_precropped_image_may_have_any_shape(tmp_path, shape):
    assert_embedding(write_channel_mean_network(tmp_path), SCALED, np.full(shape, CHIP[0, 0]))


def test_fingerprint_depends_on_the_content_and_not_the_name(tmp_path):
    paths = [
        write_tiny_embedder(tmp_path),
        write_tiny_embedder(tmp_path, "copy.onnx"),
        write_channel_mean_network(tmp_path),
    ]
    original, copy, other = (OnnxEmbedder(path).spec.fingerprint for path in paths)
    assert original == copy != other


@pytest.mark.parametrize(
    ("shape", "dtype", "output_count", "reported_value"),
    [
        ((1, 1, 112, 112), np.float32, 1, "shapes"),
        ((1, 512), np.float32, 1, "shapes"),
        ((1, 3, 112, 112), np.int64, 1, "int64"),
        ((1, 3, 112, 112), np.float32, 2, "2 outputs"),
    ],
)
def test_network_with_another_signature_is_rejected(
    tmp_path, shape, dtype, output_count, reported_value
):
    graph = Graph(shape, dtype)
    output_names = [graph.Flatten(graph.Cast("input", to=1)) for _ in range(output_count)]
    with pytest.raises(ModelError, match=f"other.onnx.*{reported_value}"):
        OnnxEmbedder(graph.save_model(tmp_path / "other.onnx", *output_names))


def test_network_that_returns_nan_is_rejected(tmp_path):
    with pytest.raises(ModelError, match="NaN"):
        OnnxEmbedder(write_channel_mean_network(tmp_path, preprocess=lambda graph, x: graph.Log(x)))


def test_error_names_the_corrupt_or_absent_file(tmp_path):
    content = write_tiny_embedder(tmp_path).read_bytes()
    (tmp_path / "truncated.onnx").write_bytes(content[:999])
    (tmp_path / "empty.onnx").touch()
    for name in ["truncated.onnx", "empty.onnx", "absent.onnx"]:
        with pytest.raises(ModelError, match=name):
            OnnxEmbedder(tmp_path / name)
