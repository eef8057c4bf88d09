from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from onnx_graphs import write_graph, write_simcc_network

from symtrack_ros.appearance import registry
from symtrack_ros.appearance.onnx.network import PoseNetwork
from symtrack_ros.config import Settings, load
from symtrack_ros.errors import InputError
from symtrack_ros.geometry.regions import Region
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.sources import Source


@pytest.fixture(scope="module")
def labeled_image(data):
    directory = data / "rendered" / "turn"
    (frame,) = islice(Source(directory / "left.mp4").open().frames, 1)
    return frame.image, read_labels(directory / "labels.json").xy[0]


@pytest.fixture(scope="module")
def appearance_model(pose_model):
    return registry.load_model(Settings(appearance="onnx", pose_model=pose_model))


@pytest.mark.parametrize("output_type", ["heat maps", "SimCC"])
def test_tilted_and_mirrored_crops_give_the_labeled_pose(output_type, pose_model, labeled_image, tmp_path):
    path = pose_model if output_type == "heat maps" else write_simcc_network(pose_model, tmp_path / "a.onnx")
    (image, expected), model = (
        labeled_image,
        registry.load_model(Settings(appearance="onnx", pose_model=path)),
    )
    detection = model.detect(image, Region(320, 240, 640))[0]
    for tilt, mirrored in ((0, False), (0, True), (0.3, False), (0.3, True)):
        observation = model.observe(image, replace(detection, tilt=tilt, mirrored=mirrored))
        assert observation.strength > 0.9
        assert np.linalg.norm(observation.pose - expected, axis=1).max() < 0.06 * observation.size
        assert observation.size == pytest.approx(np.ptp(expected[:, 1]) / 0.88, rel=0.15)
        assert observation.region.tilt == 0


def test_legs_below_the_image_are_placed_there_and_not_visible(appearance_model, labeled_image):
    image, expected = labeled_image
    image = image[: round(expected[8:10, 1].mean()) + 10]
    region = appearance_model.detect(image, Region.enclose_image(*image.shape[1::-1]))[0]
    for _ in range(3):
        observation = appearance_model.observe(image, region)
        region = observation.region
    assert (observation.pose[10:, 1] > len(image)).all()
    assert not observation.seen[10:].any() and not observation.pool.visibility[10:].any()
    assert np.linalg.norm(observation.pose - expected, axis=1)[:6].max() < 0.06 * observation.size


@pytest.mark.parametrize("region", [Region(32, 32, 64), Region(-500, 900, 40), Region(5, 5, 1e-3, 2, True)])
def test_empty_region_gives_a_weak_and_finite_observation(appearance_model, region):
    observation = appearance_model.observe(np.full((64, 64, 3), 90, np.uint8), region)
    assert observation.strength < 0.2 and observation.size > 0 and observation.region.side > 0
    assert all(np.isfinite(values).all() for values in (observation.pose, *vars(observation.pool).values()))


@pytest.mark.parametrize("runtime", ["openvino", "onnxruntime"])
@pytest.mark.parametrize(
    ("assignments", "expected"),
    [
        ([], ((200 - 123.675) / 58.395, (80 - 116.28) / 57.12, (40 - 103.53) / 57.375)),
        (
            ["onnx.channel_order=bgr"],
            ((40 - 103.53) / 57.375, (80 - 116.28) / 57.12, (200 - 123.675) / 58.395),
        ),
        (["onnx.normalization=unit"], (200 / 255, 80 / 255, 40 / 255)),
        (["onnx.normalization=symmetric"], (200 / 127.5 - 1, 80 / 127.5 - 1, 40 / 127.5 - 1)),
        (["onnx.normalization=bytes"], (200, 80, 40)),
    ],
)
def test_input_is_normalized_as_the_settings_say(assignments, expected, runtime, tmp_path):
    """The graph has a dynamic size. Keypoint k scores 0.5 plus the scaled input of channel k % 3."""
    path = write_graph(
        tmp_path / "identity.onnx",
        "(float[n,3,h,w] x) => (float[n,17,rows,columns] y)",
        "y = Conv<strides = [4, 4]>(x, kernel, bias)",
        kernel=np.eye(3)[np.arange(17) % 3, :, None, None] * (gain := 0.4 / np.abs(expected).max()),
        bias=np.full(17, 0.5),
    )
    network = PoseNetwork(
        load(None, [f"pose_model={path}", f"runtime={runtime}", "precision=f32", *assignments])
    )
    (run,) = network.run_batch([(np.full((600, 600, 3), (40, 80, 200), np.uint8), Region(300, 300, 256))])
    assert network.input_size == (192, 256)
    np.testing.assert_allclose((run.peaks[:3, 0, 2] - 0.5) / gain, expected, rtol=1e-3)


@pytest.mark.parametrize(
    ("signature", "body", "message"),
    [
        (
            "(float[1,3,64,48] x) => (float[1,3,64,48] y)",
            "y = Relu(x)",
            "y 1x3x64x48; expected heat maps of 1x17",
        ),
        (
            "(float[1,1,64,48] x) => (float[1,1,64,48] y)",
            "y = Relu(x)",
            "inputs are x 1x1x64x48; expected one",
        ),
        (
            "(float[4,3,64,48] x) => (float[4,3,64,48] y)",
            "y = Relu(x)",
            "inputs are x 4x3x64x48; expected one",
        ),
        ("(float[1,3,9000,48] x) => (float[1,3,9000,48] y)", "y = Relu(x)", "at most 4096"),
        ("(float[1,3,8,8] x, float[2] z) => (float[2] y)", "y = Relu(z)", "inputs are x 1x3x8x8, z 2;"),
        ("(int32[1,3,8,8] x) => (int32[1,3,8,8] y)", "y = Abs(x)", "type is i32; expected f32"),
        (
            "(float[1,3,8,8] x) => (float y)",
            "y = ReduceMax<keepdims = 0>(x)",
            "outputs are y scalar; expected",
        ),
        ("(float[1,3,8,8] x) => (float[1,3,8,8] y)", "y = Teleport(x)", "not a readable ONNX file.*Teleport"),
    ],
)
def test_unfit_graph_is_refused_with_its_shapes(signature, body, message, tmp_path):
    with pytest.raises(InputError, match=message):
        PoseNetwork(Settings(pose_model=write_graph(tmp_path / "unfit.onnx", signature, body)))


@pytest.mark.parametrize(
    "content", [b"", b"version https://git-lfs.github.com/spec/v1\n", b"PK\x03\x04torch"]
)
def test_other_file_is_refused_in_one_line(content, tmp_path):
    (path := tmp_path / "pose.onnx").write_bytes(content)
    with pytest.raises(InputError, match=r"^pose_model .*pose\.onnx[^\n]*$"):
        PoseNetwork(Settings(pose_model=str(path)))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"appearance": "onnx"}, "requires the setting pose_model"),
        ({"appearance": "onnx", "pose_model": "absent.onnx"}, "absent.onnx: no such file"),
        ({"pose_model": "pose.onnx"}, "requires appearance=onnx, but that is blazepose"),
        ({"appearance": "hog", "detector_model": "yolo.onnx"}, "appearance is hog"),
    ],
)
def test_inconsistent_settings_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        registry.load_model(Settings(**values))


def test_provenance_follows_the_content_of_the_file(tmp_path):
    """The cache of proposals is keyed by it."""
    path, digests = tmp_path / "pose.onnx", set()
    for content in (b"first", b"second"):
        path.write_bytes(content)
        provenance = registry.get_provenance(Settings(appearance="onnx", pose_model=str(path)))
        digests.add(provenance["weights"]["pose_model"])
    assert len(digests) == 2
