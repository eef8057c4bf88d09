"""Assigns stamps to a video's decoded frames, and to those that damage has destroyed."""

from collections.abc import Callable

from symtrack_ros.streams.stamp_validator import MAX_STAMP_GAP

MAX_PERIOD_DEVIATION = 0.4  # fraction of the nominal period, within which an interval is regular
MIN_REGULAR_FRACTION = 0.9  # of the intervals, for a constant frame rate
MAX_REORDERED_FRAMES = 4  # by which the order in the file differs from that of the stamps


class FrameCounter:
    """At a constant rate, the gaps after damage are lost frames. Otherwise only failed reads are counted.

    A gap alone is no evidence of damage: recorders skip frames too. Stamps and periods are in ns.
    """

    def __init__(self, period: int, find_damage_stamp: Callable[[], int | None]) -> None:
        self.frame_count, self.last_stamp = 0, -period
        self._period, self._find_damage_stamp = period, find_damage_stamp
        self._regular_count = self._regular_duration = self._irregular_count = 0
        self._pending_losses = self._late_count = 0
        self._has_failed = False

    def assign_stamps(self, reported: int, failure_count: int) -> list[int]:
        """Return the stamps of the lost frames before a decoded frame, followed by its own.

        `failure_count` reads failed before it. The result is empty for a frame that the decoder outputs late.
        """
        self._has_failed |= failure_count > 0
        self._pending_losses += failure_count
        interval = reported - self.last_stamp
        self._late_count = self._late_count + 1 if interval <= 0 else 0  # keeps rising if the stamps restart
        if reported and 0 < self._late_count <= MAX_REORDERED_FRAMES and self._is_damaged(self.last_stamp):
            self._pending_losses += 1
            return []
        if interval <= 0:  # some files omit stamps
            interval = self._period * (1 + self._pending_losses)
        step_count = 1 + self._count_lost_frames(interval)
        stamps = [self.last_stamp + interval * (step + 1) // step_count for step in range(step_count)]
        self.frame_count += step_count
        self.last_stamp, self._pending_losses = stamps[-1], 0
        return stamps

    def _count_lost_frames(self, interval: int) -> int:
        if not (self.frame_count or self._has_failed):  # the first stamp can have any offset
            return 0
        is_constant_rate = self._regular_count >= MIN_REGULAR_FRACTION * (
            self._regular_count + self._irregular_count
        )
        if abs(interval / self._period - 1) <= MAX_PERIOD_DEVIATION:
            self._regular_count += 1
            self._regular_duration += interval
            return 0 if is_constant_rate else self._pending_losses
        is_gap = self._period < interval <= MAX_STAMP_GAP
        if is_constant_rate and is_gap and self._is_damaged(self.last_stamp + interval):
            period = (self._regular_duration + self._period) / (self._regular_count + 1)
            return max(0, round(interval / period) - 1)
        self._irregular_count += 1
        return self._pending_losses

    def _is_damaged(self, stamp: int) -> bool:
        """Return whether there is evidence of damage up to `stamp`."""
        if self._has_failed:
            return True
        damage_stamp = self._find_damage_stamp()
        return damage_stamp is not None and damage_stamp <= stamp + MAX_REORDERED_FRAMES * self._period
