"""Tests the interface on BlazePose's landmark network, against that file's unmodified outputs."""

import subprocess
import sys

import numpy as np
import pytest

from symtrack_ros.appearance.blazepose import landmarks, weights
from symtrack_ros.appearance.blazepose.variants import FULL
from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.geometry.regions import Region
from symtrack_ros.inference.adapter import load_updates, save_updates
from symtrack_ros.inference.network import load_network, resolve_precision
from symtrack_ros.inference.spec import (
    UNIT_RANGE,
    IntermediateOutput,
    NamedOutput,
    NetworkSpec,
    Normalization,
)

IMAGE = np.random.default_rng(0).integers(128, size=(256, 256, 3), dtype=np.uint8)


def run_network(*outputs, image=IMAGE, normalization=UNIT_RANGE, adapter=None):
    settings = Settings(precision="f32")
    spec = NetworkSpec(weights.fetch_weights(settings), normalization, outputs, adapter)
    return [array.copy() for array in load_network(spec, settings)(image, Region(127.5, 127.5, 256))]


def test_selected_channels_and_f32_layers_equal_the_full_outputs():
    points, heat_maps = run_network(NamedOutput("Identity"), NamedOutput("Identity_3"))
    selected_heat_maps, selected_points, all_points, feature_map = run_network(
        NamedOutput("Identity_3", channels=(12, 7)),
        NamedOutput("Identity", channels=(166, 0, 1), keep_f32=True),
        NamedOutput("Identity", keep_f32=True),
        IntermediateOutput((88, 16, 16)),
    )
    np.testing.assert_allclose(selected_heat_maps, heat_maps.transpose(2, 0, 1)[[12, 7]], atol=1e-3)
    np.testing.assert_allclose(selected_points, points[[166, 0, 1]], atol=1e-2)
    np.testing.assert_allclose(all_points, points, atol=1e-2)
    assert feature_map.shape == (88, 16, 16)


def test_adapter_updates_and_appends_channels_as_a_matrix_product_does(tmp_path):
    """The new channels 39 to 86 copy the 48 inputs of the heat-map layer, which give the expected update."""
    random, path = np.random.default_rng(0), tmp_path / "adapter.npz"
    up = np.vstack([random.normal(0, 0.1, (39, 49)), np.eye(48, 49)])
    save_updates(path, {"32_48_39": (up, np.eye(49))})
    (original,) = run_network(NamedOutput("Identity_3", channels=tuple(range(39))))
    (adapted,) = run_network(NamedOutput("Identity_3", channels=tuple(range(87))), adapter=path)
    update = load_updates(path)["32_48_39"][:39]
    expected = original + np.tensordot(update[:, :-1], adapted[39:], 1) + update[:, -1:, None]
    assert np.abs(expected - original).mean() > 0.1
    np.testing.assert_allclose(adapted[:39], expected, atol=1e-2)


def test_normalization_maps_pixel_values_linearly():
    (expected,) = run_network(NamedOutput("Identity"))
    (actual,) = run_network(
        NamedOutput("Identity"), image=IMAGE * 2 + 1, normalization=Normalization((1.0,) * 3, (510.0,) * 3)
    )
    np.testing.assert_allclose(actual, expected, atol=0.05)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (IntermediateOutput((5, 6, 7)), r"shape \(5, 6, 7\)"),
        (NamedOutput("Identity_3", keep_f32=True), r"Identity_3 has \(64, 64\)"),
    ],
)
def test_unsatisfiable_output_is_rejected(output, cause):
    with pytest.raises(ValueError, match=cause):
        run_network(output)


def test_unknown_device_error_lists_the_available_devices():
    with pytest.raises(InputError, match=r"device is 'ABACUS', but OpenVINO has only .*CPU"):
        resolve_precision(Settings(device="ABACUS"))


def test_crop_replicates_the_border_of_the_image():
    settings, side = Settings(precision="f32"), landmarks.CROP_PIXELS
    network = load_network(landmarks.build_spec(weights.fetch_weights(settings), FULL), settings)
    region, image = Region((side - 1) / 2, (side - 1) / 2, side), IMAGE[: side - 60, :side].copy()
    expected = network(np.pad(image, ((0, 60), (0, 0), (0, 0)), "edge"), region)[0].copy()
    assert np.array_equal(network(image, region)[0], expected)


def test_signal_is_handled_after_networks_are_freed_in_their_order_of_loading():
    script = """
import signal
from symtrack_ros.appearance.detectors import ssd
from symtrack_ros.config import Settings
from symtrack_ros.inference.network import load_network

spec = ssd.build_spec(ssd.fetch_weights(Settings()))
first, second = (load_network(spec, Settings()) for _ in range(2))
del first, second
signal.signal(signal.SIGTERM, lambda *_: print("handled"))
signal.raise_signal(signal.SIGTERM)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "handled\n"
