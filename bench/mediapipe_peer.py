"""Runs MediaPipe Pose over clips and writes symtrack records. Needs the environment of mediapipe.txt.

python bench/mediapipe_peer.py CLIPS_DIRECTORY OUTPUT_DIRECTORY
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mediapipe.python.solutions.pose import Pose
from tqdm import tqdm

from symtrack_ros.arrays import Array
from symtrack_ros.frames import Camera, Frame
from symtrack_ros.io.records import format_record
from symtrack_ros.io.sources import Source
from symtrack_ros.results import (
    Bodies,
    Body,
    DepthSource,
    Person,
    Posture,
    Record,
    Skeletons,
    UpperBodies,
    UpperBody,
)
from symtrack_ros.results.bodies import NO_CAPSULES
from symtrack_ros.skeleton import JointState

# Each joint is the mean of two landmarks: the ears, the shoulders, or one landmark twice.
LANDMARKS = np.array([(7, 8), (11, 12), *((i, i) for i in (*range(11, 17), *range(23, 29)))])
MIN_DISPARITY = 1.0  # px; otherwise a few points at infinity dominate the mean error
fill_nan = partial(np.full, fill_value=np.nan)


def detect_landmarks(pose: Any, image: Array) -> tuple[Person | None, Array]:
    """Also returns the (14, 3) m world landmarks."""
    result = pose.process(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
    if not (landmarks := result.pose_landmarks):
        return None, np.zeros((0, 3))
    world = np.array([(point.x, point.y, point.z) for point in result.pose_world_landmarks.landmark])
    points = np.array([(point.x, point.y, point.visibility) for point in landmarks.landmark])
    joints = points[LANDMARKS].mean(axis=1)
    state = np.where(joints[:, 2] < 0.5, JointState.OCCLUDED, JointState.VISIBLE)
    zeros = np.zeros(len(joints), int)
    return Person(1, joints[:, :2] * image.shape[1::-1] - 0.5, state, joints[:, 2], zeros, zeros), world[
        LANDMARKS
    ].mean(axis=1)


def place_body(camera: Camera, person: Person, world: Array) -> Body:
    """Translate the `world` landmarks, by least squares, onto the rays of the limb joints."""
    rays = cv2.undistortPoints(person.xy[2:, None], camera.matrix, camera.distortion)[:, 0]
    rows = np.concatenate([np.tile(np.eye(2), (len(rays), 1, 1)), -rays[..., None]], axis=2)
    translation = np.linalg.lstsq(rows.reshape(-1, 3), -(rows @ world[2:, :, None]).ravel(), rcond=None)[0]
    fields_2d = person.xy, fill_nan((14, 2)), fill_nan((14, 2, 2)), person.state, fill_nan(14)
    fields_3d = (
        np.full(14, DepthSource.INFERRED),
        world + translation,
        fill_nan((14, 3)),
        fill_nan((14, 3, 3)),
    )
    return Body(1, *fields_2d, *fields_3d, np.nan, fill_nan((11, 3, 3)), Posture.UNKNOWN, NO_CAPSULES, np.nan)


def triangulate_upper_body(frame: Frame, left: Person, right: Person | None) -> UpperBody:
    xyz, depth_source = fill_nan((8, 3)), DepthSource.ABSENT
    if right and frame.camera and frame.right_camera:
        right_xy = right.xy[:8].copy()
        right_xy[:, 0] = np.minimum(right_xy[:, 0], left.xy[:8, 0] - MIN_DISPARITY)
        views = frame.camera.projection, frame.right_camera.projection, left.xy[:8].T, right_xy.T
        homogeneous = cv2.triangulatePoints(*views)
        xyz, depth_source = (homogeneous[:3] / homogeneous[3]).T, DepthSource.MEASURED
    fields_2d = left.xy[:8], fill_nan((8, 2)), fill_nan((8, 2, 2)), left.state[:8], fill_nan(8)
    fields_3d = np.full(8, depth_source), xyz, fill_nan((8, 3)), fill_nan((8, 3, 3)), fill_nan(3)
    return UpperBody(1, *fields_2d, *fields_3d)


def generate_records(source: Source, complexity: int) -> Iterator[Record]:
    with Pose(model_complexity=complexity) as pose, Pose(model_complexity=complexity) as right_pose:
        for index, frame in enumerate(source.open().frames):
            assert isinstance(frame, Frame), frame
            left, world = detect_landmarks(pose, frame.image)
            right = None if frame.right is None else detect_landmarks(right_pose, frame.right)[0]
            people = (left,) if left else ()
            upper_bodies = tuple(triangulate_upper_body(frame, person, right) for person in people)
            bodies = tuple(place_body(frame.camera, person, world) for person in people if frame.camera)
            results = Skeletons(frame.stamp, people), UpperBodies(frame.stamp, upper_bodies)
            yield Record(index, *results, bodies=Bodies(frame.stamp, bodies))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--complexity", type=int, default=1, help="0 for lite, 1 for full, 2 for heavy")
    parser.add_argument("--only", nargs="+", help="names of clips")
    args = parser.parse_args()
    sources = {video.stem: Source(video) for video in args.clips.glob("*.avi")}
    for left in args.clips.glob("*/left.mp4"):
        right, calibration = next(left.parent.glob("right.mp4"), None), sorted(left.parent.glob("*.yaml"))
        sources[left.parent.name] = Source(left, right, calibration=tuple(calibration))
    args.out.mkdir(parents=True, exist_ok=True)
    for name, source in tqdm(sorted(sources.items()), unit="clip", disable=None):
        if name in (args.only or sources) and not (records_path := args.out / f"{name}.jsonl").exists():
            records_path.write_text("".join(map(format_record, generate_records(source, args.complexity))))


if __name__ == "__main__":
    main()
