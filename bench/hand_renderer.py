"""Renders the hand model at low resolution, in random poses and on random backgrounds."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit
from scipy.spatial.transform import Rotation

from symtrack_ros.arrays import Array
from symtrack_ros.hands import model
from symtrack_ros.results.hands import HAND_BONES

PALM_LENGTHS = 11, 55  # px
IMAGE_SIDE = 4.6  # palm lengths
RENDERED_PALM_LENGTH = 40  # px, before the image is reduced
SPHERES_PER_BONE = 9
OCCLUDER_RATE = 0.15
# Mean flexions in rad at a finger's three joints.
STRAIGHT, RELAXED, BENT, CURLED = np.array(
    [(0.1, 0.08, 0.08), (0.3, 0.45, 0.3), (0.55, 0.9, 0.5), (1.2, 1.65, 0.85)]
)
POSTURES = [
    *[[STRAIGHT] * 4, [STRAIGHT, CURLED, CURLED, CURLED], [RELAXED] * 4] * 2,
    *[[CURLED] * 4, [BENT] * 4] * 2,
    *([STRAIGHT, BENT, CURLED, CURLED], [STRAIGHT, STRAIGHT, CURLED, CURLED]),
]
DARK_SKIN, LIGHT_SKIN = np.array([(45, 65, 110), (195, 215, 250)])  # BGR


class RenderedHand(NamedTuple):
    image: Array
    xy: Array  # (21, 2) px
    angles: Array  # rad
    palm_length: float  # px


def sample_angles(random: np.random.Generator) -> Array:
    flexions = np.array(POSTURES[random.integers(len(POSTURES))]) * random.uniform(0.85, 1.15)
    flexions += random.normal(0, 0.08, (4, 3)) + random.normal(0, 0.1, 3)
    curl = flexions[1:].sum() / CURLED.sum() / 3
    abductions = (1 - curl) * random.uniform(-0.5, 1.2) * np.array([0.15, 0, -0.1, -0.25]) + curl * np.array(
        [0, 0, 0.1, 0.2]
    )
    thumb = random.normal(curl * np.array([0.1, 0.45, 0, 0.5, 0.4]), (0.3, 0.3, 0.1, 0.2, 0.25))
    angles = np.append(thumb, np.column_stack([abductions + random.normal(0, 0.04, 4), flexions]))
    return angles.clip(model.MIN_ANGLES, model.MAX_ANGLES)


def render_hand(background: Array, random: np.random.Generator) -> RenderedHand:
    angles, side = sample_angles(random), round(IMAGE_SIDE * RENDERED_PALM_LENGTH)
    points = model.compute_points(angles)[0] * random.normal(1, 0.06, 3) * [random.choice([-1, 1]), 1, 1]
    spheres, is_sleeve = _place_spheres(points, random)
    rotation = Rotation.from_quat(random.normal(size=4)).as_matrix()
    if abs(rotation[2, 1]) > 0.75 and random.random() < 0.7:  # a hand is seldom seen end-on
        rotation = Rotation.from_euler("yz", random.uniform(0, 2 * np.pi, 2)).as_matrix()
    center = points[[0, 9, 10]].mean(axis=0)
    spheres[:, :3] = (spheres[:, :3] - center) @ rotation.T + IMAGE_SIDE / 2
    heights = _rasterize_spheres(RENDERED_PALM_LENGTH * spheres, is_sleeve, side)
    image = _shade_surface(heights, cv2.resize(background, (side, side)), random)
    if random.random() < OCCLUDER_RATE:
        _draw_occluder(image, random)
    palm_length = math.exp(random.uniform(*np.log(PALM_LENGTHS)))
    image = _degrade_image(image, round(IMAGE_SIDE * palm_length), random)
    xy = (((points - center) @ rotation.T)[:, :2] / IMAGE_SIDE + 0.5) * len(image) - 0.5
    return RenderedHand(image, xy, angles, palm_length)


def _place_spheres(points: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Return (N, 4) centers and radii that fill the hand and the forearm, and which are a sleeve."""
    joints = np.column_stack([points, model.POINT_RADII * random.uniform(0.9, 1.2)])
    elbow = np.append(2.8 * Rotation.from_rotvec(random.normal(0, (0.4, 0, 0.2))).apply([0, -1, 0]), 0.36)
    width = np.array([0.11, 0, 0, 0])
    segments = [(joints[parent], joints[child]) for parent, child in HAND_BONES]
    segments += [(joints[1], joints[5]), ((joints[1] + joints[2]) / 2, (joints[0] + joints[9]) / 2)]
    segments += [(joints[0] + np.sign(points[base, 0]) * width, joints[base]) for base in (5, 17)]
    hand = np.concatenate([np.linspace(start, end, SPHERES_PER_BONE) for start, end in segments])
    arm = np.concatenate(
        [np.linspace(joints[0] + sign * width, elbow + sign * width, 40) for sign in (-1, 0, 1)]
    )
    is_sleeve = np.linalg.norm(arm[:, :3], axis=1) > random.uniform(0.3, 4)
    arm[:, 3] += 0.07 * is_sleeve
    return np.vstack([hand, arm]), np.append(np.zeros(len(hand), bool), is_sleeve)


@njit
def _rasterize_spheres(spheres: Array, is_sleeve: Array, side: int) -> Array:
    """Return (side, side, 5): the depth, the normal, and 1 for skin or 2 for a sleeve."""
    surface = np.zeros((side, side, 5), np.float32)
    for index in range(len(spheres)):
        x, y, z, radius = spheres[index]
        for row in range(max(int(y - radius), 0), min(int(y + radius) + 1, side)):
            for column in range(max(int(x - radius), 0), min(int(x + radius) + 1, side)):
                u, v = (column + 0.5 - x) / radius, (row + 0.5 - y) / radius
                if u * u + v * v < 1:
                    w, pixel = math.sqrt(1 - u * u - v * v), surface[row, column]
                    if not pixel[4] or z - radius * w < pixel[0]:
                        pixel[0], pixel[1], pixel[2], pixel[3] = z - radius * w, u, v, -w
                        pixel[4] = 1 + is_sleeve[index]
    return surface


def _shade_surface(surface: Array, background: Array, random: np.random.Generator) -> Array:
    """Lambert shading, with ambient occlusion from the depths of the neighborhood."""
    mask, depths = (surface[..., 4] > 0).astype(np.float32), surface[..., 0].copy()
    light = random.normal((0, 0, -0.7), 0.7)
    diffuse = (cv2.blur(surface[..., 1:4], (5, 5)) @ (light / np.linalg.norm(light)).astype(np.float32)).clip(
        0
    )
    recess = depths - cv2.blur(depths, (13, 13)) / (cv2.blur(mask, (13, 13)) + 1e-6)
    ambient = random.uniform(0.35, 0.85)
    shading = (ambient + (1.1 - ambient) * diffuse) * (1 - random.uniform(0.01, 0.06) * recess.clip(0, 8))
    skin = (DARK_SKIN + random.random() ** 0.6 * (LIGHT_SKIN - DARK_SKIN)) * random.normal(1, 0.04, 3)
    colors = np.array([skin, skin, random.uniform(20, 230) * random.uniform(0.5, 1, 3)], np.float32)
    shaded = colors[surface[..., 4].astype(int)] * shading[..., None] ** np.array(
        [1.15, 1.1, 0.85], np.float32
    )
    return np.where(mask[..., None] > 0, shaded, background).clip(0, 255).astype(np.uint8)


def _draw_occluder(image: Array, random: np.random.Generator) -> None:
    """Draw a bar of one color, which may cross the hand."""
    start, end = (len(image) * random.uniform(0, 1, (2, 2))).astype(int).tolist()
    width = round(random.uniform(0.1, 0.5) * RENDERED_PALM_LENGTH)
    cv2.line(image, start, end, random.uniform(0, 255, 3).tolist(), width)


def _degrade_image(image: Array, side: int, random: np.random.Generator) -> Array:
    """Add motion blur, reduce to `side` px, and add a lens's blur and compression."""
    if random.random() < 0.25:
        image = cv2.blur(image, random.permutation([1, 2 * random.integers(2, 9) + 1]).tolist())
    image = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
    image = cv2.GaussianBlur(image, (0, 0), random.uniform(0.2, 0.8))
    encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(55, 98))])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR)
