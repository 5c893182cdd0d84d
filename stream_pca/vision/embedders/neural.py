"""Embeddings from a face recognition network in ONNX format."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from stream_pca.errors import ModelError, UsageError
from stream_pca.records.embedders import EmbedderSpec
from stream_pca.records.images import CHIP_PX, Image, Vectors
from stream_pca.vision.embedders.normalization import normalize_rows
from stream_pca.vision.model_files import SFACE, read_model_file
from stream_pca.vision.runtime import CPU_PROVIDER, create_session, parse_model

INPUT_DTYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(uint8)": np.uint8,
}

SCALING_OPERATORS = {"Mul", "Div"}
LAYER_OPERATORS = {"Conv", "Gemm", "MatMul"}


class OnnxEmbedder:
    """An `Embedder` that runs an ArcFace-style network on RGB chips.

    The layout, size, batch size and pixel range of the input are read from the graph.

    Parameters
    ----------
    path : Path
        The ONNX file.
    provider : str, default="CPUExecutionProvider"
        ONNX Runtime's execution provider.

    Raises
    ------
    ModelError
        If `path` is unreadable or is not a face embedder.
    """

    def __init__(self, path: Path, provider: str = CPU_PROVIDER) -> None:
        model = read_model_file(path)
        digest = hashlib.sha256(model).hexdigest()
        try:
            self._session = create_session(model, provider)
            self._read_input_format()
            self._expects_raw_pixels = (
                digest == SFACE.sha256
                or self._dtype is np.uint8
                or _scales_input(model, self._input_name)
            )
            dimension = len(self._run_network(np.zeros((CHIP_PX, CHIP_PX, 3), np.uint8)))
            self.spec = EmbedderSpec(f"neural-{digest[:16]}", dimension)
        except UsageError:
            raise
        except Exception as error:  # The runtime's exceptions have no common base class.
            raise ModelError(f"{path} is not a face embedder in ONNX format: {error}") from error

    def embed_faces(self, chips: Sequence[Image]) -> Vectors:
        """Return one unit row per chip of any shape. On one thread, batching saves nothing.

        Raises `ModelError` if the network returns NaN or infinity.
        """
        rows = np.array([self._run_network(chip) for chip in chips], np.float32)
        return normalize_rows(rows.reshape(-1, self.spec.dimension))

    def _read_input_format(self) -> None:
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        shape = [size if isinstance(size, int) and size > 0 else None for size in inputs[0].shape]
        if len(inputs) != 1 or len(shape) != 4 or 3 not in (shape[1], shape[3]):
            shapes = [each.shape for each in inputs]
            raise ValueError(f"expected one color image as input, got shapes {shapes}")
        if len(outputs) != 1:
            raise ValueError(f"expected one output vector, got {len(outputs)} outputs")
        if inputs[0].type not in INPUT_DTYPES:
            raise ValueError(f"expected an input in {list(INPUT_DTYPES)}, got {inputs[0].type}")
        self._input_name, self._dtype = inputs[0].name, INPUT_DTYPES[inputs[0].type]
        self._channels_first = shape[1] == 3
        height, width = shape[2:] if self._channels_first else shape[1:3]
        self._batch_size, self._input_size = shape[0] or 1, (width or CHIP_PX, height or CHIP_PX)

    def _run_network(self, chip: Image) -> Vectors:
        width, height = self._input_size
        if width < height and chip.shape[0] == chip.shape[1]:
            # The older 96x112 framing is the central columns of the ArcFace chip.
            margin = round(chip.shape[1] * (1 - width / height) / 2)
            chip = chip[:, margin : chip.shape[1] - margin]
        rgb = cv2.resize(chip, self._input_size)[..., ::-1].astype(np.float32)
        pixels = rgb if self._expects_raw_pixels else (rgb - 127.5) / 128
        if self._channels_first:
            pixels = pixels.transpose(2, 0, 1)
        batch = np.repeat(pixels[None], self._batch_size, axis=0).astype(self._dtype, order="C")
        output = self._session.run(None, {self._input_name: batch})[0]
        embedding = np.asarray(output, np.float32).reshape(self._batch_size, -1)[0]
        if not np.isfinite(embedding).all():
            raise ModelError("the embedder's output contains NaN or infinity")
        return np.asarray(embedding)


def _scales_input(model: bytes, input_name: str) -> bool:
    """Return whether `model` scales its input before the first layer, as SFace does."""
    tensors, operators = {input_name}, set()
    for node in parse_model(model).graph.node:
        if tensors.intersection(node.input):
            if node.op_type in LAYER_OPERATORS:
                break
            tensors.update(node.output)
            operators.add(node.op_type)
    return bool(operators & SCALING_OPERATORS)
