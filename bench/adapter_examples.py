"""Generates the augmented crops on which train_adapter.py fine-tunes the landmark network."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import augmentation
import cv2
import datasets
import numpy as np
import person_examples
from partial_views import generate_labels
from score_examples import load_model, locate_person, matches_label

from symtrack_ros.appearance import channels
from symtrack_ros.appearance.blazepose import body_circle, mannequin, weights
from symtrack_ros.appearance.blazepose.landmarks import CROP_PIXELS, WHOLE_CROP
from symtrack_ros.appearance.blazepose.scoring import BODY_FRACTION
from symtrack_ros.appearance.model import TruncatedRegion
from symtrack_ros.arrays import Array
from symtrack_ros.config import Settings
from symtrack_ros.geometry.regions import Region, apply_affine
from symtrack_ros.inference.network import load_network
from symtrack_ros.inference.spec import UNIT_RANGE, NamedOutput, NetworkSpec
from symtrack_ros.skeleton import BODY14
from symtrack_ros.training.pose_examples import perturb_region

TORSO = [2, 3, 8, 9]
MIN_SIZE, MIN_JOINT_COUNT = 40, 5  # px and labeled limb joints of a person who is used
# The radius of the network's body circle, by regression on the reach from the hips and the torso's length.
RADIUS_PER_REACH, RADIUS_PER_TORSO = 0.55, 0.96
UPRIGHT_RADIUS_PER_TORSO = 1.8
REGION_NOISE = np.array([0.02, 0.02, 0.07, 0.1])  # x and y in sides, log(side), and tilt in rad
STRETCH_NOISE = 0.08  # of log(aspect ratio)
FRONTAL_WIDTH = 0.22  # body lengths between the shoulders
NEGATIVE_COUNT = 10  # regions of each photograph without people: those that most resemble a person


@dataclass(frozen=True)
class Subject:
    """A labeled person in one image."""

    image: Array
    xy: Array  # (14, 2) px; NaN if unlabeled
    visibility: Array  # (14,) the visible fraction; NaN if unlabeled
    region: Region  # the correct crop
    predicted_region: Region  # the network's, which may be wrong


@dataclass(frozen=True)
class LabeledCrop:
    """Positions are in px of the crop, and sides are those of the crop."""

    image: Array
    xy: Array
    visibility: Array
    circle: Array  # (2, 2) the center and the top of the body circle
    size: float  # px per body length


def collect_subjects(source: datasets.DatasetClip | datasets.Photograph) -> list[Subject]:
    subjects = []
    for image, xy, size, visibility in generate_labels(source, stride=4):
        if size < MIN_SIZE or np.isfinite(xy[2:, 0]).sum() < MIN_JOINT_COUNT:
            continue
        predicted_region = locate_person(image, xy, size)
        if np.isfinite(xy[TORSO]).all():
            subjects.append(Subject(image, xy, visibility, frame_labels(xy), predicted_region))
        elif matches_label(
            features := load_model().extract_features(image, predicted_region), xy, 0.6 * size
        ):
            subjects.append(Subject(image, xy, visibility, features.next_region, predicted_region))
    return subjects


def frame_labels(xy: Array) -> Region:
    """Return the crop that the network should predict for the (14, 2) px `xy`, which include the torso."""
    center = xy[8:10].mean(axis=0)
    up = xy[2:4].mean(axis=0) - center
    torso = math.hypot(*up) + 1e-6
    radius = RADIUS_PER_REACH * np.nanmax(np.hypot(*(xy[2:] - center).T)) + RADIUS_PER_TORSO * torso
    if np.isnan(xy[10:]).any():
        radius = max(radius, UPRIGHT_RADIUS_PER_TORSO * torso)
    return body_circle.compute_body_region(np.array([center, center + radius / torso * up]))


def collect_negative_regions(path: Path) -> list[tuple[Path, Region]]:
    runs = [example.features for example in person_examples.collect_negatives(path, variant_count=1)]
    return [(path, run.region) for run in sorted(runs, key=lambda run: run.heat.sum())[-NEGATIVE_COUNT:]]


def segment_subjects(subjects: list[Subject]) -> list[Array]:
    """Return BGRA crops whose alpha is the network's own segmentation."""
    path = weights.fetch_weights(Settings())
    network, cutouts = (
        load_network(NetworkSpec(path, UNIT_RANGE, (NamedOutput("Identity_2"),)), Settings()),
        [],
    )
    for subject in subjects:
        if (mask := network(subject.image, subject.region)[0] > 0).mean() > 0.05:
            cutouts.append(
                np.dstack([subject.region.crop_image(subject.image, CROP_PIXELS), np.uint8(255) * mask])
            )
    return cutouts


def draw_region(region: Region, scale: float, random: np.random.Generator) -> Region:
    return replace(perturb_region(region, scale * REGION_NOISE, random), mirrored=random.random() < 0.5)


def crop_subject(subject: Subject, region: Region, stretch: float = 1.0) -> LabeledCrop:
    """`stretch` scales the width of the image, as a wrong aspect ratio does."""
    to_image, own = region.compute_crop_to_image(CROP_PIXELS), subject.region
    to_image[0] = (to_image[0] - (0, 0, region.x)) / stretch + (0, 0, region.x)
    to_crop = cv2.invertAffineTransform(to_image)
    image = cv2.warpAffine(subject.image, to_crop, (CROP_PIXELS,) * 2, borderMode=cv2.BORDER_REPLICATE)
    radius = own.side / (2 * body_circle.CROP_SCALE)
    circle = own.center + np.array([[0, 0], [radius * math.sin(own.tilt), -radius * math.cos(own.tilt)]])
    joints = BODY14.twins if region.mirrored else np.arange(14)
    return LabeledCrop(
        image,
        apply_affine(to_crop, subject.xy[joints]),
        subject.visibility[joints],
        apply_affine(to_crop, circle),
        BODY_FRACTION * CROP_PIXELS * own.side / region.side,
    )


def draw_crop(subject: Subject, cutouts: list[Array], random: np.random.Generator) -> LabeledCrop:
    """Return a crop of `subject` with random framing, occlusion, truncation and camera."""
    is_headless = random.random() < 0.06 and np.isfinite(subject.xy[TORSO]).all()
    region, predicted = subject.region, subject.predicted_region
    is_plausible = 0.6 < predicted.side / region.side < 1.6
    is_plausible &= math.dist(predicted.center, region.center) < 0.2 * region.side
    if is_plausible and random.random() < 0.25 and not is_headless:
        region = predicted
    region = draw_region(region, 1 if is_headless else random.choice([1, 1, 2.5]), random)
    crop = crop_subject(subject, region, math.exp(random.normal(0, STRETCH_NOISE)))
    image, visibility = crop.image, crop.visibility
    if random.random() < 0.2:
        image, visibility = paste_neighbor(crop, cutouts[random.integers(len(cutouts))], random)
    if random.random() < 0.75:
        image, visibility = augmentation.augment_image(image, crop.xy, visibility, random)
    if region.side > CROP_PIXELS and random.random() < 0.3:
        image = augmentation.degrade_image(image, random.uniform(0.25, 0.5), random)
    crop = replace(crop, image=image, visibility=visibility)
    if is_headless:
        return replace_head(crop, random)
    return truncate_crop(crop, random) if random.random() < 0.15 else crop


def draw_negative_crop(path: Path, region: Region, random: np.random.Generator) -> Array:
    region = draw_region(region, 1, random)
    crop = region.crop_image(cv2.imread(str(path)), CROP_PIXELS, border_mode=cv2.BORDER_REPLICATE)
    return augmentation.vary_camera(crop, random) if random.random() < 0.7 else crop


def paste_neighbor(crop: LabeledCrop, cutout: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """Return the image and the visibility with `cutout` in front, unless it hides most of the person."""
    scale = math.exp(random.normal(0, 0.2)) * np.array([random.choice([-1, 1]), 1])
    shift = random.choice([-1, 1]) * random.uniform(28, 70), random.normal(10, 25)
    affine = np.column_stack([np.diag(scale), (1 - scale) * WHOLE_CROP.center + shift])
    neighbor = cv2.warpAffine(cutout, affine, (CROP_PIXELS,) * 2)
    alpha = cv2.blur(neighbor[..., 3], (3, 3)) / np.float32(255)
    x, y = np.nan_to_num(crop.xy).clip(0, CROP_PIXELS - 1).astype(int).T
    coverage = cv2.blur(alpha, (7, 7))[y, x]
    if np.sum(coverage[2:] > 0.5) > 5 or coverage[TORSO].sum() > 2.1:
        return crop.image, crop.visibility
    return (
        cv2.blendLinear(crop.image, neighbor[..., :3].copy(), 1 - alpha, alpha),
        np.where(coverage > 0.1, np.nan_to_num(crop.visibility, nan=0.5) * (1 - coverage), crop.visibility),
    )


def truncate_crop(crop: LabeledCrop, random: np.random.Generator) -> LabeledCrop:
    """End the image below the chest or at a side of the body, and replicate that border."""
    axis, low, high = (1, 90, 200) if random.random() < 0.7 else (0, 125, 165)
    limit = int(random.integers(low, high))
    image = crop.image.take(np.minimum(np.arange(CROP_PIXELS), limit), axis=1 - axis)
    return remove_labels(crop, image, crop.xy[:, axis] > limit)


def replace_head(crop: LabeledCrop, random: np.random.Generator) -> LabeledCrop:
    """Start the image below the head, and draw the mannequin above."""
    top = int(random.integers(62, 135))
    cos = np.clip(channels.compute_signed_width(crop.xy / crop.size) / FRONTAL_WIDTH, -1, 1)
    facing = float(cos), random.choice([-1, 1]) * math.sqrt(1 - cos**2)
    region = TruncatedRegion(WHOLE_CROP.x, WHOLE_CROP.y - top, CROP_PIXELS, facing=facing)
    return remove_labels(crop, mannequin.render_crop(crop.image[top:], region), crop.xy[:, 1] < top)


def remove_labels(crop: LabeledCrop, image: Array, is_outside: Array) -> LabeledCrop:
    """Return `crop` with `image` and without the (14,) joints `is_outside`, unless too few would remain."""
    xy = np.where(is_outside[:, None], np.nan, crop.xy)
    return replace(crop, image=image, xy=xy) if np.isfinite(xy[2:, 0]).sum() >= 3 else crop
