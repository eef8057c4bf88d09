"""The stages in one process, connected in the same way as the nodes."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from symtrack_ros.config import Settings
from symtrack_ros.errors import InputError
from symtrack_ros.frames import Frame, UnreadableFrame, check_image_size
from symtrack_ros.proposals.stage import ProposalStage
from symtrack_ros.results import Proposals, Record, Skeletons
from symtrack_ros.streams.record_assembler import RecordAssembler
from symtrack_ros.streams.stamp_validator import StampValidator
from symtrack_ros.tracking.stage import TrackerStage
from symtrack_ros.upper_body.stage import UpperBodyStage


class Pipeline:
    """Outputs one record per input frame, in order, delayed by `lag` frames."""

    def __init__(
        self, settings: Settings | None = None, on_skip: Callable[[str], object] | None = None
    ) -> None:
        """`on_skip` is called with the cause whenever a frame is dropped."""
        self.settings = settings or Settings()
        self.on_skip = on_skip
        self.proposals: Proposals | None = None  # of the last frame; None if it was dropped
        self._tracker_stage = TrackerStage(self.settings)
        self._upper_body_stage = UpperBodyStage(self.settings)
        self._hand_stage = None
        if self.settings.hands.enabled:
            from symtrack_ros.hands.stage import HandStage  # its imports take time and memory

            self._hand_stage = HandStage(self.settings)
        self.reset()

    @cached_property
    def _proposal_stage(self) -> ProposalStage:
        """Lazy, so that a run on cached proposals does not load the network."""
        return ProposalStage(self.settings)

    def reset(self) -> None:
        """Start a new stream, restarting frame indices and ids. Unflushed records are discarded."""
        self._reset_stages(first_id=1)
        self._stamp_validator = StampValidator()
        self._assembler = RecordAssembler(has_bodies=True, has_hands=bool(self._hand_stage))

    def run(self, frames: Iterable[Frame | UnreadableFrame]) -> Iterator[Record]:
        for frame in frames:
            yield from self.update(frame)
        yield from self.flush()

    def update(self, frame: Frame | UnreadableFrame, proposals: Proposals | None = None) -> list[Record]:
        """Return the records that are now final. Cached `proposals` for `frame` replace the network run."""
        if isinstance(frame, UnreadableFrame):
            return self._skip_frame(frame.stamp, frame.cause)
        try:
            check_image_size(*frame.image.shape[1::-1])
            restarted = self._stamp_validator.validate_stamp(frame.stamp)
        except InputError as error:
            return self._skip_frame(frame.stamp, str(error))
        flushed = []
        if restarted:
            flushed = self.flush()
            self._reset_stages()
        # As in the nodes, the DBN publishes a frame before that frame's proposals arrive.
        upper_bodies = self._upper_body_stage.update(frame)
        self._assembler.add_frame(frame.stamp, frame.frame_id)
        self._assembler.add_result(upper_bodies)
        self._assembler.add_result(self._upper_body_stage.build_bodies())
        if self._hand_stage:
            hands = self._hand_stage.update(frame, upper_bodies.people)
            self._assembler.add_result(hands)
            self._upper_body_stage.apply_hands(hands)
        self.proposals = proposals or self._proposal_stage.update(frame)
        self._upper_body_stage.correct(self.proposals)
        return flushed + self._assemble_records(self._tracker_stage.update(self.proposals))

    def flush(self) -> list[Record]:
        """Return the remaining records at the end of a stream."""
        return self._assemble_records(self._tracker_stage.flush())

    def _skip_frame(self, stamp: int, cause: str) -> list[Record]:
        """Register an input frame that cannot be processed; its record is marked as dropped."""
        if self.on_skip:
            self.on_skip(cause)
        self.proposals = None
        self._assembler.add_frame(stamp, skipped=True)
        return self._assemble_records([])

    def _reset_stages(self, first_id: int | None = None) -> None:
        self._tracker_stage.reset()
        self._upper_body_stage.reset()
        if self._hand_stage:
            self._hand_stage.reset(first_id)
        if "_proposal_stage" in vars(self):
            self._proposal_stage.reset(first_id)

    def _assemble_records(self, published: list[Skeletons]) -> list[Record]:
        for skeletons in published:
            self._upper_body_stage.follow(skeletons)
            self._assembler.add_result(skeletons)
        return list(self._assembler.pop_records())
