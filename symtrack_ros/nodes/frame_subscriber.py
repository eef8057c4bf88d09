"""Assembles a `Frame` from the image, its partner (right or depth image), their calibrations and TF."""

import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS, Camera, Frame
from symtrack_ros.io.calibration import describe_rectified, to_camera
from symtrack_ros.io.frame_locator import RobotFrames
from symtrack_ros.io.images.decoding import decode_depth
from symtrack_ros.io.messages import get_stamp
from symtrack_ros.nodes.graph import CAMERA_INFO_TOPICS
from symtrack_ros.nodes.image_decoder import create_decoder
from symtrack_ros.nodes.pose_synchronizer import AssembledFrame, PoseSynchronizer
from symtrack_ros.nodes.robot_subscriber import RobotSubscriber
from symtrack_ros.nodes.ros import CAMERA_INFO_TYPE, run_pending_callbacks
from symtrack_ros.nodes.stage_node import StageNode
from symtrack_ros.nodes.subscriptions import (
    AdaptiveSubscription,
    ImageSubscription,
    NodeInput,
    SubscriptionOptions,
)
from symtrack_ros.streams.synchronizer import LIVE_QUEUE_SIZE, ImagePair, LiveSynchronizer, PartnerBuffer

PARTNER_BY_MODE = {"depth": "depth", "stereo": "right"}  # in order of preference; values are `Frame` fields


class CameraSubscriber(ABC):
    """Subscribes to the image, its possible partners and their calibrations, and selects the partner."""

    def __init__(self, node: StageNode) -> None:
        self._node = node
        self._decode_image = create_decoder(node.settings)
        self._image_topic = node.resolve_topic_name("image")
        self._depth_topic = node.resolve_topic_name("depth/image")
        self._cameras: dict[str, Camera] = {}  # by image topic
        mode, transport = node.settings.nodes.mode, node.settings.nodes.transport
        self._partner_name = PARTNER_BY_MODE.get(mode, "")
        self._partner_inputs = {
            name: ImageSubscription(
                node, f"{name}/image", transport, node.guard_callback(partial(self._on_partner, name)), 2
            )
            for partner_mode, name in PARTNER_BY_MODE.items()
            if mode in (partner_mode, "auto")
        }
        self.inputs: list[NodeInput] = [
            ImageSubscription(node, "image", transport, node.guard_callback(self._on_image)),
            *self._partner_inputs.values(),
        ]
        for image_topic, info_topic in CAMERA_INFO_TOPICS.items():
            callback = node.guard_callback(partial(self._on_camera_info, image_topic))
            options = SubscriptionOptions(latched=True, throttled=True)
            self.inputs.append(AdaptiveSubscription(node, info_topic, [CAMERA_INFO_TYPE], callback, options))

    @abstractmethod
    def reset(self) -> None:
        """Discard the buffered messages."""

    @abstractmethod
    def _add_image(self, stamp: int, message: Any) -> None: ...

    @abstractmethod
    def _add_partner(self, stamp: int, message: Any) -> None: ...

    def _on_image(self, message: Any) -> None:
        stamp = self._node.accept_stamp(message)
        self._select_partner()
        self._add_image(stamp, message)

    def _on_partner(self, name: str, message: Any) -> None:
        self._select_partner()
        if name == self._partner_name:
            self._add_partner(get_stamp(message), message)

    def _on_camera_info(self, image_topic: str, message: Any) -> None:
        self._cameras[image_topic] = to_camera(message)

    def _select_partner(self) -> None:
        """Select the first partner that is receiving, or else keep the last, so its timeout is reported."""
        receiving = (name for name, partner in self._partner_inputs.items() if partner.is_receiving)
        selected = next(receiving, self._partner_name)
        if selected != self._partner_name:
            self.reset()
        self._partner_name = selected

    def _decode_frame(self, stamp: int, message: Any) -> Frame:
        """Return the frame of an image, with the calibrations but without the partner."""
        name = self._partner_name
        fields: dict[str, Any] = {f"{name}_camera": self._cameras.get(f"{name}/image")} if name else {}
        image = self._decode_image(message)
        frame = Frame(stamp, image, message.header.frame_id, self._cameras.get("image"), **fields)
        return describe_rectified(frame, self._image_topic, self._depth_topic)

    def _attach_partner(self, frame: Frame, message: Any) -> Frame:
        """Raise InputError if the partner's `message` cannot be decoded."""
        try:
            if self._partner_name == "depth":
                return replace(frame, depth=decode_depth(message))
            return replace(frame, right=self._decode_image(message), right_stamp=get_stamp(message))
        except InputError as error:
            raise InputError(f"{self._partner_name}/image: {error}") from error


class FrameSubscriber(CameraSubscriber):
    """Calls `on_frame` when an image has its partner and its pose, waiting `nodes.max_wait` for each."""

    def __init__(self, node: StageNode, on_frame: Callable[[AssembledFrame], None]) -> None:
        super().__init__(node)
        self._on_frame = on_frame
        self._synchronizer: LiveSynchronizer[Any] = LiveSynchronizer()
        robot = RobotSubscriber(node, RobotFrames.from_settings(node.settings), self._emit_frame_with_pose)
        self._pose_synchronizer, self._waits_for_tf = (
            PoseSynchronizer(robot.locator),
            bool(robot.locator.named_frames),
        )
        self.inputs.append(robot)

    def reset(self) -> None:
        self._synchronizer = LiveSynchronizer()
        self._pose_synchronizer.reset()

    def emit_ready_frame(self) -> None:
        """Emit the pending frame if its inputs have arrived or timed out."""
        settings = self._node.settings.nodes
        if pair := self._synchronizer.pop_ready(time.monotonic(), settings.max_skew, settings.max_wait):
            self._on_pair(pair)
        else:
            self._emit_frame_with_pose()

    def _add_image(self, stamp: int, message: Any) -> None:
        if self._partner_name:
            self._synchronizer.add_image(stamp, message, time.monotonic())
            self.emit_ready_frame()
        else:
            self._on_pair(ImagePair(stamp, message, None))

    def _add_partner(self, stamp: int, message: Any) -> None:
        self._synchronizer.add_partner(stamp, message, self._node.settings.nodes.max_wait)
        self.emit_ready_frame()

    def _on_pair(self, pair: ImagePair[Any]) -> None:
        frame, partner_fault = self._decode_frame(pair.stamp, pair.image), ""
        if pair.partner is not None:
            try:
                frame = self._attach_partner(frame, pair.partner)
            except InputError as error:
                partner_fault = str(error)
        elif self._partner_name:
            partner_fault = self._get_partner_fault()
        assembled = AssembledFrame(frame, partner_fault)
        if self._waits_for_tf:
            self._pose_synchronizer.add_frame(assembled, time.monotonic())
            self._emit_frame_with_pose()
        else:
            self._on_frame(self._pose_synchronizer.attach_poses(assembled))

    def _emit_frame_with_pose(self) -> None:
        max_wait = self._node.settings.nodes.max_wait
        if assembled := self._pose_synchronizer.pop_ready(time.monotonic(), max_wait):
            self._on_frame(assembled)

    def _get_partner_fault(self) -> str:
        """Return why the partner is missing, or an empty string for an isolated miss."""
        name = self._partner_name
        if fault := self._partner_inputs[name].fault:
            return fault
        if offset := self._synchronizer.get_persistent_offset():
            return f"the nearest stamp on {name}/image is {offset:+.3f} s off, over nodes.max_skew"
        return ""


class LazyFrameSubscriber(CameraSubscriber):
    """Calls `on_frame` as soon as an image arrives.

    Deserializing every partner would cost about 2 ms a frame. The executor takes only enough of them to show
    that they arrive; `find_frame` takes and decodes the one that is needed.
    """

    def __init__(self, node: StageNode, on_frame: Callable[[Frame], None]) -> None:
        super().__init__(node)
        self._on_frame = on_frame
        self._robot = RobotSubscriber(node, RobotFrames.from_settings(node.settings).select_links())
        self.inputs.append(self._robot)
        self.reset()

    def reset(self) -> None:
        self._frames: deque[Frame] = deque(maxlen=LIVE_QUEUE_SIZE)
        self._partners: PartnerBuffer[Any] = PartnerBuffer(LIVE_QUEUE_SIZE)

    def find_frame(self, stamp: int) -> Frame | None:
        """A `people.pictures.FrameLookup`."""
        frame = next((frame for frame in self._frames if frame.stamp == stamp), None)
        if not (frame and self._partner_name):
            return frame
        if subscription := self._find_partner_subscription():
            run_pending_callbacks(subscription)
        max_skew = round(self._node.settings.nodes.max_skew * NANOSECONDS)
        if (partner := self._partners.pair_image(stamp, frame, max_skew).partner) is None:
            return None if self._partner_inputs[self._partner_name].is_receiving else frame
        try:
            return self._attach_partner(frame, partner)
        except InputError:  # `dbn_node` reports it
            return frame

    def _add_image(self, stamp: int, message: Any) -> None:
        self._robot.take_pending_transforms()
        frame, faults = self._robot.locator.locate_frame(self._decode_frame(stamp, message))
        self._frames.append(frame)
        self._on_frame(frame)
        for fault in faults:
            self._node.report_fault(fault)

    def _add_partner(self, stamp: int, message: Any) -> None:
        self._partners.add_partner(stamp, message)
        if subscription := self._find_partner_subscription():
            subscription.is_lazy = True

    def _find_partner_subscription(self) -> Any:
        topic = self._partner_inputs[self._partner_name].topic
        return next((item for item in self._node.subscriptions if item.topic_name == topic), None)
