"""Delays each frame until TF covers its stamp, and attaches the camera's poses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from symtrack_ros.frames import STAMP_LIMIT, Frame
from symtrack_ros.io.frame_locator import FrameLocator
from symtrack_ros.streams.synchronizer import LiveSynchronizer


@dataclass(frozen=True)
class AssembledFrame:
    frame: Frame
    partner_fault: str = ""  # why the right or depth image is missing
    pose_faults: Sequence[str] = ()  # why a pose or a link of `frame` is missing


class PoseSynchronizer:
    """Treats TF as the partner of a `LiveSynchronizer`: after a timeout no frame waits until TF is on time.

    `now` and `max_wait` are in seconds; `now` is from a monotonic clock.
    """

    def __init__(self, locator: FrameLocator) -> None:
        self._locator = locator
        self.reset()

    def reset(self) -> None:
        """Discard the pending frames. Transforms are kept, since static ones are not published again."""
        self._synchronizer: LiveSynchronizer[Any] = LiveSynchronizer()
        self._newest_frame: Frame | None = None

    def add_frame(self, assembled: AssembledFrame, now: float) -> None:
        self._newest_frame = assembled.frame
        self._synchronizer.add_image(assembled.frame.stamp, assembled, now)

    def pop_ready(self, now: float, max_wait: float) -> AssembledFrame | None:
        """Return the newest frame that TF covers or that has timed out, and drop older ones."""
        locator, newest = self._locator, self._newest_frame
        if newest and (stamps := locator.get_newest_stamps(locator.named_frames, newest.frame_id)):
            tf_stamp = min(stamps)
            self._synchronizer.add_partner(
                int(tf_stamp) if tf_stamp < STAMP_LIMIT else newest.stamp, None, max_wait
            )
        pair = self._synchronizer.pop_ready(now, 0, max_wait)
        return self.attach_poses(pair.image) if pair else None

    def attach_poses(self, assembled: AssembledFrame) -> AssembledFrame:
        frame, faults = self._locator.locate_frame(assembled.frame)
        return replace(assembled, frame=frame, pose_faults=faults)
