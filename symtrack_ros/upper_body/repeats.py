"""Results for frames that repeat the previous image. The filter skips them: they hold no new evidence."""

from dataclasses import replace

import numpy as np

from symtrack_ros.results import DepthSource, Proposals
from symtrack_ros.results.poses import FilteredJoints


def age_joints(joints: FilteredJoints, age: float, speed_std: float, scale: float) -> FilteredJoints:
    """Return `joints` `age` s after their image, if they may move at `speed_std` m/s. `scale` is px/m."""
    variance = (speed_std * age) ** 2
    return replace(
        joints,
        xy_covariance=joints.xy_covariance + variance * scale**2 * np.eye(2),
        covariance=joints.covariance + variance * np.eye(3),
        unseen=joints.unseen + age,
    )


def mark_as_inferred(joints: FilteredJoints) -> FilteredJoints:
    sources = joints.depth_source.copy()
    sources[sources == DepthSource.MEASURED] = DepthSource.INFERRED
    return replace(joints, depth_source=sources)


def restamp_proposals(proposals: Proposals, stamp: int) -> Proposals:
    """Return the `proposals` of a repeat as those of the original image, whose stamp is `stamp`."""
    people = tuple(replace(person, stamp=stamp) for person in proposals.people)
    return replace(proposals, stamp=stamp, people=people)
