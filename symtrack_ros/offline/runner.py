"""Runs the frames of one input through the pipeline, and reports dropped frames."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.frames import Frame, UnreadableFrame
from symtrack_ros.pipeline import Pipeline
from symtrack_ros.results import Proposals, Record, Status

T = TypeVar("T")
_MAX_REPORTED_CAUSES = 5  # per input
_log = logging.getLogger(__name__)
get_shared_pipeline = lru_cache(maxsize=1)(Pipeline)  # loading can take longer than a short clip


class PipelineRunner:
    """Outputs one record per frame, and counts the causes of dropped and blind frames and of missing 3D."""

    def __init__(self, settings: Settings, path: Path) -> None:
        """Runners with equal `settings` share one pipeline, so use them sequentially."""
        self.pipeline, self._path = get_shared_pipeline(settings), path
        self.pipeline.reset()
        self._cause_counts: Counter[tuple[str, str]] = Counter()  # by (effect on the frame, cause)
        self._frame_count = self._dropped_count = 0
        self.pipeline.on_skip = self._on_skip

    def update(self, frame: Frame | UnreadableFrame, proposals: Proposals | None = None) -> list[Record]:
        self._frame_count += 1
        return self._count_faults(self.pipeline.update(frame, proposals))

    def finish_input(self) -> list[Record]:
        """Return the remaining records and log the faults. Raise InputError if every frame was dropped."""
        records = self._count_faults(self.pipeline.flush())
        if self._dropped_count == self._frame_count:
            cause = next((cause for _, cause in self._cause_counts), "the input is empty")
            raise InputError(f"{self._path}: no frame can be used: {cause}")
        for (effect, cause), count in self._cause_counts.most_common(_MAX_REPORTED_CAUSES):
            _log.warning("%s: %d of %d frames %s: %s", self._path, count, self._frame_count, effect, cause)
        return records

    def run(self, frames: Iterable[Frame | UnreadableFrame]) -> Iterator[Record]:
        for frame in frames:
            yield from self.update(frame)
        yield from self.finish_input()

    def run_with_images(
        self, frames: Iterable[Frame | UnreadableFrame], select_image: Callable[[int, Array], T]
    ) -> Iterator[tuple[Record, T | None]]:
        """Yield each record with `select_image(index, image)` of its frame, or None if that is unreadable.

        Only the selected values are held while the records lag.
        """
        images: deque[T | None] = deque()

        def buffer_images() -> Iterator[Frame | UnreadableFrame]:
            for index, frame in enumerate(frames):
                images.append(select_image(index, frame.image) if isinstance(frame, Frame) else None)
                yield frame

        return ((record, images.popleft()) for record in self.run(buffer_images()))

    def _on_skip(self, cause: str) -> None:
        self._cause_counts["dropped", cause] += 1

    def _count_faults(self, records: list[Record]) -> list[Record]:
        """Update the counters, and return `records` unchanged."""
        self._dropped_count += sum(record.dropped for record in records)
        reasons = (record.upper_bodies.no_3d_reason for record in records)
        self._cause_counts.update(("without 3D", reason) for reason in reasons if reason)
        unplaced = (record.bodies for record in records if record.bodies)
        self._cause_counts.update(
            ("without bodies", item.reason) for item in unplaced if Status.NO_TRANSFORM in item.status
        )
        blind = (
            record for record in records if Status.BLIND in record.skeletons.status and not record.dropped
        )
        self._cause_counts.update(("blind", record.skeletons.reason) for record in blind)
        return records
