"""A synthetic textured person in front of a textured wall, with exact joints, stereo, depth and proposals."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from symtrack_ros.frames import NANOSECONDS, Camera, Frame
from symtrack_ros.results import EMPTY_SCORE, Candidates, Proposals
from symtrack_ros.skeleton import BODY14

WIDTH, HEIGHT, FOCAL, BASELINE, WALL_DEPTH = 320, 240, 260.0, 0.12, 4.0
EPOCH = 1_800_000_000 * NANOSECONDS
MATRIX = np.array([[FOCAL, 0, 159.5], [0, FOCAL, 119.5], [0, 0, 1]])
LEFT = Camera(
    WIDTH,
    HEIGHT,
    MATRIX,
    np.zeros(5),
    np.eye(3),
    np.column_stack([MATRIX, np.zeros(3)]),
    frame_id="camera",
)
RIGHT = replace(LEFT, projection=np.column_stack([MATRIX, [-FOCAL * BASELINE, 0, 0]]))
HEAD, NECK, LEFT_SHOULDER, RIGHT_SHOULDER, LEFT_ELBOW, RIGHT_ELBOW, LEFT_WRIST, RIGHT_WRIST = range(8)


def normalize_vector(*vector):
    return np.array(vector) / np.linalg.norm(vector)


def build_pose(right_arm=(-1, 1, -0.3), right_forearm=(-0.3, -0.5, -0.6), position=(0, -0.1, 1.8)):
    """(14, 3) joints of a person who faces the camera."""
    xyz = np.zeros((14, 3))
    xyz[HEAD], xyz[LEFT_SHOULDER], xyz[RIGHT_SHOULDER] = (0, -0.205, 0), (0.17, 0, 0), (-0.17, 0, 0)
    xyz[LEFT_ELBOW] = xyz[LEFT_SHOULDER] + 0.275 * normalize_vector(0.7, 1, 0)
    xyz[LEFT_WRIST] = xyz[LEFT_ELBOW] + 0.25 * normalize_vector(0.5, 1, -0.5)
    xyz[RIGHT_ELBOW] = xyz[RIGHT_SHOULDER] + 0.275 * normalize_vector(*right_arm)
    xyz[RIGHT_WRIST] = xyz[RIGHT_ELBOW] + 0.25 * normalize_vector(*right_forearm)
    xyz[8:] = [(side, down, 0) for down in (0.5, 0.9, 1.3) for side in (0.1, -0.1)]
    return xyz + position


def compute_waving_pose(seconds):
    return build_pose(
        right_forearm=(-0.5 + 0.6 * np.sin(4 * seconds), -1, -0.6),
        position=(0.1 * np.sin(seconds), -0.1, 1.8),
    )


def compute_wiping_pose(seconds):
    """The right forearm passes in front of the face, and occludes it at about 1 s."""
    angle = np.clip(0.7 * seconds - 0.2, -0.2, 1.5)
    return build_pose((0.1, -0.05, -1), (np.sin(angle), -np.cos(angle), 0))


def project_points(xyz):
    return xyz[..., :2] / xyz[..., 2:] * FOCAL + MATRIX[:2, 2]


def to_stamp(index):
    return EPOCH + index * NANOSECONDS // 30


@lru_cache
def _generate_texture(seed, side):
    noise = np.random.default_rng(seed).integers(0, 256, (side // 4, side // 4, 3), np.uint8)
    return cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC)


def _build_discs(xyz):
    """(center, radius, depth of the skin) of the discs that make up the body."""
    hips = xyz[8:10].mean(axis=0)
    discs = [(xyz[HEAD], 0.1, 0.1)] + [
        (xyz[NECK] + t * (hips - xyz[NECK]), 0.13, 0.13) for t in (0.3, 0.6, 1)
    ]
    for joint, radius in (
        (LEFT_SHOULDER, 0.06),
        (RIGHT_SHOULDER, 0.06),
        (LEFT_ELBOW, 0.045),
        (RIGHT_ELBOW, 0.045),
    ):
        steps = np.linspace(0, 0.75, 4) if joint < LEFT_ELBOW else np.linspace(0, 1.5, 7)
        discs += [(xyz[joint] + t * (xyz[joint + 2] - xyz[joint]), radius, radius - 0.01 * t) for t in steps]
    return discs


def render_view(xyz, viewpoint=(0.0, 0.0), extra=()):
    """Return the image and depth from `viewpoint`, in m right and down, with the `extra` discs added."""
    if extra:
        return _render_discs(xyz, viewpoint, extra)
    return tuple(image.copy() for image in _render_cached(tuple(map(tuple, xyz)), viewpoint))


@lru_cache(maxsize=160)
def _render_cached(xyz, viewpoint):
    return _render_discs(np.array(xyz), viewpoint, ())


def _render_discs(xyz, viewpoint, extra):
    shift = np.array(
        [[1, 0, -100 - FOCAL * viewpoint[0] / WALL_DEPTH], [0, 1, -100 - FOCAL * viewpoint[1] / WALL_DEPTH]]
    )
    image, depth = (
        cv2.warpAffine(_generate_texture(0, 640), shift, (WIDTH, HEIGHT)),
        np.full((HEIGHT, WIDTH), WALL_DEPTH, "f4"),
    )
    discs = [
        (center[2] - skin, seed, center, radius)
        for seed, (center, radius, skin) in enumerate([*_build_discs(xyz), *extra])
    ]
    for z, seed, center, radius in sorted(discs, key=lambda disc: -disc[0]):
        x, y = project_points(center) - FOCAL * np.array(viewpoint) / z
        r = FOCAL * radius / center[2]
        rows, columns = (
            np.arange(max(int(c - r), 0), min(int(c + r) + 2, n)) for c, n in ((y, HEIGHT), (x, WIDTH))
        )
        if len(rows) and len(columns):
            box, mask = np.ix_(rows, columns), np.hypot(columns - x, rows[:, None] - y) <= r
            affine = np.array([[1, 0, x - columns[0] - 100], [0, 1, y - rows[0] - 100]])
            patch = cv2.warpAffine(_generate_texture(seed + 1, 200), affine, mask.shape[::-1])
            image[box], depth[box] = (
                np.where(mask[..., None], patch, image[box]),
                np.where(mask, z, depth[box]),
            )
    return image, depth


def render_frame(index, xyz, mode="mono", extra=(), viewpoint=(0.0, 0.0)):
    image, depth = render_view(xyz, viewpoint, extra)
    image[HEIGHT // 2, 0] = depth[HEIGHT // 2, 0] = index % 256  # so that no two frames are identical
    mono = Frame(to_stamp(index), image, "camera", LEFT)
    if mode == "stereo":
        right = render_view(xyz, (viewpoint[0] + BASELINE, viewpoint[1]), extra)[0]
        right[HEIGHT // 2, 0] = index % 256
        return replace(mono, right=right, right_camera=RIGHT)
    return replace(mono, depth=depth, depth_camera=LEFT) if mode == "depth" else mono


def build_candidates(index, xyz, person=1, occluded=(), missing=(), noise=0.7):
    """Give each part its own position as the best candidate, and its twin's as the second."""
    twins, parts = BODY14.twins, np.arange(14)
    xy = project_points(xyz) + np.random.default_rng(index).normal(0, noise, (14, 2))
    slots = np.stack([np.minimum(parts, twins), np.maximum(parts, twins)], axis=1)
    marginal = np.where(slots == parts[:, None], 0, -4).astype("f4")
    unused = np.isin(slots, missing) | ((parts == twins)[:, None] & [False, True])
    appearance = np.where(unused, EMPTY_SCORE, marginal)[..., None].astype("f4")
    visibility, zeros = np.where(np.isin(slots, occluded), 0.05, 0.98).astype("f4"), np.zeros((14, 2), "f4")
    size = 1.7 * FOCAL / xyz[NECK, 2]
    return Candidates(
        person,
        to_stamp(index),
        size,
        xy[slots].astype("f4"),
        appearance,
        zeros[..., None],
        marginal,
        zeros,
        visibility,
        zeros.copy(),
    )


def build_proposals(index, *people):
    return Proposals(to_stamp(index), WIDTH, HEIGHT, BODY14.name, people)


def run_stage(stage, motion, indices, mode="mono", alter=lambda frame: frame, propose=True, **options):
    """Return the stage's results. Proposals follow their frame; `options` are for `build_candidates`."""
    results = []
    for index in indices:
        xyz = motion(index / 30)
        results.append(stage.update(alter(render_frame(index, xyz, mode))))
        if propose:
            stage.correct(build_proposals(index, build_candidates(index, xyz, **options)))
    return results


def compute_errors(result, motion, index):
    """(8,) m"""
    return np.linalg.norm(result.people[0].xyz - motion(index / 30)[:8], axis=1)


def compute_pixel_errors(result, motion, index):
    return np.linalg.norm(result.people[0].xy - project_points(motion(index / 30)[:8]), axis=1)
