"""Selects the frames with the largest 3D errors, and draws each from three directions."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from symtrack_ros.arrays import Array
from symtrack_ros.evaluation.body_metrics import compute_residuals, select_scored_rows
from symtrack_ros.evaluation.counts import tally_finite
from symtrack_ros.evaluation.failure_cases import select_worst_rows
from symtrack_ros.evaluation.matching import Match
from symtrack_ros.visualization.overlay import draw_label, draw_skeleton

MAX_CASES = 6  # per clip
PANEL_SIZE = 300  # px
GRID_STEP = 0.25  # m
BACKGROUND_LEVEL, GRID_COLOR, TEXT_COLOR = 35, (75, 75, 75), (200, 200, 200)
VIEWS = {
    "oblique": (40, 20),
    "from the right": (90, 0),
    "from above": (0, 90),
}  # azimuth, elevation in degrees


@dataclass(frozen=True)
class BodyCase:
    frame: int
    error: float  # m, the mean over the limb joints
    label_xyz: Array  # (14, 3) m
    xyz: Array  # (14, 3) m
    state: Array  # (14,) JointState


def find_body_cases(match: Match) -> list[BodyCase]:
    """Return the rows with the largest errors, in descending order."""
    match = select_scored_rows(match)
    totals, joint_counts = tally_finite(np.linalg.norm(compute_residuals(match), axis=2), axis=1)
    errors = totals / np.maximum(joint_counts, 1)
    return [
        BodyCase(
            int(match.frame[row]),
            float(errors[row]),
            match.labels.xyz[match.label_row[row]],
            match.poses.xyz[match.row[row]].copy(),
            match.poses.state[match.row[row]].copy(),
        )
        for row in select_worst_rows(errors, match.frame, joint_counts > 0, MAX_CASES)
    ]


def draw_body_case(case: BodyCase) -> bytes:
    """Return a PNG of orthographic views. A grid lies under the body, along the camera's x and z axes."""
    points = np.vstack([case.label_xyz, case.xyz])
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    center, radius = (low + high) / 2, max(float(np.linalg.norm(high - low)) / 2, GRID_STEP)
    ticks = np.arange(-3, 4) * GRID_STEP
    lines = np.array([[(tick, 0, end) for end in ticks[[0, -1]]] for tick in ticks])
    grid = np.vstack([lines, lines[..., ::-1]]) + np.array([center[0], high[1], center[2]])
    panels = []
    for title, angles in VIEWS.items():
        axes = _build_view_axes(*map(math.radians, angles)) * (0.45 * PANEL_SIZE / radius)
        label, reported, grid_xy = (
            (xyz - center) @ axes + PANEL_SIZE / 2 for xyz in (case.label_xyz, case.xyz, grid)
        )
        panel = np.full((PANEL_SIZE, PANEL_SIZE, 3), BACKGROUND_LEVEL, np.uint8)
        cv2.polylines(panel, list(grid_xy.astype(np.int32)), False, GRID_COLOR, 1, cv2.LINE_AA)
        draw_label(panel, label)
        draw_skeleton(panel, reported, case.state, 1)
        cv2.putText(panel, title, (6, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.45, TEXT_COLOR, 1, cv2.LINE_AA)
        panels.append(panel)
    return cv2.imencode(".png", np.hstack(panels))[1].tobytes()


def _build_view_axes(azimuth: float, elevation: float) -> Array:
    """Return (3, 2): right and down of a view, in the optical frame."""
    right = np.array([math.cos(azimuth), 0, math.sin(azimuth)])
    forward = np.array([-math.sin(azimuth), 0, math.cos(azimuth)])
    return np.column_stack([right, np.array([0, math.cos(elevation), 0]) - math.sin(elevation) * forward])
