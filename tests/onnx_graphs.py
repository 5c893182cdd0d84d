"""Tiny networks that work on synthetic faces, so that tests of the neural path need no weights.

The detector is one convolutional layer, and needs upright faces of 55 pixels or more on a plain
background. The embedder is one linear layer. Both are fitted on synthetic people from 10,000 up.
"""

from functools import cache

import cv2
import numpy as np
from onnx import helper, numpy_helper

from stream_pca.records.images import CHIP_PX
from stream_pca.synthetic import PORTRAIT_FACE_FRACTION, render_portrait
from stream_pca.vision.alignment import align_to_arcface
from stream_pca.vision.geometry import ARCFACE_CHIP_BOX, ARCFACE_TEMPLATE, RotatedBox

TINY_DIMENSION = 64
FACE_SIDES_PX = 13 * 2 ** (np.arange(5) / 5)
"""The face sizes that the detector covers at each pyramid level."""
KERNEL_RADIUS = 10
FACE_BOX = RotatedBox(75, 75, 150 * PORTRAIT_FACE_FRACTION)


class Graph:
    """`graph.Add(a, b)` adds a node and returns its output's name. Arrays become constants."""

    def __init__(self, shape, dtype=np.float32):
        tensor_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs = [helper.make_tensor_value_info("input", tensor_type, shape)]
        self._nodes, self._constants = [], []

    def __getattr__(self, operator):
        def add_node(*inputs, name=None, **attributes):
            name = name or f"node{len(self._nodes)}"
            names = [each if isinstance(each, str) else self._add_constant(each) for each in inputs]
            self._nodes.append(helper.make_node(operator, names, [name], **attributes))
            return name

        return add_node

    def _add_constant(self, value):
        array, name = np.asarray(value), f"constant{len(self._constants)}"
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def add_convolution(self, image, kernels, bias=0.0, stride=1, pad=0):
        return self.Conv(
            image,
            kernels,
            np.broadcast_to(bias, len(kernels)),
            kernel_shape=kernels.shape[2:],
            strides=[stride] * 2,
            pads=[pad] * 4,
        )

    def add_pooling(self, image, factor):
        return self.AveragePool(image, kernel_shape=[factor] * 2, strides=[factor] * 2)

    def save_model(self, path, *outputs, rank=2):
        output_infos = [helper.make_tensor_value_info(name, 1, [None] * rank) for name in outputs]
        graph = helper.make_graph(self._nodes, "tiny", self.inputs, output_infos, self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=7)
        path.write_bytes(model.SerializeToString())
        return path


def write_tiny_embedder(directory, name="embedder.onnx"):
    """An ArcFace-style model: (x - 127.5) / 128 in RGB, channels first."""
    graph = Graph(["batch", 3, CHIP_PX, CHIP_PX])
    gray = graph.add_convolution("input", np.full((1, 3, 4, 4), 1 / 48), stride=4)
    return graph.save_model(
        directory / name, graph.Gemm(graph.Flatten(gray), *_fit_discriminants())
    )


@cache
def _render_portraits():
    return [
        [render_portrait(10_000 + person, shot, 150) for shot in range(2)] for person in range(80)
    ]


@cache
def _fit_discriminants(shots=16):
    """Fisher's linear discriminants, on chips with a detector's framing errors."""
    rng, rows, people = np.random.default_rng(0), [], len(_render_portraits())
    for person, shot in np.ndindex(people, shots):
        x, y, zoom, roll = rng.normal(0, [1.4, 1.4, 0.04, 0.01])
        box = FACE_BOX.translate_by(x, y).scale_side(1 + zoom).rotate_by(roll)
        chip = align_to_arcface(_render_portraits()[person][shot % 2], box)
        small = cv2.resize(chip, (28, 28), interpolation=cv2.INTER_AREA).mean(axis=2)
        rows.append((small * rng.uniform(0.95, 1.05) - 127.5) / 128)
    mask = np.zeros((28, 28), bool)
    mask[4:27, 4:24] = True  # The border may show background.
    faces = np.array(rows)[:, mask].reshape(people, shots, -1)
    means = faces.mean(axis=1)
    variances, eigenvectors = np.linalg.eigh(
        np.cov((faces - means[:, None]).reshape(people * shots, -1).T)
    )
    whitening = eigenvectors / np.sqrt(variances + variances.mean())
    variances, eigenvectors = np.linalg.eigh(np.cov((means @ whitening).T))
    weights = np.zeros((mask.size, TINY_DIMENSION))
    weights[mask.ravel()] = (
        whitening @ (eigenvectors / np.sqrt(np.abs(variances) + 1))[:, -TINY_DIMENSION:]
    )
    return weights, -means.mean(axis=0) @ weights[mask.ravel()]


def write_tiny_detector(directory, name="detector.onnx"):
    """YuNet's input and outputs. Every face is reported on the grid of stride 8.

    Each position and size gets the weight exp(sharpness * response). A cell's score comes from the
    sum of the weights in its neighborhood, and its box is their weighted mean (soft argmax).
    """
    sharpness, threshold = 30.0, 0.43
    graph, sums = Graph([1, 3, 128, 128]), None
    gray = graph.add_convolution("input", np.full((1, 3, 1, 1), 1 / 3))
    for factor in (2, 4, 8):
        level = graph.add_pooling(gray, factor)
        weights = graph.Exp(_add_responses(graph, level, sharpness))
        cell = 8 // factor
        dy, dx = (np.mgrid[-cell : 2 * cell, -cell : 2 * cell] + 0.5) / cell
        moments = np.broadcast_arrays(1, dx, dy, FACE_SIDES_PX[:, None, None] * factor / 8)
        part = graph.add_convolution(weights, np.array(moments, float), stride=cell, pad=cell)
        sums = graph.Add(sums, part) if sums else part

    def combine_channels(image, rows, bias=0.0):
        return graph.add_convolution(image, np.array(rows, float)[..., None, None], bias)

    total = combine_channels(sums, [[1, 0, 0, 0]])
    score = graph.Sigmoid(combine_channels(graph.Log(total), [[0.5]], -0.5 * sharpness * threshold))
    position = graph.Div(
        combine_channels(sums, np.eye(4)[1:]), combine_channels(total, np.ones((3, 1)))
    )
    corner = combine_channels(position, [[1, 0, 0], [0, 1, 0]])
    extent = graph.Log(combine_channels(position, [[0, 0, 1], [0, 0, 1]]))
    points = []
    for point in ARCFACE_TEMPLATE:
        landmark = ARCFACE_CHIP_BOX.map_from_patch(RotatedBox(point.real, point.imag, 1), CHIP_PX)
        points += [[1, 0, landmark.x / CHIP_PX - 0.5], [0, 1, landmark.y / CHIP_PX - 0.5]]
    heads = {
        "cls": (score, 1),
        "obj": (score, 1),
        "bbox": (graph.Concat(corner, extent, axis=1), 4),
        "kps": (combine_channels(position, points), 10),
    }
    outputs = []
    for head, (values, width) in heads.items():
        for stride in (8, 16, 32):
            zeros = np.zeros((width, width, stride // 8, stride // 8))
            grid = (
                values if stride == 8 else graph.add_convolution(values, zeros, stride=stride // 8)
            )
            rows = graph.Transpose(grid, perm=[0, 2, 3, 1])
            outputs.append(graph.Reshape(rows, [1, -1, width], name=f"{head}_{stride}"))
    return graph.save_model(directory / name, *outputs, rank=3)


def _add_responses(graph, level, gain):
    """The filter response for each of `FACE_SIDES_PX` at each pixel: about 0 to 1, times `gain`."""
    detail = graph.Tanh(graph.add_convolution(level, _create_high_pass()[None, None], pad=2))
    channels = graph.Concat(detail, graph.Mul(detail, detail), axis=1)
    return graph.add_convolution(channels, gain * _fit_filters(), pad=KERNEL_RADIUS)


def _create_high_pass():
    gaussian = cv2.getGaussianKernel(5, 1.2)
    return (np.pad([[1]], 2) - gaussian @ gaussian.T) / 12


@cache
def _fit_filters():
    """Ridge regression on windows at the face and at random, in portraits of many sizes."""
    rng, windows, targets = np.random.default_rng(0), [], []
    for index in range(640):
        photo = _render_portraits()[index % 80][0].mean(axis=2, dtype=np.float32)
        size = round(
            np.exp(rng.uniform(*np.log([12, 27] if index % 3 else [8, 70])))
            / PORTRAIT_FACE_FRACTION
        )
        level = cv2.resize(photo - photo.min(), (size, size), interpolation=cv2.INTER_AREA)
        level = np.pad(level * 255 / np.ptp(photo), 2 * KERNEL_RADIUS)
        detail = np.tanh(cv2.filter2D(level, -1, _create_high_pass()))
        near_offsets, random_offsets = (
            rng.integers(-1, 2, (4, 2)),
            rng.integers(-size // 2, size // 2, (24, 2)),
        )
        for position in size // 2 + np.vstack([near_offsets, random_offsets, (0, 0)]):
            top, left = position + KERNEL_RADIUS
            window = detail[top : top + 2 * KERNEL_RADIUS + 1, left : left + 2 * KERNEL_RADIUS + 1]
            windows.append([window, window**2])
            center_error = np.sum((position + 0.5 - size / 2) ** 2) / 1.5**2
            size_error = (np.log(size * PORTRAIT_FACE_FRACTION / FACE_SIDES_PX) / 0.15) ** 2
            targets.append(np.exp(-(center_error + size_error) / 2))
    rows = np.array(windows).reshape(len(windows), -1)
    gram = rows.T @ rows + 200 * np.eye(rows.shape[1])
    return np.linalg.solve(gram, rows.T @ targets).T.reshape(
        len(FACE_SIDES_PX), 2, 2 * KERNEL_RADIUS + 1, -1
    )
