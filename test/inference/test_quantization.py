import platform
from dataclasses import replace

import numpy as np
import pytest
from ros_graph import load_sample_images

from symtrack_ros.appearance.blazepose import landmarks, weights
from symtrack_ros.appearance.blazepose.model import BlazePose
from symtrack_ros.appearance.blazepose.variants import FULL, HEAVY, LITE
from symtrack_ros.appearance.detectors import ssd
from symtrack_ros.caching import disk_cache
from symtrack_ros.config import Settings
from symtrack_ros.geometry.regions import Region
from symtrack_ros.inference import openvino_backend, quantization
from symtrack_ros.inference.graph import get_core, ops, ov
from symtrack_ros.inference.network import load_network

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 is only for x86")
CHANNEL_COUNT = 16


def run_model(model, inputs):
    return get_core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(inputs)[0]


@pytest.mark.parametrize("is_depthwise", [False, True])
def test_quantized_layer_matches_f32_for_channels_of_any_scale(tmp_path, is_depthwise):
    """The channels' scales span a factor of 1000, for which one scale per tensor would lose most of them."""
    random, shape = np.random.default_rng(0), (1, CHANNEL_COUNT, 12, 12)
    scales = np.logspace(-2, 1, CHANNEL_COUNT)[:, None, None]
    offsets = 0 if is_depthwise else random.uniform(-3, 3, scales.shape)
    inputs = ((random.random(shape) ** 2 + offsets) * scales).astype(np.float32)
    parameter, padding = ops.parameter(shape, np.float32), [int(is_depthwise)] * 2
    if is_depthwise:
        convolve, kernel = (
            ops.group_convolution,
            random.normal(size=(16, 1, 1, 3, 3)) / scales[..., None, None],
        )
    else:
        convolve, kernel = ops.convolution, random.normal(size=(8, 16, 1, 1)) / scales
    layer = convolve(parameter, kernel.astype(np.float32), [1, 1], padding, padding, [1, 1])
    model = ov.Model([ops.add(layer, np.ones((1, len(kernel), 1, 1), np.float32))], [parameter])
    expected = run_model(model, inputs)

    low, high, mean = (reduce(inputs, axis=(0, 2, 3)) for reduce in (np.min, np.max, np.mean))
    (key,) = quantization.index_layers(model)
    np.savez(tmp_path / "int8.npz", **{key: [0 * low if is_depthwise else low, high, mean]})
    quantization.quantize_model(model, tmp_path / "int8.npz")
    errors = run_model(model, inputs) - expected
    assert 0 < errors.std() < 0.02 * expected.std(axis=(2, 3)).mean()
    assert np.abs(errors.mean(axis=(2, 3))).max() < errors.std()


@pytest.mark.parametrize("variant", [LITE, FULL, HEAVY], ids=lambda variant: variant.name)
def test_int8_landmarks_are_near_those_of_f32(request, variant):
    if variant is not FULL:
        request.getfixturevalue("variant_weights")
    image, settings = load_sample_images()[20], Settings(precision="f32")
    model = BlazePose(settings)
    region = model.detect(image, Region.enclose_image(*image.shape[1::-1]))[0]
    for _ in range(3):
        region = model.observe(image, region).region
    spec = landmarks.build_spec(weights.fetch_weights(settings, variant), variant)
    expected, actual = (
        landmarks.decode_landmarks(
            load_network(spec, Settings(precision=name))(image, region), region, variant
        )
        for name in ("f32", "int8")
    )
    distances = np.linalg.norm((actual.points - expected.points)[:, :2], axis=1)
    assert 0 < np.median(distances) < 2  # px of the crop


def test_statistics_of_other_weights_are_refused():
    spec = replace(ssd.build_spec(ssd.fetch_weights(Settings())), int8_statistics=FULL.get_path("int8"))
    with pytest.raises(ValueError, match="is for other weights"):
        load_network(spec, Settings(precision="int8"))


def test_compiled_network_is_reused_until_one_of_its_files_changes(tmp_path, monkeypatch):
    spec, settings = ssd.build_spec(ssd.fetch_weights(Settings())), Settings(precision="int8")
    monkeypatch.setattr(disk_cache, "user_cache_path", lambda _: tmp_path)
    path = tmp_path / "int8.npz"
    path.write_bytes(spec.int8_statistics.read_bytes())
    spec, image = replace(spec, int8_statistics=path), load_sample_images()[0]

    def compute_logits():
        return load_network(spec, settings)(image, landmarks.WHOLE_CROP)[1].copy()

    expected = compute_logits()
    with monkeypatch.context() as patch:
        patch.delattr(openvino_backend, "build_model")
        assert np.array_equal(compute_logits(), expected)
    with np.load(path) as statistics:
        np.savez(path, **dict(list(statistics.items())[:5]))
    assert not np.array_equal(compute_logits(), expected)
