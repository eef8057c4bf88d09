"""Decides whether the proposals are recent enough for a list of upper bodies to be complete."""

import math
from collections import deque
from collections.abc import Collection
from itertools import pairwise

from symtrack_ros.config import Settings
from symtrack_ros.frames import NANOSECONDS, Frame
from symtrack_ros.results import Proposals, Status
from symtrack_ros.results.status import LOST_REASON, get_lost_status

MIN_TIMEOUT_PERIODS = 2.5  # frame periods, because a frame's proposals arrive after its upper bodies


class ProposalMonitor:
    def __init__(self) -> None:
        self._latest: Proposals | None = None  # of those that the filter has applied
        self._rejection = ""  # why the proposals that arrived last were not applied
        self._stamps: deque[int] = deque(maxlen=3)  # ns, of the last frames

    def add_frame(self, stamp: int) -> None:
        self._stamps.append(stamp)

    def accept_proposals(self, proposals: Proposals) -> None:
        self._rejection = ""
        if not self._latest or proposals.stamp >= self._latest.stamp:
            self._latest = proposals

    def reject_proposals(self, proposals: Proposals, frame: Frame) -> None:
        """Record that the filter, whose newest frame is `frame`, could not apply `proposals`."""
        height, width = frame.image.shape[:2]
        if (proposals.width, proposals.height) != (width, height):
            self._rejection = f"proposals are for {proposals.width}x{proposals.height}, not {width}x{height}"
        else:
            self._rejection = f"proposals arrive {(frame.stamp - proposals.stamp) / NANOSECONDS:.1f} s late"

    def get_probabilities(self) -> dict[int, float]:
        """Return by id the probability of being a person, according to the latest proposals."""
        return {person.id: person.probability for person in self._latest.people} if self._latest else {}

    def compute_status(self, person_ids: Collection[int], settings: Settings) -> tuple[Status, str]:
        """Return the flags of the newest frame's list of `person_ids`, and the cause of BLIND or LOST."""
        if not (latest := self._latest):
            return Status.BLIND, self._rejection or "no proposals have arrived"
        status, reason = latest.status & (Status.CROWDED | Status.LOST), ""
        if len(latest.people) > settings.max_people:
            status |= Status.CROWDED
        elif any(person.id not in person_ids for person in latest.people):
            status |= Status.LOST
        if Status.LOST in status:
            status, reason = status | get_lost_status(len(person_ids)), LOST_REASON
        elif not person_ids:
            status = Status.OK
        age = (self._stamps[-1] - latest.stamp) / NANOSECONDS
        if age > self._compute_timeout(settings):
            return status | Status.BLIND, self._rejection or f"the last proposals are {age:.1f} s old"
        if Status.BLIND in latest.status and latest.reason != LOST_REASON:
            return status | Status.BLIND, latest.reason or "the proposals have the status BLIND"
        return status, reason

    def _compute_timeout(self, settings: Settings) -> float:
        """Return seconds. The shorter of two intervals is the period, so that a gap does not extend it."""
        period = min((later - earlier for earlier, later in pairwise(self._stamps)), default=math.inf)
        return max(settings.upper_body.history / 2, MIN_TIMEOUT_PERIODS * period / NANOSECONDS)
