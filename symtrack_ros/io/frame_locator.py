"""Attaches to frames what TF says: the camera's poses, and those of the robot's own links."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.frames import Frame, RobotLink
from symtrack_ros.geometry.transform_buffer import TransformBuffer

if TYPE_CHECKING:  # pydantic is slow to import
    from symtrack_ros.config import Settings

DEFAULT_FLOOR_FRAME = "base_footprint"  # REP-120
DESCRIPTION_TOPIC = "/robot_description"


@dataclass(frozen=True)
class RobotFrames:
    """The settings of these names."""

    fixed_frame: str = ""
    target_frame: str = ""
    floor_frame: str = ""
    robot_description: str = ""
    self_filter: bool = True

    @classmethod
    def from_settings(cls, settings: "Settings") -> "RobotFrames":
        return cls(*(getattr(settings, name) for name in cls.__annotations__))

    def select_links(self) -> "RobotFrames":
        """Return the frames of the self-filter alone."""
        return RobotFrames(robot_description=self.robot_description, self_filter=self.self_filter)

    @property
    def takes_description_topic(self) -> bool:
        return self.self_filter and not self.robot_description


class FrameLocator:
    def __init__(self, frames: RobotFrames) -> None:
        """Raise InputError if `frames.robot_description` is invalid."""
        self.transforms, self._frames = TransformBuffer(), frames
        self._links: dict[str, tuple[Array, float]] = {}  # surface and radius
        self._description_faults: tuple[str, ...] = ()
        if frames.self_filter and frames.robot_description:
            self.set_description(frames.robot_description)

    @property
    def named_frames(self) -> list[str]:
        """The frames that the settings name. An image waits for these."""
        frames = self._frames
        return list(filter(None, (frames.fixed_frame, frames.target_frame, frames.floor_frame)))

    @property
    def link_frames(self) -> list[str]:
        return list(self._links)

    @property
    def needs_tf(self) -> bool:
        return bool(self._links or self.named_frames)

    def set_description(self, description: str) -> None:
        """Raise InputError, and keep the previous robot, if `description` is invalid."""
        from symtrack_ros.io.robot_description import load_robot_shape  # slow to import

        shape = load_robot_shape(description)
        self._description_faults = shape.faults
        self._links = {
            name: (surface, float(np.linalg.norm(surface[:3], axis=0).max()))
            for name, surface in shape.surfaces.items()
        }

    def get_newest_stamps(self, names: Iterable[str], camera_frame: str) -> list[float]:
        """Return up to when TF gives each of `names` that it connects: in ns, or infinite if it is static."""
        stamps = []
        for name in names:
            with suppress(InputError):
                stamp = self.transforms.get_newest_stamp(name, camera_frame)
                stamps.append(np.inf if stamp is None else stamp)
        return stamps

    def locate_frame(self, frame: Frame) -> tuple[Frame, list[str]]:
        """Return `frame` with its poses and links, and the cause of each kind that is missing."""
        faults, frames = list(self._description_faults), self._frames
        if not self.needs_tf:
            return frame, faults
        poses: dict[str, Any] = {}
        for field, name, effect in (
            ("pose", frames.fixed_frame, "the camera's motion is not taken out"),
            ("target_pose", frames.target_frame, "no bodies are published in target_frame"),
            ("floor_pose", frames.floor_frame, "floor_frame is not used"),
        ):
            try:
                poses[field] = self._lookup_pose(name, frame) if name else None
            except InputError as error:
                faults.append(f"{effect}: {error}")
        if not frames.floor_frame:
            with suppress(InputError):
                poses["floor_pose"] = self._lookup_pose(DEFAULT_FLOOR_FRAME, frame)
        links, link_faults = [], []
        for name, (surface, radius) in self._links.items():
            try:
                links.append(RobotLink(name, surface, radius, self._lookup_pose(name, frame)))
            except InputError as error:
                link_faults.append(f"the robot's link {name} is not filtered: {error}")
        return replace(frame, robot_links=tuple(links), **poses), faults + link_faults[:1]

    def _lookup_pose(self, name: str, frame: Frame) -> Array:
        return self.transforms.lookup_transform(name, frame.frame_id, frame.stamp)
