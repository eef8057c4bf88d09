"""Joins the streams of skeletons, upper bodies, bodies and hands into one record for each frame, in order."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from symtrack_ros.results import Bodies, Hands, Record, Skeletons, Status, UpperBodies

Result = Skeletons | UpperBodies | Bodies | Hands


@dataclass
class _PendingFrame:
    stamp: int  # ns
    frame_id: str
    skipped: bool  # no stage received the frame
    results: dict[type, Any] = field(default_factory=dict)


class RecordAssembler:
    """Each stream keeps the order of the frames, so a frame that a stream has passed gets no result from it.

    By default a frame that lacks any result is dropped, and its record is empty. With a `primary` stream,
    only a frame that lacks that result is dropped, and a record keeps whichever results it has.
    Missing hands never drop a frame: they are BLIND in its record.
    Beyond `max_pending` frames, the oldest is released without waiting for its results.
    """

    def __init__(
        self,
        primary: type[Result] | None = None,
        max_pending: int | None = None,
        has_bodies: bool = False,
        has_hands: bool = False,
    ) -> None:
        self._primary, self._max_pending = primary, max_pending
        self._pending: deque[_PendingFrame] = deque()
        self._result_types: tuple[type, ...] = (
            Skeletons,
            UpperBodies,
            *[Bodies] * has_bodies,
            *[Hands] * has_hands,
        )
        self._next_frame: dict[type, int] = dict.fromkeys(self._result_types, 0)  # not yet passed
        self.frame_count = 0

    @property
    def is_complete(self) -> bool:
        """Whether all streams have reached the last frame."""
        return min(self._next_frame.values()) == self.frame_count

    def add_frame(self, stamp: int, frame_id: str = "", *, skipped: bool = False) -> None:
        """Register the next input frame. A `skipped` frame takes no result, and waits for none."""
        self._pending.append(_PendingFrame(stamp, frame_id, skipped))
        self.frame_count += 1

    def add_result(self, result: Result) -> bool:
        """Assign `result` to the next frame with its stamp. Return whether there is such a frame."""
        first_frame = self.frame_count - len(self._pending)
        start = max(self._next_frame[type(result)], first_frame)
        for index, frame in enumerate(islice(self._pending, start - first_frame, None), start):
            if frame.stamp == result.stamp and not frame.skipped:
                frame.results[type(result)] = result
                self._next_frame[type(result)] = index + 1
                return True
        return False

    def pop_records(self, *, flush: bool = False) -> Iterator[Record]:
        """Yield the records that can no longer change, or with `flush` all of them."""
        while self._pending:
            index = self.frame_count - len(self._pending)
            overflow = self._max_pending is not None and len(self._pending) > self._max_pending
            if not (flush or overflow or self._pending[0].skipped or index < min(self._next_frame.values())):
                return
            yield self._build_record(index, self._pending.popleft())

    def _build_record(self, index: int, frame: _PendingFrame) -> Record:
        required = (self._primary,) if self._primary else set(self._result_types) - {Hands}
        dropped = any(result_type not in frame.results for result_type in required)
        results: dict[type, Any] = {} if dropped and not self._primary else frame.results
        blind_fields = frame.stamp, (), Status.BLIND, frame.frame_id, "the frame was not processed"
        results = {kind: kind(*blind_fields) for kind in self._result_types} | results
        return Record(
            index, results[Skeletons], results[UpperBodies], dropped, results.get(Bodies), results.get(Hands)
        )
