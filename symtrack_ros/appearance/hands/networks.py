"""Runs the hand networks on an image, and decodes their outputs."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit, logit

from symtrack_ros.appearance.hands import small_hands, weights
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.geometry.regions import Region, apply_affine, compute_axes
from symtrack_ros.inference.network import Network, load_network
from symtrack_ros.inference.spec import UNIT_RANGE, IntermediateOutput, NamedOutput, NetworkSpec

DETECTOR_PIXELS, RECROP_PIXELS, LANDMARK_PIXELS = 192, 256, 224
DETECTOR_LAYERS = ((8, 2), (16, 6))  # the stride in px, and the anchors per cell
MAX_OVERLAP = 0.3  # intersection over union, above which the palm with the lower score is suppressed
# Each crop is a box that is scaled, and shifted toward the fingers by a fraction of its height.
PALM_SCALE, PALM_SHIFT = 2.6, 0.5
LANDMARK_SCALE, LANDMARK_SHIFT = 2.0, 0.1
RECROP_SHIFT = 0.1
OFFSET_GAIN = 0.5  # on the corrections of `small_hands`
OFFSET_SIDES = (150, 300)  # px of the crop, between which that gain falls to 0
SHARPENING = 1.0  # the gain of the unsharp mask
_WHOLE_CROP = Region.enclose_image(LANDMARK_PIXELS, LANDMARK_PIXELS)
FRAMED_POINTS = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]  # all but the outer phalanges
DEPTH_SCALE = 2.5  # px of the crop for each unit of the landmarks' z
_ANCHORS = np.array(
    [
        ((column + 0.5) * stride, (row + 0.5) * stride)
        for stride, count in DETECTOR_LAYERS
        for row, column, _ in np.ndindex(DETECTOR_PIXELS // stride, DETECTOR_PIXELS // stride, count)
    ]
)


class HandLandmarks(NamedTuple):
    """One run of the landmark network."""

    xy: Array  # (21, 2) px
    depths: Array  # (21,) px behind their mean, if the hand is of the side that `right_logit` favors
    presence: float  # probability that the crop holds a hand
    right_logit: float  # log-odds that it is a right hand
    bends: Array  # (4,) rad of the fingers, from `small_hands`


class HandNetworks:
    def __init__(self, settings: Settings) -> None:
        paths = weights.fetch_weights(settings)

        def load_file(name: str, *outputs: NamedOutput | IntermediateOutput) -> Network:
            return load_network(NetworkSpec(paths[name], UNIT_RANGE, outputs), settings)

        outputs = [NamedOutput(name) for name in ("Identity", "Identity_1", "Identity_2", "Identity_3")]
        feature_map = IntermediateOutput(small_hands.FEATURE_MAP_SHAPE, is_last_dense=True)
        self._detector = load_file(weights.DETECTOR_FILE, *outputs[:2])
        self._recrop_network = load_file(weights.RECROP_FILE, NamedOutput("output_crop"))
        self._landmark_network = load_file(weights.LANDMARK_FILE, *outputs, feature_map)

    def detect_palms(self, image: Array, tile: Region, threshold: float) -> list[Region]:
        """Return the landmark network's crop for each palm in the upright `tile`, the highest score first."""
        square = _crop_smoothly(image, tile, DETECTOR_PIXELS)
        values, logits = self._detector(square, Region.enclose_image(DETECTOR_PIXELS, DETECTOR_PIXELS))
        scores = expit(logits[:, 0])
        is_kept = scores > threshold
        pairs = values[is_kept].reshape(-1, 9, 2)  # the center, the size, then seven keypoints
        centers, sizes = pairs[:, 0] + _ANCHORS[is_kept], pairs[:, 1]
        boxes = np.hstack([centers - sizes / 2, sizes]).tolist()
        to_image, zoom = tile.compute_crop_to_image(DETECTOR_PIXELS), tile.side / DETECTOR_PIXELS
        return [
            _frame_box(
                apply_affine(to_image, centers[index] - 0.5),
                pairs[index, 4] - pairs[index, 2],  # from the wrist to the middle finger's base
                zoom * sizes[index],
                (PALM_SCALE, PALM_SHIFT),
            )
            for index in cv2.dnn.NMSBoxes(boxes, scores[is_kept].tolist(), 0, MAX_OVERLAP)
        ]

    def refine_region(self, image: Array, region: Region) -> Region:
        """Return the landmark network's crop for the hand that `region` frames roughly."""
        (points,) = self._recrop_network(image, region)
        center, base = apply_affine(region.compute_crop_to_image(RECROP_PIXELS), points.reshape(2, 2) - 0.5)
        return _frame_box(center, center - base, np.full(2, 2 * math.dist(center, base)), (1, RECROP_SHIFT))

    def run_landmark_network(self, image: Array, region: Region) -> list[Array]:
        """Return the (63,) points in the crop, the presence, the side, the (63,) m and the feature map."""
        return self._landmark_network(_crop_sharply(image, region, LANDMARK_PIXELS), _WHOLE_CROP)

    def observe_hand(self, image: Array, region: Region) -> HandLandmarks:
        values, presence, handedness, metric, feature_map = self.run_landmark_network(image, region)
        offsets, bends = small_hands.estimate_fingers(feature_map)
        points, metric = values.reshape(-1, 3).astype(float), metric.reshape(-1, 3).astype(float)
        points, metric = points - [0.5, 0.5, points[:, 2].mean()], metric - metric.mean(axis=0)
        pixels_per_meter = points[:, :2].std(axis=0).sum() / max(metric[:, :2].std(axis=0).sum(), 1e-6)
        depths = (DEPTH_SCALE * points[:, 2] + pixels_per_meter * metric[:, 2]) / 2
        gain = np.interp(region.side, OFFSET_SIDES, (OFFSET_GAIN, 0))
        right_logit = float(logit(np.clip(handedness[0], 0.01, 0.99)))
        return HandLandmarks(
            apply_affine(region.compute_crop_to_image(LANDMARK_PIXELS), points[:, :2] + gain * offsets),
            depths * (region.side / LANDMARK_PIXELS),
            float(presence[0]),
            -right_logit if region.mirrored else right_logit,
            bends,
        )


def frame_landmarks(xy: Array) -> Region:
    """Return the landmark network's crop for a hand at the (21, 2) px `xy`."""
    direction = (xy[5] + xy[13]) / 4 + xy[9] / 2 - xy[0]
    tilt = compute_tilt(direction)
    axes = compute_axes(tilt)
    aligned = xy[FRAMED_POINTS] @ axes
    low, high = aligned.min(axis=0), aligned.max(axis=0)
    return _frame_box(axes @ (low + high) / 2, direction, high - low, (LANDMARK_SCALE, LANDMARK_SHIFT))


def compute_tilt(direction: Array) -> float:
    """Return the `Region.tilt` whose up is the (2,) px `direction`."""
    return math.atan2(direction[0], -direction[1])


def _frame_box(center: Array, direction: Array, size: Array, scale_and_shift: tuple[float, float]) -> Region:
    """Return the square whose up is `direction`, around a box of the width and height `size`."""
    (scale, shift), tilt = scale_and_shift, compute_tilt(direction)
    x, y = (center + shift * size[1] * np.array([math.sin(tilt), -math.cos(tilt)])).tolist()
    return Region(x, y, max(scale * float(size.max()), 1.0), tilt)


def _crop_sharply(image: Array, region: Region, side: int) -> Array:
    """Sharpen a crop before it is enlarged: on a blurred one the network sees curled fingers as straight."""
    native_side = min(max(round(1.5 * region.side), 8), side)
    crop = region.crop_image(image, native_side, None, cv2.BORDER_REPLICATE)
    if region.side < side:
        blurred = cv2.GaussianBlur(crop, (0, 0), native_side / max(region.side, 8))
        crop = cv2.addWeighted(crop, 1 + SHARPENING, blurred, -SHARPENING, 0)
    return cv2.resize(crop, (side, side))


def _crop_smoothly(image: Array, region: Region, side: int) -> Array:
    """Average 2x2 samples for each pixel, against aliasing. The crop is black outside `image`."""
    return cv2.resize(region.crop_image(image, 2 * side), (side, side))
