"""Builders of minimal poses, labels, messages and bags for tests."""

import json

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from symtrack_ros.bodies.envelope import build_capsules, measure_clearance
from symtrack_ros.bodies.orientation import compute_orientations
from symtrack_ros.io.bags.reader import load_typestore
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.messages import MessageEncoder
from symtrack_ros.results import Body, Person, Posture, Skeletons, UpperBodies, UpperBody
from symtrack_ros.skeleton import JOINTS, JointState

TYPES = load_typestore().types
ENCODER = MessageEncoder(TYPES.__getitem__)
FRAME_PERIOD = 100_000_000  # ns between frames

# 100 px tall, so that an error in pixels is a percentage of the size. The head is 10 px long, each limb 20.
POSE = np.array(
    [(100, 100), (100, 110)]
    + [
        (100 + side * x, y)
        for x, y in ((10, 110), (22, 126), (38, 138), (10, 160), (10, 180), (10, 200))
        for side in (1, -1)
    ],
    float,
)
JOINT_INDEX = {name: index for index, name in enumerate(JOINTS)}


def move_joints(xy=POSE, **offsets):
    xy = xy.copy()
    for joint, offset in offsets.items():
        xy[JOINT_INDEX[joint]] += offset
    return xy


def build_person(xy=POSE, id=1, occluded=(), confidence=1.0):
    state = np.array([JointState.OCCLUDED if j in occluded else JointState.VISIBLE for j in JOINTS], np.uint8)
    return Person(id, np.array(xy), state, np.full(14, confidence), 4 * (state == 2), np.arange(14))


def build_upper_body(xyz=np.nan, xy=POSE, sigma=0.01, velocity=0.0, head_occluded_by=()):
    xyz, covariance = np.full((8, 3), xyz), np.tile(np.diag(np.ones(3) * sigma) ** 2, (8, 1, 1))
    fields_2d = (
        xy[:8].copy(),
        np.zeros((8, 2)),
        np.tile(np.eye(2), (8, 1, 1)),
        np.ones(8, np.uint8),
        np.zeros(8),
    )
    depth_source = np.isfinite(xyz[:, 0]).astype(np.uint8)
    return UpperBody(
        1,
        *fields_2d,
        depth_source,
        xyz,
        np.full((8, 3), velocity),
        covariance,
        np.array([0, 0, -1.0]),
        head_occluded_by,
    )


def build_skeletons(*frames):
    """Each of `frames` is a Person or a tuple of them."""
    return _build_results(Skeletons, frames)


def build_upper_bodies(*frames):
    return _build_results(UpperBodies, frames)


def _build_results(result_type, frames):
    return [
        result_type(index * FRAME_PERIOD, people if isinstance(people, tuple) else (people,))
        for index, people in enumerate(frames)
    ]


def build_annotation(frame, xy=POSE, flags=2, **fields):
    keypoints = np.c_[xy, np.full(len(xy), flags)].ravel().tolist()
    return {
        "image_id": frame,
        "category_id": 1,
        "track_id": 0,
        "bbox": [0, 0, 50, 100],
        "keypoints": keypoints,
    } | fields


def build_coco(frame_count, annotations=None, **info):
    return {
        "info": info,
        "categories": [{"id": 1, "keypoints": list(JOINTS)}],
        "images": [{"id": i, "frame_id": i} for i in range(frame_count)],
        "annotations": [build_annotation(i) for i in range(frame_count)]
        if annotations is None
        else annotations,
    }


def save_labels(directory, tree):
    (directory / "labels.json").write_text(json.dumps(tree))
    return read_labels(directory / "labels.json")


def generate_images(count, shape=(48, 64, 3)):
    return list(np.random.default_rng(0).integers(0, 256, (count, *shape), np.uint8))


def write_video(path, images, fps=10):
    """Write `images` with a lossless codec."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), fps, images[0].shape[1::-1])
    for image in images:
        writer.write(image)
    writer.release()
    return path


def build_tf_message(parent, child, stamp, xyz=(0, 0, 0), quaternion=(0, 0, 0, 1)):
    translation = TYPES["geometry_msgs/msg/Vector3"](*xyz)
    rotation = TYPES["geometry_msgs/msg/Quaternion"](*quaternion)
    transform = TYPES["geometry_msgs/msg/Transform"](translation, rotation)
    header = ENCODER.encode_header(stamp, parent)
    stamped = TYPES["geometry_msgs/msg/TransformStamped"](header, child, transform)
    return TYPES["tf2_msgs/msg/TFMessage"]([stamped])


def write_bag(path, messages, storage="mcap", compression=None):
    """`messages` are (topic, time, message). `storage` may be ros1, with `compression` BZ2 or LZ4."""
    store = load_typestore()
    if storage == "ros1":
        writer, store = rosbag1.Writer(path), get_typestore(Stores.ROS1_NOETIC)
        store.register(
            get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
        )
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for topic, time, message in messages:
            message_type = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message_type, typestore=store)
            data = load_typestore().serialize_cdr(message, message_type)
            if storage == "ros1":
                data = load_typestore().cdr_to_ros1(data, message_type)
            writer.write(connections[topic], time, data)
    return path


def build_image_messages(topic, images, start=0, delay=0, frame_id="camera"):
    """Return (topic, log time, message) tuples. The log time is `delay` ns after the stamp."""
    stamps = range(start, start + len(images) * FRAME_PERIOD, FRAME_PERIOD)
    return [
        (topic, stamp + delay, ENCODER.encode_image(image, stamp, frame_id))
        for stamp, image in zip(stamps, images, strict=True)
    ]


def build_body(person_id, xyz, std=0.01):
    """A body whose (14, 3) joints are measured, or absent where they are NaN."""
    covariance, orientations = np.tile(std**2 * np.eye(3), (14, 1, 1)), compute_orientations(xyz)
    capsules = build_capsules(xyz, covariance, orientations, 2.0)
    fields_2d = (
        100 + 50 * xyz[:, :2],
        np.zeros((14, 2)),
        np.zeros((14, 2, 2)),
        np.ones(14, np.uint8),
        np.zeros(14),
    )
    fields_3d = np.isfinite(xyz[:, 0]).astype(np.uint8), xyz, 0 * xyz + (0.5, 0, 0), covariance
    return Body(
        person_id,
        *fields_2d,
        *fields_3d,
        0.9,
        orientations,
        Posture.STANDING,
        capsules,
        measure_clearance(capsules),
    )


def build_urdf(origin="", **geometries):
    """A robot with one collision shape for each link."""
    links = "".join(
        f'<link name="{name}"><collision>{origin}<geometry>{geometry}</geometry></collision></link>\n'
        for name, geometry in geometries.items()
    )
    return f'<?xml version="1.0"?>\n<robot name="robot">\n{links}<ros2_control name="unknown"/></robot>'
