"""Validates a stream's stamps, which the stages require to be strictly increasing."""

from symtrack_ros.errors import InputError
from symtrack_ros.frames import NANOSECONDS

MAX_REORDERING = NANOSECONDS // 2  # a backward step up to this is a late frame, not a time jump
MAX_STAMP_GAP = 60 * NANOSECONDS  # a forward step beyond this is a time jump


class StampValidator:
    """Accepts increasing stamps, and a time jump once the next frame confirms it."""

    def __init__(self) -> None:
        self._last_stamp: int | None = None
        self._jump_stamp: int | None = None  # of the previous frame, if that was an unconfirmed jump

    def validate_stamp(self, stamp: int) -> bool:
        """Return whether `stamp` (ns) confirms a time jump, in which case the stages must be reset.

        Raise InputError if the frame must be skipped.
        """
        jump_stamp, self._jump_stamp = self._jump_stamp, None
        if self._last_stamp is None or 0 < stamp - self._last_stamp <= MAX_STAMP_GAP:
            self._last_stamp = stamp
            return False
        step = stamp - self._last_stamp
        if step == 0:
            raise InputError("the stamp is repeated" if stamp else "the stamp is zero")
        if -MAX_REORDERING <= step < 0:
            raise InputError(f"the stamp is out of order by {-step / NANOSECONDS:.3f} s")
        if jump_stamp is not None and 0 < stamp - jump_stamp <= MAX_STAMP_GAP:
            self._last_stamp = stamp
            return True
        self._jump_stamp = stamp
        raise InputError(f"the stamp jumps by {step / NANOSECONDS:+.1f} s" if stamp else "the stamp is zero")
