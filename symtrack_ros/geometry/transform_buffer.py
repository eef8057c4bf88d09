"""A TF buffer without ROS, for the nodes and for bags."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS

HISTORY_DURATION = 10 * NANOSECONDS  # as in tf2
MAX_EXTRAPOLATION = NANOSECONDS // 10  # odometry often arrives a little after the image
RESTART_THRESHOLD = NANOSECONDS  # a transform this much older than the newest means that time has restarted
QUATERNION_TOLERANCE = 0.1  # of the norm


@dataclass(frozen=True)
class StampedTransform:
    """The pose of the frame `child` in the frame `parent`."""

    stamp: int  # ns
    parent: str
    child: str
    translation: Array  # (3,) m
    quaternion: Array  # (4,) x, y, z, w

    @property
    def is_valid(self) -> bool:
        is_unit = abs(np.linalg.norm(self.quaternion) - 1) < QUATERNION_TOLERANCE
        return bool(is_unit and np.isfinite(self.translation).all())

    @cached_property
    def rotation(self) -> Any:
        from scipy.spatial.transform import Rotation  # slow to import, and needed only with TF

        return Rotation.from_quat(self.quaternion)

    @cached_property
    def matrix(self) -> Array:
        """(4, 4)"""
        return _build_matrix(self.rotation, self.translation)


class _TransformHistory:
    """The recent transforms between one frame and its parent, sorted by stamp."""

    def __init__(self, parent: str, static: bool) -> None:
        self.parent, self.static = parent, static
        self._stamps: list[int] = []
        self._transforms: list[StampedTransform] = []
        self._cached: tuple[tuple[int, int], Array] | None = None  # many links share this one's last lookup

    def add_transform(self, transform: StampedTransform) -> None:
        stamps, transforms, stamp = self._stamps, self._transforms, transform.stamp
        self._cached = None
        if self.static or (stamps and stamp < stamps[-1] - RESTART_THRESHOLD):
            del stamps[:], transforms[:]
        index = bisect_left(stamps, stamp)
        replaced = slice(index, index + (stamps[index : index + 1] == [stamp]))
        stamps[replaced], transforms[replaced] = [stamp], [transform]
        expired_count = bisect_left(stamps, stamps[-1] - HISTORY_DURATION)
        del stamps[:expired_count], transforms[:expired_count]

    @property
    def newest_stamp(self) -> int:
        return self._stamps[-1]

    def interpolate_pose(self, stamp: int, max_extrapolation: int) -> Array:
        """Return the (4, 4) pose at `stamp`: linear in translation, and along the shorter arc in rotation."""
        if not self._cached or self._cached[0] != (stamp, max_extrapolation):
            self._cached = (stamp, max_extrapolation), self._compute_pose(stamp, max_extrapolation)
        return self._cached[1]

    def _compute_pose(self, stamp: int, max_extrapolation: int) -> Array:
        stamps = self._stamps
        index = 0 if self.static else bisect_left(stamps, stamp)
        if self.static or stamps[index : index + 1] == [stamp]:
            return self._transforms[index].matrix
        if len(stamps) < 2 or not stamps[0] <= stamp <= stamps[-1] + max_extrapolation:
            side = "starts after" if stamp < stamps[0] else "ends before"
            raise InputError(f"TF from {self.parent!r} {side} the image's stamp")
        after = min(index, len(stamps) - 1)
        # Extrapolating from two samples close together would magnify their noise.
        before = max(0, min(after, bisect_left(stamps, 2 * stamps[after] - stamp)) - 1)
        first, second = self._transforms[before], self._transforms[after]
        fraction = (stamp - first.stamp) / (second.stamp - first.stamp)
        # SciPy's Slerp refuses to extrapolate; a multiple of the relative rotation vector does both.
        relative = first.rotation.inv() * second.rotation
        rotation = first.rotation * relative.from_rotvec(fraction * relative.as_rotvec())
        return _build_matrix(
            rotation, first.translation + fraction * (second.translation - first.translation)
        )


class TransformBuffer:
    def __init__(self) -> None:
        self._histories: dict[str, _TransformHistory] = {}  # by child frame

    def add_transforms(self, transforms: Iterable[StampedTransform], static: bool = False) -> None:
        """Store `transforms`, except those that are not valid."""
        for transform in transforms:
            if not transform.is_valid:
                continue
            history = self._histories.get(transform.child)
            if not history or (history.parent, history.static) != (transform.parent, static):
                history = self._histories[transform.child] = _TransformHistory(transform.parent, static)
            history.add_transform(transform)

    def lookup_transform(
        self, target_frame: str, source_frame: str, stamp: int, max_extrapolation: int = MAX_EXTRAPOLATION
    ) -> Array:
        """Return the (4, 4) transform from `source_frame` to `target_frame` at `stamp`.

        `stamp` may be up to `max_extrapolation` ns after the newest transform.
        """
        poses = [np.eye(4), np.eye(4)]
        for side, links in enumerate(self._find_links(target_frame, source_frame)):
            for link in links:
                poses[side] = link.interpolate_pose(stamp, max_extrapolation) @ poses[side]
        return np.linalg.solve(*poses)

    def get_newest_stamp(self, target_frame: str, source_frame: str) -> int | None:
        """Return the newest stamp that needs no extrapolation, or None if every link is static."""
        links = chain(*self._find_links(target_frame, source_frame))
        return min((link.newest_stamp for link in links if not link.static), default=None)

    def _find_links(self, target_frame: str, source_frame: str) -> list[list[_TransformHistory]]:
        """Return the links from each frame up to their common ancestor."""
        paths = [self._get_path_to_root(name.lstrip("/")) for name in (target_frame, source_frame)]
        common_ancestor = next((name for name in paths[0] if name in paths[1]), None)
        if common_ancestor is None:
            raise InputError(f"TF does not connect {target_frame!r} with the image's frame {source_frame!r}")
        return [[self._histories[name] for name in path[: path.index(common_ancestor)]] for path in paths]

    def _get_path_to_root(self, frame: str) -> list[str]:
        path = [frame]
        while (history := self._histories.get(path[-1])) and history.parent not in path:
            path.append(history.parent)
        return path


def _build_matrix(rotation: Any, translation: Array) -> Array:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation.as_matrix(), translation
    return matrix
