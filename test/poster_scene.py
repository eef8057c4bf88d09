"""Renders a picture on a plane into stereo and depth frames, with the noise of a structured-light sensor."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from symtrack_ros.frames import NANOSECONDS, Camera, Frame

SIZE, FOCAL, BASELINE = (640, 480), 525.0, 0.12
MATRIX = np.array([[FOCAL, 0, 319.5], [0, FOCAL, 239.5], [0, 0, 1]])
LEFT = Camera(*SIZE, MATRIX, np.zeros(5), np.eye(3), np.column_stack([MATRIX, np.zeros(3)]))
RIGHT = replace(LEFT, projection=np.column_stack([MATRIX, [-FOCAL * BASELINE, 0, 0]]))
DISPARITY_STEP = 0.003  # 1/m


class Panel(NamedTuple):
    picture: np.ndarray
    height: float  # m
    center: tuple[float, float, float]  # m
    yaw: float = 0.0  # rad


def build_wall(distance):
    texture = np.random.default_rng(0).integers(120, 200, (60, 80, 1), np.uint8).repeat(3, axis=2)
    return Panel(cv2.resize(texture, SIZE, interpolation=cv2.INTER_CUBIC), 1.2 * distance, (0, 0, distance))


def draw_panel(image, depth, panel, camera_x=0.0):
    """Draw `panel` into `image` and `depth` (m), where it is nearer than `depth`."""
    rows, columns = panel.picture.shape[:2]
    across = np.array([np.cos(panel.yaw), 0, np.sin(panel.yaw)]) * panel.height / rows
    down = np.array([0, panel.height / rows, 0])
    corner = np.subtract(panel.center, (camera_x, 0, 0)) - across * columns / 2 - down * rows / 2
    homography = MATRIX @ np.column_stack([across, down, corner])
    depths = np.tile(np.float32(corner[2] + across[2] * np.arange(columns)), (rows, 1))
    depths = cv2.warpPerspective(depths, homography, SIZE, flags=cv2.INTER_NEAREST)
    mask = (depths > 0) & (depths < depth)
    image[mask], depth[mask] = cv2.warpPerspective(panel.picture, homography, SIZE)[mask], depths[mask]


def add_depth_noise(depth, rng):
    """Return uint16 mm, with smooth noise and quantization in the inverse depth."""
    noise = cv2.resize(
        rng.standard_normal((12, 16), np.float32), depth.shape[::-1], interpolation=cv2.INTER_CUBIC
    )
    steps = np.round(1 / np.maximum(depth, 1e-3) / DISPARITY_STEP + 0.4 * noise)
    return (1000 / (steps * DISPARITY_STEP)).astype(np.uint16)


def render_frames(panels, mode, count):
    """Yield `count` frames at 30 Hz of the static `panels`, which must fill the view."""
    rng, views = np.random.default_rng(0), []
    for camera_x in (0, BASELINE):
        views.append((np.zeros((*SIZE[::-1], 3), np.uint8), np.full(SIZE[::-1], 50, np.float32)))
        for panel in panels:
            draw_panel(*views[-1], panel, camera_x)
    for index in range(count):
        left, right = (cv2.add(image, rng.integers(0, 5, image.shape, np.uint8)) for image, _ in views)
        frame = Frame(index * NANOSECONDS // 30, left, camera=LEFT)
        if mode == "stereo":
            frame = replace(frame, right=right, right_camera=RIGHT)
        yield replace(frame, depth=add_depth_noise(views[0][1], rng)) if mode == "depth" else frame
