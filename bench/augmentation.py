"""Degrades training images as cameras, rooms and anonymization do."""

import cv2
import datasets
import numpy as np
import scenes

from symtrack_ros.arrays import Array
from symtrack_ros.frames import Frame
from symtrack_ros.proposals.exposure import ExposureNormalizer


def augment_image(
    image: Array, xy: Array, visibility: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """Degrade `image`, perhaps hide some of the (14, 2) px joints `xy`, and update their `visibility`."""
    if random.random() < 0.15 and np.isfinite(xy[0, 0]):
        image = blur_face(image, xy)
    if random.random() < 0.4:
        image, visibility = paste_occluder(image, xy, visibility, random)
    return vary_camera(image, random), visibility


def blur_face(image: Array, xy: Array) -> Array:
    radius = np.nan_to_num(0.8 * np.hypot(*(xy[0] - xy[1])), nan=10) + 1
    (left, top), (right, bottom) = np.maximum([xy[0] - radius, xy[0] + radius], 0).astype(int)
    blurred = image.copy()
    if (face := blurred[top:bottom, left:right]).size:
        face[:] = cv2.GaussianBlur(face, (0, 0), radius / 2)
    return blurred


def paste_occluder(
    image: Array, xy: Array, visibility: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """Paste a rectangle of a photograph without people near a joint."""
    image, labeled_xy = image.copy(), xy[np.isfinite(xy[:, 0])]
    photograph = cv2.imread(str(random.choice(datasets.list_photographs(datasets.TUNING))))
    half_size = random.uniform(0.06, 0.25, 2) * np.ptp(labeled_xy, axis=0).max()
    center = random.choice(labeled_xy) + random.uniform(-1, 1, 2) * half_size
    (left, top), (right, bottom) = np.maximum([center - half_size, center + half_size], 0).astype(int)
    image[top:bottom, left:right] = cv2.resize(photograph, image.shape[1::-1])[top:bottom, left:right]
    inset = (half_size - np.abs(xy - center)).min(axis=1)  # px inside the occluder
    uncovered = np.clip(0.5 - inset / (0.3 * half_size.min()), 0, 1)
    return image, np.where(uncovered < 1, np.nan_to_num(visibility, nan=0.5) * uncovered, visibility)


def vary_camera(image: Array, random: np.random.Generator) -> Array:
    """Change the colors and the contrast, and then either dim and normalize the image, or degrade it."""
    curves = (np.arange(256) / 255)[:, None] ** np.exp(random.normal(0, 0.3) + random.normal(0, 0.1, 3))
    image = cv2.LUT(image, (255 * curves[None]).astype(np.uint8))
    if random.random() < 0.1:
        image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    if random.random() < 0.15:
        dim = scenes.add_sensor_noise(np.float32(random.uniform(0.06, 0.2)) * image, random)
        return ExposureNormalizer().normalize_frame(Frame(0, dim)).image
    return degrade_image(image, min(random.uniform(0.3, 0.8) * max(1, 400 / len(image)), 1), random)


def degrade_image(image: Array, scale: float, random: np.random.Generator) -> Array:
    """Resample by `scale`, apply random blur, gain, noise and JPEG compression, and restore the size."""
    scaled = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    scaled = cv2.blur(scaled, (int(random.integers(1, 4)), 1)) * random.uniform(0.4, 1.1)
    noisy = np.clip(scaled + random.normal(0, random.uniform(0, 5), scaled.shape), 0, 255).astype(np.uint8)
    jpeg = cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(30, 90))])[1]
    return cv2.resize(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), image.shape[1::-1])
