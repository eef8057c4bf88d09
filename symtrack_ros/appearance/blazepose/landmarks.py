"""The landmark network's outputs, and their decoding.

Of its 39 landmarks, 14 are used as channels: the two ears, then the twelve limb joints, left before right.
The adapter of bench/train_adapter.py fine-tunes the late layers, and adds a visibility map to each channel.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from symtrack_ros.appearance.blazepose.body_circle import compute_body_region
from symtrack_ros.appearance.blazepose.variants import Variant
from symtrack_ros.appearance.channels import TWIN_CHANNELS
from symtrack_ros.arrays import Array
from symtrack_ros.geometry.regions import Region, apply_affine
from symtrack_ros.inference.spec import UNIT_RANGE, IntermediateOutput, NamedOutput, NetworkSpec

CROP_PIXELS = 256
WHOLE_CROP = Region.enclose_image(CROP_PIXELS, CROP_PIXELS)
CHANNEL_LANDMARKS = (7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28)
VISIBILITY_CHANNELS = tuple(range(39, 53))  # of the heat-map layer
CIRCLE_LANDMARKS = (33, 34)  # the center and the top of the body circle
FOOT_LANDMARKS = (29, 30, 31, 32)  # the heels, then the toes
VALUES_PER_LANDMARK = 5


@dataclass(frozen=True)
class Landmarks:
    """One run of the network. Sides are those of the unmirrored image; positions are in the crop."""

    variant: Variant
    region: Region  # the crop
    next_region: Region  # the crop that the network predicts for this person
    points: Array  # (14, 5) x, y and depth in px from the crop's corner; visibility and presence logits
    heat_maps: Array  # (14, 64, 64) logits
    visibility_maps: Array  # (14, 64, 64) logits that the joint is visible, given that it is there
    person_probability: float
    foot_vectors: Array  # (2, 3) px from each heel to its toe, in the order of the crop's sides
    feature_map: Array  # the three maps that `Variant` describes
    coarse_map: Array
    summary_map: Array


def build_spec(path: Path, variant: Variant) -> NetworkSpec:
    point_values = tuple(
        landmark * VALUES_PER_LANDMARK + offset
        for landmark in CHANNEL_LANDMARKS + CIRCLE_LANDMARKS + FOOT_LANDMARKS
        for offset in range(VALUES_PER_LANDMARK)
    )
    shapes = variant.feature_map_shape, variant.coarse_map_shape, variant.summary_map_shape
    outputs: tuple[NamedOutput | IntermediateOutput, ...] = (
        NamedOutput("Identity", point_values, keep_f32=True),  # bf16 moves every landmark by over a pixel
        NamedOutput("Identity_1"),
        NamedOutput("Identity_3", CHANNEL_LANDMARKS + VISIBILITY_CHANNELS),
        *map(IntermediateOutput, shapes),
    )
    return NetworkSpec(
        path, UNIT_RANGE, outputs, variant.get_path("adapter"), int8_statistics=variant.get_path("int8")
    )


def decode_landmarks(outputs: Sequence[Array], region: Region, variant: Variant) -> Landmarks:
    """Decode the `outputs` of `build_spec` for the crop `region`. The result may share their memory."""
    values, person_probability, maps, *feature_maps = outputs
    maps = maps.reshape(-1, len(CHANNEL_LANDMARKS), *maps.shape[1:])
    rows = values.reshape(-1, VALUES_PER_LANDMARK)
    points, circle, heels, toes = rows[:14], rows[14:16, :2], rows[16:18, :3], rows[18:, :3]
    if region.mirrored:
        points, maps = points[TWIN_CHANNELS], maps.take(TWIN_CHANNELS, axis=1)
    next_region = compute_body_region(transform_to_image(circle, region))
    return Landmarks(
        variant,
        region,
        next_region,
        points,
        maps[0],
        maps[1],
        float(person_probability[0]),
        toes - heels,
        *feature_maps,
    )


def transform_to_image(xy: Array, region: Region) -> Array:
    """Convert (..., 2) px from the corner of the crop `region` to image px, whose centers are integers."""
    return apply_affine(region.compute_crop_to_image(CROP_PIXELS), xy - 0.5)
