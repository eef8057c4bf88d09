"""Runs ONNX Runtime's CPU provider against OpenVINO. The GPU providers differ only in their options."""

import shutil
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest
from onnx_graphs import write_graph

from symtrack_ros.appearance.blazepose import landmarks, weights
from symtrack_ros.appearance.blazepose.variants import FULL
from symtrack_ros.appearance.detectors import ssd
from symtrack_ros.appearance.hands import weights as hand_weights
from symtrack_ros.config import Settings, load
from symtrack_ros.errors import InputError
from symtrack_ros.geometry.regions import Region
from symtrack_ros.inference import onnx_conversion
from symtrack_ros.inference.network import load_network
from symtrack_ros.inference.spec import IMAGENET, UNIT_RANGE, NetworkSpec

backend = pytest.importorskip("symtrack_ros.inference.onnxruntime_backend")

SETTINGS = load(None, ["runtime=onnxruntime", "people.follow_runs=3"])
IMAGE = cv2.imread(str(Path(__file__).parents[2] / "docs" / "skeletons.jpg"))
CROPS = [(IMAGE, Region(100 + 120 * index, 150, 300, 0.1 * index, index == 1)) for index in range(4)]


def require_converter():
    if not find_spec("onnxifier"):
        pytest.skip("onnxifier is not installed")


def compare_runtimes(spec, monkeypatch, is_batched=True):
    """Return the sizes of the batches in which ONNX Runtime ran CROPS."""
    reference, network = (
        load_network(spec, Settings(precision="f32")),
        load_network(spec, SETTINGS, is_batched),
    )
    sizes, run_session = [], network._run_session
    monkeypatch.setattr(
        network, "_run_session", lambda inputs: sizes.append(len(inputs)) or run_session(inputs)
    )
    for crop, outputs in zip(CROPS, network.run_batch(CROPS), strict=True):
        for actual, expected in zip(outputs, reference(*crop), strict=True):
            np.testing.assert_allclose(
                actual, expected, atol=1e-4 * max(np.abs(expected).max(), 1), strict=True
            )
    return sizes


def test_network_with_a_batch_of_one_runs_crops_together(pose_model, monkeypatch):
    spec = NetworkSpec(Path(pose_model), IMAGENET, input_shape=(1, 3, 256, 192), padding=0)
    assert compare_runtimes(spec, monkeypatch) == [3, 1]


@pytest.mark.parametrize(
    ("body", "expected_sizes"),
    [
        ("y = Reshape(x, shape)", [3, 1]),
        ("shape_2 = Identity(shape) y = Reshape(x, shape_2)", [1] * 4),
        ("mean = ReduceMean(x) centered = Sub(x, mean) y = Reshape(centered, shape)", [1] * 4),
    ],
    ids=["constant shape", "computed shape", "mixes the batch"],
)
def test_crops_run_together_only_if_that_gives_the_same_outputs(body, expected_sizes, tmp_path, monkeypatch):
    signature = "(float[1,4,4,3] x) => (float[1,48] y)"
    path = write_graph(tmp_path / "fixed.onnx", signature, body, shape=[1, 48])
    spec = NetworkSpec(Path(path), UNIT_RANGE, input_shape=(1, 4, 4, 3))
    assert compare_runtimes(spec, monkeypatch) == expected_sizes


def test_converted_landmark_network_has_the_adapter_and_runs_in_batches(monkeypatch):
    require_converter()
    assert compare_runtimes(landmarks.build_spec(weights.fetch_weights(SETTINGS), FULL), monkeypatch) == [
        3,
        1,
    ]


def test_converted_detector_and_hand_networks_match(monkeypatch):
    require_converter()
    hand_specs = [NetworkSpec(path, UNIT_RANGE) for path in hand_weights.fetch_weights(SETTINGS).values()]
    for spec in (ssd.build_spec(ssd.fetch_weights(SETTINGS)), *hand_specs):
        assert compare_runtimes(spec, monkeypatch, is_batched=False) == [1] * 4


def test_without_the_converter_the_error_names_the_file_to_copy(tmp_path, monkeypatch):
    spec = landmarks.build_spec(weights.fetch_weights(SETTINGS), FULL)
    monkeypatch.setitem(sys.modules, "onnxifier", None)
    with pytest.raises(InputError, match=rf"needs {tmp_path}/pose_landmark_full\.\w+\.onnx.*copy it"):
        onnx_conversion.prepare_onnx_file(replace(spec, path=Path(shutil.copy(spec.path, tmp_path))))


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        ("device=CUDA:99", "device (is ')?CUDA:99"),
        ("device=tensorrt:99", "device (is ')?tensorrt:99"),
        ("device=CUDA:first", r"takes CPU, CUDA\[:N\] or TensorRT"),
        ("device=NPU runtime=onnxruntime", r"takes CPU, CUDA\[:N\] or TensorRT"),
        ("device=CUDA runtime=openvino", "OpenVINO has only"),
        ("runtime=onnxruntime precision=bf16", "allows only 'f32'"),
    ],
)
def test_absent_device_is_an_error(assignments, message, pose_model):
    spec = NetworkSpec(Path(pose_model), IMAGENET, input_shape=(1, 3, 256, 192))
    with pytest.raises(InputError, match=message):
        load_network(spec, load(None, assignments.split()), is_batched=True)


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_provider_that_does_not_start_is_an_error(pose_model, monkeypatch):
    """A GPU build lists its providers without a GPU, and then creates a session on the CPU."""
    monkeypatch.setattr(backend, "check_device", lambda device: None)
    spec = NetworkSpec(Path(pose_model), IMAGENET, input_shape=(1, 3, 256, 192))
    with pytest.raises(InputError, match="CUDA:99"):
        load_network(spec, Settings(device="CUDA:99"), is_batched=True)
