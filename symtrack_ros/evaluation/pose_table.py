"""A clip's results in columnar form, the input of the metrics."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.io.labels.coco import FOREARMS
from symtrack_ros.results import Bodies, Hands, Record, Skeletons, UpperBodies
from symtrack_ros.results.bodies import NO_CAPSULES, Capsules
from symtrack_ros.skeleton import JOINTS

PoseResults = Iterable[Skeletons] | Iterable[UpperBodies] | Iterable[Bodies]


@dataclass(frozen=True)
class PoseTable:
    """M reported people in F frames, plus a sentinel row (-1) for no person. Unreported values are NaN."""

    stamps: Array  # (F,) ns
    status: Array  # (F,) Status
    frame: Array  # (M,) frame index, ascending
    id: Array  # (M + 1,)
    xy: Array  # (M + 1, 14, 2) px
    state: Array  # (M + 1, 14) JointState
    confidence: Array  # (M + 1, 14)
    depth_source: Array  # (M + 1, 14) DepthSource
    xyz: Array  # (M + 1, 14, 3) m
    velocity: Array  # (M + 1, 14, 3) m/s
    covariance: Array  # (M + 1, 14, 3, 3) m²
    head_occluders: Array  # (M + 1, 2) whether each of FOREARMS occludes the head
    distance: Array  # (M + 1,) m
    capsules: list[Capsules]  # (M + 1,)

    @classmethod
    def from_results(cls, results: PoseResults) -> "PoseTable":
        """`results` has one entry per input frame, in order."""
        frames: list[Skeletons | UpperBodies | Bodies] = list(results)
        people = [person for result in frames for person in result.people]

        def build_column(name: str, *joint_shape: int, fill_value: float = np.nan) -> Array:
            shape = (len(people) + 1, len(JOINTS), *joint_shape)
            if not people or not hasattr(people[0], name):
                return np.broadcast_to(fill_value, shape)
            column, values = (
                np.full(shape, fill_value),
                np.array([getattr(person, name) for person in people]),
            )
            column[:-1, : values.shape[1]] = values
            return column

        occluder_names = [getattr(person, "head_occluded_by", ()) for person in (*people, None)]
        return cls(
            np.array([result.stamp for result in frames], np.int64),
            np.array([result.status for result in frames], int),
            np.repeat(np.arange(len(frames)), [len(result.people) for result in frames]),
            np.array([*(person.id for person in people), -1], np.int64),
            build_column("xy", 2),
            build_column("state", fill_value=0),
            build_column("confidence"),
            build_column("depth_source", fill_value=0),
            build_column("xyz", 3),
            build_column("velocity", 3),
            build_column("covariance", 3, 3),
            np.array([[forearm in names for forearm in FOREARMS] for names in occluder_names]),
            np.array([getattr(person, "distance", np.nan) for person in (*people, None)]),
            [getattr(person, "capsules", NO_CAPSULES) for person in (*people, None)],
        )


@dataclass(frozen=True)
class SystemOutput:
    """One system's results on one clip."""

    skeletons: PoseTable
    upper_bodies: PoseTable
    dropped_count: int  # frames
    latencies: Array  # (n,) ns from an image's stamp to its skeletons, where known
    bodies: PoseTable | None = None  # None unless they are in the camera's frame, as the labels are
    hands: list[Hands] | None = None  # the same; one for each frame

    @classmethod
    def from_records(cls, records: Sequence[Record], latencies: Iterable[int] = ()) -> "SystemOutput":
        bodies = [record.bodies for record in records if record.bodies]
        is_in_camera_frame = all(
            not record.bodies or record.bodies.frame_id == record.upper_bodies.frame_id for record in records
        )
        if not is_in_camera_frame:
            logging.warning(
                "bodies and hands are not scored: they are in target_frame, and labels in the camera's frame"
            )
        has_bodies = is_in_camera_frame and len(bodies) == len(records)
        hands = [record.hands for record in records if record.hands]
        has_hands = all(
            record.hands and record.hands.frame_id == record.upper_bodies.frame_id for record in records
        )
        return cls(
            PoseTable.from_results([record.skeletons for record in records]),
            PoseTable.from_results([record.upper_bodies for record in records]),
            sum(record.dropped for record in records),
            np.fromiter(latencies, np.int64),
            PoseTable.from_results(bodies) if has_bodies else None,
            hands if has_hands else None,
        )
