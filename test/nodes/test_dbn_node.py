"""The DBN node process in stereo and depth modes. The other node tests run it in mono."""

import itertools
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from builders import build_urdf
from ros_graph import FRAME_ID, FRAME_PERIOD, FRAME_RATE, STARTUP_TIMEOUT, NodeHarness, encoder

from symtrack_ros.bodies.envelope import measure_distances
from symtrack_ros.io.frame_locator import RobotFrames
from symtrack_ros.io.labels.coco import read_labels
from symtrack_ros.io.messages import get_stamp, to_bodies
from symtrack_ros.io.sources import Source
from symtrack_ros.nodes.live.frame_publisher import FramePublisher
from symtrack_ros.nodes.ros import (
    BODIES_TYPE,
    CLOUD_TYPE,
    STRING_TYPE,
    TF_TYPE,
    advertise_topic,
    get_message_class,
)
from symtrack_ros.results import DepthSource, Status


class CameraSimulator:
    """Publishes the first 20 frames of a rendered sequence, forward and backward."""

    def __init__(self, harness, directory, mode):
        self.harness = harness
        harness.node.destroy_publisher(harness.image_publisher)
        self.publisher = FramePublisher(
            harness.node, RobotFrames("odom", "base_link") if mode == "moving" else None
        )
        harness.image_publisher = self.publisher.publishers["image"]
        partner = (
            {"depth": directory / "depth.mkv"} if mode == "depth" else {"right": directory / "right.mp4"}
        )
        calibration = (directory / "left.yaml", directory / "right.yaml")[: 1 if mode == "depth" else 2]
        source = Source(directory / "left.mp4", calibration=calibration, **partner)
        frames = list(itertools.islice(source.open().frames, 20))
        self.true_xyz = read_labels(directory / "labels.json").xyz
        order = [*range(20), *range(18, 0, -1)]
        self._frames = itertools.cycle([(index, frames[index]) for index in order])

    def send_frame(self, transform_frame=lambda frame: frame, partner_offset=0):
        """Send the partner last, so that the node must wait for it. Its stamp is `partner_offset` ns off."""
        self.index, frame = next(self._frames)
        self.harness.stamp += FRAME_PERIOD
        messages = self.publisher.encode_frame(transform_frame(replace(frame, stamp=self.harness.stamp)))
        for topic, message in sorted(messages, key=lambda item: item[0].endswith("/image")):
            if topic.endswith("/image"):
                message.header.stamp = encoder.encode_time(self.harness.stamp + partner_offset)
            self.publisher.publishers[topic].publish(message)

    def process_frame(self, *arguments, **options):
        self.send_frame(*arguments, **options)
        self.harness.wait_until(self.harness.has_results, "the results of a frame")
        return self.harness.received["upper_bodies"][-1]

    def assert_3d(self, **options):
        for _ in range(FRAME_RATE):
            bodies = self.process_frame(**options)
            if bodies.people and (bodies.people[0].depth_source == DepthSource.MEASURED).sum() >= 5:
                errors = np.linalg.norm(bodies.people[0].xyz - self.true_xyz[self.index, :8], axis=1)
                assert np.median(errors) < 0.1
                assert Status.NO_3D not in bodies.status
                return
        pytest.fail(f"no 3D within {FRAME_RATE} frames: {bodies.reason}")

    def assert_2d_fallback(self, reason, *arguments, **options):
        self.assert_3d()

        def is_reported():
            bodies = self.harness.received["upper_bodies"][-1]
            return reason in bodies.reason and self.harness.has_diagnostic("dbn_node", reason)

        self.harness.repeat_until(lambda: self.process_frame(*arguments, **options), is_reported, reason)
        bodies = self.harness.received["upper_bodies"][-1]
        assert Status.NO_3D in bodies.status
        assert np.isfinite(bodies.people[0].xy).all()
        assert np.isnan(bodies.people[0].xyz).all()
        self.assert_3d()


def run_nodes(directory, mode, *parameters):
    with NodeHarness() as harness:
        camera = CameraSimulator(harness, directory, mode)
        harness.start_nodes("symtrack_nodes", parameters=["nodes.max_wait:=1.0", *parameters])
        harness.wait_for_connection(camera.send_frame)
        yield camera


@pytest.fixture(scope="module")
def stereo(data):
    yield from run_nodes(data / "rendered" / "wave_head", "stereo")


@pytest.fixture(scope="module")
def depth(data):
    yield from run_nodes(data / "rendered" / "reach_table", "depth", "nodes.mode:=depth")


def test_stereo_pairs_are_matched_within_max_skew(stereo):
    stereo.assert_3d(partner_offset=8_000_000)
    stereo.assert_3d(partner_offset=-8_000_000)
    stereo.assert_2d_fallback("nodes.max_skew", partner_offset=15_000_000)


def test_a_missing_right_image_falls_back_to_2d(stereo):
    stereo.assert_2d_fallback("nothing arrives on", lambda frame: replace(frame, right=None))


def test_a_zero_calibration_falls_back_to_2d(stereo):
    def clear_calibration(frame):
        return replace(
            frame,
            right_camera=replace(frame.right_camera, matrix=np.zeros((3, 3)), projection=np.zeros((3, 4))),
        )

    stereo.assert_2d_fallback("right camera", clear_calibration)


def test_markers_show_bones_capsules_and_covariances(stereo):
    harness = stereo.harness
    subscription = harness.subscribe_topic("visualization_msgs/msg/MarkerArray", "markers")
    stereo.assert_3d()
    harness.repeat_until(stereo.process_frame, lambda: harness.received["markers"], "markers")
    harness.node.destroy_subscription(subscription)
    delete_all, bones, *others = harness.received["markers"][-1].markers
    assert (delete_all.action, bones.type, len(bones.points)) == (delete_all.DELETEALL, bones.LINE_LIST, 26)
    joints = [marker for marker in others if marker.type == marker.SPHERE]
    assert (len(joints), sum(marker.type == marker.CYLINDER for marker in others)) == (14, 16)
    assert all(0 < joint.scale.x <= joint.scale.z < 2 and joint.pose.position.z > 0.5 for joint in joints)


def receive_bodies(camera, *arguments):
    """Return the bodies of one more frame."""
    camera.process_frame(*arguments)
    camera.harness.wait_until(lambda: camera.harness.has_results(["bodies"]), "bodies")
    return camera.harness.received["bodies"][-1]


def subscribe_to_bodies(camera):
    harness = camera.harness
    harness.subscribe_topic(BODIES_TYPE, "bodies", to_bodies)
    harness.subscribe_topic(CLOUD_TYPE, "people_cloud")
    harness.repeat_until(camera.process_frame, lambda: harness.received["bodies"], "bodies")


def test_the_cloud_samples_the_bodies_and_stops_while_blind(depth):
    harness, clouds = depth.harness, depth.harness.received["people_cloud"]
    subscribe_to_bodies(depth)
    depth.assert_3d()
    harness.repeat_until(depth.process_frame, lambda: clouds, "a cloud")
    bodies = receive_bodies(depth)
    harness.wait_until(lambda: get_stamp(clouds[-1]) == bodies.stamp, "the frame's cloud")
    (body,), points = bodies.people, np.frombuffer(clouds[-1].data, "<f4").reshape(-1, 3).astype(float)
    assert (body.id, clouds[-1].header.frame_id) == (
        harness.received["upper_bodies"][-1].people[0].id,
        bodies.frame_id,
    )
    assert body.probability == pytest.approx(1, abs=0.3)
    assert len(points) > 500 and np.abs(measure_distances(points, *body.capsules[:2])).max() < 0.03

    blind = [receive_bodies(depth, lambda frame: replace(frame, image=0 * frame.image)) for _ in range(8)][
        -4:
    ]
    assert all(Status.BLIND in result.status for result in blind)
    harness.repeat_until(depth.process_frame, lambda: get_stamp(clouds[-1]) > blind[-1].stamp, "a new cloud")
    assert not {result.stamp for result in blind} & set(map(get_stamp, clouds))


def test_bodies_are_in_target_frame_and_the_robot_is_filtered(data):
    pytest.importorskip("tf2_msgs.msg", reason="tf2_msgs is absent")
    for camera in run_nodes(data / "rendered" / "wave_head", "moving", "target_frame:=base_link"):
        subscribe_to_bodies(camera)
        bodies = receive_bodies(camera)
        assert (bodies.status, bodies.people) == (Status.BLIND | Status.NO_TRANSFORM, ())
        pose = np.array([[0, 0, 1, 0.5], [-1, 0, 0, 0], [0, -1, 0, 1.2], [0, 0, 0, 1]])

        def add_pose(frame, pose=pose):
            return replace(frame, target_pose=pose)

        bodies = [receive_bodies(camera, add_pose) for _ in range(FRAME_RATE)][-1]
        expected = pose[:3] @ np.append(camera.true_xyz[camera.index, 1], 1)
        assert bodies.frame_id == "base_link" and bodies.people[0].xyz[1] == pytest.approx(expected, abs=0.1)

        description = build_urdf('<origin xyz="1.9 0 1.2"/>', base_link='<box size="0.5 2 2"/>')
        publisher = advertise_topic(camera.harness.node, STRING_TYPE, "/robot_description", latched=True)
        publisher.publish(get_message_class(STRING_TYPE)(data=description))
        camera.harness.repeat_until(
            partial(receive_bodies, camera, add_pose),
            lambda camera=camera: not camera.harness.received["proposals"][-1].people,
            "the person inside the robot's link to vanish",
        )


def test_hri_node_publishes_the_body_on_tf(stereo):
    pytest.importorskip("hri_msgs.msg", reason="hri_msgs is absent")
    harness = stereo.harness
    harness.subscribe_topic("tf2_msgs/msg/TFMessage", "/tf")
    harness.start_nodes("hri_node")
    harness.repeat_until(stereo.process_frame, lambda: harness.received["/tf"], "TF frames")
    body, *joints = harness.received["/tf"][-1].transforms
    assert (body.header.frame_id, body.child_frame_id[:6]) == ("camera_optical_frame", "body_b")
    hips = body.transform.translation
    assert (hips.x, hips.y, hips.z) == pytest.approx(stereo.true_xyz[0, 8:10].mean(axis=0), abs=0.1)
    assert {joint.header.frame_id for joint in joints} == {body.child_frame_id}


def test_a_depth_image_gives_3d(depth):
    depth.assert_3d()


def test_depth_in_another_frame_id_is_rejected(depth):
    def change_depth_frame_id(frame):
        return replace(frame, depth_camera=replace(frame.depth_camera, frame_id="depth_optical"))

    depth.assert_2d_fallback("depth_optical", change_depth_frame_id)


def test_camera_motion_from_tf_is_compensated(data):
    """TF moves the camera at 1 m/s, so a person who is stationary in the image moves in `odom`."""
    pytest.importorskip("tf2_msgs.msg", reason="tf2_msgs is absent")
    for camera in run_nodes(data / "rendered" / "wave_head", "moving", "fixed_frame:=odom"):
        camera.harness.repeat_until(
            camera.process_frame,
            lambda camera=camera: camera.harness.has_diagnostic("dbn_node", "TF does not connect"),
            "the TF diagnostic",
        )
        start_stamp = camera.harness.stamp

        def move_camera(frame, start_stamp=start_stamp):
            pose = np.eye(4)
            pose[0, 3] = (frame.stamp - start_stamp) / 1e9
            return replace(frame, pose=pose)

        speeds = [camera.process_frame(move_camera).people[0].velocity[1, 0] for _ in range(2 * FRAME_RATE)]
        assert np.median(speeds[FRAME_RATE:]) > 0.5


def test_an_image_waits_for_tf_through_a_latched_transform():
    pytest.importorskip("tf2_msgs.msg", reason="tf2_msgs is absent")
    from rclpy.qos import DurabilityPolicy, QoSProfile

    with NodeHarness() as harness:
        qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        static_publisher = harness.node.create_publisher(get_message_class(TF_TYPE), "/tf_static", qos)
        static_publisher.publish(encoder.encode_transforms([("base", FRAME_ID, np.eye(4))], 0))
        harness.create_publisher(TF_TYPE, "/tf_static")  # volatile
        tf_publisher = harness.create_publisher(TF_TYPE, "/tf")
        harness.start_nodes("dbn_node", parameters=["fixed_frame:=odom", "nodes.max_wait:=5"])

        def send_image_before_tf():
            """Return whether the result came only after TF."""
            harness.send_image()
            is_early = harness.spin_until(lambda: harness.has_results(["upper_bodies"]), 0.3)
            tf_publisher.publish(encoder.encode_transforms([("odom", "base", np.eye(4))], harness.stamp))
            return harness.spin_until(lambda: harness.has_results(["upper_bodies"]), 2) and not is_early

        harness.wait_until(send_image_before_tf, "a result that waits for TF", STARTUP_TIMEOUT)
        assert all(send_image_before_tf() for _ in range(5))
