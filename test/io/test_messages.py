import re
from dataclasses import fields, is_dataclass

import numpy as np
import pytest
from builders import ENCODER

from symtrack_ros.errors import InputError
from symtrack_ros.frames import Camera
from symtrack_ros.io import messages
from symtrack_ros.io.bags.reader import load_typestore
from symtrack_ros.io.calibration import to_camera
from symtrack_ros.io.images.decoding import decode_depth, decode_image
from symtrack_ros.results import (
    Candidates,
    DepthSource,
    Person,
    Proposals,
    Skeletons,
    Status,
    UpperBodies,
    UpperBody,
)
from symtrack_ros.skeleton import JOINTS, JointState, Occluder

STAMP, ID = 1_798_000_000_123_456_789, 2**53 - 1
RNG = np.random.default_rng(0)
RELEASED_HASHES = {
    "SkeletonArray": "RIHS01_34d7e6634ce97041",
    "UpperBodyArray": "RIHS01_cacd18882c81738f",
    "ProposalArray": "RIHS01_794bc7781a2f1370",
}


def generate_floats(*shape, dtype=float):
    return RNG.normal(size=shape).astype(dtype)


def generate_enums(count):
    return RNG.integers(3, size=count)


def build_results():
    xy = generate_floats(14, 2)
    xy[3] = np.nan
    person = Person(ID, xy, generate_enums(14), generate_floats(14), generate_enums(14), generate_enums(14))
    fields_2d = (
        generate_floats(8, 2),
        generate_floats(8, 2),
        generate_floats(8, 2, 2),
        generate_enums(8),
        generate_floats(8),
    )
    fields_3d = (
        generate_enums(8),
        generate_floats(8, 3),
        generate_floats(8, 3),
        generate_floats(8, 3, 3),
        np.full(3, np.nan),
    )
    shapes = [(14, 5, 2), (14, 5, 3), (14, 5, 3), *[(14, 5)] * 4]
    candidates = Candidates(
        ID, STAMP - 1, 210.5, *(generate_floats(*shape, dtype=np.float32) for shape in shapes)
    )
    return {
        "skeletons": Skeletons(STAMP, (person,), Status.CROWDED | Status.INEXACT, "camera"),
        "upper_bodies": UpperBodies(
            STAMP, (UpperBody(ID, *fields_2d, *fields_3d, ("left_forearm",)),), Status.NO_3D, "c", "why"
        ),
        "proposals": Proposals(
            STAMP, 640, 480, "body14", (candidates,), (candidates,), Status.BLIND, "camera"
        ),
    }


def assert_deep_equal(first, second):
    if is_dataclass(first):
        for field in fields(first):
            assert_deep_equal(getattr(first, field.name), getattr(second, field.name))
    elif isinstance(first, tuple):
        for items in zip(first, second, strict=True):
            assert_deep_equal(*items)
    else:
        np.testing.assert_array_equal(first, second)


@pytest.fixture(params=["rosbags to rosbags", "rclpy to rosbags", "rosbags to rclpy"])
def round_trip(request):
    """A function that encodes and serializes with one library, and deserializes with the other."""
    store = load_typestore()
    writer, reader = request.param.split(" to ")
    if "rclpy" in request.param:
        pytest.importorskip("symtrack_ros.msg", reason="the package's messages are not built")
        from rclpy.serialization import deserialize_message, serialize_message

        from symtrack_ros.nodes.ros import encoder, get_message_class

    def transfer_message(name, *values):
        message = getattr(ENCODER, f"encode_{name}")(*values)
        if writer == "rclpy":
            data = serialize_message(getattr(encoder, f"encode_{name}")(*values))
        else:
            data = bytes(store.serialize_cdr(message, message.__msgtype__))
        if reader == "rclpy":
            return deserialize_message(data, get_message_class(message.__msgtype__))
        return store.deserialize_cdr(data, message.__msgtype__)

    return transfer_message


@pytest.mark.parametrize("name", ["skeletons", "upper_bodies", "proposals"])
def test_results_survive_serialization(round_trip, name):
    result = build_results()[name]
    assert_deep_equal(result, getattr(messages, f"to_{name}")(round_trip(name, result)))


def test_images_and_camera_info_survive_serialization(round_trip):
    image = RNG.integers(256, size=(40, 100, 3), dtype=np.uint8)[:, ::2]
    assert_deep_equal(image, decode_image(round_trip("image", image, STAMP, "camera")))
    for depth in (image[..., 0].astype(np.uint16) * 200, generate_floats(40, 50, dtype=np.float32)):
        assert_deep_equal(depth, decode_depth(round_trip("image", depth, STAMP, "camera")))
    camera = Camera(
        50,
        40,
        generate_floats(3, 3),
        generate_floats(5),
        generate_floats(3, 3),
        generate_floats(3, 4),
        "equidistant",
        "camera",
    )
    assert_deep_equal(camera, to_camera(round_trip("camera_info", camera, STAMP)))


def test_array_size_mismatch_is_rejected():
    message = ENCODER.encode_proposals(build_results()["proposals"])
    message.people[0].slots = 4
    with pytest.raises(InputError, match="xy has 140 values"):
        messages.to_proposals(message)


@pytest.mark.parametrize(
    ("name", "constants"),
    [
        ("Status", Status.__members__),
        (
            "Joint",
            {**JointState.__members__, **{f"OCCLUDER_{occluder.name}": occluder for occluder in Occluder}},
        ),
        ("UpperBodyJoint", {f"DEPTH_{source.name}": source for source in DepthSource}),
        ("Skeleton", {joint.upper(): row for row, joint in enumerate(JOINTS)}),
    ],
)
def test_message_constants_match_the_enums(name, constants):
    matches = re.findall(
        r"^\w+ (\w+)=(\d+)", messages.read_definitions()[f"symtrack_ros/msg/{name}"], re.MULTILINE
    )
    assert {key: int(value) for key, value in matches} == dict(constants)


@pytest.mark.parametrize("name", RELEASED_HASHES)
def test_released_type_hashes_are_unchanged(name):
    """ROS cannot read a bag after a field has changed. A new layout needs a new message."""
    assert load_typestore().hash_rihs01(f"symtrack_ros/msg/{name}").startswith(RELEASED_HASHES[name])


def test_a_cloud_without_people_has_one_point_of_nan():
    """Nav2 rejects a cloud of width 0, and would stop the robot in an empty room."""
    cloud = ENCODER.encode_cloud(np.zeros((0, 3)), STAMP, "camera")
    assert (cloud.height, cloud.width, cloud.point_step, cloud.row_step, cloud.is_dense) == (
        1,
        1,
        12,
        12,
        False,
    )
    assert np.isnan(cloud.data.view("<f4")).tolist() == [True] * 3
    assert [(field.name, field.offset, field.datatype) for field in cloud.fields] == [
        ("x", 0, 7),
        ("y", 4, 7),
        ("z", 8, 7),
    ]
