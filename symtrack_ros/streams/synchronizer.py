"""Pairs each image with the right or depth image (its partner) that has the nearest stamp.

`PartnerBuffer` holds the pairing rule. Files, bags and topics differ only in how long an image may wait.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from symtrack_ros.frames import NANOSECONDS

T = TypeVar("T")
LIVE_QUEUE_SIZE = 8  # frames of each camera
OFFSET_REPORT_THRESHOLD = 3  # consecutive unpaired images


@dataclass(frozen=True)
class ImagePair(Generic[T]):
    stamp: int  # ns
    image: T
    partner: T | None
    partner_stamp: int | None = None  # ns


class PartnerBuffer(Generic[T]):
    """The last `capacity` partners, in order of arrival. Stamps and skews are in ns."""

    def __init__(self, capacity: int) -> None:
        self._entries: deque[tuple[int, T]] = deque(maxlen=capacity)

    def add_partner(self, stamp: int, partner: T) -> None:
        self._entries.append((stamp, partner))

    def has_reached(self, stamp: int) -> bool:
        """Return whether the newest partner is at or after `stamp`, so that no nearer one can follow."""
        return bool(self._entries) and self._entries[-1][0] >= stamp

    def get_nearest_offset(self, stamp: int) -> int | None:
        """Return the nearest partner's stamp minus `stamp`, or None if the buffer is empty."""
        return min((other - stamp for other, _ in self._entries), key=abs, default=None)

    def pair_image(self, stamp: int, image: T, max_skew: int) -> ImagePair[T]:
        """Pair `image` with the partner nearest to `stamp`, unless that is more than `max_skew` away."""
        offset = self.get_nearest_offset(stamp)
        if offset is None or abs(offset) > max_skew:
            return ImagePair(stamp, image, None)
        partner = next(partner for other, partner in self._entries if other == stamp + offset)
        return ImagePair(stamp, image, partner, stamp + offset)

    def discard_before(self, partner: T) -> None:
        """Remove the entries that arrived before `partner`, which must be in the buffer."""
        while self._entries[0][1] is not partner:
            self._entries.popleft()


def pair_streams(
    images: Iterable[tuple[int, T]], partners: Iterable[tuple[int, T]], max_skew: int
) -> Iterator[ImagePair[T]]:
    """Pair two streams of (increasing stamp, image), reading `partners` only as far as needed."""
    remaining = iter(partners)
    buffer: PartnerBuffer[T] = PartnerBuffer(capacity=2)  # one on each side of the image's stamp
    for stamp, image in images:
        while not buffer.has_reached(stamp) and (entry := next(remaining, None)):
            buffer.add_partner(*entry)
        yield buffer.pair_image(stamp, image, max_skew)


class LiveSynchronizer(Generic[T]):
    """Pairs two topics, and skips images rather than build a backlog.

    An image waits up to `max_wait` for its partner, or until the queue is full. After one timeout no image
    waits, until partners arrive on time again. `now`, `max_wait` and `max_skew` are in seconds; `now` is from
    a monotonic clock.
    """

    def __init__(self) -> None:
        self._images: deque[tuple[int, T, float]] = deque(maxlen=LIVE_QUEUE_SIZE)  # stamp, image, arrival
        self._partners: PartnerBuffer[T] = PartnerBuffer(LIVE_QUEUE_SIZE)
        self._recent_stamps: deque[int] = deque(maxlen=LIVE_QUEUE_SIZE // 2)  # of images, released or not
        self._timed_out = False
        self._unpaired_count = 0  # consecutive images released without a partner

    def add_image(self, stamp: int, image: T, now: float) -> None:
        self._images.append((stamp, image, now))
        self._recent_stamps.append(stamp)

    def add_partner(self, stamp: int, partner: T, max_wait: float) -> None:
        """A partner is on time within half of `max_wait`, and half of the queue."""
        self._partners.add_partner(stamp, partner)
        recent = self._recent_stamps
        fits_queue = len(recent) != recent.maxlen or stamp >= recent[0]
        if not recent or (fits_queue and recent[-1] - stamp < max_wait * NANOSECONDS / 2):
            self._timed_out = False

    def pop_ready(self, now: float, max_skew: float, max_wait: float) -> ImagePair[T] | None:
        """Return the newest image with a partner, else the newest that will get none; drop older images."""
        if len(self._images) == LIVE_QUEUE_SIZE or (self._images and now - self._images[0][2] >= max_wait):
            self._timed_out = True
        skew, partners = round(max_skew * NANOSECONDS), self._partners
        pairs = [partners.pair_image(stamp, image, skew) for stamp, image, _ in self._images]
        ready = [pair for pair in pairs if pair.partner is not None] or [
            pair for pair in pairs if self._timed_out or partners.has_reached(pair.stamp)
        ]
        if not ready:
            return None
        pair = ready[-1]
        while self._images.popleft()[1] is not pair.image:
            pass
        self._unpaired_count = self._unpaired_count + 1 if pair.partner is None else 0
        return pair

    def get_persistent_offset(self) -> float | None:
        """Return the nearest partner's offset in seconds, once several consecutive images were unpaired."""
        if self._unpaired_count < OFFSET_REPORT_THRESHOLD:
            return None
        offset = self._partners.get_nearest_offset(self._recent_stamps[-1])
        return None if offset is None else offset / NANOSECONDS
