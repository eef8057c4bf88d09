import math

import numpy as np
import pytest
from onnx_graphs import PERSON_COLOR, write_detector, write_graph

from symtrack_ros.appearance import registry
from symtrack_ros.appearance.detectors.onnx_detector import SCORE_GAIN, OnnxDetector
from symtrack_ros.config import Settings, load
from symtrack_ros.errors import InputError
from symtrack_ros.geometry.regions import Region

LAYOUTS = "yolox_raw", "yolox_decoded", "yolox_mmdeploy", "rtmdet_mmdeploy", "yolo_5", "yolo_8", "yolo_10"
IMAGE = np.zeros((480, 640, 3), np.uint8)
IMAGE[120:400, 380:470] = PERSON_COLOR
EXPECTED_BOX = np.array([[380, 120], [470, 400]]) - 0.5
WHOLE_IMAGE = Region.enclose_image(640, 480)


@pytest.mark.parametrize("runtime", ["openvino", "onnxruntime"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_format_gives_only_the_person_in_image_coordinates(layout, runtime, tmp_path):
    path = write_detector(tmp_path / "detector.onnx", layout)
    detector = OnnxDetector(Settings(detector_model=path, runtime=runtime, precision="f32"))
    for tile in (WHOLE_IMAGE, Region(480, 260, 360), Region.enclose_image(640, 480, math.pi / 2)):
        ((box, score),) = detector.detect_boxes(IMAGE, tile)
        np.testing.assert_allclose(box, EXPECTED_BOX, atol=3)
        assert score == pytest.approx(0.8 * SCORE_GAIN, abs=1e-3)
    assert detector.detect_boxes(IMAGE, Region(150, 150, 300)) == []


def test_family_setting_overrides_the_normalization(tmp_path):
    path = write_detector(tmp_path / "detector.onnx", "rtmdet_mmdeploy")
    detector = OnnxDetector(load(None, [f"detector_model={path}", "onnx.detector_family=yolox"]))
    assert detector.detect_boxes(IMAGE, WHOLE_IMAGE) == []


def test_blazepose_takes_its_boxes_from_the_detector_model(tmp_path):
    model = registry.load_model(Settings(detector_model=write_detector(tmp_path / "detector.onnx", "yolo_8")))
    (detection,) = model.detect(IMAGE, WHOLE_IMAGE)
    np.testing.assert_allclose(detection.box, EXPECTED_BOX, atol=4)


def test_unknown_outputs_are_named_with_the_expected_ones(tmp_path):
    path = write_graph(tmp_path / "other.onnx", "(float[1,3,h,w] x) => (float[1,3,h,w] y)", "y = Relu(x)")
    with pytest.raises(InputError, match=r"detector_model .*outputs are y 1x3x640x640; expected 1xNx5"):
        OnnxDetector(Settings(detector_model=path))
