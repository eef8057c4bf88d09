"""Draws joint states over time, with one row per joint and one column per frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.evaluation.matching import LIMBS, Match
from symtrack_ros.evaluation.pose_metrics import MAX_OCCLUDED_FRACTION
from symtrack_ros.evaluation.pose_table import PoseTable
from symtrack_ros.skeleton import JOINTS

LEGEND = {
    "not found": (255, 255, 255),
    "visible": (205, 226, 214),
    "occluded": (214, 94, 0),
    "outside": (140, 140, 150),
    "labelled hidden": (20, 20, 20),
}
"""RGB. The first four are in the order of JointState."""

MAX_WIDTH = 1000  # px; a clip with more frames is subsampled
MAX_TIMELINES = 4  # per clip
_ROW_HEIGHT = 7  # px per joint: four of the reported state, two of the label, one blank
_LABEL_LINES = slice(4, 6)


@dataclass(frozen=True)
class Timeline:
    title: str
    joint_names: list[str]
    png: bytes


def draw_timelines(poses: PoseTable, match: Match | None) -> list[Timeline]:
    """Draw the labelled people if most frames are labelled, else the longest reported tracks."""
    is_densely_labeled = match and len(match.image_frames) > len(poses.stamps) / 2
    if match and is_densely_labeled and 0 < len(np.unique(match.label_track)) <= MAX_TIMELINES:
        return _draw_labeled_tracks(match)
    ids, frame_counts = np.unique(poses.id[:-1], return_counts=True)
    timelines = []
    for person_id in ids[np.argsort(-frame_counts, kind="stable")[:MAX_TIMELINES]]:
        rows = np.flatnonzero(poses.id == person_id)
        states = np.zeros((len(poses.stamps), len(JOINTS)), np.uint8)
        states[poses.frame[rows]] = poses.state[rows]
        timelines.append(_draw_timeline(f"id {person_id}", states, np.zeros_like(states, bool), LIMBS))
    return timelines


def _draw_labeled_tracks(match: Match) -> list[Timeline]:
    timelines = []
    for number, track in enumerate(np.unique(match.label_track), 1):
        person = match.select_rows(match.label_track == track)
        states = np.zeros((len(match.poses.stamps), len(JOINTS)), np.uint8)
        states[person.frame] = match.poses.state[person.row] * person.found[:, None]
        label_occluded = np.zeros_like(states, bool)
        label_occluded[person.frame] = (
            match.labels.visible_fraction[person.label_row] <= MAX_OCCLUDED_FRACTION
        )
        timelines.append(_draw_timeline(f"labelled person {number}", states, label_occluded, match.joints))
    return timelines


def _draw_timeline(title: str, states: Array, label_occluded: Array, joints: Array) -> Timeline:
    """`states` (JointState) and `label_occluded` (bool) are (F, 14)."""
    frames = np.linspace(0, len(states) - 1, min(len(states), MAX_WIDTH)).round().astype(int)
    states, label_occluded = (values[frames][:, joints].T[:, None] for values in (states, label_occluded))
    color_indices = np.zeros((len(joints), _ROW_HEIGHT, len(frames)), np.uint8)
    color_indices[:, :-1] = states
    color_indices[:, _LABEL_LINES] = np.where(label_occluded, len(LEGEND) - 1, states)
    palette_bgr = np.array(list(LEGEND.values()), np.uint8)[:, ::-1]
    image = palette_bgr[color_indices.reshape(-1, len(frames))]
    png = cv2.imencode(".png", image, [cv2.IMWRITE_PNG_COMPRESSION, 6])[1].tobytes()
    return Timeline(title, [JOINTS[joint] for joint in joints], png)
