"""Runs every kernel of the hand stage on synthetic input, so that no real frame waits for numba."""

import math

import numpy as np

from symtrack_ros.appearance.hands import small_hands
from symtrack_ros.appearance.hands.networks import HandLandmarks
from symtrack_ros.arrays import to_readonly
from symtrack_ros.config import Settings
from symtrack_ros.depth.rig import DepthRig
from symtrack_ros.geometry.obstructions import ObstructionSource
from symtrack_ros.hands.fitting import HandView, fit_hand
from symtrack_ros.hands.flow import follow_hand
from symtrack_ros.hands.model import REST_POINTS
from symtrack_ros.hands.pairing import HandCandidate, select_candidates
from symtrack_ros.hands.track import HandTrack
from symtrack_ros.hands.validation import find_obstructed_points
from symtrack_ros.streams.synthetic_frames import FOCAL_LENGTH, IMAGE_SIDE, build_wall_frames

PALM_LENGTH = 4.0  # px


def warm_up_kernels() -> None:
    small_hands.estimate_fingers(np.zeros(small_hands.FEATURE_MAP_SHAPE, np.float32))
    settings, xy = Settings(), IMAGE_SIDE / 2 + PALM_LENGTH * REST_POINTS[:, :2]
    landmarks = HandLandmarks(xy, PALM_LENGTH * REST_POINTS[:, 2], 1.0, 1.0, np.zeros(4))
    track, twin = (HandTrack.from_landmarks(landmarks, 0) for _ in range(2))
    for group in ([track], [track, twin]):
        select_candidates({item: [HandCandidate(xy, 1.0, landmarks)] for item in group}, settings.tracker)
    for frame in build_wall_frames():
        sampler, image = DepthRig().create_sampler(frame, settings.upper_body), to_readonly(frame.image)
        follow_hand(track, xy, (image, image), 0.03, settings.upper_body)
        view = HandView(0, xy / FOCAL_LENGTH, sampler, math.nan)
        fit = fit_hand(track, view, None, settings.upper_body)
        find_obstructed_points(
            track, fit, ObstructionSource("").build_obstructions(frame, settings.upper_body)
        )
