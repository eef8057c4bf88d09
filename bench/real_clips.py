"""Model labels of ../shared/cases/real: where each person is, and from when."""

from dataclasses import dataclass

import datasets
import numpy as np

from symtrack_ros.results import Skeletons
from symtrack_ros.skeleton import JointState

DIRECTORY = datasets.DATA.parent / "cases" / "real"
MIN_VISIBLE_JOINTS = 3


@dataclass(frozen=True)
class Entry:
    """A person may be reported from `first_frame`, and must be from `required_frame`."""

    first_frame: int = 0  # in which any part of them is in view
    required_frame: int = 0  # in which both hips or both shoulders are


ENTRIES = {
    "bed": [Entry()],
    "chair": [Entry()],
    "fall": [Entry()],
    "from_behind": [Entry(6, 28)],
    "newcomer": [Entry(), Entry(60, 106)],
    "robot_arm": [Entry(), Entry()],
}


def find_correct_frames(name: str, results: list[Skeletons]) -> list[bool]:
    """Whether each frame has the right number of people, each with MIN_VISIBLE_JOINTS visible joints."""
    is_correct = []
    for index, result in enumerate(results):
        seen_count = sum(
            np.sum(person.state == JointState.VISIBLE) >= MIN_VISIBLE_JOINTS for person in result.people
        )
        is_correct.append(
            seen_count >= sum(index >= entry.required_frame for entry in ENTRIES[name])
            and len(result.people) <= sum(index >= entry.first_frame for entry in ENTRIES[name])
        )
    return is_correct


def measure_report_delays(name: str, results: list[Skeletons]) -> list[float]:
    """The seconds from each person's `required_frame` to the first frame with that many people."""
    delays = []
    for count, entry in enumerate(ENTRIES[name], 1):
        later = results[entry.required_frame :]
        stamp = next((result.stamp for result in later if len(result.people) >= count), np.inf)
        delays.append((stamp - later[0].stamp) / 1e9)
    return delays
