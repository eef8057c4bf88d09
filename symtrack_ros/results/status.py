"""The status flags of a result."""

from enum import IntFlag

REASON_SEPARATOR = "; "  # between the cause of BLIND or LOST, which never contains it, and that of NO_3D
LOST_REASON = "a person has vanished inside the image"


class Status(IntFlag):
    """Reasons why a frame's result may be incomplete or degraded."""

    OK = 0
    BLIND = 1  # people may be missing: the image or the proposals are unusable, or the list is empty and LOST
    CROWDED = 2  # more people are in view than `max_people`, or more hands than `hands.max_hands`
    NO_3D = 4  # upper bodies are in 2D only, or one of the bodies or hands is
    INEXACT = 8  # `solver_iterations` was reached: the skeletons are feasible, but not proven optimal
    LOST = 16  # a person has vanished inside the image, and has not been found again
    NO_TRANSFORM = 32  # TF does not give `target_frame`, so the list of bodies or hands is empty and BLIND


class ResultReasons:
    """Splits the `reason` of a result that may have 3D."""

    status: Status
    reason: str

    @property
    def blind_reason(self) -> str:
        """The cause of BLIND or LOST."""
        return (
            self.reason.partition(REASON_SEPARATOR)[0] if self.status & (Status.BLIND | Status.LOST) else ""
        )

    @property
    def no_3d_reason(self) -> str:
        return self.reason.removeprefix(self.blind_reason).removeprefix(REASON_SEPARATOR)


def get_lost_status(person_count: int) -> Status:
    """Return the flags of a list of `person_count` people from which somebody is missing."""
    return Status.LOST if person_count else Status.LOST | Status.BLIND
