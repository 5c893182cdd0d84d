"""The decoding of YuNet's outputs, with OpenCV's implementation as the oracle."""

import cv2
import numpy as np
import onnx
import pytest

from stream_pca.vision.detectors.yunet_graph import rewrite_graph
from stream_pca.vision.detectors.yunet_network import MAX_OVERLAP, YuNetNetwork
from tests.vision.scenes import render_scene


@pytest.mark.parametrize("size", [(640, 480), (333, 201), (97, 450), (1000, 700)])
def test_predictions_equal_those_of_opencv(real_config, size):
    width, height = size
    side = min(size) // 3
    faces = (0, width * 0.3, height * 0.25, side), (1, width * 0.6, height * 0.7, side * 3 // 2)
    image = render_scene(*faces, size=size)
    oracle = cv2.FaceDetectorYN.create(str(real_config.detector), "", size, 0.6, MAX_OVERLAP)
    expected = oracle.detect(image)[1]
    predictions = YuNetNetwork(real_config.detector).predict_faces(image, 0.6)
    assert len(predictions) == len(expected) == 2
    for prediction, row in zip(predictions, expected, strict=True):
        np.testing.assert_allclose(prediction.box_xywh, row[:4], atol=0.05)
        np.testing.assert_allclose(np.array(prediction.landmarks).view(float), row[4:14], atol=0.05)
        assert prediction.score == pytest.approx(row[14], abs=1e-3)


def test_heads_that_cannot_be_merged_give_the_same_predictions(real_config, tmp_path):
    model = onnx.load(real_config.detector)
    index, sigmoid = next(
        each for each in enumerate(model.graph.node) if each[1].op_type == "Sigmoid"
    )
    identity = onnx.helper.make_node("Identity", sigmoid.input, ["logits"])
    sigmoid.input[0] = "logits"
    model.graph.node.insert(index, identity)
    onnx.save(model, path := tmp_path / "unmerged.onnx")
    assert rewrite_graph(real_config.detector.read_bytes()).has_logits
    assert not rewrite_graph(path.read_bytes()).has_logits
    image = render_scene((0, 100, 80, 40), (1, 220, 130, 150), size=(333, 250))
    merged, unmerged = (
        YuNetNetwork(each).predict_faces(image, 0.6) for each in (real_config.detector, path)
    )
    assert len(merged) == len(unmerged) == 2
    for first, second in zip(merged, unmerged, strict=True):
        for value, expected in zip(first, second, strict=True):
            np.testing.assert_allclose(value, expected, atol=1e-3)
