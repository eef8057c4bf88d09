"""Assembles frames from a bag: each image with its right or depth image (partner), calibration and TF."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS, Camera, Frame, UnreadableFrame
from symtrack_ros.io.bags.reader import CAMERA_INFO_TYPE, STRING_TYPE, TF_TYPE, BagEntry, BagReader
from symtrack_ros.io.bags.topics import CameraTopics
from symtrack_ros.io.calibration import describe_rectified, to_camera
from symtrack_ros.io.frame_locator import DESCRIPTION_TOPIC, FrameLocator, RobotFrames
from symtrack_ros.io.images.bit_depth import BitDepthScaler
from symtrack_ros.io.images.decoding import decode_depth, decode_image
from symtrack_ros.io.messages import get_stamp, to_transforms
from symtrack_ros.streams.synchronizer import PartnerBuffer

PAIRING_TIMEOUT = NANOSECONDS  # ns of log time, for an image's partner and TF
MAX_BUFFERED_IMAGES = 32  # per camera
_log = logging.getLogger(__name__)


class BagFrameReader:
    """Reads the bag in one pass, buffering each image only until its partner and TF have been read."""

    def __init__(
        self,
        bag: BagReader,
        topics: CameraTopics,
        cameras: tuple[Camera, ...],
        max_skew: int,
        frames: RobotFrames,
    ) -> None:
        """`cameras` (left, then right) override the bag's CameraInfo. `max_skew` is in ns."""
        if frames.fixed_frame and not bag.list_topics(TF_TYPE):
            raise InputError(f"{bag.path}: fixed_frame is {frames.fixed_frame!r}, but the bag holds no TF")
        self._bag, self._topics, self._max_skew = bag, topics, max_skew
        self._partner_topic = topics.right or topics.depth
        self._camera_overrides = dict(zip((topics.image, topics.right), cameras, strict=False))
        if cameras and topics.depth:
            self._camera_overrides[topics.depth] = cameras[0]
        self._cameras = {
            info: to_camera(bag.read_first_message(info)) for info in topics.info_topics.values()
        }
        self._images: deque[tuple[BagEntry, Any]] = deque()
        self._partners: PartnerBuffer[Any] = PartnerBuffer(MAX_BUFFERED_IMAGES)
        self._scaler = BitDepthScaler()
        self._logged_warnings: set[str] = set()
        self._locator = FrameLocator(frames)
        if frames.takes_description_topic and DESCRIPTION_TOPIC in bag.list_topics(STRING_TYPE):
            try:
                self._locator.set_description(bag.read_first_message(DESCRIPTION_TOPIC).data)
            except InputError as error:
                self._warn_once(error)

    def read_frames(self, tap: Callable[[BagEntry], None] | None = None) -> Iterator[Frame | UnreadableFrame]:
        """`tap` is called with every entry of the main image topic, of any CameraInfo topic and of TF."""
        tapped_topics = (
            {self._topics.image, *self._bag.list_topics(TF_TYPE, CAMERA_INFO_TYPE)} if tap else set()
        )
        used_topics = {self._topics.image, *filter(None, [self._partner_topic]), *self._cameras}
        used_topics.update(self._bag.list_topics(TF_TYPE) if self._locator.needs_tf else ())
        with closing(self._bag):
            for entry in self._bag.read_entries(used_topics | tapped_topics):
                if tap and entry.topic in tapped_topics:
                    tap(entry)
                if entry.topic in used_topics:
                    self._buffer_entry(entry)
                while self._images and self._is_ready(*self._images[0], entry.time):
                    yield self._build_frame(*self._images.popleft())
            while self._images:
                yield self._build_frame(*self._images.popleft())

    def _buffer_entry(self, entry: BagEntry) -> None:
        try:
            message = self._bag.deserialize_entry(entry)
        except InputError as error:
            if entry.topic == self._topics.image:
                self._images.append((entry, error))
            else:
                self._warn_once(error)
            return
        if entry.topic == self._topics.image:
            self._images.append((entry, message))
        elif entry.topic == self._partner_topic:
            self._partners.add_partner(get_stamp(message), message)
        elif entry.type == TF_TYPE:
            self._locator.transforms.add_transforms(to_transforms(message), entry.topic.endswith("tf_static"))
        else:
            self._cameras[entry.topic] = to_camera(message)

    def _is_ready(self, entry: BagEntry, message: Any, log_time: int) -> bool:
        if (
            isinstance(message, InputError)
            or log_time - entry.time > PAIRING_TIMEOUT
            or len(self._images) >= MAX_BUFFERED_IMAGES
        ):
            return True
        stamp = get_stamp(message)
        if self._partner_topic and not self._partners.has_reached(stamp):
            return False
        locator, camera_frame = self._locator, message.header.frame_id
        stamps = locator.get_newest_stamps(locator.named_frames, camera_frame)
        link_stamps = locator.get_newest_stamps(locator.link_frames, camera_frame)
        is_connected = len(stamps + link_stamps) == len(locator.named_frames + locator.link_frames)
        return is_connected and min(stamps + link_stamps, default=stamp) >= stamp

    def _build_frame(self, entry: BagEntry, message: Any) -> Frame | UnreadableFrame:
        if isinstance(message, InputError):
            return UnreadableFrame(entry.time, str(message))
        stamp, topics = get_stamp(message), self._topics
        try:
            image = decode_image(message, self._scaler)
        except InputError as error:
            return UnreadableFrame(stamp, str(error))
        pair = self._partners.pair_image(stamp, message, self._max_skew)
        partner = self._decode_partner(pair.partner)
        frame = Frame(
            stamp,
            image,
            message.header.frame_id,
            self._get_camera(topics.image),
            right=partner if topics.right else None,
            right_camera=self._get_camera(topics.right),
            depth=partner if topics.depth else None,
            depth_camera=self._get_camera(topics.depth),
            right_stamp=pair.partner_stamp,
        )
        frame, faults = self._locator.locate_frame(frame)
        for fault in faults:
            self._warn_once(fault)
        return describe_rectified(frame, topics.image, topics.depth)

    def _get_camera(self, topic: str | None) -> Camera | None:
        if not topic:
            return None
        return self._camera_overrides.get(topic) or self._cameras.get(self._topics.info_topics.get(topic, ""))

    def _decode_partner(self, partner: Any) -> Array | None:
        if not self._partner_topic:
            return None
        try:
            if partner is None:
                limit = f"{self._max_skew / 1e6:g} ms (nodes.max_skew)"
                raise InputError(f"an image has no match on {self._partner_topic} within {limit}")
            self._partners.discard_before(partner)
            return decode_image(partner, self._scaler) if self._topics.right else decode_depth(partner)
        except InputError as error:
            self._warn_once(error)
            return None

    def _warn_once(self, error: InputError | str) -> None:
        if str(error) not in self._logged_warnings:
            self._logged_warnings.add(str(error))
            _log.warning("%s: %s", self._bag.path, error)
