"""Input types of the stages: images, calibration and camera pose."""

from dataclasses import dataclass

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError

NANOSECONDS = 1_000_000_000
MIN_SIDE = 32  # px
MAX_SIDE = 8192  # px
STAMP_LIMIT = 2**31 * NANOSECONDS  # a ROS stamp's seconds are an int32


@dataclass(frozen=True)
class Camera:
    """The fields of a `sensor_msgs/CameraInfo`, not validated."""

    width: int
    height: int
    matrix: Array  # (3, 3) K
    distortion: Array  # (n,) D
    rectification: Array  # (3, 3) R
    projection: Array  # (3, 4) P
    model: str = "plumb_bob"
    frame_id: str = ""


@dataclass(frozen=True)
class RobotLink:
    """One of the robot's own links at a frame's stamp."""

    name: str  # its TF frame
    surface: Array  # (6, N) float32: x, y, z in m and the outward normal of samples in the link's frame
    radius: float  # m from the link's origin to its farthest sample
    pose: Array  # (4, 4) from the optical frame to the link's


@dataclass(frozen=True)
class Frame:
    """The camera data of one stamp. Stages keep references to the arrays, so do not modify them later."""

    stamp: int  # ns
    image: Array  # (H, W, 3) uint8 BGR
    frame_id: str = ""
    camera: Camera | None = None
    right: Array | None = None  # (H, W, 3) uint8 BGR
    right_camera: Camera | None = None
    depth: Array | None = None  # (H, W) uint16 mm or float32 m, aligned with `image`
    depth_camera: Camera | None = None
    pose: Array | None = None  # (4, 4) from the optical frame to `fixed_frame`, m
    right_stamp: int | None = None  # ns, of `right`; None if it equals `stamp`
    target_pose: Array | None = None  # (4, 4) from the optical frame to `target_frame`
    floor_pose: Array | None = None  # (4, 4) to a level frame on the floor, if `pose` is not that
    robot_links: tuple[RobotLink, ...] = ()

    def __post_init__(self) -> None:
        if self.right is None or self.right_stamp == self.stamp:
            object.__setattr__(self, "right_stamp", None)
        check_stamp(self.stamp)
        check_stamp(self.get_right_stamp())

    def get_right_stamp(self) -> int:
        return self.stamp if self.right_stamp is None else self.right_stamp


@dataclass(frozen=True)
class UnreadableFrame:
    """An input frame that could not be decoded. It still has an index and a record."""

    stamp: int  # ns
    cause: str


def check_stamp(stamp: float) -> None:
    if not -STAMP_LIMIT <= stamp < STAMP_LIMIT:
        raise InputError(f"the stamp {stamp!s:.50} ns is outside ROS's range of 2^31 s around 0")


def check_next_frame(frame: Frame, previous: Frame | None) -> None:
    """Raise InputError unless `frame` has an allowed size, and is later than `previous`."""
    check_image_size(*frame.image.shape[1::-1])
    if previous and frame.stamp <= previous.stamp:
        raise InputError(f"the stamp {frame.stamp} ns is not later than the last, {previous.stamp} ns")


def describe_missing_transform(frame: Frame, target_frame: str) -> str:
    """Return the fault if `target_frame` is set and `frame` has no pose in it, or else an empty string."""
    if target_frame and target_frame != frame.frame_id and frame.target_pose is None:
        return f"TF does not give {target_frame!r} from {frame.frame_id!r} at the image's stamp"
    return ""


def check_image_size(width: int, height: int) -> None:
    if not (min(width, height) >= MIN_SIDE and max(width, height) <= MAX_SIDE):
        raise InputError(f"the image is {width}x{height}; each side must be {MIN_SIDE} to {MAX_SIDE} pixels")
