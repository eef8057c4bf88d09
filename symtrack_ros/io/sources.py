"""Opens a video, an image directory or a bag as a stream of frames."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from symtrack_ros.errors import InputError
from symtrack_ros.frames import Frame, UnreadableFrame
from symtrack_ros.io.calibration import read_cameras
from symtrack_ros.io.files import IMAGE_SUFFIXES, is_bag, list_bag_files, list_files
from symtrack_ros.io.frame_locator import RobotFrames
from symtrack_ros.io.frame_stream import FrameStream, RequestedTopics, prefetch_frames
from symtrack_ros.io.pairing import open_images, pair_with_depth, pair_with_right

FRAME_ID = "camera_optical_frame"  # of videos and image directories


@dataclass(frozen=True)
class Source:
    """A video, an image directory or a bag, with its input options."""

    path: Path
    right: Path | None = None
    depth: Path | None = None
    calibration: tuple[Path, ...] = ()  # left, then right
    fps: float = 30.0  # Hz, of image directories
    topics: RequestedTopics = field(default_factory=RequestedTopics)
    robot_frames: RobotFrames = field(default_factory=RobotFrames)  # what a bag's TF gives each frame
    skew: int = 10_000_000  # ns: maximum stamp difference within an image pair
    depth_scale: float | None = None  # units per m of 16-bit `depth`; None is 1000, or 5000 for TUM RGB-D

    def list_paths(self) -> list[Path | None]:
        return [self.path, self.right, self.depth, *self.calibration]

    def open(self, tap: Callable[[Any], None] | None = None) -> FrameStream:
        """Raise InputError if the input cannot be opened. For `tap`, see `BagFrameReader.read_frames`."""
        for path in filter(None, (self.path, self.right, self.depth)):
            if not path.exists():
                raise InputError(f"{path}: no such file or directory")
        if len(self.calibration) > 2:
            raise InputError(
                f"--calibration takes 1 or 2 files (LEFT.yaml RIGHT.yaml), not {len(self.calibration)}; "
                "put the inputs before it"
            )
        if self.depth_scale and not self.depth:
            raise InputError("--depth-scale applies only to --depth")
        return self._open_bag(tap) if self._holds_one_bag() else self._open_videos()

    def _holds_one_bag(self) -> bool:
        if is_bag(self.path):
            return True
        if not self.path.is_dir() or list_files(self.path, IMAGE_SUFFIXES):
            return False
        if (file_count := len(list_bag_files(self.path))) > 1:
            raise InputError(
                f"{self.path}: the directory holds {file_count} bag files and no metadata.yaml; "
                "pass them as files, or run `ros2 bag reindex` if they are one recording"
            )
        return bool(file_count)

    def _open_bag(self, tap: Callable[[Any], None] | None) -> FrameStream:
        # Imported here, because `rosbags` is slow to import.
        from symtrack_ros.io.bags.frames import BagFrameReader
        from symtrack_ros.io.bags.reader import BagReader
        from symtrack_ros.io.bags.topics import select_topics

        if self.right or self.depth:
            raise InputError(
                f"{self.path}: a bag takes --right-topic or --depth-topic, not --right or --depth"
            )
        bag = BagReader(self.path)
        topics = select_topics(bag, self.topics)
        cameras = read_cameras(self.calibration, is_stereo=bool(topics.right))
        frames = BagFrameReader(bag, topics, cameras, self.skew, self.robot_frames).read_frames(tap)
        return FrameStream(frames if tap else prefetch_frames(frames), bag.message_counts[topics.image])

    def _open_videos(self) -> FrameStream:
        cameras = read_cameras(self.calibration, is_stereo=bool(self.right))
        if self.right and self.depth:
            raise InputError("--right and --depth are mutually exclusive")
        if self.right and len(cameras) != 2:
            raise InputError("--right needs --calibration LEFT.yaml RIGHT.yaml")
        if self.depth and len(self.calibration) != 1:
            raise InputError("--depth needs --calibration LEFT.yaml")
        if self.robot_frames.robot_description and self.robot_frames.self_filter:
            logging.warning("%s: robot_description is not used, because only a bag has TF", self.path)
        images = open_images(self.path, self.fps)
        camera, right_camera = (*(replace(item, frame_id=FRAME_ID) for item in cameras), None, None)[:2]
        if self.depth:
            pairs = pair_with_depth(images, self.depth, self.fps, self.skew, self.depth_scale)
        else:
            pairs = pair_with_right(images, self.right, self.fps, self.skew)

        def generate_frames() -> Iterator[Frame | UnreadableFrame]:
            for pair in pairs:
                stamp, image, partner = pair.stamp, pair.image, pair.partner
                if isinstance(image, InputError):
                    yield UnreadableFrame(stamp, str(image))
                elif self.depth:
                    yield Frame(stamp, image, FRAME_ID, camera, depth=partner, depth_camera=camera)
                else:
                    yield Frame(
                        stamp, image, FRAME_ID, camera, partner, right_camera, right_stamp=pair.partner_stamp
                    )

        return FrameStream(prefetch_frames(generate_frames()), images.frame_count)
